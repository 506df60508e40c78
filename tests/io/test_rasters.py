import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

from gwd_ssc.errors import UserError
from gwd_ssc.inference.scenes import open_scene
from gwd_ssc.io import levels
from gwd_ssc.io.images import image_size, read_image
from gwd_ssc.io.rasters import Raster

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")

BANDS = np.random.default_rng(0).integers(0, 256, (6, 60, 80), np.uint8)
PLACE = dict(crs="EPSG:32631", transform=rasterio.Affine(10, 0, 499_900, 0, -10, 50))


def as_rgb(bands):
    return np.dstack([*bands[:3]] if len(bands) > 2 else [bands[0]] * 3).astype(int)


def assert_read_as(path, expected):
    """In training, and by window in prediction."""
    whole = read_image(path)
    assert image_size(path) == (80, 60)
    assert np.abs(whole - expected).max() <= 1
    np.testing.assert_array_equal(open_scene(path).read(5, 10, 30, 20), whole[10:30, 5:35])


@pytest.mark.parametrize("dtype", ["uint16", "int16", "uint32", "float32"])
@pytest.mark.parametrize("count", [1, 2, 3, 6])
def test_no_data_is_black_and_sets_no_limit(tmp_path, write_raster, monkeypatch, dtype, count):
    monkeypatch.setattr(levels, "_PIXELS_AT_ONCE", 1000)
    bands = BANDS[:count].astype(dtype) * 8 + 500
    bands[3:], bands[:, 20:, 30:] = 9000, 3000
    path = write_raster(tmp_path / "a.TIF", bands, nodata=3000)
    assert_read_as(path, as_rgb(np.where(bands == 3000, 0, BANDS[:count])))
    assert Raster(path).read(30, 20, 20, 20) is None


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("suffix", ["png", "jp2", "tif", "ppm"])
def test_twelve_bits_in_sixteen_keep_their_detail(tmp_path, write_raster, suffix, count):
    suffix = "pgm" if (suffix, count) == ("ppm", 1) else suffix
    bands = BANDS[:count].astype(np.uint16) * 16
    bands[:, 0, 0] = 65535
    expected = as_rgb(BANDS[:count])
    expected[0, 0] = 255
    assert_read_as(write_raster(tmp_path / f"a.{suffix}", bands), expected)


@pytest.mark.parametrize("compress", ["none", "deflate", "zstd"])
@pytest.mark.parametrize("endianness", ["little", "big"])
@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "float32", "float64"])
def test_negative_values_in_any_encoding(tmp_path, write_raster, dtype, endianness, compress):
    bands = (BANDS[:1].astype(int) - 128).astype(dtype)
    path = write_raster(tmp_path / "a.tif", bands, endianness=endianness, compress=compress)
    assert_read_as(path, as_rgb(BANDS[:1]))


def test_complex_radar_is_its_amplitude(tmp_path, write_raster):
    bands = (BANDS[:1] * np.exp(1j * BANDS[1:2].astype(float))).astype(np.complex64)
    assert_read_as(write_raster(tmp_path / "a.tif", bands), as_rgb(BANDS[:1]))


def test_bands_that_are_named_are_taken_by_name(tmp_path, write_raster):
    path = write_raster(tmp_path / "a.tif", BANDS[:4].astype(np.uint16))
    with rasterio.open(path, "r+") as file:
        kinds = rasterio.enums.ColorInterp
        file.colorinterp = kinds.blue, kinds.green, kinds.red, kinds.undefined
    assert_read_as(path, as_rgb(BANDS[[2, 1, 0]]))


@pytest.mark.parametrize("mode", ["P", "L", "LA", "RGBA", "1", "CMYK", "I;16"])
def test_windows_read_a_plain_tiff_as_pillow_does(tmp_path, mode):
    image = Image.fromarray(np.dstack([*BANDS[: 4 if "A" in mode else 3]]))
    (image.convert("L") if mode == "I;16" else image).convert(mode).save(tmp_path / "a.tif")
    window = Raster(tmp_path / "a.tif").read(0, 0, 80, 60)
    assert np.abs(window.astype(int) - read_image(tmp_path / "a.tif")).max() <= 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("suffix", ["tif", "png", "jp2"])
@pytest.mark.parametrize("mapped", [False, True])
def test_transparency_is_white_or_on_a_map_no_data(tmp_path, write_raster, mapped, suffix, dtype):
    alpha = np.full((1, 60, 80), 255, np.uint8)
    alpha[:, :20], alpha[:, 20:30] = 0, 51
    bands = np.concatenate([BANDS[:3], alpha]).astype(dtype) * (16 if dtype == "uint16" else 1)
    options = {"tif": dict(photometric="RGB", alpha="YES"), "jp2": dict(alpha="YES"), "png": {}}
    path = write_raster(
        tmp_path / f"a.{suffix}", bands, **options[suffix], **PLACE if mapped else {}
    )
    expected = as_rgb(BANDS)
    expected[:20] = 0 if mapped else 255
    if not mapped:
        expected[20:30] = np.round(0.2 * expected[20:30] + 0.8 * 255)
    assert_read_as(path, expected)
    if mapped and suffix != "png":
        assert open_scene(path).read(0, 0, 80, 20) is None


@pytest.mark.parametrize("internal", [True, False])
def test_a_mask_marks_no_data(tmp_path, write_raster, internal):
    mask = np.tile(np.arange(80) < 40, (60, 1))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal):
        scene = open_scene(write_raster(tmp_path / "a.tif", BANDS[:3], mask, **PLACE))
    assert scene.read(40, 0, 40, 60) is None
    np.testing.assert_array_equal(scene.read(0, 0, 40, 60), as_rgb(BANDS)[:, :40])


@pytest.mark.parametrize("internal", [True, False])
def test_what_is_masked_sets_no_limit(tmp_path, write_raster, internal):
    mask = np.tile(np.arange(80) < 20, (60, 1))
    bands = np.where(mask, BANDS[:1], np.uint16(60_000))
    bands[0, 0, :8] = [0, 255] * 4
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal):
        path = write_raster(tmp_path / "a.tif", bands, mask, **PLACE)
    assert_read_as(path, as_rgb(bands * mask))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("no_data", [np.nan, -np.inf, float(np.finfo("float32").min), -99.9])
def test_any_float_may_mean_no_data(tmp_path, write_raster, no_data):
    bands = BANDS[:1].astype(np.float32)
    bands[:, 40:] = no_data
    path = write_raster(tmp_path / "a.tif", bands, nodata=no_data)
    assert_read_as(path, as_rgb(np.where(bands >= 0, bands, 0)))


def test_a_reduced_raster_is_the_same_in_strips(tmp_path, write_raster, monkeypatch):
    path = write_raster(tmp_path / "a.tif", BANDS[:3])
    monkeypatch.setattr(levels, "_PIXELS_AT_ONCE", 100)
    with rasterio.open(path) as file:
        expected = as_rgb(file.read(out_shape=(17, 23)))
    assert (Raster(path).reduced(23, 17) != expected).any(axis=(1, 2)).sum() <= 1  # On a tie.


@pytest.fixture
def server():
    """The address of a web server of our own, and the paths that it has been asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as web:
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        with rasterio.Env(GDAL_HTTP_TIMEOUT=2):
            yield f"/vsicurl/http://127.0.0.1:{web.server_port}/other.tif", asked
        web.shutdown()


def pointing_at(target, width, height):
    source = f"<SimpleSource><SourceFilename>{target}</SourceFilename></SimpleSource>"
    flags = "".join(f'<MDI key="INTERNAL_MASK_FLAGS_{band}">2</MDI>' for band in (1, 2, 3))
    return (
        f'<VRTDataset rasterXSize="{width}" rasterYSize="{height}"><Metadata>{flags}</Metadata>'
        + f'<VRTRasterBand dataType="Byte">{source}</VRTRasterBand>' * 3
        + "</VRTDataset>"
    )


@pytest.mark.parametrize("suffix", ["tif", "jp2", "png"])
@pytest.mark.parametrize("where", ["", ".ovr", ".msk", ".aux.xml"])
def test_a_file_that_points_to_others_is_not_followed(
    tmp_path, write_raster, server, suffix, where
):
    address, asked = server
    path = write_raster(tmp_path / f"a.{suffix}", BANDS[:3].astype(np.uint16), **PLACE)
    texts = {
        ".ovr": pointing_at(address, 40, 30),
        ".aux.xml": '<PAMDataset><Metadata domain="OVERVIEWS">'
        f'<MDI key="OVERVIEW_FILE">{address}</MDI></Metadata></PAMDataset>',
    }
    (tmp_path / f"{path.name}{where}").write_text(texts.get(where, pointing_at(address, 80, 60)))
    if where in texts:
        scene = open_scene(path)
        assert scene.read(0, 0, 80, 60).any() and scene.reduced(20, 15).any()
    else:
        with pytest.raises(UserError, match=rf"a\.{suffix}"):
            open_scene(path)
    assert not asked


def test_a_tiff_s_own_metadata_is_not_followed(tmp_path, write_raster, server):
    address, asked = server
    path = write_raster(tmp_path / "a.tif", BANDS[:3], **PLACE)
    with rasterio.open(path, "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=address)
    with pytest.raises(UserError, match="names another file"):
        open_scene(path)
    assert not asked
