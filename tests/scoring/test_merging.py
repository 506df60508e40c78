import tracemalloc

import numpy as np
import pytest
import shapely

from gwd_ssc.data import Record, Tile
from gwd_ssc.data.fields import rotated_box
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.polygons import rectangles, regions
from gwd_ssc.geometry.windows import tile_windows
from gwd_ssc.scoring import Detections, merge_tiles

SQUARE = np.array([[0, 0], [10, 0], [10, 10], [0, 10]], dtype=np.float32)


@pytest.mark.parametrize("ragged", [False, True])
def test_merging_agrees_with_plain_greedy_nms(ragged):
    random = np.random.default_rng(0)
    boxes = random.uniform([0, 0, 5, 5, 0], [150, 150, 40, 20, 3], (150, 5))
    polygons = [np.reshape(rotated_box(*box), (4, 2)) for box in boxes]
    polygons = [p[:3] if ragged and n % 2 else p for n, p in enumerate(polygons)]
    everything = Detections(polygons, random.random(150), random.choice(["x", "y"], 150).tolist())
    tiles = [Tile("a", 0, 0), Tile("a", 70, 20), Tile("a", 10, 30, 0.5)]
    records = [Record(str(number), tile=tile) for number, tile in enumerate(tiles)]
    found = {}
    for number, (_, left, top, scale) in enumerate(tiles):
        found[str(number)] = part = everything.take(range(number, 150, 3))
        part.polygons = [polygon * scale - (left, top) for polygon in part.polygons]

    shapes, kept = [shapely.Polygon(polygon) for polygon in polygons], []
    for i in np.argsort(-everything.scores):
        rivals = (shapes[j] for j in kept if everything.labels[j] == everything.labels[i])
        if all((shapes[i] & s).area / (shapes[i] | s).area <= 0.1 for s in rivals):
            kept.append(i)

    merged, expected = merge_tiles(records, found)["a"], everything.take(kept)
    assert 30 < len(merged) < 120 and merged.labels == expected.labels
    np.testing.assert_array_equal(merged.scores, expected.scores)
    np.testing.assert_allclose(np.vstack(merged.polygons), np.vstack(expected.polygons), atol=1e-9)


def test_ties_do_not_depend_on_the_order_of_the_tiles():
    records = [Record("p", tile=Tile("a", 0, 0)), Record("q", tile=Tile("a", 1, 0))]
    found = Detections(SQUARE[None], np.ones(1), ["x"])
    for order in "pq", "qp":
        merged = merge_tiles(records, dict.fromkeys(order, found))["a"]
        np.testing.assert_array_equal(merged.polygons, [SQUARE])


def test_whole_images_pass_through_and_empty_ones_stay():
    found = Detections([SQUARE, SQUARE], np.ones(2), ["x", "x"])
    records = [Record("whole"), Record("part", tile=Tile("a", 0, 0))]
    merged = merge_tiles(records, {"whole": found, "part": Detections()})
    assert merged["whole"] is found and len(merged["a"]) == 0
    with pytest.raises(UserError, match="unknown image 'other'"):
        merge_tiles(records, {"other": found})


@pytest.mark.parametrize("as_boxes", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_objects_on_seams_come_out_once_and_whole(seed, as_boxes):
    """A detector that outlines what it sees, at any score, on objects up to twice a tile."""
    random, size = np.random.default_rng(seed), (900, 700)
    objects = []
    while len(objects) < 25:
        box = random.uniform([0, 0, 20, 10, 0], [*size, 400, 16, np.pi])
        shape = shapely.Polygon(np.reshape(rotated_box(*box), (4, 2)))
        if shape.within(shapely.box(0, 0, *size)) and all(shape.distance(o) > 12 for o in objects):
            objects.append(shape)
    records, found = [], {}
    for window in tile_windows(size, [200], 50):
        _, left, top = window
        records.append(Record(window.name, tile=Tile("a", left, top), seams=window.seams(size)))
        seen = shapely.intersection(objects, shapely.box(left, top, left + 200, top + 200))
        polygons = [shapely.get_coordinates(s)[:-1] - (left, top) for s in seen if s.area > 20]
        polygons = rectangles(polygons) if as_boxes else polygons
        found[window.name] = Detections(
            polygons, random.uniform(0.6, 1, len(polygons)), ["x"] * len(polygons)
        )
    merged = regions(merge_tiles(records, found)["a"].polygons)[:, None]
    iou = shapely.area(merged & np.array(objects)) / shapely.area(merged | np.array(objects))
    assert len(merged) == len(objects)
    assert iou.max(axis=0).min() > (0.8 if as_boxes else 0.97)


@pytest.mark.parametrize("centre", [50, 95])
def test_a_pile_takes_little_memory_on_a_seam_or_off_it(centre):
    square = np.array([[-9.0, -9], [9, -9], [9, 9], [-9, 9]]) + np.array([centre, 50])
    rng = np.random.default_rng(0)
    pile = Detections(square + rng.normal(0, 0.3, (4000, 1, 2)), rng.random(4000), ["a"] * 4000)
    tile = Record("tile", tile=Tile("scene", 0, 0), seams=(-1e9, -1e9, 100, 1e9))
    merge_tiles([tile], {"tile": pile.take([0])})  # Its imports are not the pile's doing.
    tracemalloc.start()
    merged = merge_tiles([tile], {"tile": pile})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(merged["scene"]) == 1 and peak < 50e6


@pytest.mark.parametrize(("per_class", "expected"), [(True, ["ship", "truck"]), (False, ["ship"])])
def test_a_piece_with_another_name_gives_way_only_across_classes(per_class, expected):
    def box(left, right, score, name):
        corners = np.array([[[left, 40.0], [right, 40], [right, 60], [left, 60]]])
        return Detections(corners, np.array([score]), [name])

    left = Record("left", tile=Tile("scene", 0, 0), seams=(-1e9, -1e9, 100, 1e9))
    right = Record("right", tile=Tile("scene", 50, 0), seams=(0, -1e9, 1e9, 1e9))
    found = {"left": box(80, 100, 0.6, "truck"), "right": box(30, 90, 0.8, "ship")}
    assert merge_tiles([left, right], found, per_class=per_class)["scene"].labels == expected
