import numpy as np
import pytest
from PIL import Image

from gwd_ssc.errors import UserError
from gwd_ssc.inference.result import Result
from gwd_ssc.inference.scenes import open_scene, split_pages
from gwd_ssc.io.images import image_size, read_image

PAGES = [
    Image.new("RGB", (30, 20), (9, 99, 199)),
    Image.new("L", (10, 40), 77),
    Image.new("1", (16, 8), 1),
]


def save_pages(path, pages=PAGES, **options):
    pages[0].copy().save(
        path, save_all=True, append_images=[p.copy() for p in pages[1:]], **options
    )
    return path


@pytest.mark.parametrize("options", [{}, dict(compression="tiff_lzw"), dict(big_tiff=True)])
def test_every_page_is_read(tmp_path, options):
    path = save_pages(tmp_path / "a.tif", **options)
    for number, (source, page) in enumerate(zip(split_pages(path), PAGES, strict=True), 1):
        scene = open_scene(source)
        np.testing.assert_array_equal(scene.read(0, 0, *page.size), page.convert("RGB"))
        result = Result([], np.zeros(0), [], scene.size, source)
        assert (result.path, result.page) == (path, number)
        assert result.draw().getpixel((0, 0)) == page.convert("RGB").getpixel((0, 0))
        assert split_pages(source) == [source]


@pytest.mark.parametrize("options", [{}, dict(bigtiff="YES", endianness="big")])
def test_pages_that_only_gdal_reads_have_each_their_own_place(tmp_path, write_raster, options):
    rasterio = pytest.importorskip("rasterio")
    bands = np.arange(5 * 4, dtype=np.uint16).reshape(5, 2, 2)
    for west, more in (10, {}), (20, dict(append_subdataset="YES")):
        place = dict(crs="EPSG:4326", transform=rasterio.Affine(1, 0, west, 0, -1, 5))
        path = write_raster(tmp_path / "a.tif", bands, **place, **options, **more)
    places = [open_scene(page).georeference for page in split_pages(path)]
    assert [place.to_lon_lat(np.zeros((1, 2))).tolist() for place in places] == [
        [[10, 5]],
        [[20, 5]],
    ]


def test_overviews_and_masks_are_not_pages(tmp_path, write_raster):
    rasterio = pytest.importorskip("rasterio")
    place = dict(crs="EPSG:4326", transform=rasterio.Affine(1, 0, 10, 0, -1, 5))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        path = write_raster(tmp_path / "a.tif", np.ones((3, 64, 64), np.uint8), True, **place)
        with rasterio.open(path, "r+") as file:
            file.build_overviews([2, 4])
    assert split_pages(path) == [path] and read_image(path).shape == (64, 64, 3)


def test_where_one_image_is_needed_several_pages_are_refused(tmp_path):
    path = save_pages(tmp_path / "a.tif")
    for read in read_image, image_size, open_scene:
        with pytest.raises(UserError, match=r"a\.tif: has 3 pages"):
            read(path)


def test_a_page_that_is_cut_off_is_reported(tmp_path):
    path = save_pages(tmp_path / "a.tif")
    path.write_bytes(path.read_bytes()[: split_pages(path)[2].offset])
    first, _, last = split_pages(path)
    assert open_scene(first).size == (30, 20)
    with pytest.raises(UserError, match=r"a\.tif, page 3: cannot read"):
        open_scene(last)


def test_anything_else_is_its_own_only_page(tmp_path):
    single = save_pages(tmp_path / "a.tif", PAGES[:1])
    (tmp_path / "cut.tif").write_bytes(b"II*\0\x08")
    for source in single, tmp_path / "cut.tif", "absent.tif", "~nobody-here/a.tif", tmp_path, 7:
        assert split_pages(source) == [source]


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_tiff_is_never_a_traceback(tmp_path):
    path, rng = tmp_path / "a.tif", np.random.default_rng(0)
    data = np.frombuffer(save_pages(path, [Image.new("L", (4, 4))] * 2).read_bytes(), np.uint8)
    refused = 0
    for _ in range(300):
        damaged = data.copy()
        damaged[rng.integers(4, len(data), 2)] = rng.integers(0, 20, 2)
        path.write_bytes(damaged.tobytes())
        for page in split_pages(path):
            try:
                image_size(page)
            except UserError:
                refused += 1
    assert 0 < refused < 300
