import numpy as np
import pytest
from PIL import Image

from gwd_ssc.data import image_size, read_image
from gwd_ssc.errors import UserError
from gwd_ssc.io.rasters import Raster

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")


def write(path, bands, **options):
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **options) as f:
        f.write(bands)
    return path


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32"])
@pytest.mark.parametrize("count", [1, 3, 4, 6])
def test_training_and_windows_scale_deep_bands_alike(tmp_path, dtype, count):
    bands = np.random.default_rng(0).integers(1, 2000, (count, 40, 50)).astype(dtype)
    bands[0, 0, 0], bands[3:], bands[:, 20:, 30:] = 2040, 9000, 30000
    path = write(tmp_path / "a.TIF", bands, nodata=30000)
    expected = np.where(bands == 30000, 0, bands / 8).transpose(1, 2, 0)[..., :3]
    assert image_size(path) == (50, 40)
    assert np.abs(read_image(path) - expected).max() <= 0.5
    np.testing.assert_array_equal(Raster(path).read(5, 10, 30, 20), read_image(path)[10:30, 5:35])
    assert Raster(path).read(30, 20, 20, 20) is None


def test_bands_that_are_named_are_taken_by_name(tmp_path):
    path = write(tmp_path / "a.tif", np.arange(1, 5, dtype=np.uint16).reshape(4, 1, 1) * 85)
    with rasterio.open(path, "r+") as file:
        kinds = rasterio.enums.ColorInterp
        file.colorinterp = kinds.blue, kinds.green, kinds.red, kinds.undefined
    assert read_image(path).tolist() == [[[255, 170, 85]]]


@pytest.mark.parametrize("mode", ["P", "L", "RGBA", "1", "CMYK", "I;16"])
def test_windows_read_a_plain_tiff_as_pillow_does(tmp_path, mode):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    image = Image.fromarray(pixels)
    (image.convert("L") if mode == "I;16" else image).convert(mode).save(tmp_path / "a.tif")
    window = Raster(tmp_path / "a.tif").read(0, 0, 8, 8)
    assert np.abs(window.astype(int) - read_image(tmp_path / "a.tif")).max() <= 1


@pytest.mark.parametrize("by_points", [False, True])
def test_a_utm_zone_s_origin_is_on_its_meridian_at_the_equator(tmp_path, by_points):
    place = dict(transform=rasterio.Affine(10, 0, 499_900, 0, -10, 50))
    if by_points:
        corners = [(0, 0), (0, 20), (20, 0), (20, 20)]
        point = rasterio.control.GroundControlPoint
        place = dict(gcps=[point(r, c, 499_900 + 10 * c, 50 - 10 * r) for r, c in corners])
    path = write(tmp_path / "a.tif", np.ones((1, 20, 20), np.uint8), crs="EPSG:32631", **place)
    mapped = Raster(path).georeference.to_lon_lat(np.array([[10.0, 5.0], [10.5, 5.0]]))
    np.testing.assert_allclose(mapped, [[3, 0], [3 + 5 / 0.9996 / 111_319.5, 0]], atol=1e-8, rtol=0)


def test_a_file_that_points_to_others_is_not_followed(tmp_path):
    (tmp_path / "a.tif").write_text(
        '<VRTDataset rasterXSize="1" rasterYSize="1"><VRTRasterBand/></VRTDataset>'
    )
    with pytest.raises(UserError, match=r"a\.tif: cannot read"):
        Raster(tmp_path / "a.tif")
