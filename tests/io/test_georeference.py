import json

import numpy as np
import pytest
import shapely
from PIL import Image

from gwd_ssc.errors import UserError
from gwd_ssc.inference.result import Result
from gwd_ssc.inference.scenes import open_scene

rasterio = pytest.importorskip("rasterio")
pytest.importorskip("rasterio.warp")

BANDS = np.ones((3, 100, 200), np.uint8)
# Pixel (10, 5) is where UTM zone 31's meridian, 3° E, meets the equator.
UTM = dict(crs="EPSG:32631", transform=rasterio.Affine(10, 0, 499_900, 0, -10, 50))
WORLD_FILE = "10\r\n0\r\n0\r\n-10\r\n499905\r\n45\r\n"
WKT = rasterio.CRS.from_epsg(32631).to_wkt()
SQUARE = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])


def assert_maps_back(path):
    scene = open_scene(path)
    pixels = np.random.default_rng(0).uniform(0.1, 0.9, (20, 2)) * scene.size
    degrees = scene.georeference.to_lon_lat(pixels)
    again = scene.georeference.to_pixels(degrees, "EPSG:4326", scene.size)
    np.testing.assert_allclose(again, pixels, atol=0.02)


def assert_at_the_zone_s_origin(path):
    degrees = open_scene(path).georeference.to_lon_lat(np.array([[10.0, 5.0], [10.5, 5.0]]))
    expected = [[3, 0], [3 + 5 / 0.9996 / 111_319.5, 0]]
    np.testing.assert_allclose(degrees, expected, atol=1e-8, rtol=0)
    assert_maps_back(path)


def control_points(pixels, places):
    point = rasterio.control.GroundControlPoint
    return [point(row, column, x, y) for (column, row), (x, y) in zip(pixels, places, strict=True)]


def geojson(path, polygons):
    scene = open_scene(path)
    scores, names = np.ones(len(polygons)), [str(number) for number in range(len(polygons))]
    Result(polygons, scores, names, scene.size, path, scene.georeference).save(f"{path}.geojson")
    return json.loads(path.with_name(f"{path.name}.geojson").read_text())


def shapes_of(collection):
    return [shapely.geometry.shape(feature["geometry"]) for feature in collection["features"]]


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("suffix", ["tif", "jp2", "png"])
def test_the_position_that_gdal_writes_is_read(tmp_path, write_raster, suffix, dtype):
    path = write_raster(tmp_path / f"a.{suffix}", BANDS.astype(dtype), **UTM)
    assert_at_the_zone_s_origin(path)
    (tmp_path / f"link.{suffix}").symlink_to(path)
    assert_at_the_zone_s_origin(tmp_path / f"link.{suffix}")


@pytest.mark.parametrize("system", [".aux.xml", ".prj"])
@pytest.mark.parametrize(
    ("name", "world"),
    [
        ("a.tif", "a.tfw"),
        ("a.tiff", "a.tiffw"),
        ("A.JPG", "A.JGW"),
        ("a.png", "a.pgw"),
        ("a.jp2", "a.j2w"),
        ("a.bmp", "a.wld"),
    ],
)
def test_a_world_file_places_an_image_once_its_system_is_known(tmp_path, name, world, system):
    path = tmp_path / name
    Image.new("RGB", (200, 100)).save(path)
    (tmp_path / world).write_text(WORLD_FILE)
    assert open_scene(path).georeference is None
    if system == ".prj":
        path.with_suffix(".prj").write_text(WKT)
    else:
        (tmp_path / f"{name}.aux.xml").write_text(f"<PAMDataset><SRS>{WKT}</SRS></PAMDataset>")
    assert_at_the_zone_s_origin(path)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_world_file_is_of_the_stored_pixels(tmp_path, suffix, orientation):
    image, exif = Image.new("L", (30, 20)), Image.Exif()
    image.putpixel((10, 5), 255)
    exif[0x0112] = orientation
    image.save(tmp_path / f"a.{suffix}", exif=exif)
    (tmp_path / "a.wld").write_text(WORLD_FILE)
    (tmp_path / "a.prj").write_text(WKT)
    scene = open_scene(tmp_path / f"a.{suffix}")
    centre = np.argwhere(scene.read(0, 0, *scene.size)[..., 0])[:, ::-1] + 0.5
    np.testing.assert_allclose(scene.georeference.to_map(centre), [[500_005, -5]])
    assert_maps_back(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_few_control_points_are_a_plane(tmp_path, write_raster, count):
    pixels = np.array([[0, 0], [200, 100], [0, 100], [200, 0]])[:count]
    points = control_points(pixels, pixels * (10, -10) + (499_900, 50))
    path = write_raster(tmp_path / "a.tif", BANDS, crs=UTM["crs"], gcps=points + points[:1])
    assert_at_the_zone_s_origin(path)


def test_many_control_points_follow_the_terrain_across_the_antimeridian(tmp_path, write_raster):
    def truth(pixels):
        x, y = pixels.T
        longitudes = 179.9 + x / 1000 + 0.001 * np.sin(y / 15)
        return np.column_stack([(longitudes + 180) % 360 - 180, -y / 1000 + 0.001 * np.cos(x / 20)])

    grid = np.mgrid[0:201:10, 0:101:10].reshape(2, -1).T
    points = control_points(grid, truth(grid))
    path = write_raster(tmp_path / "a.tif", BANDS, crs="EPSG:4326", gcps=points)
    between = np.random.default_rng(0).uniform((10, 10), (190, 90), (200, 2))
    metres = np.abs(open_scene(path).georeference.to_lon_lat(between) - truth(between)) * 111_000
    assert metres.max() < 1  # The best polynomial is off by about the waves' 111 m.
    assert_maps_back(path)


def test_rpcs_are_solved_at_the_scene_s_own_height(tmp_path, write_raster):
    def terms(**given):
        return [given.get(name, 0) for name in ("one", "lon", "lat", "height")] + [0] * 16

    rpcs = rasterio.rpc.RPC(
        **dict(long_off=12, long_scale=0.002, lat_off=47, lat_scale=0.001),
        **dict(samp_off=100, samp_scale=100, line_off=50, line_scale=50),
        **dict(height_off=1500, height_scale=500),
        **dict(samp_num_coeff=terms(lon=1, height=0.2), samp_den_coeff=terms(one=1)),
        **dict(line_num_coeff=terms(lat=-1), line_den_coeff=terms(one=1)),
    )
    path = write_raster(tmp_path / "a.tif", BANDS, rpcs=rpcs)
    # RPCs count from the centre of the first pixel.
    degrees = open_scene(path).georeference.to_lon_lat(np.array([[150.5, 0.5]]))
    np.testing.assert_allclose(degrees, [[12.001, 47.001]], atol=1e-7, rtol=0)
    assert_maps_back(path)


def test_pixels_are_never_called_degrees(tmp_path, write_raster):
    on_a_line = control_points([(0, 0), (1, 1), (2, 2)], [(0, 0), (1, 1), (2, 2)])
    for number, place in enumerate([{}, dict(gcps=on_a_line)]):
        path = write_raster(tmp_path / f"{number}.tif", BANDS, crs="EPSG:4326", **place)
        collection = geojson(path, [SQUARE + 20])
        assert collection["units"] == "pixels"
        assert shapes_of(collection)[0].bounds == (19, 19, 21, 21)


def test_a_system_that_names_a_file_is_refused(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text(WORLD_FILE)
    grid = f'EXTENSION["PROJ4_GRIDS","{tmp_path}/other.gsb"]'
    datum = f'DATUM["d",SPHEROID["s",6378137,298.2],{grid}]'
    (tmp_path / "a.prj").write_text(f'GEOGCS["g",{datum},PRIMEM["p",0],UNIT["degree",0.01745]]')
    with pytest.raises(UserError, match="names another file"):
        open_scene(tmp_path / "a.png")


def test_longitudes_up_to_360_are_wrapped_and_cut(tmp_path, write_raster):
    transform = rasterio.Affine(1, 0, 100, 0, -1, 50)
    path = write_raster(tmp_path / "a.tif", BANDS, crs="EPSG:4326", transform=transform)
    centres = np.array([(20, 10), (100, 10), (80, 10), (81, 10)])
    east, west, across, touching = shapes_of(geojson(path, [SQUARE + one for one in centres]))
    assert east.bounds == (119, 39, 121, 41) and west.bounds == (-161, 39, -159, 41)
    assert sorted(part.bounds for part in across.geoms) == [
        (-180, 39, -179, 41),
        (179, 39, 180, 41),
    ]
    assert touching.geom_type == "Polygon" and touching.bounds == (-180, 39, -178, 41)
    assert all(shape.exterior.is_ccw for shape in [east, west, touching, *across.geoms])
    assert_maps_back(path)


def test_a_box_across_the_antimeridian_keeps_its_area(tmp_path, write_raster):
    (x,), (y,) = rasterio.warp.transform("EPSG:4326", "EPSG:32760", [180], [-16.5])
    transform = rasterio.Affine(1, 0, x - 100, 0, -1, y + 50)
    path = write_raster(tmp_path / "a.tif", BANDS, crs="EPSG:32760", transform=transform)
    boxes = [10 * SQUARE + (column, 50) for column in (50, 103)]
    beside, across = shapes_of(geojson(path, boxes))
    assert len(across.geoms) == 2 and across.area == pytest.approx(beside.area, rel=1e-3)


def test_a_box_round_the_pole_reaches_it(tmp_path, write_raster):
    transform = rasterio.Affine(1000, 0, -100_000, 0, -1000, 50_000)
    path = write_raster(tmp_path / "a.tif", BANDS, crs="EPSG:3031", transform=transform)
    (cap,) = shapes_of(geojson(path, [10 * SQUARE + (100, 50)]))
    assert cap.bounds[:3] == (-180, -90, 180)
    assert cap.area == pytest.approx(360 * (cap.bounds[3] + 90))


@pytest.mark.parametrize(
    ("crs", "size"), [("+proj=geos +h=35786000 +ellps=WGS84", 200_000), ("EPSG:4326", 3)]
)
def test_a_detection_off_the_globe_costs_only_itself(tmp_path, write_raster, crs, size):
    transform = rasterio.Affine(size, 0, -100 * size, 0, -size, 50 * size)
    path = write_raster(tmp_path / "a.tif", BANDS, crs=crs, transform=transform)
    centres = np.array([(100, 2), (100, 50), (100, 98), (105, 45)])
    collection = geojson(path, [SQUARE + centre for centre in centres])
    assert [feature["properties"]["class"] for feature in collection["features"]] == ["1", "3"]
    assert collection["off_the_globe"] == 2
    assert shapes_of(collection)[0].contains(shapely.Point(0, 0))
