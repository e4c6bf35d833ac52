"""A matrix of gains, or a flat vector of Chebyshev coefficients, as a policy."""

import dataclasses
import math
from pathlib import Path

import numpy as np

from controllers.errors import BadInput
from controllers.importers.array_files import read_array
from controllers.importers.framing import framed, results_frame, task_of, unknown_limits
from controllers.importers.options import ImportOptions
from controllers.importers.rig_states import rig_policy
from controllers.policies import Floats, Policy, ends
from controllers.tasks.registry import task_named
from controllers.tasks.task import Frame

OPTIONS = (
    *("task", "ranges", "output_ranges", "actions", "period", "variable", "sign", "states"),
    *("error", "rate_filter", "degrees", "convention"),
)
_SIGNS = {"plus": 1.0, "+": 1.0, "minus": -1.0, "-": -1.0}


def import_gains(path: Path, options: ImportOptions) -> Policy:
    array = read_array(path, options.variable)
    if options.degrees is not None:
        policy = _chebyshev(array, options)
    elif options.sign is None or options.sign.lower() not in _SIGNS:
        raise BadInput(
            f"it holds an array of shape {array.shape}, and does not say what that is.\n"
            "For a gain, give --sign minus if u = -K x (as MATLAB's lqr and place have it) or "
            "--sign plus if u = K x.\nFor Chebyshev coefficients, give --degrees"
        )
    elif options.states is not None:
        policy = rig_policy(_SIGNS[options.sign.lower()] * array, options)
    else:
        policy = _linear(_SIGNS[options.sign.lower()] * np.atleast_2d(array), options)
    return dataclasses.replace(policy, notes=f"From {path.name}. {policy.notes}")


def _linear(matrix: Floats, options: ImportOptions) -> Policy:
    if matrix.ndim != 2:
        raise BadInput(f"a gain is a matrix, [output][input], not of shape {matrix.shape}")
    if options.error or options.rate_filter is not None:
        raise BadInput("--error and --rate-filter go with --states")
    task = task_of(options, matrix.shape[1])
    if task and task.frame.sensors:
        raise BadInput("for the rig, say what the gain's states are with --states")
    results = results_frame(options, task, len(matrix), None)
    limits = unknown_limits(matrix.shape[1])
    return framed(lambda frame: Policy.linear(matrix, **frame.keys), limits, results, task, options)


def _chebyshev(array: Floats, options: ImportOptions) -> Policy:
    """The last input's degree varies fastest, as in numpy's chebval2d and Huber et al.'s files."""
    assert options.degrees is not None
    if options.sign or options.states:
        raise BadInput("--sign and --states are for a gain, and do not go with --degrees")
    given = options.ranges and None not in options.ranges
    if not given and options.task is None:
        raise BadInput(
            "Chebyshev coefficients need the bounds that they were trained with: give --ranges"
        )
    count = len(options.ranges or task_named(str(options.task)).frame.inputs)
    lengths = [degree + 1 for degree in options.degrees] * (
        count if len(options.degrees) == 1 else 1
    )
    if len(lengths) != count or min(lengths) < 1 or array.size % math.prod(lengths):
        raise BadInput(
            f"it holds {array.size} numbers, which does not fit the degrees "
            f"{list(options.degrees)} on {count} inputs"
        )
    flat = array.size in array.shape or array.shape[-1] == math.prod(lengths)
    if not flat and list(array.shape[-count:]) != lengths:
        raise BadInput(f"its shape, {array.shape}, is neither flat nor {tuple(lengths)}")
    tensor, task = array.reshape(-1, *lengths), task_of(options, count)
    if task and not given and not np.isfinite(task.own_limits).all():
        raise BadInput(f"{task.id} has unbounded observations: give the --ranges used in training")
    results = results_frame(options, task, len(tensor), None)
    tensor = _in_physical_units(tensor, results, options.convention)
    limits = unknown_limits(count)
    return framed(
        lambda frame: Policy.chebyshev(tensor, **frame.keys), limits, results, task, options
    )


def _in_physical_units(tensor: Floats, results: Frame, convention: str | None) -> Floats:
    match convention and convention.lower():
        case "physical":
            return tensor
        case "mirrored":
            return tensor * (-1.0) ** np.indices(tensor.shape[1:]).sum(axis=0)
        case "scaled" if results.outputs:
            low, high = ends(results.outputs)
            flat = tensor.reshape(len(tensor), -1) * (high - low)[:, None] / 2
            flat[:, 0] += (low + high) / 2
            return flat.reshape(tensor.shape)
    raise BadInput(
        "say what the coefficients mean, with --convention:\n"
        "  physical  their sum is the output\n"
        "  scaled    -1 to 1 stands for the output's range (Huber et al.'s ARS, PPO)\n"
        "  mirrored  as physical, but each input's high end is -1 (their REINFORCE)"
    )
