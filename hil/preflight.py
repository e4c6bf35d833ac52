"""What is made sure of before a policy drives the motors."""

import collections
import math
from collections.abc import Callable

import numpy as np

from controllers.errors import BadInput
from controllers.tasks.aero2.rig import LARGEST_PITCH, PITCH_RESOLUTION
from hil.errors import RunFault
from hil.loops import Loop, Stretch
from hil.plants.plant import Sample
from hil.volts import MICRO

_LOOK_S = 0.1
_STILL_S, _STILL_COUNTS = 2.0, 4
_LONGEST_SETTLING_S = 600
_LARGEST_SCATTER = math.radians(3)
_ROUND_TRIPS = 30
_LARGEST_SHARE_OF_PERIOD = 0.8
# Up, down for twice as long, and up again leaves the beam near where it was.
_PULSE = [1] * 6 + [-1] * 12 + [1] * 6
_PULSE_VOLTS = 4.0
_LEAST_RISE = math.radians(0.5)


def level(loop: Loop, say: Callable[[str], None], check_stop: Callable[[], None]) -> int:
    """The counts to add so that 0 is level: the encoder only knows where it was cleared."""
    window = collections.deque[Sample](maxlen=round(_STILL_S / _LOOK_S))
    start = loop.clock.now()
    for look in range(1, round(_LONGEST_SETTLING_S / _LOOK_S)):
        check_stop()
        window.append(loop.look())
        if (
            len(window) == window.maxlen
            and np.ptp([each.pitch for each in window]) <= _STILL_COUNTS
        ):
            return _offset(list(window))
        if look == window.maxlen:
            say("waiting for the beam to be still; you may steady it by hand, then let go")
        loop.idle_until(start + look * _LOOK_S)
    raise RunFault(f"the beam was still moving after {_LONGEST_SETTLING_S} s")


def _offset(samples: list[Sample]) -> int:
    counts, x, z = np.array([(each.pitch, each.accel_x, each.accel_z) for each in samples]).T
    angles = np.arctan2(-x, z)
    if not z.all() or angles.std() > _LARGEST_SCATTER:
        raise RunFault("the accelerometer gives no steady direction of gravity")
    if abs(angles.mean()) > LARGEST_PITCH:
        raise RunFault(
            f"the beam rests at {math.degrees(angles.mean()):.0f} degrees; balance it with its "
            f"weights"
        )
    return round(np.mean(angles / PITCH_RESOLUTION - counts))


def check_link(loop: Loop, period: float, step_seconds: float) -> float:
    """Gives the time that nine round trips in ten keep within."""
    times = []
    for _ in range(_ROUND_TRIPS):
        began = loop.clock.now()
        loop.round_trip()
        times.append(loop.clock.now() - began)
    needed = float(np.quantile(times, 0.9)) + step_seconds
    if needed > _LARGEST_SHARE_OF_PERIOD * period:
        raise BadInput(
            f"a step takes {needed * 1000:.1f} ms over this link, so it cannot hold the policy's "
            f"period of {period * 1000:g} ms.\n"
            f"Use a period of {needed / _LARGEST_SHARE_OF_PERIOD * 1.2:.2g} s or more"
        )
    return needed


def check_direction(
    loop: Loop, pitch_offset: int, limit_uv: int, check_stop: Callable[[], None]
) -> None:
    targets = [round(sign * _PULSE_VOLTS * MICRO) for sign in _PULSE]
    stretch = Stretch(targets, _LOOK_S, limit_uv, pitch_offset, manual=True)

    def approve(step: object) -> None:
        check_stop()

    pitches = np.array([step.pitch for step in loop.steps(stretch, approve)])
    loop.stop()
    # The beam is highest once the second pulse has undone the first.
    rise = (pitches[len(pitches) // 2] - pitches[0]) * PITCH_RESOLUTION
    if rise < _LEAST_RISE:
        moved = "lowered the beam" if rise < -_LEAST_RISE else "did not move the beam"
        raise RunFault(
            f"a small positive voltage {moved}, and should raise it; "
            "check the pitch lock and which way the rotors face"
        )
