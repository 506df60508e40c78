import numpy as np
import pytest
from PIL import Image

from gwd_ssc.data import image_size, read_image
from gwd_ssc.errors import UserError
from gwd_ssc.inference.scenes import open_scene
from gwd_ssc.io import images
from gwd_ssc.io.drawing import draw_polygons

GREY = np.array([[0, 85, 170, 255]] * 2, dtype=np.uint8)


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.PNG"), ("LA", "a.png"), ("RGBA", "a.png"), ("P", "a.Gif"), ("CMYK", "a.tif")],
)
def test_every_mode_becomes_rgb(tmp_path, mode, name):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name)
    pixels = read_image(tmp_path / name, exif=True)
    assert pixels.dtype == np.uint8 and pixels.flags.writeable
    np.testing.assert_array_equal(pixels, np.dstack([GREY] * 3))


@pytest.mark.parametrize("top", [4095, 65535])
def test_deep_grey_is_scaled_not_clipped(tmp_path, top):
    Image.fromarray((GREY / 255 * top).round().astype(np.uint16)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png", exif=False)[..., 0], GREY)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGBA", "png"), ("LA", "png"), ("RGBA", "tif"), ("P", "png"), ("P", "gif")],
)
def test_ink_on_a_transparent_ground_is_laid_on_white(tmp_path, mode, suffix):
    ink = Image.new("RGBA", (4, 2))
    ink.putalpha(Image.fromarray(GREY if mode != "P" else np.uint8(255) * (GREY > 100)))
    if mode == "P":
        indexed = Image.fromarray(np.uint8(GREY > 100))
        indexed.putpalette([9, 9, 9, 0, 0, 0])
        indexed.save(tmp_path / f"a.{suffix}", transparency=0)
    else:
        ink.convert(mode).save(tmp_path / f"a.{suffix}")
    expected = np.dstack([255 - np.asarray(ink)[..., 3]] * 3)
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), expected)
    np.testing.assert_array_equal(open_scene(ink).read(0, 0, 4, 2), expected)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_header_gives_the_size_that_is_read(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(GREY).save(path, exif=exif)
    assert image_size(path, exif=True) == ((2, 4) if orientation > 4 else (4, 2))
    for turn in True, False:
        assert read_image(path, turn).shape[1::-1] == image_size(path, turn)


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp"])
def test_a_damaged_image_is_named(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    for data in path.read_bytes()[:-900], b"<html>":
        path.write_bytes(data)
        with pytest.raises(UserError, match=rf"a\.{suffix}: "):
            read_image(path, exif=False)


@pytest.mark.filterwarnings("error")
def test_dota_s_largest_size_is_allowed_but_not_any_size(tmp_path):
    path = tmp_path / "a.pgm"
    path.write_bytes(b"P5 29200 27620 255\n")
    assert image_size(path, exif=False) == (29200, 27620)
    path.write_bytes(b"P5 99999 99999 255\n")
    with pytest.raises(UserError, match="limit"):
        images.decode(path, exif=False)


def test_drawing_outlines_a_copy():
    image = np.zeros((60, 60, 3), dtype=np.uint8)
    polygons = [np.array([[10, 30], [50, 30], [50, 55], [10, 55]]), np.array([[1e9, 1e9]])]
    drawn = draw_polygons(image, polygons, (255, 0, 0), ["ship", ""])
    assert drawn[40, 10].tolist() == [255, 0, 0] and not drawn[40, 30].any()
    assert drawn[:28].any() and not image.any()
