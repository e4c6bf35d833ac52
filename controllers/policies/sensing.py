"""A policy's inputs from raw sensor counts, in floating point."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from controllers.policies.signals import Floats, Input, Sensor, Source


def mix_per_count(source: Source, sensors: Sequence[Sensor]) -> list[float]:
    """What one count of each sensor adds to the mix."""
    return [source.mix.get(sensor.name, 0.0) * sensor.resolution for sensor in sensors]


def next_input(mix: Any, last_mix: Any, kept: Any, started: Any, rule: Any) -> Any:
    """One rule for every kind of source, with no branch, so that it runs on arrays and compiled."""
    differences, keep, take, low, high = rule
    value = mix - differences * (started * last_mix + (1 - started) * mix)
    value = started * (keep * kept + take * value) + (1 - started) * value
    return np.minimum(np.maximum(value, low), high)


def _rule(signal: Input, source: Source) -> tuple[float, ...]:
    if source.op == "sum":
        return 0.0, 1.0, 1.0, signal.low, signal.high
    smoothing = source.smoothing or 0.0
    return float(source.op == "change"), smoothing, 1 - smoothing, -np.inf, np.inf


class Sensing:
    """The state of some runs side by side, each fresh from a reset."""

    def __init__(self, sensors: Sequence[Sensor], inputs: Sequence[Input], runs: int) -> None:
        sourced = [(signal, signal.source) for signal in inputs if signal.source]
        self.count_limits = (
            np.array([each.count_limits for each in sensors], float).reshape(-1, 2).T
        )
        self.mixes = np.array([mix_per_count(source, sensors) for _, source in sourced]).T
        self.rules = np.array([_rule(*each) for each in sourced]).T
        self._last_mix, self._kept = np.zeros((2, runs, len(inputs)))
        self._started = np.zeros((runs, 1))

    def __call__(self, counts: Floats, runs: Any) -> Floats:
        """One step of these runs: [run, sensor] to [run, input]."""
        mix = np.clip(counts, *self.count_limits) @ self.mixes
        earlier = self._last_mix[runs], self._kept[runs], self._started[runs]
        inputs = next_input(mix, *earlier, self.rules)
        self._last_mix[runs], self._kept[runs], self._started[runs] = mix, inputs, 1
        return inputs

    def whole_run(self, counts: Floats) -> Floats:
        return np.array([self(row, 0) for row in counts]).reshape(len(counts), self.mixes.shape[1])
