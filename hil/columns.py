"""Finding a quantity and its unit among a sheet's headings."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from controllers.errors import BadInput
from controllers.policies import Floats
from controllers.spreadsheet import Sheet

SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    "ms": 1e-3,
    "us": 1e-6,
    "min": 60.0,
}
RADIANS = {
    **dict.fromkeys(("rad", "radian", "radians"), 1.0),
    **dict.fromkeys(("deg", "degs", "degree", "degrees"), math.pi / 180),
}
VOLTS = {"v": 1.0, "volt": 1.0, "volts": 1.0, "mv": 1e-3}
_TIME_NAMES = ("time", "t", "timestamp", "seconds", "")


def _words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading.replace("°", " deg"))
    return [word for word in re.findall(r"[a-z0-9]+", spaced.lower()) if word != "in"]


def quantity(
    sheet: Sheet, names: Sequence[str], units: Mapping[str, float], unit: str | None = None
) -> Floats | None:
    """The first of these names that has a column, in SI units. `unit` serves if it gives none."""
    for name in names:
        found: list[tuple[int, str | None]] = []
        for index, words in enumerate(map(_words, sheet.header)):
            if words and words[-1] in units and "".join(words[:-1]) == name:
                found.append((index, words[-1]))
            elif words and "".join(words) == name:
                found.append((index, None))
        if len(found) > 1:
            headings = [sheet.header[index] for index, _ in found]
            if len({given for _, given in found}) < len(found):
                raise BadInput(f"{sheet.path}: the columns {headings} hold the same thing")
            found.sort(key=lambda each: each[1] is None)
        for index, given in found:
            if (given or unit) is None:
                raise BadInput(
                    f"{sheet.path}: the unit of the column {sheet.header[index]!r} is unclear; "
                    f"name it {name}_deg or {name}_rad"
                )
            return sheet.column(index) * units[given or unit or ""]
    return None


def required(sheet: Sheet, values: Floats | None, example: str) -> Floats:
    if values is None:
        raise BadInput(
            f"{sheet.path}: it needs a column with a heading such as {example}; "
            f"it has {sheet.header[:12] or 'no header'}"
        )
    return values


def times(sheet: Sheet) -> Floats:
    values = required(sheet, quantity(sheet, _TIME_NAMES, SECONDS, "s"), "time_s")
    if (back := np.flatnonzero(np.diff(values) < 0)).size:
        raise BadInput(f"{sheet.path}: line {sheet.lines[back[0] + 1]}: the time goes backwards")
    if values[-1] == values[0]:
        raise BadInput(f"{sheet.path}: it needs rows at two different times or more")
    return values
