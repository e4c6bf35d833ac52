"""A state-feedback gain for the Aero 2, as a policy on the rig's sensors."""

import math

import numpy as np

from controllers.errors import BadInput
from controllers.importers.options import ImportOptions
from controllers.policies import Floats, Input, Policy, Source
from controllers.policies.signals import Op
from controllers.tasks.aero2.frames import ERROR, PITCH, SENSORS, TARGET, VOLTAGE, check_period
from controllers.tasks.aero2.task import Aero2Pitch
from controllers.tasks.ranges import with_ranges

STATES: dict[str, tuple[Op, dict[str, float]]] = {
    "pitch": ("value", PITCH),
    "target": ("value", TARGET),
    "error": ("value", ERROR),
    "rate": ("change", PITCH),
    "target_rate": ("change", TARGET),
    "error_rate": ("change", ERROR),
    "integral": ("sum", ERROR),
}
_ERROR_SIGNS = {"target-pitch": 1.0, "pitch-target": -1.0}
_RATE_FILTER_S = 0.02
_LARGEST_ANGLE, _LARGEST_RATE = 1.6, 4.0


def rig_policy(gain: Floats, options: ImportOptions) -> Policy:
    """The gain is in volts for each radian, radian a second or radian-second."""
    names = [name.strip().lower() for name in options.states or ()]
    if unknown := [name for name in names if name not in STATES]:
        raise BadInput(f"unknown state {unknown[0]!r}; choose from {', '.join(STATES)}")
    if gain.size != len(names) or gain.size not in gain.shape:
        raise BadInput(f"the gain has shape {gain.shape}, but needs one number for each of {names}")
    if options.period is None:
        raise BadInput("say how often the gain runs, in seconds, with --period")
    check_period(options.period)
    error_sign = _ERROR_SIGNS.get("".join((options.error or "").lower().split()))
    if error_sign is None and any(STATES[name][1] is ERROR for name in names):
        raise BadInput(
            "say which way the error is taken: --error pitch-target or --error target-pitch"
        )
    time_constant = _RATE_FILTER_S if options.rate_filter is None else options.rate_filter
    if not 0 <= time_constant <= 10:
        raise BadInput(
            f"--rate-filter is a time constant of 0 to 10 seconds, not {time_constant:g}"
        )
    outputs = with_ranges([VOLTAGE], options.output_ranges or [None])

    inputs = []
    for name, weight in zip(names, gain.ravel().tolist(), strict=True):
        op, mix = STATES[name]
        scale = (error_sign or 1.0) if mix is ERROR else 1.0
        unit, reach, smoothing = "rad", _LARGEST_ANGLE, None
        if op == "change":
            scale, unit, reach = scale / options.period, "rad/s", _LARGEST_RATE
            smoothing = math.exp(-options.period / time_constant) if time_constant else None
        elif op == "sum":
            # It stops winding up where it alone would saturate the output.
            scale, unit = scale * options.period, "rad s"
            reach = min(outputs[0].span / 2 / abs(weight), 1000.0) if weight else 1.0
        source = Source(op, {key: value * scale for key, value in mix.items()}, smoothing)
        inputs.append(Input(name, -reach, reach, unit, source))
    filtered = any(STATES[name][0] == "change" for name in names)
    return Policy.linear(
        np.reshape(gain, (1, -1)),
        inputs=with_ranges(inputs, options.ranges or [None] * len(names)),
        outputs=outputs,
        sensors=SENSORS,
        period=options.period,
        task=Aero2Pitch.id,
        notes=f"Rates are filtered with a time constant of {time_constant:g} s." * filtered,
    )
