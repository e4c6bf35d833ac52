"""The export-policy command."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from export_policy.commands.running import run_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="export-policy",
        description="Export a policy as checked fixed-point C, with a proven error bound.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("policy", metavar="POLICY", help="a policy file, or the name of a bundled policy")
    add("--target", type=str.lower, choices=["c", "json"], default="c", help="default: c")
    add("-o", "--output", metavar="DIR", type=Path, default=Path("out"), help="default: out")
    add("--name", help="the prefix of the files and the C names; default: the policy's name")
    add(
        "--tolerance",
        metavar="SHARE",
        type=float,
        help="the error allowed, as a share of each output's span; default: 0.001, or for a "
        "discrete policy 0.0001 of the span of score differences",
    )
    add(
        "--mcu",
        metavar="CORE",
        help="add the kernel for cortex-m0, cortex-m3, cortex-m4, rv32imc or avr, run it in an "
        "emulator and print its cost",
    )
    add("--formats-from", metavar="MANIFEST", type=Path, help="keep an earlier export's formats")
    return run_command(parser, _run, argv)


def _run(arguments: argparse.Namespace) -> None:
    from controllers.policies import load

    policy = load(arguments.policy)
    if arguments.target == "json":
        from codegen.c_text import check_prefix

        name = policy.name if arguments.name is None else arguments.name
        check_prefix(name)
        path = arguments.output / f"{name}.json"
        dataclasses.replace(policy, name=name).save(path)
        print(f"Wrote {path}")
        return

    from export_policy.api import export
    from export_policy.summary import export_summary

    result = export(
        policy,
        arguments.output,
        name=arguments.name,
        tolerance=arguments.tolerance,
        mcu=arguments.mcu,
        formats_from=arguments.formats_from,
    )
    print(export_summary(result, arguments.output))
