import math

import numpy as np
import pytest
import shapely

from gwd_ssc.data.fields import rotated_box
from gwd_ssc.inference.mapping import measure_boxes
from gwd_ssc.inference.result import Result
from gwd_ssc.inference.tables import COLUMNS, spreadsheet_text, write_geopackage
from gwd_ssc.io.georeference import Georeference

rasterio = pytest.importorskip("rasterio")
pytest.importorskip("rasterio.warp")
pyogrio = pytest.importorskip("pyogrio")

BOX = np.reshape(rotated_box(50, 40, 30, 10, math.radians(-60)), (4, 2))


def place(crs, west, north, size):
    transform = rasterio.Affine(size, 0, west, 0, -size, north)
    return Georeference(transform, rasterio.CRS.from_user_input(crs))


def result(georeference, name="ship", polygons=(BOX,)):
    count = len(polygons)
    return Result(
        list(polygons), np.full(count, 0.5), [name] * count, (99, 99), "a.tif", georeference
    )


def read_back(tmp_path, results):
    path = tmp_path / "a.gpkg"
    notes = write_geopackage(path, results)
    assert pyogrio.list_layers(path)[:, 0].tolist() == ["detections"]
    meta, _, shapes, columns = pyogrio.raw.read(path)
    assert tuple(meta["fields"]) == COLUMNS
    return meta["crs"], shapely.from_wkb(shapes), dict(zip(COLUMNS, columns, strict=True)), notes


@pytest.mark.parametrize(
    ("crs", "longitude", "latitude", "size"),
    [
        ("EPSG:32631", 5.9, 70, 0.5),  # Grid north is 2.7° from true north.
        ("EPSG:3857", 10, 60, 1),  # Its metres are twice too long.
        ("EPSG:4326", 180, -50, 1e-5),  # Its pixels are not square.
        ("EPSG:2263", -74, 40.7, 2),  # Feet.
        ("EPSG:3031", 120, -89.9, 1),
    ],
)
def test_metres_and_headings_are_true_ones(crs, longitude, latitude, size):
    (x,), (y,) = rasterio.warp.transform("EPSG:4326", crs, [longitude], [latitude])
    georeference = place(crs, x - 50 * size, y + 40 * size, size)
    # The reference: a projection that keeps distances and bearings from the box's centre.
    local = f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +datum=WGS84"
    corners = np.transpose(rasterio.warp.transform(crs, local, *georeference.to_map(BOX).T))
    along, across = corners[1] - corners[0], corners[2] - corners[1]
    measured = measure_boxes(result(None).boxes, georeference)
    assert measured.length_m == pytest.approx([np.hypot(*along)], rel=1e-4)
    assert measured.width_m == pytest.approx([np.hypot(*across)], rel=1e-4)
    assert measured.heading == pytest.approx([math.degrees(math.atan2(*along)) % 180], abs=0.02)
    assert measured.latitude == pytest.approx([latitude])
    assert abs(measured.longitude) == pytest.approx([abs(longitude)])


def test_the_layer_is_in_the_rasters_own_system(tmp_path):
    utm = place("EPSG:32631", 499_950, 1000, 1)
    results = [result(utm, "=船"), result(utm, polygons=[]), result(None)]
    crs, shapes, columns, notes = read_back(tmp_path, results)
    assert crs == "EPSG:32631" and columns["class"].tolist() == ["=船", "ship"]
    np.testing.assert_allclose(shapes[0].exterior.coords[:4], BOX * (1, -1) + (499_950, 1000))
    first = [columns[name][0] for name in ("longitude", "length_m", "width_m", "heading")]
    assert first == pytest.approx([3, 30 / 0.9996, 10 / 0.9996, 30], abs=1e-3)
    assert shapes[1] is None and np.isnan(columns["length_m"][1]) and list(notes.values()) == [1]


def test_rasters_in_several_systems_meet_in_degrees(tmp_path):
    places = place("EPSG:32631", 499_950, 1000, 1), place("EPSG:4326", 179.95, 10, 0.001)
    crs, shapes, _, notes = read_back(tmp_path, list(map(result, places)))
    assert crs == "EPSG:4326" and "WGS 84" in next(iter(notes))
    assert shapes[0].centroid.x == pytest.approx(3) and len(shapes[1].geoms) == 2


def test_a_run_that_finds_nothing_still_has_a_layer(tmp_path):
    crs, shapes, _, notes = read_back(tmp_path, [result(place("EPSG:32631", 0, 0, 1), polygons=[])])
    assert (crs, len(shapes), notes) == ("EPSG:32631", 0, {})
    assert len(read_back(tmp_path, [])[1]) == 0


def test_names_stay_text_in_a_spreadsheet():
    for name in "=1+1", "+x", "-x", "@x", " =x", "\tx", "007", "1e5", "1-2", "MARCH1", "true", "'a":
        assert spreadsheet_text(name) == f"'{name}"
    for name in "ship", "A320", "747-ship", "0001.jpg", "船", "a=b", "marker":
        assert spreadsheet_text(name) == name
