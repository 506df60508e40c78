"""The shapes that text submissions hold, in whole pixels."""

import numpy as np
import shapely

from gwd_ssc.data import fields
from gwd_ssc.geometry.polygons import (
    Polygons,
    bounds,
    outlines,
    quadrilaterals,
    rectangles,
    signed_areas,
)


class Outline:
    """Any polygon: `x1,y1,x2,y2,...`, clockwise."""

    def fit(self, polygons: Polygons) -> list[np.ndarray]:
        """The nearest shapes that the format can hold."""
        rounded = (np.rint(polygon, dtype=np.float64) for polygon in polygons)
        return [_clockwise(p if len(p) > 2 else np.resize(p, (3, 2))) for p in rounded]

    def flatten(self, polygon: np.ndarray) -> np.ndarray:
        return polygon.ravel()

    def parse(self, values: list[float]) -> np.ndarray:
        return np.array(fields.coordinates(values)).reshape(-1, 2)


class RowColumnOutline(Outline):
    """Any polygon: `y1,x1,y2,x2,...`."""

    def flatten(self, polygon: np.ndarray) -> np.ndarray:
        return polygon[:, ::-1].ravel()

    def parse(self, values: list[float]) -> np.ndarray:
        return super().parse(values)[:, ::-1]


class Quadrilateral(Outline):
    """`x1,y1,...,x4,y4`, clockwise."""

    def fit(self, polygons: Polygons) -> list[np.ndarray]:
        quads = quadrilaterals(polygons)
        crossed = ~shapely.is_valid(outlines(quads))
        quads[crossed] = rectangles(quads[crossed])
        return super().fit(quads)

    def parse(self, values: list[float]) -> np.ndarray:
        _expect(8, values)
        return super().parse(values)


class UprightBox(Outline):
    """`left,top,right,bottom`."""

    def fit(self, polygons: Polygons) -> list[np.ndarray]:
        return [self.parse(box) for box in np.rint(bounds(polygons)).tolist()]

    def flatten(self, polygon: np.ndarray) -> np.ndarray:
        return polygon[::2].ravel()

    def parse(self, values: list[float]) -> np.ndarray:
        _expect(4, values)
        return super().parse(fields.upright_box(*values))


def _expect(count: int, values: list[float]) -> None:
    if len(values) != count:
        raise ValueError(
            f"expected {count} coordinates and at most a confidence from 0 to 1, "
            f"found {len(values)} numbers"
        )


def _clockwise(polygon: np.ndarray) -> np.ndarray:
    if signed_areas(polygon[None])[0] >= 0:
        return polygon
    return np.roll(polygon[::-1], 1, axis=0)
