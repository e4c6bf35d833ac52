"""The form in which each built-in plant is written, once.

A plant works on `state[row, lane]`, one lane for each episode, in loops of `for i in lanes`. It has
no branch on a value and uses only numpy's ufuncs. So the same text runs under numba, where `i` is a
number, under numpy, where `lanes` holds one array of indices, and on symbols, to print it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

# The rows that every state starts with. BONUS guides training, and is no part of any score.
ACTION, REWARD, BONUS, DONE = range(4)
FIRST_FREE_ROW = 4

F = TypeVar("F", bound=Callable[..., Any])
COMPILABLE: list[Callable[..., Any]] = []


def compilable(function: F) -> F:
    """Marks a function for numba, without the cost of importing that."""
    COMPILABLE.append(function)
    return function


@dataclass(frozen=True)
class Physics:
    """`signals[step, k, lane]` is what comes from outside, such as targets or noise."""

    readings: int
    observe: Callable[[Any, Any, Any, Any], None]  # (state, signals now, readings to fill, lanes)
    step: Callable[[Any, Any, Any], None]  # (state, signals after the step, lanes)


def sine(angle: Any) -> Any:
    """Compiled, this is a polynomial, which runs on several lanes at once."""
    return np.sin(angle)


@compilable
def cosine(angle: Any) -> Any:
    return sine(angle + np.pi / 2)


@compilable
def clip(value: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(value, low), high)


@compilable
def wrapped(angle: Any) -> Any:
    return angle - 2 * np.pi * np.floor((angle + np.pi) / (2 * np.pi))
