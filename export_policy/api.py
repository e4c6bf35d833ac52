"""The functions of the public API."""

import os
from pathlib import Path

import sympy

from codegen.export import Export, prepare
from codegen.symbolic import formulas
from controllers.policies import Policy, load

PathLike = str | os.PathLike[str]


def as_policy(policy: Policy | PathLike) -> Policy:
    return policy if isinstance(policy, Policy) else load(policy)


def export(
    policy: Policy | PathLike,
    directory: PathLike,
    *,
    name: str | None = None,
    tolerance: float | None = None,
    mcu: str | None = None,
    formats_from: PathLike | None = None,
) -> Export:
    """Write NAME.h, NAME.c and NAME.manifest.json, once the C has passed its checks."""
    result = prepare(
        as_policy(policy),
        name=name,
        tolerance=tolerance,
        mcu=mcu,
        formats_from=None if formats_from is None else Path(formats_from),
    )
    result.write(Path(directory))
    return result


def formula(policy: Policy | PathLike) -> dict[str, sympy.Expr]:
    """Each output, or each action's score, by name, in symbols named after the inputs."""
    policy = as_policy(policy)
    names = policy.actions or [output.name for output in policy.outputs]
    return dict(zip(names, formulas(policy), strict=True))
