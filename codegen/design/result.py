"""What a search for formats comes to."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

import numpy as np

from codegen.program import Program
from controllers.policies import Floats


@dataclass(frozen=True)
class Design:
    program: Program
    tolerance: float
    units: Floats  # what 1 is worth in each of the model's sums
    bounds: Floats  # for each output; for a discrete policy, the margin, once for each sum
    update_bounds: Floats  # the same for NAME_update, if there is one
    searched: bool = False  # the bounds are still proven, but only a search meets the tolerance


def rounded_up(value: float, digits: int) -> float:
    return float(Context(digits, ROUND_CEILING).create_decimal_from_float(value))


def as_bounds(errors: Floats) -> Floats:
    return np.array([rounded_up(error * (1 + 1e-9), 4) for error in errors])
