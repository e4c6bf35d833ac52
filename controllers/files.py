"""Reading users' JSON, and writing files all or not at all."""

import contextlib
import json
import os
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from controllers.errors import BadInput

MAX_FILE_BYTES = 32 * 2**20


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"{path}: cannot read it: {error.strerror}") from None
    if len(content) > limit:
        raise BadInput(f"{path}: larger than the limit of {limit // 2**20} MiB")
    if not content.strip():
        raise BadInput(f"{path}: the file is empty")
    return content


def read_json(path: Path) -> Any:
    content = read_bytes(path)
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise BadInput(f"{path}: the JSON is nested too deeply") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not JSON text; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        at_end = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        cause = "the file is cut short" if at_end else error.msg
        place = f"line {error.lineno}, column {error.colno}"
        raise BadInput(f"{path}: not valid JSON at {place}: {cause}") from None
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} appears twice")
    return mapping


def write_file(path: Path, text: str) -> None:
    write_together(path.parent, {path.name: text})


def check_writable(path: Path, but_not: Path | None = None) -> None:
    """So that a long job fails at its start, and not when it has a result to keep."""
    folder = next(each for each in path.absolute().parents if each.exists())
    if but_not is not None and path.resolve() == but_not.resolve():
        raise BadInput(f"cannot write {path}: it is the input")
    if path.is_dir():
        raise BadInput(f"cannot write {path}: it is a folder")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise BadInput(f"cannot write {path}: {folder} is not a folder that can be written to")


def write_together(directory: Path, files: Mapping[str, str | bytes]) -> list[Path]:
    """Write every file, or leave the folder's earlier files as they were."""
    targets = [directory / name for name in files]
    try:
        for target in targets:
            if target.is_dir():
                raise BadInput(f"cannot write {target}: it is a folder")
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory, prefix=".writing-") as staging:
            for name, content in files.items():
                Path(staging, name).write_bytes(
                    content.encode() if isinstance(content, str) else content
                )
            _swap_in(Path(staging), targets)
    except OSError as error:
        raise BadInput(f"cannot write to {directory}: {error.strerror}") from None
    return targets


def _swap_in(staging: Path, targets: list[Path]) -> None:
    with contextlib.ExitStack() as undo:
        for target in targets:
            earlier = staging / f"{target.name}.earlier"
            existed = target.exists()
            if existed:
                earlier.write_bytes(target.read_bytes())
            (staging / target.name).replace(target)
            if existed:
                undo.callback(earlier.replace, target)
            else:
                undo.callback(target.unlink)
        undo.pop_all()
