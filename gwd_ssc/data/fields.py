"""Lines, fields and numbers. A bad value raises `ValueError`; the caller knows where it was."""

import io
import math
import re
import reprlib
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, TypeVar
from xml.etree.ElementTree import Element

from gwd_ssc.data.records import locate
from gwd_ssc.errors import Faults
from gwd_ssc.io.files import File

S = TypeVar("S")
T = TypeVar("T")

MAX_MAGNITUDE = 1e9
MAX_CLASSES = 10_000

SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_COLUMN_NAMES = re.compile(r"[a-z_\W]*x_?1\W+y_?1\W", re.IGNORECASE)


def lines(file: File) -> Iterator[tuple[int, str]]:
    """Numbered, stripped lines, less blank ones and a first line of column names."""
    # Not `splitlines`, which also breaks at characters that transcriptions may hold.
    for number, line in enumerate(io.StringIO(file.text(), newline=None), 1):
        line = line.strip()
        if line.strip(",;") and not (number == 1 and _COLUMN_NAMES.match(line)):
            yield number, line


def parse_each(
    source: str,
    items: Iterable[tuple[int | str, S]],
    parse: Callable[[S], T | None],
    faults: Faults,
) -> list[tuple[int | str, T]]:
    """(place, `parse(item)`) for each (place, item) where that is not None or a fault."""
    parsed = []
    with faults.at(source):
        for place, item in items:
            try:
                value = parse(item)
            except ValueError as error:
                faults.append(f"{locate(source, place)}: {error}")
            else:
                if value is not None:
                    parsed.append((place, value))
    return parsed


def parse_lines(
    file: File, parse: Callable[[str], T | None], faults: Faults
) -> list[tuple[int | str, T]]:
    return parse_each(file.path, lines(file), parse, faults)


def parse_list(
    source: str, name: str, items: list[Any], parse: Callable[[Any], T | None], faults: Faults
) -> list[tuple[int | str, T]]:
    """`parse_each` for a JSON list, whose items are placed as `name[0]`, `name[1]`, ..."""
    placed = ((f"{name}[{index}]", item) for index, item in enumerate(items))
    return parse_each(source, placed, parse, faults)


def split(line: str) -> list[str]:
    """The fields of a line, between spaces, tabs, commas or semicolons, less any quotes."""
    line = line.replace('"', "")
    if "," in line or ";" in line:
        return SEPARATOR.split(line.rstrip(",; \t"))
    return line.split()


def numbers_then_text(line: str, count: int) -> tuple[list[float], str]:
    """`count` numbers and the rest of the line, which may itself hold separators."""
    fields = SEPARATOR.split(line, maxsplit=count)
    if len(fields) <= count:
        raise ValueError(f"expected {count} coordinates and the text, found {len(fields)} fields")
    return numbers([field.strip('"') for field in fields[:count]]), fields[count]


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
        raise ValueError(f"{reprlib.repr(value)} is not a finite number up to {MAX_MAGNITUDE:g}")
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


def box_between(corners: Sequence[float]) -> list[float]:
    """The upright box with the opposite corners `x1, y1, x2, y2`, in either order."""
    left, right = sorted(corners[::2])
    top, bottom = sorted(corners[1::2])
    return upright_box(left, top, right, bottom)


def turned_box(left: float, top: float, width: float, height: float, angle: float) -> list[float]:
    """`rotated_box` for one that is given by its top left corner before it was turned."""
    return rotated_box(left + width / 2, top + height / 2, width, height, angle)


def sized_box(values: Sequence[Any]) -> list[float]:
    """The corners of COCO's `[left, top, width, height]`."""
    if len(values) != 4:
        raise ValueError(f"expected left, top, width and height, found {len(values)} values")
    left, top, width, height = numbers(values)
    return upright_box(left, top, left + width, top + height)


def rotated_box(x: float, y: float, width: float, height: float, angle: float) -> list[float]:
    """The corners of a box about the centre (x, y), turned `angle` radians clockwise on screen."""
    cos, sin = math.cos(angle), math.sin(angle)
    offsets = upright_box(-width / 2, -height / 2, width / 2, height / 2)
    corners = []
    for dx, dy in zip(offsets[::2], offsets[1::2], strict=True):
        corners += [x + dx * cos - dy * sin, y + dx * sin + dy * cos]
    return corners


def child_text(parent: Element, tag: str) -> str:
    text = parent.findtext(tag)
    if text is None:
        raise ValueError(f"<{parent.tag}> has no <{tag}>")
    return text.strip()


def attribute(element: Element, name: str) -> str:
    value = element.get(name)
    if value is None:
        raise ValueError(f"<{element.tag}> has no {name!r}")
    return value.strip()


def class_name(text: str) -> str:
    if not text.strip():
        raise ValueError("the class is empty")
    return sys.intern(text.strip().replace("\N{NO-BREAK SPACE}", " "))


def flag(parent: dict[str, Any], key: str) -> bool:
    """An optional true or false in a JSON object, which tools also write as 1, 0 or a string."""
    if key not in parent:
        return False
    word = str(parent[key]).strip().lower().removesuffix(".0")
    if word not in ("true", "1", "false", "0", "none", ""):
        raise ValueError(f"{key!r} should be true or false, found {reprlib.repr(parent[key])}")
    return word in ("true", "1")


def is_ignored(*holders: object) -> bool:
    """Whether any of these JSON objects has the flag `difficult` or `ignore`."""
    objects = [holder for holder in holders if isinstance(holder, dict)]
    return any(flag(one, key) for one in objects for key in ("difficult", "ignore"))


def keyword(parent: Any, key: str, choices: Sequence[str]) -> str:
    """`parent[key]` of a JSON object, which must be one of the lower-case `choices`."""
    word = member(parent, key, str).strip().lower()
    if word not in choices:
        raise ValueError(f"{key!r} should be {' or '.join(choices)}, found {reprlib.repr(word)}")
    return word


def by_id(parent: Any, key: str, name: str) -> dict[str, dict[str, Any]]:
    """The list of objects `parent[key]`, by their ids. Each has a string called `name`."""
    table: dict[str, dict[str, Any]] = {}
    for entry in member(parent, key, list):
        if not member(entry, name, str).strip():
            raise ValueError(f"{key!r} has an empty {name!r}")
        entry_id = str(member(entry, "id", object))
        if entry_id in table:
            raise ValueError(f"{key!r} has the id {entry_id} twice")
        table[entry_id] = entry
    return table


def reference(parent: Any, key: str, table: Container[str], table_name: str) -> str:
    """`parent[key]` of a JSON object, which must be an id in a table from `by_id`."""
    entry_id = str(member(parent, key, object))
    if entry_id not in table:
        raise ValueError(f"{key!r} {entry_id} is not in {table_name!r}")
    return entry_id


def member(parent: Any, key: str, kind: type[T]) -> T:
    """`parent[key]` of a JSON object, which must be there and be a `kind`."""
    if not isinstance(parent, dict) or key not in parent:
        raise ValueError(f"expected an object with {key!r}, found {reprlib.repr(parent)}")
    value = parent[key]
    if not isinstance(value, kind):
        raise ValueError(f"{key!r} should be a {kind.__name__}, found {reprlib.repr(value)}")
    return value
