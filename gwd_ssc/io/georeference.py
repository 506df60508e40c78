"""Where an image's pixels lie on the earth."""

import re
from typing import Any, NamedTuple

import numpy as np

from gwd_ssc.errors import UserError
from gwd_ssc.io.files import read_file
from gwd_ssc.io.gdal import open_metadata
from gwd_ssc.io.headers import Header
from gwd_ssc.io.sidecars import beside_sidecars, find_sidecar

WGS_84 = "EPSG:4326"

_MOST_CONTROL_POINTS = 1000  # A spline's cost is cubic in their number.
# PROJ opens the grids that a system names. A bare name is one of its own.
_FOREIGN_FILE = re.compile(r'(?:(?:grids|init|file|model)=[^\s"]*|FILE\["[^"]*",\s*"[^"]*)[/\\]')


class Georeference(NamedTuple):
    """The way from an image's pixels to the map.

    Attributes:
        transform: an affine map, ground control points or RPCs, from stored pixels into `crs`.
        to_stored: the (2, 3) map from upright pixels to stored ones, if the image was turned.
    """

    transform: Any
    crs: Any
    to_stored: np.ndarray | None = None

    def to_map(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) pixels as x and y in `crs`."""
        points = np.asarray(points, dtype=np.float64)
        if not len(points):
            return points
        if self.to_stored is not None:
            points = points @ self.to_stored[:, :2].T + self.to_stored[:, 2]
        columns, rows = points.T
        with self._transformer() as transformer:
            return np.column_stack(transformer.xy(rows, columns, self._heights(rows), offset="ul"))

    def to_pixels(self, points: np.ndarray, crs: Any, size: tuple[int, int]) -> np.ndarray:
        """(N, 2) x and y in any `crs` as pixels of the image of `size`. NaN has no place."""
        x, y = reproject(points, crs, self.crs).T
        if self.crs.is_geographic:  # The image's longitudes may run past 180.
            middle = self.to_map(np.array([size]) / 2)[0, 0]
            x = middle + wrap_degrees(x - middle)
        with self._transformer() as transformer:
            rows, columns = transformer.rowcol(x, y, self._heights(x), op=np.positive)
        pixels = np.column_stack([columns, rows])
        if self.to_stored is not None:
            pixels = (pixels - self.to_stored[:, 2]) @ self.to_stored[:, :2]
        return pixels

    def to_lon_lat(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) pixels as WGS 84 degrees, with longitudes within ±180. NaN is off the globe."""
        degrees = reproject(self.to_map(points), self.crs, WGS_84)
        degrees[~(np.abs(degrees[:, 1]) <= 90)] = np.nan
        beyond = np.abs(degrees[:, 0]) > 180
        degrees[beyond, 0] = wrap_degrees(degrees[beyond, 0])
        return degrees

    def _transformer(self) -> Any:
        import rasterio.transform

        if isinstance(self.transform, rasterio.Affine):
            return rasterio.transform.AffineTransformer(self.transform)
        if isinstance(self.transform, rasterio.rpc.RPC):
            return rasterio.transform.RPCTransformer(self.transform, RPC_PIXEL_ERROR_THRESHOLD=1e-3)
        return rasterio.transform.GCPTransformer(self.transform, tps=len(self.transform) > 3)

    def _heights(self, points: np.ndarray) -> np.ndarray:
        """For RPCs. With no terrain model, the scene's mean is the best guess at the ground's."""
        return np.full(len(points), getattr(self.transform, "height_off", 0.0))


def wrap_degrees(angles: np.ndarray) -> np.ndarray:
    return (angles + 180) % 360 - 180


def reproject(points: np.ndarray, source: Any, target: Any) -> np.ndarray:
    """(N, 2) points in another coordinate system. Those that have no place in it are NaN."""
    import rasterio.warp
    from rasterio._err import CPLE_BaseError

    moved = np.full((len(points), 2), np.nan)
    known = np.flatnonzero(np.isfinite(points).all(axis=1)) if len(points) else np.zeros(0, int)
    groups = [known] if len(known) else []
    while groups:
        group = groups.pop()
        try:
            moved[group] = np.transpose(rasterio.warp.transform(source, target, *points[group].T))
        except CPLE_BaseError:  # One bad point fails the whole call.
            groups += np.array_split(group, 2) if len(group) > 1 else []
    moved[~np.isfinite(moved).all(axis=1)] = np.nan
    return moved


def read_georeference(header: Header) -> Georeference | None:
    """By an affine map, else control points, else RPCs. None unless it leads onto the earth."""
    with open_metadata(header) as dataset:
        import rasterio

        transform = dataset.transform
        # GDAL gives the identity, or its mirror image, for a file that has no transform.
        is_unset = transform.is_identity or tuple(transform)[:6] == (1, 0, 0, 0, -1, 0)
        if not (is_unset or transform.is_degenerate):
            crs = dataset.crs or _read_prj(header)
            if _is_on_earth(crs, header):
                return Georeference(transform, crs)
        points, crs = dataset.gcps
        if points and _is_on_earth(crs, header) and (points := _usable_points(points, crs)):
            return Georeference(points, crs)
        if dataset.rpcs:
            return Georeference(dataset.rpcs, rasterio.CRS.from_string(WGS_84))
    return None


def _read_prj(header: Header) -> Any:
    """The system that ArcGIS and others leave beside a world file. GDAL does not look for it."""
    import rasterio

    path = find_sidecar(beside_sidecars(header.path), ".prj")
    try:
        return path and rasterio.CRS.from_wkt(read_file(path).text().strip())
    except rasterio.errors.CRSError:
        raise UserError(f"{path}: not a coordinate system in WKT") from None


def _is_on_earth(crs: Any, header: Header) -> bool:
    if crs and _FOREIGN_FILE.search(crs.to_wkt(version="WKT2_2019")):
        raise UserError(f"{header}: its coordinate system names another file to read")
    return bool(crs and (crs.is_geographic or crs.is_projected))


def _usable_points(points: list[Any], crs: Any) -> list[Any]:
    """Control points that a spline can pass through, or none if they lie on one line."""
    from rasterio.control import GroundControlPoint

    table = np.array([(point.row, point.col, point.x, point.y) for point in points])
    table = table[np.isfinite(table).all(axis=1)]
    table = table[np.unique(table[:, :2], axis=0, return_index=True)[1]]
    if len(table) > _MOST_CONTROL_POINTS:
        table = np.random.default_rng(0).permutation(table)[:_MOST_CONTROL_POINTS]
    spread = table[:, :2] - table[:1, :2]
    are_corners = len(table) == 2 and spread[1].all()  # GDAL takes two for a north-up map's.
    if not are_corners and (len(table) < 3 or np.linalg.matrix_rank(spread) < 2):
        return []
    if crs.is_geographic:
        # A scene across the antimeridian has a jump in its longitudes, and a world map has none.
        eastward = table[:, 2] % 360
        if np.ptp(table[:, 2]) > 180 > np.ptp(eastward) > 0:
            table[:, 2] = eastward
    return [GroundControlPoint(*row) for row in table.tolist()]
