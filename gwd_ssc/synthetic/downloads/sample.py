"""The labelled pictures that every generated download holds."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

WIDTH, HEIGHT = 100, 60

Files = Iterator[tuple[str, Any]]


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    ignore: bool

    @property
    def points(self) -> list[list[int]]:
        left, top, right, bottom, _ = self
        return [[left, top], [right, top], [right, bottom], [left, bottom]]

    @property
    def corners(self) -> list[int]:
        return [value for point in self.points for value in point]

    @property
    def sized(self) -> list[int]:
        return [self.left, self.top, self.right - self.left, self.bottom - self.top]

    def text(self, legible: str) -> str:
        return "###" if self.ignore else legible


class Picture(NamedTuple):
    split: str
    number: int

    @property
    def boxes(self) -> list[Box]:
        if self.number % 2 == 0:
            return []
        return [Box(10, 20, 50, 40, False), Box(60, 5, 90, 15, True)]


def join(values: Iterable[object], separator: str = " ") -> str:
    return separator.join(map(str, values))


def lines(rows: Iterable[object]) -> str:
    return "".join(f"{row}\n" for row in rows)


def by_split(images: list[Picture]) -> Iterator[tuple[str, list[Picture]]]:
    for split in dict.fromkeys(image.split for image in images):
        yield split, [image for image in images if image.split == split]
