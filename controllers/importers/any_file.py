"""A policy from whichever kind of file holds it."""

import dataclasses
import re
import struct
import zlib
from pathlib import Path

from controllers.errors import BadInput
from controllers.importers import gains, onnx_graph, sb3
from controllers.importers.options import ImportOptions
from controllers.policies import Policy

READERS = {
    ".zip": (sb3.import_agent, sb3.OPTIONS),
    ".onnx": (onnx_graph.import_onnx, onnx_graph.OPTIONS),
    **dict.fromkeys(
        (".mat", ".npy", ".npz", ".csv", ".tsv", ".txt"), (gains.import_gains, gains.OPTIONS)
    ),
}
_WRONG_STRUCTURE = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
    *(EOFError, RecursionError, struct.error, zlib.error),
)


def import_file(path: Path, options: ImportOptions) -> Policy:
    read, understood = READERS[path.suffix.lower()]
    try:
        refuse_other_options(options, understood)
        policy = read(path, options)
    except BadInput as error:
        raise BadInput(
            str(error) if str(error).startswith(str(path)) else f"{path}: {error}"
        ) from None
    except _WRONG_STRUCTURE as error:
        raise BadInput(
            f"{path}: it is damaged, or not laid out as expected: {error!r:.200}"
        ) from None
    name = "_".join(re.findall(r"[A-Za-z0-9]+", path.stem))[:48].strip("_")
    return dataclasses.replace(
        policy, name=name if name[:1].isalpha() else f"policy_{name}".strip("_")
    )


def refuse_other_options(options: ImportOptions, understood: tuple[str, ...]) -> None:
    for key, value in vars(options).items():
        if value is not None and key not in understood:
            raise BadInput(f"--{key.replace('_', '-')} does not apply to this kind of file")
