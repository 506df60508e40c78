import numpy as np
import pytest
from PIL import Image

from gwd_ssc.errors import UserError
from gwd_ssc.inference.scenes import open_scene
from gwd_ssc.io import levels
from gwd_ssc.io.images import read_image
from gwd_ssc.io.levels import PixelRule

PICTURE = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)


def seen(source, rule=levels.DEFAULT_RULE):
    scene = open_scene(source, rule)
    return scene.read(0, 0, *scene.size).astype(int)


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [
        ("uint16", 16, 0),
        ("uint16", 4, 29000),
        ("int16", 8, -1000),
        ("int32", 1, 2**30),
        ("float32", 0.1, -30),
        ("float64", 1e-9, 0),
    ],
)
@pytest.mark.parametrize("glint", [0, 1, 15])
def test_the_units_and_a_glint_change_nothing(dtype, gain, offset, glint):
    values = (PICTURE * float(gain) + offset).astype(dtype)
    values[:glint, :glint] = offset + 4000 * gain
    pixels = seen(values)
    assert (pixels[:glint, :glint] == 255).all()
    assert np.abs(pixels - PICTURE)[glint:].max() <= 1


def test_the_limits_are_percentiles():
    values = np.random.default_rng(0).normal(500, 40, 100_000)
    expected = np.percentile(values, [0.1, 99.9])
    np.testing.assert_allclose(levels.find_limits(np.array_split(values, 7)), expected)


def test_a_sample_stands_for_all_of_a_large_scene(monkeypatch):
    monkeypatch.setattr(levels, "_SAMPLE_SIZE", 20_000)
    ramp = np.arange(1_000_000)
    limits = levels.find_limits(np.array_split(ramp, 300))
    np.testing.assert_allclose(limits, [1_000, 999_000], atol=500)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fill", [np.nan, np.inf, -np.inf, -9999, -3.4e38, 9.97e36])
def test_what_was_not_measured_is_black_and_sets_no_limit(fill):
    decibels = (PICTURE / 10 - 30).astype(np.float32)
    decibels[:80] = fill
    pixels = seen(decibels)
    assert not pixels[:80].any() and np.abs(pixels - PICTURE)[80:].max() <= 1


@pytest.mark.parametrize(("ground", "mark"), [(4095, 100), (100, 4095)])
def test_a_few_marks_on_a_flat_ground_are_kept(ground, mark):
    page = np.full((200, 200), ground, np.uint16)
    assert (seen(page) == 255).all()
    page[5, 5] = mark
    assert seen(page)[5, 4:6, 0].tolist() == ([255, 0] if ground > mark else [0, 255])


def test_the_user_s_bands_and_limits_hold_for_files_and_arrays(tmp_path, write_raster):
    values = np.arange(5, dtype=np.uint16).reshape(5, 1, 1) * 1000
    path = write_raster(tmp_path / "a.tif", values)
    rule = PixelRule.from_settings(dict(bands=[5, 3, 1], limits=[1000, 3550]))
    for pixels in read_image(path, rule=rule), seen(path, rule), seen(values.T, rule):
        assert pixels.tolist() == [[[255, 100, 0]]]
    assert read_image(path, rule=rule._replace(bands=(3,))).tolist() == [[[100] * 3]]
    with pytest.raises(UserError, match=r"a\.tif: pixels.bands asks for band 6, but it has only 5"):
        read_image(path, rule=PixelRule(bands=(6,)))


def test_eight_bits_are_stretched_only_by_limits_that_suit_them(tmp_path):
    image = Image.new("RGBA", (1, 1), (10, 20, 30, 40))
    image.save(tmp_path / "a.png")
    for source in tmp_path / "a.png", image, np.asarray(image):
        assert seen(source, PixelRule((4, 1, 2), (0, 51))).tolist() == [[[200, 50, 100]]]
        for limits in (0, 3000), (0, 1), (-25, 0):
            assert seen(source, PixelRule((4, 1, 2), limits)).tolist() == [[[40, 10, 20]]]


def test_settings_are_checked():
    assert PixelRule.from_settings(None) == PixelRule.from_settings({}) == PixelRule()
    assert PixelRule.from_settings(dict(bands=2, limits=None)) == PixelRule((2,))
    for bands in [0], [1, 2], "rgb", [1.0, 2, 3], True, []:
        with pytest.raises(UserError, match=r"pixels\.bands should"):
            PixelRule.from_settings(dict(bands=bands))
    for limits in 3000, [5, 5], [9, 1], [0, np.nan], [0, np.inf], ["0", "1"], [0, 1, 2]:
        with pytest.raises(UserError, match=r"pixels\.limits should"):
            PixelRule.from_settings(dict(limits=limits))
    for settings in dict(band=1), [4, 3, 2]:
        with pytest.raises(UserError, match="bands"):
            PixelRule.from_settings(settings)
