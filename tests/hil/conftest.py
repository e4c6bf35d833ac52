import functools

import pytest

from export_policy.hardware import build_firmware


@pytest.fixture(scope="session")
def firmware():
    """The firmware of the small pitch controller, for a board."""
    from rig_helpers import controller

    return functools.cache(
        lambda board="host", period=0.1: build_firmware(controller(period), board)
    )
