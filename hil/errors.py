"""What ends a run early."""

from controllers.errors import CheckFailed


class RunFault(CheckFailed):
    """Its message is the run's `fault`."""


class LinkLost(RunFault):
    pass
