"""The kinds of model: their parameters and their value in floating point."""

import itertools
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray
from pydantic import PlainValidator, with_config

from controllers.errors import BadInput
from controllers.policies.signals import LARGEST_VALUE, Input
from controllers.validation import NO_OTHER_KEYS

Floats = NDArray[np.floating[Any]]

MAX_PARAMETERS = 2**17
MAX_CHEBYSHEV_INPUTS = 24
MAX_DEGREE = 64
_VALUES_AT_ONCE = 2**20


def _read_array(nested: Any) -> Floats:
    """Stricter than numpy, which would take true or "1.5" for a number."""
    shape: list[int] = []
    level = [nested]
    while isinstance(level[0], list):
        length = len(level[0])
        for position, row in enumerate(level):
            if not isinstance(row, list) or len(row) != length:
                raise BadInput(
                    f"the array is ragged: {_index(position, shape)} is not a list of {length}, "
                    f"as {_index(0, shape)} is"
                )
        if length == 0:
            raise BadInput("the array is empty")
        shape.append(length)
        if len(shape) > MAX_CHEBYSHEV_INPUTS + 1:
            raise BadInput(f"the array is nested more than {MAX_CHEBYSHEV_INPUTS + 1} deep")
        if len(level) * length > MAX_PARAMETERS:
            raise BadInput(f"the array holds more than the limit of {MAX_PARAMETERS:,} numbers")
        level = list(itertools.chain.from_iterable(level))
    for position, value in enumerate(level):
        if isinstance(value, list):
            raise BadInput(f"the array is ragged: {_index(position, shape)} is a list")
        if type(value) not in (int, float) or not abs(value) <= LARGEST_VALUE:
            shown = "NaN" if value != value else reprlib.repr(value)
            raise BadInput(
                f"entry {_index(position, shape)} is {shown}; "
                f"it must be a finite number, at most {LARGEST_VALUE:g} in size"
            )
    array = np.array(level, dtype=float).reshape(shape)
    array.flags.writeable = False
    return array


def _index(position: int, shape: list[int]) -> str:
    return "".join(f"[{i}]" for i in np.unravel_index(position, shape)) if shape else "it"


Array = Annotated[Floats, PlainValidator(_read_array)]


@with_config(NO_OTHER_KEYS)
@dataclass(frozen=True, eq=False)
class Linear:
    kind: Literal["linear"]
    weights: Array
    bias: Array | None = None

    def check_shape(self, inputs: int, rows: int) -> None:
        if self.weights.shape != (rows, inputs):
            raise BadInput(
                f"model.weights has shape {self.weights.shape}, but needs {(rows, inputs)}: "
                "a row for each output or action, a column for each input"
            )
        if self.bias is not None and self.bias.shape != (rows,):
            raise BadInput(f"model.bias has shape {self.bias.shape}, but needs {(rows,)}")

    def evaluate(self, values: Floats, inputs: Sequence[Input]) -> Floats:
        return values @ self.weights.T + (0.0 if self.bias is None else self.bias)


@with_config(NO_OTHER_KEYS)
@dataclass(frozen=True, eq=False)
class Chebyshev:
    kind: Literal["chebyshev"]
    coefficients: Array

    def check_shape(self, inputs: int, rows: int) -> None:
        shape = self.coefficients.shape
        if len(shape) != inputs + 1 or shape[0] != rows:
            raise BadInput(
                f"model.coefficients has shape {shape}, but needs {inputs + 1} axes: one of "
                f"length {rows} for the outputs or actions, then one for each input"
            )
        if max(shape[1:]) - 1 > MAX_DEGREE:
            raise BadInput(f"a degree of {max(shape[1:]) - 1} is over the limit of {MAX_DEGREE}")

    def evaluate(self, values: Floats, inputs: Sequence[Input]) -> Floats:
        low, span = np.array([(signal.low, signal.span) for signal in inputs]).T
        mapped = 2 * (values - low) / span - 1
        lengths = self.coefficients.shape[1:]
        result = np.empty((len(values), len(self.coefficients)))
        batch = max(1, _VALUES_AT_ONCE * lengths[-1] // self.coefficients.size)
        for start in range(0, len(values), batch):
            part = mapped[start : start + batch]
            bases = [chebvander(z, n - 1).T for z, n in zip(part.T, lengths, strict=True)]
            total = np.tensordot(self.coefficients, bases.pop(), axes=1)
            while bases:
                total = np.einsum("...kb,kb->...b", total, bases.pop())
            result[start : start + batch] = total.T
        return result
