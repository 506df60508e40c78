"""Lines, fields and numbers. A bad value raises `ValueError`; the caller knows where it was."""

import io
import re
import reprlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from gwd_ssc.data.files import File
from gwd_ssc.errors import Faults

T = TypeVar("T")

MAX_MAGNITUDE = 1e9

_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_COLUMN_NAMES = re.compile(r"[a-z_\W]*x_?1\W+y_?1\W", re.IGNORECASE)


def lines(file: File) -> Iterator[tuple[int, str]]:
    """Numbered, stripped lines, less blank ones and a first line of column names."""
    # Not `splitlines`, which also breaks at characters that transcriptions may hold.
    for number, line in enumerate(io.StringIO(file.text(), newline=None), 1):
        line = line.strip()
        if line.strip(",;") and not (number == 1 and _COLUMN_NAMES.match(line)):
            yield number, line


def parse_lines(
    file: File, parse: Callable[[str], T | None], faults: Faults
) -> list[tuple[int, T]]:
    """(line number, `parse(line)`) for each line where that is not None."""
    parsed = []
    with faults.at(file.path):
        for number, line in lines(file):
            try:
                value = parse(line)
            except ValueError as error:
                faults.append(f"{file.path}:{number}: {error}")
            else:
                if value is not None:
                    parsed.append((number, value))
    return parsed


def split(line: str) -> list[str]:
    """The fields of a line, between spaces, tabs, commas or semicolons."""
    if "," in line or ";" in line:
        return _SEPARATOR.split(line.rstrip(",; \t"))
    return line.split()


def numbers_then_text(line: str, count: int) -> tuple[list[float], str]:
    """`count` numbers and the rest of the line, which may itself hold separators."""
    fields = _SEPARATOR.split(line, maxsplit=count)
    if len(fields) <= count:
        raise ValueError(f"expected {count} coordinates and the text, found {len(fields)} fields")
    return numbers(fields[:count]), fields[count]


def numbers(values: Sequence[Any]) -> list[float]:
    """Strings or JSON values as finite floats."""
    try:
        floats = list(map(float, values))
        if sum(map(abs, floats)) <= MAX_MAGNITUDE:  # False for NaN too.
            return floats
    except (ValueError, TypeError, OverflowError):
        pass
    return [number(value) for value in values]


def number(value: Any) -> float:
    try:
        result = float(value)
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"{reprlib.repr(value)} is not a number") from None
    if not abs(result) <= MAX_MAGNITUDE:
        raise ValueError(f"{reprlib.repr(value)} is not a finite number within ±{MAX_MAGNITUDE:g}")
    return result


def coordinates(values: Sequence[Any]) -> list[float]:
    """`x1, y1, x2, y2, ...` from the same, or from `[[x1, y1], [x2, y2], ...]`."""
    if values and all(isinstance(point, list) and len(point) == 2 for point in values):
        values = [value for point in values for value in point]
    if not values or len(values) % 2:
        raise ValueError(f"expected pairs of coordinates, found {len(values)} values")
    return numbers(values)


def upright_box(left: float, top: float, right: float, bottom: float) -> list[float]:
    """The coordinates of its corners, clockwise from the top left."""
    if right < left or bottom < top:
        raise ValueError(f"the box from ({left:g}, {top:g}) to ({right:g}, {bottom:g}) is reversed")
    return [left, top, right, top, right, bottom, left, bottom]


def member(parent: Any, key: str, kind: type[T]) -> T:
    """`parent[key]` of a JSON object, which must be there and be a `kind`."""
    if not isinstance(parent, dict) or key not in parent:
        raise ValueError(f"expected an object with {key!r}, found {reprlib.repr(parent)}")
    value = parent[key]
    if not isinstance(value, kind):
        raise ValueError(f"{key!r} should be a {kind.__name__}, found {reprlib.repr(value)}")
    return value
