"""Columns of numbers, however a spreadsheet or a logger saved them."""

import csv
import io
import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np
from numpy.typing import NDArray

from controllers.errors import BadInput
from controllers.files import read_bytes

_SEPARATORS = "\t;|, "
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_NOT_FINITE = re.compile(r"[-+]?(nan|inf\w*|n/?a|#.*)", re.IGNORECASE)
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_UNITS_ROW_CELL = re.compile(
    r"[\[(]?(|s|sec|ms|v|a|deg|degrees|°|rad|counts?|rad/s|-)[\])]?", re.IGNORECASE
)
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]  # empty if there is none
    rows: list[list[str]]
    lines: list[int]

    def column(self, index: int) -> NDArray[np.float64]:
        cells = [row[index] if index < len(row) else "" for row in self.rows]
        with_commas = [cell for cell in cells if "," in cell]
        mixed = bool(with_commas) and any("." in cell for cell in cells)
        if with_commas and (mixed or all(map(_COULD_BE_THOUSANDS.fullmatch, with_commas))):
            raise self._fault(
                cells, with_commas[0], index, "its comma may mark decimals or thousands"
            )
        for cell in cells:
            if not _NUMBER.fullmatch(cell) or not math.isfinite(float(cell.replace(",", "."))):
                raise self._fault(cells, cell, index, "it is not a finite number")
        return np.array([cell.replace(",", ".") for cell in cells], dtype=float)

    def _fault(self, cells: list[str], cell: str, index: int, cause: str) -> BadInput:
        name = repr(self.header[index]) if index < len(self.header) else index + 1
        line = self.lines[cells.index(cell)]
        return BadInput(f"{self.path}: line {line}, column {name} has {cell!r:.40}: {cause}")

    def matrix(self) -> NDArray[np.float64]:
        """Without columns of row labels, or the unnamed index that pandas writes."""
        firsts = [row[0] for row in self.rows]
        is_index = self.header[:1] == [""] and firsts == list(map(str, range(len(firsts))))
        is_labels = not any(
            _NUMBER.fullmatch(cell) or _NOT_FINITE.fullmatch(cell) for cell in firsts
        )
        columns = range(is_index or is_labels, max(map(len, self.rows)))
        return np.column_stack([self.column(index) for index in columns])


def read_sheet(path: Path) -> Sheet:
    text = str(
        charset_normalizer.from_bytes(read_bytes(path), cp_isolation=_ENCODINGS, threshold=1).best()
        or ""
    )
    lines = unicodedata.normalize("NFKC", text).replace("\u2212", "-").splitlines()
    # A comment is no row of numbers, but above them it may be their header.
    lines = [re.sub(r"^\s*[#%] +", "#", line) for line in lines]
    last = next((line for line in reversed(lines) if re.match(r"(?!#).*\d", line)), "")
    separator = next(
        (each for each in _SEPARATORS if each in re.sub(r'".*?"', "", last.strip())), ","
    )
    reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=separator, skipinitialspace=True)
    try:
        found = [(reader.line_num, cells) for row in reader if (cells := _trimmed(row))]
    except csv.Error as error:
        raise BadInput(f"{path}: line {reader.line_num}: {error}") from None
    first = next((n for n, (_, cells) in enumerate(found) if _is_data(cells, found[-1][1])), None)
    if first is None:
        raise BadInput(f"{path}: no rows of numbers were found in it; save it as CSV")
    if len(found) > first + 1 and not found[first][1][0] and found[first + 1][1][0] == "0":
        first += 1  # pandas names its columns with numbers
    width = len(found[first][1])
    above = [cells for _, cells in found[:first]]
    header = _header([each for each in above if not _is_comment(each) or len(each) == width])
    data = [
        (line, cells) for line, cells in found[first:] if cells != header and not _is_comment(cells)
    ]
    for line, cells in data if header else ():
        if len(cells) > len(header) > 1:
            raise BadInput(
                f"{path}: line {line} has {len(cells)} cells, but the header {len(header)}"
            )
    return Sheet(path, header, [cells for _, cells in data], [line for line, _ in data])


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip().lstrip("\ufeff") for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_comment(cells: list[str]) -> bool:
    """Not a spreadsheet's own error, such as #N/A or #DIV/0!."""
    return cells[0].startswith("#") and not re.fullmatch(r"#(N/A|[A-Z/0]+[!?]|#*)", cells[0])


def _is_data(cells: list[str], last_row: list[str]) -> bool:
    """A title may hold a number too, but it does not start with one, nor fill a row."""
    numbers = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
    return any(numbers) and not _is_comment(cells) and (numbers[0] or len(cells) >= len(last_row))


def _header(above: list[list[str]]) -> list[str]:
    if len(above) > 1 and all(map(_UNITS_ROW_CELL.fullmatch, above[-1])):
        units = [cell.strip("[]()-") for cell in above[-1]] + [""] * len(above[-2])
        return [
            name if re.search(rf"[\W_]{re.escape(unit)}\W*$", name) else f"{name} {unit}".strip()
            for name, unit in zip(above[-2], units, strict=False)
        ]
    return [cell.lstrip("#% ") for cell in above[-1]] if above else []
