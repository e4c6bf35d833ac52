"""Ranges for observations that a task leaves unbounded."""

import dataclasses
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controllers.errors import BadInput
from controllers.policies import Floats
from controllers.policies.signals import Signal

S = TypeVar("S", bound=Signal)
Ranges = Sequence[tuple[float, float] | None]

_AS_GOOD_AS_UNBOUNDED = 1e9  # environments often say so with the largest float32
_MARGIN = 1.0  # of the span that was seen, on each side


def is_bounded(low: Floats, high: Floats) -> NDArray[np.bool_]:
    return (low > -_AS_GOOD_AS_UNBOUNDED) & (high < _AS_GOOD_AS_UNBOUNDED) & (low < high)


def widened(seen: Floats) -> tuple[Floats, Floats]:
    low, high = seen.min(axis=0), seen.max(axis=0)
    margin = np.maximum(_MARGIN * (high - low), 1e-3 * np.maximum(np.abs(high), 1))
    return low - margin, high + margin


def with_ranges(signals: Sequence[S], ranges: Ranges) -> tuple[S, ...]:
    """None keeps a signal's range."""
    if len(ranges) != len(signals):
        raise BadInput(f"{len(ranges)} ranges were given, for {[each.name for each in signals]}")
    return tuple(
        signal if pair is None else dataclasses.replace(signal, low=pair[0], high=pair[1])
        for signal, pair in zip(signals, ranges, strict=True)
    )


def numbered(kind: type[S], prefix: str, low: ArrayLike, high: ArrayLike) -> tuple[S, ...]:
    pairs = zip(np.ravel(low).tolist(), np.ravel(high).tolist(), strict=True)
    return tuple(kind(f"{prefix}{k}", *pair) for k, pair in enumerate(pairs))
