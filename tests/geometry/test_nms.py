import numpy as np
import pytest
import shapely

from gwd_ssc.geometry.boxes import box_corners, rescale_boxes
from gwd_ssc.geometry.greedy import suppress
from gwd_ssc.geometry.nms import polygon_nms


def random_boxes(count, extent, seed):
    unit = np.random.default_rng(seed).random((count, 5))
    return unit * [extent, extent, 60, 20, np.pi] + [0, 0, 2, 2, 0]


@pytest.mark.parametrize(("count", "extent"), [(0, 1), (40, 100), (600, 60), (1100, 900)])
@pytest.mark.parametrize("threshold", [0.1, 0.5])
def test_polygon_nms_keeps_what_the_obvious_loop_does(count, extent, threshold):
    corners = box_corners(random_boxes(count, extent, seed=count + extent))
    groups = np.arange(count) % 2
    shapes, expected = shapely.polygons(corners), np.ones(count, dtype=bool)
    for best in range(count):
        if expected[best]:
            rest = best + 1 + np.flatnonzero((expected & (groups == groups[best]))[best + 1 :])
            shared = shapely.area(shapes[best] & shapes[rest])
            union = shapely.area(shapes[best]) + shapely.area(shapes[rest]) - shared
            expected[rest] = shared / union <= threshold
    np.testing.assert_array_equal(polygon_nms(corners, groups, threshold), expected)


def test_a_pile_costs_one_overlap_an_item():
    measured = []

    def conflicts(better, worse):
        measured.append(len(better))
        return np.ones(len(better), dtype=bool)

    alive = suppress(np.tile([0.0, 0, 9, 9], (20_000, 1)), np.zeros(20_000), conflicts)
    assert np.flatnonzero(alive).tolist() == [0]
    assert sum(measured) == 19_999


def test_rescaling_follows_the_long_side_and_the_area():
    boxes = random_boxes(50, 200, seed=4)
    boxes[:, 2:4] = np.tile([[40.0, 1e-3], [1e-3, 40.0]], (25, 1))
    scaled = rescale_boxes(boxes, 2.0, 0.5 / 3)
    wanted = box_corners(boxes) * [2.0, 0.5 / 3]
    np.testing.assert_allclose(box_corners(scaled), wanted, atol=2e-3, rtol=0)
    np.testing.assert_allclose(scaled[:, 2:4].prod(1), boxes[:, 2:4].prod(1) / 3)
