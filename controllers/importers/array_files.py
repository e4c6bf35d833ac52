"""One array of numbers from a .mat, .npy, .npz or CSV file."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np

from controllers.errors import BadInput
from controllers.files import read_bytes
from controllers.importers.archives import Archive
from controllers.policies import Floats
from controllers.policies.arrays import MAX_PARAMETERS
from controllers.spreadsheet import read_sheet

_MATLAB_NUMBERS = ("double", "single", "int", "uint")


def read_array(path: Path, variable: str | None) -> Floats:
    suffix = path.suffix.lower()
    if suffix == ".mat":
        array = _from_mat(read_bytes(path), variable)
    elif suffix == ".npz":
        archive = Archive(read_bytes(path))
        name = _chosen([name.removesuffix(".npy") for name in archive.names], variable)
        array = _from_npy(archive.read(f"{name}.npy"))
    else:
        array = _from_npy(read_bytes(path)) if suffix == ".npy" else read_sheet(path).matrix()
    if array.dtype.kind not in "fiu" or not array.size or not np.isfinite(array).all():
        raise BadInput("the array must hold real, finite numbers")
    return array.astype(float)


def _chosen(names: list[str], variable: str | None) -> str:
    if variable is None and len(names) == 1:
        return names[0]
    if variable is None or variable not in names:
        raise BadInput(f"it holds the arrays {names[:30]}; name one with --variable")
    return variable


def _check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_PARAMETERS:
        raise BadInput(f"the array holds more than the limit of {MAX_PARAMETERS:,} numbers")


def _from_npy(content: bytes) -> Any:
    stream = io.BytesIO(content)
    old = np.lib.format.read_magic(stream) == (1, 0)
    read_header = (
        np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = read_header(stream)
    _check_size(shape)
    if dtype.kind not in "fiu":
        raise BadInput(f"the array holds {dtype}, not real numbers")
    return np.load(io.BytesIO(content), allow_pickle=False)


def _from_mat(content: bytes, variable: str | None) -> Any:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    try:
        listed = whosmat(io.BytesIO(content))
        shapes = {name: shape for name, shape, kind in listed if kind.startswith(_MATLAB_NUMBERS)}
        name = _chosen(list(shapes), variable)
        _check_size(shapes[name])
        return loadmat(io.BytesIO(content), variable_names=[name])[name]
    except NotImplementedError:
        raise BadInput(
            "it is in MATLAB's 7.3 format; save it again with save(..., '-v7')"
        ) from None
    except (MatReadError, OSError) as error:
        raise BadInput(f"it is not a whole MATLAB file: {error}") from None
