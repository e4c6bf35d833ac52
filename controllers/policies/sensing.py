"""A policy's inputs over a run, from raw sensor counts, in floating point."""

from collections.abc import Sequence

import numpy as np

from controllers.policies.models import Floats
from controllers.policies.signals import Input, Sensor, Source


def mix_per_count(source: Source, sensors: Sequence[Sensor]) -> list[float]:
    """What one count of each sensor adds to the mix."""
    return [source.mix.get(sensor.name, 0.0) * sensor.resolution for sensor in sensors]


def inputs_from_counts(
    counts: Floats, sensors: Sequence[Sensor], inputs: Sequence[Input]
) -> Floats:
    """One row of inputs for each row of counts, starting from a reset."""
    held = np.clip(counts, *np.array([sensor.count_limits for sensor in sensors]).T)
    columns = []
    for signal in inputs:
        source = signal.source
        assert source is not None
        readings = np.diff(held, axis=0, prepend=held[:1]) if source.op == "change" else held
        series = (readings @ mix_per_count(source, sensors)).tolist()
        if source.op == "sum":
            total = 0.0
            for step, value in enumerate(series):
                series[step] = total = min(max(total + value, signal.low), signal.high)
        elif smoothing := source.smoothing:
            for step in range(1, len(series)):
                series[step] = smoothing * series[step - 1] + (1 - smoothing) * series[step]
        columns.append(series)
    return np.array(columns).T
