"""The kinds of model: their parameters and their value in floating point."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from pydantic import BeforeValidator, Field, with_config

from controllers.errors import BadInput
from controllers.policies.arrays import Array
from controllers.policies.signals import Floats, Input, normalise
from controllers.validation import NO_OTHER_KEYS, Number, any_case

Activation = Literal["none", "relu", "tanh"]

MAX_DEGREE = 64
MAX_COEFFICIENTS = 2**17
MAX_LAYERS = 16
MAX_UNITS = 1024
_VALUES_AT_ONCE = 2**20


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
        if self.coefficients.size > MAX_COEFFICIENTS:
            raise BadInput(f"it has more than the limit of {MAX_COEFFICIENTS:,} coefficients")
        if max(shape[1:]) - 1 > MAX_DEGREE:
            raise BadInput(f"a degree of {max(shape[1:]) - 1} is over the limit of {MAX_DEGREE}")

    def evaluate(self, values: Floats, inputs: Sequence[Input]) -> Floats:
        mapped = normalise(values, inputs)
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


@with_config(NO_OTHER_KEYS)
@dataclass(frozen=True, eq=False)
class Layer:
    """activation(weights @ x + bias, held within plus or minus `clip`)"""

    weights: Array
    bias: Array | None = None
    clip: Annotated[Number, Field(gt=0)] | None = None
    activation: Annotated[Activation, BeforeValidator(any_case)] = "none"

    @property
    def offsets(self) -> Floats:
        return np.zeros(len(self.weights)) if self.bias is None else self.bias

    def activate(self, sums: Floats) -> Floats:
        if self.clip is not None:
            sums = np.clip(sums, -self.clip, self.clip)
        if self.activation == "tanh":
            return np.tanh(sums)
        return np.maximum(sums, 0) if self.activation == "relu" else sums

    def __call__(self, values: Floats) -> Floats:
        return self.activate(values @ self.weights.T + self.offsets)


@with_config(NO_OTHER_KEYS)
@dataclass(frozen=True, eq=False)
class Mlp:
    kind: Literal["mlp"]
    layers: Annotated[tuple[Layer, ...], Field(min_length=1, max_length=MAX_LAYERS)]

    def check_shape(self, inputs: int, rows: int) -> None:
        width = inputs
        for index, layer in enumerate(self.layers):
            place, shape = f"model.layers[{index}]", layer.weights.shape
            if shape[1:] != (width,):
                raise BadInput(f"{place}.weights has shape {shape}, but needs {width} columns")
            width = shape[0]
            if layer.offsets.shape != (width,):
                raise BadInput(f"{place}.bias has shape {layer.offsets.shape}, not {(width,)}")
            if width > MAX_UNITS:
                raise BadInput(f"{place} has {width} units; the limit is {MAX_UNITS}")
        if width != rows:
            raise BadInput(f"the last layer has {width} units, for {rows} outputs or actions")

    def evaluate(self, values: Floats, inputs: Sequence[Input]) -> Floats:
        for layer in self.layers:
            values = layer(values)
        return values


@with_config(NO_OTHER_KEYS)
@dataclass(frozen=True, eq=False)
class Table:
    """An input's bin is the number of its edges that are at or below it."""

    kind: Literal["table"]
    edges: tuple[Array, ...]
    values: Array

    def check_shape(self, inputs: int, rows: int) -> None:
        if len(self.edges) != inputs:
            raise BadInput(f"model.edges has {len(self.edges)} lists, for {inputs} inputs")
        for index, edges in enumerate(self.edges):
            if edges.ndim != 1 or (np.diff(edges) <= 0).any():
                raise BadInput(f"model.edges[{index}] must be a list of rising numbers")
        needed = (rows, *(len(edges) + 1 for edges in self.edges))
        if self.values.shape != needed:
            raise BadInput(f"model.values has shape {self.values.shape}, but needs {needed}")

    def evaluate(self, values: Floats, inputs: Sequence[Input]) -> Floats:
        return np.moveaxis(self.values, 0, -1)[bins_of(values, self.edges)]


def bins_of(values: Floats, edges: Sequence[Floats]) -> tuple[np.ndarray, ...]:
    return tuple(
        np.searchsorted(e, column, "right") for e, column in zip(edges, values.T, strict=True)
    )


Model = Linear | Chebyshev | Mlp | Table
