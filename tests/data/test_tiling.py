import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely
from PIL import Image

from gwd_ssc.data import (
    Record,
    Split,
    Tile,
    load_split,
    read_image,
    tile_split,
    tiling,
    whole_images,
)
from gwd_ssc.data.fields import rotated_box
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.windows import window_starts


def box(left, top, right, bottom):
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], dtype=float)


@pytest.fixture
def scene(tmp_path):
    """A split of one noisy 250 x 170 image, in a folder of its own."""
    path = tmp_path / "dataset" / "a.png"
    path.parent.mkdir()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (170, 250, 3), np.uint8)).save(path)

    def scene(polygons=(), ignore=None):
        flags = np.zeros(len(polygons), bool) if ignore is None else np.array(ignore)
        return Split(
            [Record("a", path, list(polygons), ["ship"] * len(polygons), flags)], ("ship",)
        )

    return scene


def scattered(count):
    """Rotated boxes with fractional corners, which do not overlap one another."""
    random = np.random.default_rng(1)
    centres = [(x, y) for x in range(15, 240, 22) for y in range(15, 160, 22)][:count]
    boxes = [rotated_box(x, y, *random.uniform(6, 15, 2), random.uniform(0, 3)) for x, y in centres]
    return list(np.reshape(boxes, (-1, 4, 2)))


def test_windows_cover_a_side_and_end_with_it():
    assert window_starts(2500, 1024, 200) == [0, 824, 1476]
    assert window_starts(1848, 1024, 200) == [0, 824]
    assert window_starts(1024, 1024, 200) == window_starts(9, 1024, 200) == [0]


def test_tiles_of_several_sizes_hold_the_image_s_pixels(scene, tmp_path):
    split = scene()
    tiles = tile_split(split, [100, 200], [20, 50], tmp_path / "cache").records
    assert len({tile.id for tile in tiles}) == len(tiles) == 3 * 2 + 2 * 1
    padded = np.full((200, 250, 3), tiling.PADDING, dtype=np.uint8)
    padded[:170] = read_image(split.records[0].image)
    for record in tiles:
        size, (_, left, top, _) = int(record.id.split("__")[1]), record.tile
        expected = padded[top : top + size, left : left + size]
        np.testing.assert_array_equal(read_image(record.image, record.exif), expected)
    assert [path.name for path in (tmp_path / "dataset").iterdir()] == ["a.png"]


def test_labels_agree_with_clipping_each_object_by_each_tile(scene, tmp_path):
    polygons = scattered(77)
    for record in tile_split(scene(polygons), [100], 20, tmp_path / "cache").records:
        _, left, top, _ = record.tile
        window = shapely.box(left, top, left + 100, top + 100)
        shapes = shapely.polygons(polygons)
        shares = shapely.area(shapely.intersection(shapes, window)) / shapely.area(shapes)
        np.testing.assert_allclose(record.polygons, np.array(polygons)[shares > 0] - (left, top))
        assert record.ignore.tolist() == (shares[shares > 0] <= 0.7).tolist()


def test_what_is_ignored_in_a_tile(scene, tmp_path):
    exactly_70, over_70, off_the_image = box(93, 0, 103, 9), box(92, 0, 102, 9), box(-8, 0, 2, 9)
    split = scene([exactly_70, over_70, off_the_image, box(5, 5, 9, 9)], [False] * 3 + [True])
    tiled = tile_split(split, [100], 20, tmp_path / "cache")
    assert tiled.records[0].ignore.tolist() == [True, False, False, True]
    assert whole_images(tiled)[0] is split.records[0]


def test_only_what_changed_is_cut_again(scene, tmp_path, monkeypatch):
    decoded, decode = [], tiling.decode
    monkeypatch.setattr(tiling, "decode", lambda *args: decoded.append(args) or decode(*args))
    cache = tmp_path / "cache"
    tile_split(scene(), [100], 20, cache)
    relabelled = tile_split(scene([box(1, 1, 5, 5)]), [100], 20, cache)
    assert len(decoded) == 1 and relabelled.records[0].labels == ["ship"]
    tile_split(scene(), [100], 30, cache)
    assert len(decoded) == 2
    image = scene().records[0].image
    Image.new("RGB", (250, 170)).save(image)
    assert not read_image(tile_split(scene(), [100], 20, cache).records[0].image).any()


def test_an_interrupted_run_is_finished_by_the_next(scene, tmp_path, monkeypatch):
    cache, saved, save = tmp_path / "cache", [], Image.Image.save

    def save_two(image, path):
        save(image, path)
        saved.append(path)
        if len(saved) == 3:
            os.truncate(path, 100)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Image.Image, "save", save_two)
        tile_split(scene(), [100], 20, cache)
    assert len(list(cache.rglob("*.bmp"))) == 2
    tiles = tile_split(scene(), [100], 20, cache).records
    assert [read_image(tile.image).shape for tile in tiles] == [(100, 100, 3)] * 6


def test_ranks_that_share_a_cache_cut_each_image_once(scene, tmp_path, monkeypatch):
    decoded, decode = [], tiling.decode
    monkeypatch.setattr(tiling, "decode", lambda *args: decoded.append(args) or decode(*args))

    def rank(_):
        tiles = tile_split(scene(), [100], 20, tmp_path / "cache").records
        return [read_image(tile.image).sum() for tile in tiles]

    with ThreadPoolExecutor(4) as ranks:
        seen = list(ranks.map(rank, range(4)))
    assert len(decoded) == 1 and seen == [seen[0]] * 4


@pytest.mark.parametrize(
    ("sizes", "overlap"), [([100], 100), ([100], -1), ([], 0), ([100], 0.25), ([9, 8], [1, 2, 3])]
)
def test_bad_settings_are_refused(scene, tmp_path, sizes, overlap):
    with pytest.raises(UserError, match="overlap"):
        tile_split(scene(), sizes, overlap, tmp_path)


def test_an_unusable_cache_is_named(scene, tmp_path):
    with pytest.raises(UserError, match=r"a\.png.*cannot write tiles"):
        tile_split(scene(), [100], 20, tmp_path / "dataset" / "a.png" / "cache")


@pytest.mark.parametrize("splitter", ["mmrotate", "devkit"])
def test_whole_labels_are_recovered_from_a_folder_of_tiles(write, splitter):
    """MMRotate keeps whole outlines of what is mostly inside. The devkit scales and clips."""
    polygons = np.array(scattered(77))
    difficult = np.arange(len(polygons)) % 5 == 0
    files = {}
    for scale in (1,) if splitter == "mmrotate" else (1, 0.5):
        lefts, tops = (window_starts(int(side * scale), 100, 30) for side in (250, 170))
        for left, top in ((left, top) for left in lefts for top in tops):
            lines = []
            for polygon, hard in zip(polygons * scale - (left, top), difficult, strict=True):
                shape = shapely.Polygon(polygon)
                part = shape & shapely.box(0, 0, 100, 100)
                share = round(part.area / shape.area, 9)
                if share < (0.7 if splitter == "mmrotate" else 0.01):
                    continue
                cut = share < 1 if splitter == "mmrotate" else share <= 0.7
                if splitter == "devkit" and share < 1:
                    polygon = shapely.get_coordinates(part)[:-1]
                    polygon = np.resize(polygon, (4, 2)) if len(polygon) == 3 else polygon[:4]
                lines.append(" ".join(map(str, [*polygon.flat, "ship", 2 if cut else int(hard)])))
            name = f"a__{100 if splitter == 'mmrotate' else scale}__{left}___{top}"
            files |= {f"val/images/{name}.png": None, f"val/annfiles/{name}.txt": "\n".join(lines)}

    (whole,) = whole_images(load_split("dota", write(files), "val"))
    assert whole.id == "a" and len(whole.polygons) == len(polygons)
    order = np.lexsort(np.mean(whole.polygons, axis=1).round().T[::-1])
    np.testing.assert_allclose(np.array(whole.polygons)[order], polygons, atol=1e-9)
    assert whole.ignore[order].tolist() == difficult.tolist()


def test_objects_that_overlap_in_one_tile_stay_apart():
    polygons, flags = [box(0, 0, 20, 20), box(2, 2, 9, 9)], np.zeros(2, bool)
    tiles = [
        Record(str(left), None, [p - (left, 0) for p in polygons], ["ship"] * 2, flags)
        for left in (0, 1)
    ]
    for left, record in enumerate(tiles):
        record.tile = Tile("a", left, 0)
    empty = Record("b__1__0___0", tile=Tile("b", 0, 0))
    first, second = whole_images(Split([*tiles, empty]))
    np.testing.assert_array_equal(first.polygons, polygons)
    assert (second.id, second.polygons) == ("b", [])


def test_a_changed_image_s_tiles_replace_the_old_ones(tmp_path):
    image, cache = tmp_path / "a.png", tmp_path / "tiles"
    for size, shade in (96, 10), (64, 200):
        Image.new("RGB", (size, size), (shade,) * 3).save(image)
        tiles = tile_split(Split([Record("a", image)]), [64], None, cache).records
        assert sorted(cache.glob("*/*.bmp")) == sorted(tile.image for tile in tiles)
        assert Image.open(tiles[0].image).getpixel((0, 0)) == (shade,) * 3
