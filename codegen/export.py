"""The main job: from a policy to C that has been checked."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codegen.c_source import Sources, render
from codegen.c_text import check_prefix
from codegen.check import check
from codegen.chips.cores import Core, core_named
from codegen.chips.target import Cost, target_build
from codegen.design.result import Design
from codegen.design.search import design
from codegen.host import host_build, host_compiler
from codegen.manifest import manifest_of, manifest_text, pinned_interface
from codegen.program import Program
from codegen.vectors import Vectors, check_vectors
from codegen.worst_error import worst_errors
from controllers.errors import BadInput, CheckFailed, MissingTool
from controllers.files import is_replaceable, write_together
from controllers.policies import Policy


@dataclass(frozen=True)
class Export:
    policy: Policy
    design: Design
    sources: Sources
    manifest: dict[str, Any]
    vectors_checked: int
    cost: Cost | None  # None unless the C ran on the chosen core
    not_run: str | None  # why it did not
    written: tuple[Path, ...] = ()

    @property
    def files(self) -> dict[str, str]:
        name = self.sources.name
        return self.sources.files | {
            f"{name}.manifest.json": manifest_text(self.manifest),
            f"{name}.policy.json": self.policy.to_text(),
        }

    def write(self, directory: Path, files: Mapping[str, str | bytes]) -> list[Path]:
        """`files` are this export's, laid out as the target wants them."""
        manifest = next(name for name in files if name.endswith(".manifest.json"))
        for name, content in files.items():
            # Those of an earlier export that cannot hold a comment are known by its manifest.
            if name.endswith(".json") and (directory / manifest).exists():
                continue
            if not is_replaceable(directory / name, content):
                raise BadInput(
                    f"{directory / name} exists and is not from an earlier export.\n"
                    "Move it, or choose another folder (-o) or name (--name)"
                )
        return write_together(directory, files)


def prepare(
    policy: Policy,
    *,
    name: str | None = None,
    tolerance: float | None = None,
    mcu: str | None = None,
    formats_from: str | os.PathLike[str] | None = None,
    proven: bool = False,
) -> Export:
    """Design, generate and check, without writing anything."""
    name = policy.name if name is None else name
    check_prefix(name)
    core = None if mcu is None else core_named(mcu)
    pinned = None if formats_from is None else pinned_interface(Path(formats_from), policy)
    host_compiler()

    chosen = design(policy, tolerance, pinned, proven=proven)
    program = chosen.program
    found = worst_errors(policy, chosen)
    if (found > chosen.bounds[: len(found)]).any():
        raise CheckFailed(
            f"a search found errors of {found}, above the proven {chosen.bounds}.\n"
            "This is a fault in export-policy; please report it"
        )
    sources = render(policy, chosen, name, core)
    vectors = check_vectors(program, for_avr=core is not None and core.family == "avr")
    with host_build(sources, program) as build:
        check(build, program, vectors, "on this computer")

    cost = not_run = None
    if core is not None:
        try:
            cost = _run_on(core, sources, program, vectors)
        except MissingTool as error:
            not_run = str(error)
    manifest = manifest_of(policy, chosen, name, core.name if core else None, found)
    manifest |= {"formats_pinned": pinned is not None, "proof_required": proven}
    return Export(policy, chosen, sources, manifest, len(vectors), cost, not_run)


def _run_on(core: Core, sources: Sources, program: Program, vectors: Vectors) -> Cost:
    with target_build(core, sources, program) as build:
        check(build, program, vectors, f"on {core.name}")
        return build.cost(vectors)
