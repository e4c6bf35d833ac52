"""What all commands share: how they start and end."""

import argparse
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence

from controllers.errors import ExportPolicyError

INTERRUPTED = 130


def run_command(
    parser: argparse.ArgumentParser,
    action: Callable[[argparse.Namespace], int | None],
    argv: Sequence[str] | None,
) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Our matrices are small, and BLAS's own threads would only fight ours for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = parser.parse_args(_with_negative_values(sys.argv[1:] if argv is None else argv))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"{parser.prog}: warning: {message}", file=sys.stderr
            )
            return action(arguments) or 0
    except ExportPolicyError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted", file=sys.stderr)
        return INTERRUPTED


def _with_negative_values(argv: Sequence[str]) -> list[str]:
    """argparse takes a value such as -1:1 for an option, unless it is joined to its own."""
    joined: list[str] = []
    for word in argv:
        if re.match(r"-[\d.]", word) and joined and re.fullmatch(r"--[\w-]+", joined[-1]):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
