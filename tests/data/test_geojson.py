"""Labels on the map, against positions that rasterio works out."""

import numpy as np
import pytest
import shapely

from gwd_ssc.data import load_split
from gwd_ssc.errors import UserError

rasterio = pytest.importorskip("rasterio")
warp = pytest.importorskip("rasterio.warp")

PIXELS = np.array([[30.0, 20], [70, 25], [68, 40], [28, 35]])
UTM = "EPSG:32634"
TURNED = rasterio.Affine(0.5, 0.1, 412_000, 0.1, -0.5, 5_210_000)


def on_map(transform, pixels=PIXELS):
    return np.column_stack(rasterio.transform.xy(transform, *pixels.T[::-1], offset="ul"))


def polygon(points):
    return {"type": "Polygon", "coordinates": [[[x, y, 0] for x, y in [*points, points[0]]]]}


@pytest.fixture
def load(write):
    def load(geometry, system=None, properties=None, name="a", **place):
        feature = {"type": "Feature", "properties": properties, "geometry": geometry}
        content = {"type": "FeatureCollection", "features": [feature]}
        if system:
            content["crs"] = {"type": "name", "properties": {"name": system}}
        root = write({f"{name}.geojson": content})
        place = place or {"crs": UTM, "transform": TURNED}
        with rasterio.open(root / "a.tif", "w", "GTiff", 100, 60, 1, dtype="uint8", **place):
            pass
        (record,) = load_split("auto", root, ".").records
        return record

    return load


@pytest.mark.parametrize(
    ("stated", "system"),
    [
        (None, "EPSG:4326"),
        ("urn:ogc:def:crs:OGC:1.3:CRS84", "EPSG:4326"),
        ("urn:ogc:def:crs:EPSG::32634", UTM),
        ("http://www.opengis.net/def/crs/EPSG/0/3857", "EPSG:3857"),
        ("epsg:3857", "EPSG:3857"),
    ],
)
def test_any_system_leads_to_the_same_pixels(load, stated, system):
    points = np.column_stack(warp.transform(UTM, system, *on_map(TURNED).T))
    record = load(polygon(points), stated, name="layer")
    np.testing.assert_allclose(record.polygons, [PIXELS], atol=1e-3)


def test_control_points_are_followed_where_they_bend(load):
    grid = np.array([[x, y] for x in (0, 50, 100) for y in (0, 60)] + PIXELS.tolist())
    places = on_map(TURNED, grid) + grid[:, ::-1] ** 2 / 1000
    points = [
        rasterio.control.GroundControlPoint(row, column, x, y)
        for (column, row), (x, y) in zip(grid.tolist(), places.tolist(), strict=True)
    ]
    record = load(polygon(places[-4:]), UTM, gcps=points, crs=UTM)
    np.testing.assert_allclose(record.polygons, [PIXELS], atol=0.01)


def test_an_object_cut_at_the_antimeridian_is_whole_again(load):
    halves = [shapely.box(179.8, 0.2, 180, 0.4), shapely.box(-180, 0.2, -179.8, 0.4)]
    geometry = shapely.MultiPolygon(halves).__geo_interface__
    record = load(
        geometry, crs="EPSG:4326", transform=rasterio.Affine(0.01, 0, 179.5, 0, -0.01, 0.6)
    )
    assert (shapely.Polygon(record.polygons[0]) ^ shapely.box(30, 20, 70, 40)).area < 1e-3


@pytest.mark.parametrize(
    ("properties", "name"),
    [({"name": "Mary", "Class": "ship"}, "ship"), ({"label": 3}, "3"), ({"fid": 1}, "object")],
)
def test_the_class_is_a_property(load, properties, name):
    assert load(polygon(on_map(TURNED)), UTM, properties).labels == [name]


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"system": None}, "have no place in .*: check 'crs'"),
        ({"system": "+proj=longlat +nadgrids=grid.gsb"}, "should name a code"),
        ({"system": "EPSG:1"}, "EPSG"),
        ({"properties": {"Klasse": "Schiff"}}, "no property 'class', only klasse"),
        ({"geometry": {"type": "Point", "coordinates": [1, 2]}}, "a Point is not an outline"),
        ({"crs": None}, "has no position on the map"),
    ],
)
def test_what_cannot_be_placed_or_named_is_a_fault(load, arguments, cause):
    with pytest.raises(UserError, match=rf"a\.geojson.*{cause}"):
        load(**{"geometry": polygon(on_map(TURNED)), "system": UTM} | arguments)
