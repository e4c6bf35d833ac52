"""From raw sensor counts to the inputs of a step, with the state that this needs."""

import operator
from dataclasses import dataclass

import numpy as np

from codegen.integers import Ints, half

SMOOTHING_SHIFT = 31


@dataclass(frozen=True)
class Channel:
    """One input. Its mix, filter and total are on one fine grid, `shift` bits below the word."""

    op: str
    bits: int
    weights: tuple[int, ...]  # for each sensor
    gain: int  # the filter's 1 - smoothing, over 2^SMOOTHING_SHIFT; 0 for no filter
    total_limits: tuple[int, int]
    bias: int
    shift: int
    word_limits: tuple[int, int]
    ignored_bits: int  # the low bits of the input that the step does not read

    def reference(self, readings: list[list[int]]) -> list[int]:
        inputs = []
        last = kept = 0
        for step, reading in enumerate(readings):
            value = mix = sum(map(operator.mul, self.weights, reading))
            if self.op == "change":
                value, last = (mix - last if step else 0), mix
            if self.op == "sum":
                value = kept = _clamp(kept + mix, *self.total_limits)
            if self.gain:
                move = ((value - kept) * self.gain + half(SMOOTHING_SHIFT)) >> SMOOTHING_SHIFT
                value = kept = kept + move if step else value
            word = _clamp((value + self.bias) >> self.shift, *self.word_limits)
            inputs.append(word << self.ignored_bits)
        return inputs


@dataclass(frozen=True)
class Sensing:
    period: float
    resolutions: tuple[float, ...]
    count_limits: tuple[tuple[int, int], ...]
    channels: tuple[Channel, ...]

    def reference(self, counts: Ints) -> Ints:
        readings = np.clip(counts, *np.array(self.count_limits).T).tolist()
        return np.array([each.reference(readings) for each in self.channels], dtype=np.int64).T


def _clamp(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)
