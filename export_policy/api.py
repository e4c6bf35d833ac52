"""Exporting and evaluating."""

from pathlib import Path
from typing import Any

import sympy

from codegen.export import Export
from codegen.symbolic import formulas
from controllers.policies import Policy
from controllers.tasks.aero2.rig import Rig
from controllers.tasks.registry import task_for
from export_policy.checking import checked_export
from export_policy.closed_loop import evaluation_of
from export_policy.opening import PathLike, load


def export(policy: Policy | PathLike, directory: PathLike, **options: Any) -> Export:
    """Write NAME.h, NAME.c and the files beside them, once the C has passed its checks.

    `options` are the command's: `name`, `tolerance`, `mcu`, `formats_from`, `proven`, `task`, and
    those of `load`.
    """
    result = checked_export(policy, **options)
    result.write(Path(directory))
    return result


def evaluate(
    policy: Policy | PathLike,
    *,
    rig: Rig | PathLike | None = None,
    noise: float | None = None,
    shaped_reward: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """What `eval-policy --json` prints. `options` are those of `export`."""
    result = checked_export(policy, **options)
    task = task_for(
        result.policy, options.get("task"), rig=rig, noise=noise, shaped_reward=shaped_reward
    )
    return evaluation_of(result, task)


def formula(policy: Policy | PathLike) -> dict[str, sympy.Expr]:
    """Each output, or each action's score, by name, in symbols named after the inputs."""
    policy = load(policy)
    names = policy.actions or [output.name for output in policy.outputs]
    return dict(zip(names, formulas(policy), strict=True))
