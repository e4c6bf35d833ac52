"""A user's log of a rig, or one of our traces."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from controllers.errors import BadInput
from controllers.policies import Floats
from controllers.spreadsheet import read_sheet
from hil import columns

_FRONT = ("v0", "u0", "voltage0", "motor0", "front", "frontvoltage", "vfront")
_REAR = ("v1", "u1", "voltage1", "motor1", "rear", "rearvoltage", "vrear")
_BOTH = ("voltage", "volts", "u", "v")
_PITCH = ("pitch", "theta", "pitchangle", "angle")
_LONGEST_S = 3600
_LARGEST_VOLTS = 30
_NEAR_A_STOP, _LEAST_REBOUND = math.radians(46), math.radians(1)


@dataclass(frozen=True)
class Log:
    name: str
    time: Floats
    front: Floats  # volts, each held until the next sample
    rear: Floats
    pitch: Floats

    def first_free_sample(self) -> int:
        """A log may open with the beam held on a stop. The hand that lets it go can disturb the
        first swing, so the fit then starts at the top of the swing back."""
        early = self.pitch[: len(self.pitch) // 4]
        if not early.size or abs(early[0]) < _NEAR_A_STOP:
            return 0
        towards_the_stop = early * np.sign(early[0])
        rebound = towards_the_stop - np.minimum.accumulate(towards_the_stop)
        return int(
            rebound.argmax() if rebound.max() > _LEAST_REBOUND else towards_the_stop.argmin()
        )


def read_log(path: Path) -> Log:
    sheet = read_sheet(path / "trace.csv" if path.is_dir() else path)
    time = columns.times(sheet)
    front, rear = (columns.quantity(sheet, names, columns.VOLTS, "v") for names in (_FRONT, _REAR))
    if front is None and rear is None:
        both = columns.quantity(sheet, _BOTH, columns.VOLTS, "v")
        front = columns.required(
            sheet, both, "v0_V, v1_V, or voltage_v for opposite voltages on both"
        )
        rear = -front
    front, rear = (np.zeros(len(time)) if each is None else each for each in (front, rear))
    pitch = columns.required(
        sheet, columns.quantity(sheet, _PITCH, columns.RADIANS), "pitch_rad or pitch_deg"
    )
    if np.abs(pitch).max() > math.pi / 2 or np.abs([front, rear]).max() > _LARGEST_VOLTS:
        raise BadInput(
            f"{path}: its pitch passes 90 degrees or its voltage {_LARGEST_VOLTS} V; check the "
            f"units"
        )
    if time[-1] - time[0] > _LONGEST_S:
        raise BadInput(
            f"{path}: it lasts more than the limit of {_LONGEST_S} s; is its time in seconds?"
        )
    return Log(str(path), time, front, rear, pitch)
