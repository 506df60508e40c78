import json
import os
import tempfile

import numpy as np
import pytest
from mmengine.registry import DATASETS
from PIL import ExifTags, Image

from gwd_ssc.engine.data_settings import resolve_config
from gwd_ssc.errors import UserError
from gwd_ssc.io import reduced
from gwd_ssc.io.images import read_image
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule
from gwd_ssc.io.pixel_cache import GIB, PixelCache
from gwd_ssc.plugin.load_image import LoadImage


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    return tmp_path / "temporary"


@pytest.fixture
def decoded(monkeypatch):
    """The arguments of each call of `decode`."""
    calls, decode = [], reduced.decode
    monkeypatch.setattr(reduced, "decode", lambda *given: calls.append(given) or decode(*given))
    return calls


def picture(seed, size=(480, 320)):
    """Smooth, so that JPEG keeps it."""
    colours = np.random.default_rng(seed).integers(60, 200, (5, 7, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize(size)


def test_an_image_is_decoded_once_until_it_or_its_rule_changes(tmp_path, decoded):
    path, load = tmp_path / "scene.bmp", LoadImage(cache_gib=1)
    picture(0).save(path)
    for _ in range(3):
        pixels = load(dict(img_path=path))["img"]
        np.testing.assert_array_equal(pixels[..., ::-1], picture(0))
        pixels[:] = 0  # As a step of the pipeline may.
    assert len(decoded) == 1

    before = path.stat()
    picture(1).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_array_equal(load(dict(img_path=path))["img"][..., ::-1], picture(1))
    rule = PixelRule(bands=(3, 2, 1))
    load(dict(img_path=path, pixel_rule=rule))
    assert [given[2] for given in decoded] == [DEFAULT_RULE, DEFAULT_RULE, rule]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["scene.bmp", "temporary"]


def test_the_cache_stops_at_its_limit(tmp_path, temporary):
    load, limit = LoadImage(cache_gib=1e6 / GIB), 1e6
    for seed in [*range(4)] * 2:
        path = tmp_path / f"{seed}.bmp"
        if not path.exists():
            picture(seed).save(path)
        np.testing.assert_array_equal(load(dict(img_path=path))["img"][..., ::-1], picture(seed))
    assert 0 < sum(file.stat().st_size for file in temporary.glob("*/*")) <= limit


def test_what_a_killed_run_left_is_removed(temporary):
    left = temporary / f"gwd_ssc-pixels-{os.getuid()}" / "left"
    left.parent.mkdir()
    left.touch()
    assert PixelCache(GIB).folder == left.parent
    assert not left.exists()


def test_a_link_in_place_of_the_cache_is_not_followed(tmp_path, temporary):
    (tmp_path / "data").mkdir()
    picture(0).save(path := tmp_path / "data" / "scene.bmp")
    (temporary / f"gwd_ssc-pixels-{os.getuid()}").symlink_to(path.parent)
    assert LoadImage(cache_gib=1)(dict(img_path=path))["img_shape"] == (320, 480)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("reduction", [1, 2])
def test_a_missing_or_cut_image_is_named(tmp_path, reduction):
    picture(0).save(cut := tmp_path / "cut.jpg")
    cut.write_bytes(cut.read_bytes()[:2000])
    for path in cut, tmp_path / "missing.jpg":
        with pytest.raises(UserError, match=path.name):
            LoadImage(cache_gib=1)(dict(img_path=path, reduction=reduction))


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("size", [(480, 320), (477, 313)])
@pytest.mark.parametrize("exif", [False, True])
def test_a_reduced_image_is_the_mean_of_squares(tmp_path, decoded, suffix, size, exif):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    picture(0, size).save(path := tmp_path / f"photo{suffix}", exif=tags, quality=95)
    whole = read_image(path, exif)
    rows, columns = whole.shape[0] // 4, whole.shape[1] // 4
    means = whole[: 4 * rows, : 4 * columns].reshape(rows, 4, columns, 4, 3).mean(axis=(1, 3))
    small = reduced.read_reduced(path, exif, DEFAULT_RULE, 4)
    assert np.abs(small[:rows, :columns] - means).mean() < 0.7
    assert bool(decoded) == (suffix == ".png" or (exif and size[0] % 4 > 0))


@pytest.mark.parametrize("flip_first", [False, True])
def test_crops_of_a_large_photo_keep_pixels_and_labels_together(configured, write, flip_first):
    word = dict(label="text", shape_type="rectangle", points=[[803, 501], [1201, 707]])
    root = write({"train/photo.json": json.dumps(dict(imagePath="photo.jpg", shapes=[word]))})
    photo = np.zeros((1600, 1600, 3), np.uint8)
    photo[501:707, 803:1201] = 255
    Image.fromarray(photo).save(root / "train" / "photo.jpg")
    cfg = configured("demo_text", data_root=str(root), sada_scales=[(384, 384), (192, 192)])
    cfg.crop_size, cfg.sada_ranges = 384, [(0, None)] * 2
    if flip_first:
        cfg.train_pipeline.insert(2, dict(type="RandomFlip", prob=1.0))
    resolve_config(cfg)
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    assert (dataset.may_reduce, dataset.cutter.reduction((1600, 1600))) == (not flip_first, 4)
    for crop in dataset.plan.crops_of(0, epoch=0):
        item = dataset.load(crop)
        rows, columns = np.nonzero(item["inputs"][0].numpy() > 127)
        bright = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert item["data_samples"].gt_instances.bboxes.tensor[0].tolist() == pytest.approx(
            bright, abs=0.6
        )
    whole = dataset.pipeline.transforms[0](dataset.images.get_data_info(0))
    assert whole["img"].shape == photo.shape
