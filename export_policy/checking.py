"""From POLICY and the export options to C that has passed every check. All commands start here, so
that what was checked is what runs."""

import dataclasses
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codegen.export import Export, prepare
from codegen.manifest import options_in
from controllers.errors import BadInput, CheckFailed, PolicyWarning
from controllers.files import read_bytes
from controllers.policies import Policy
from controllers.tasks.registry import is_built_in, task_for
from export_policy.closed_loop import check_closed_loop
from export_policy.opening import PathLike, beside, load, manifest_in

_TIGHTER = 8
_MOST_TIGHTENINGS = 3


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    name: str | None = None
    tolerance: float | None = None
    mcu: str | None = None
    formats_from: PathLike | None = None
    proven: bool = False


def checked_export(source: Policy | PathLike, **keywords: Any) -> Export:
    """`keywords` are those of ExportOptions and of `load`."""
    own = {key: keywords.pop(key) for key in vars(ExportOptions()) if key in keywords}
    options, policy = ExportOptions(**own), load(source, **keywords)
    manifest = manifest_in(source)
    if manifest and dataclasses.replace(options, mcu=None) == ExportOptions():
        return _as_it_was(policy, manifest, options.mcu)
    task_id = keywords.get("task")
    policy = dataclasses.replace(policy, task=task_id or policy.task)
    export = prepare(policy, **vars(options))
    if task_id is None and not is_built_in(policy.task):
        return export
    try:
        task = task_for(policy, task_id)
    except BadInput as error:
        if task_id is not None:
            raise
        warnings.warn(f"the closed loop was not checked: {error}", PolicyWarning, stacklevel=2)
        return export

    asked = export.design.tolerance
    for tightenings in range(1, _MOST_TIGHTENINGS + 2):
        result = check_closed_loop(export, task)
        if result.pop("holds"):
            result["tolerance_asked"] = asked
            return dataclasses.replace(export, manifest=export.manifest | {"closed_loop": result})
        if tightenings > _MOST_TIGHTENINGS:
            break
        try:
            export = prepare(policy, **vars(options) | {"tolerance": asked / _TIGHTER**tightenings})
        except BadInput:
            break
    raise CheckFailed(
        "on {task} the C's {measure} is {c:g}, against {float:g} in floating point, ".format(
            **result
        )
        + f"even at a tolerance of {export.design.tolerance:g}.\n"
        "The policy is too sensitive to rounding; check the ranges of its inputs"
    )


def _as_it_was(policy: Policy, manifest: Path, mcu: str | None) -> Export:
    """Made again and compared, so that no C from a folder is ever compiled."""
    options, closed_loop = options_in(manifest)
    export = prepare(policy, **options)
    for name, text in export.sources.files.items():
        path = beside(manifest, Path(name).suffix)
        if read_bytes(path).replace(b"\r\n", b"\n") != text.encode():
            raise BadInput(
                f"{path} is not what this release makes of the policy beside it: one of them was "
                f"edited, or another release wrote it.\n"
                f"Export {beside(manifest, '.policy.json')} again"
            )
    if mcu not in (None, options["mcu"]):
        options["mcu"] = mcu
        export = prepare(policy, **options)
    return dataclasses.replace(export, manifest=export.manifest | closed_loop)
