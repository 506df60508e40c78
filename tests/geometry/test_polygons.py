import numpy as np
import pytest
import shapely

from gwd_ssc.geometry.overlap import Layer, intersection
from gwd_ssc.geometry.polygons import defects, quadrilaterals, regions, signed_areas

SQUARE = np.array([[0, 0], [4, 0], [4, 4], [0, 4]], dtype=float)
BOW_TIE = SQUARE[[0, 1, 3, 2]]


def simple_quads(seed, count, grid):
    """Convex and concave, of either winding. On a grid, edges and corners often coincide."""
    random = np.random.default_rng(seed)
    quads = random.integers(0, 5, (count, 4, 2)) if grid else random.uniform(0, 50, (count, 4, 2))
    quads = quads + 20_000.0
    return quads[shapely.is_valid(shapely.polygons(quads))]


@pytest.mark.parametrize("grid", [True, False])
def test_intersections_agree_with_shapely(grid):
    a, b = (simple_quads(seed, 6000, grid)[:1000] for seed in (0, 1))
    for other in b, a, a + 1e-9:
        expected = shapely.area(shapely.intersection(shapely.polygons(a), shapely.polygons(other)))
        np.testing.assert_allclose(intersection(a, other), expected, atol=1e-6)


@pytest.mark.parametrize("corners", [4, 3])
def test_pairs_agree_with_a_dense_matrix(corners):
    random = np.random.default_rng(0)
    polygons = simple_quads(2, 400, grid=False)[:, :corners]
    polygons += random.uniform(-60, 60, (len(polygons), 1, 2))
    groups = random.integers(0, 3, len(polygons))
    shapes = shapely.polygons(polygons)
    shared = shapely.area(shapely.intersection(shapes[:, None], shapes))
    iou = shared / (shapely.area(shapes)[:, None] + shapely.area(shapes) - shared)
    expected = np.argwhere(np.tril(iou > 0.1, -1) & (groups[:, None] == groups))
    pairs = Layer(polygons, groups).pairs(min_iou=0.1)
    assert len(expected) > 20
    assert sorted(zip(pairs.first, pairs.second, strict=True)) == list(map(tuple, expected))
    np.testing.assert_allclose(pairs.iou, iou[pairs.first, pairs.second], atol=1e-9)


def test_degenerate_polygons_are_told_apart():
    line = np.array([[0, 0], [1, 1], [2, 2], [3, 3]], dtype=float)
    found = defects([SQUARE, SQUARE[:1], line, BOW_TIE, SQUARE[:2]])
    assert {kind: indices.tolist() for kind, indices in found.items()} == {
        "under three points": [1, 4],
        "zero area": [2],
        "self-crossing": [3],
    }
    assert shapely.area(regions([SQUARE[:1], line, BOW_TIE])).tolist() == [0, 0, 8]


def test_the_quick_test_of_quadrilaterals_misses_nothing():
    quads = np.random.default_rng(0).integers(0, 4, (500, 4, 2)).astype(float)
    np.testing.assert_equal(defects(quads), defects(list(quads)))


def test_other_polygons_become_their_smallest_rectangle():
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    hexagon = np.array([[0, 0], [5, 0], [10, 0], [10, 2], [5, 1], [0, 2]]) @ turn
    quads = quadrilaterals([hexagon, BOW_TIE, SQUARE[:1], SQUARE[:2]])
    np.testing.assert_allclose(np.abs(signed_areas(quads)), [20, 0, 0, 0], atol=1e-9)
    np.testing.assert_array_equal(quads[1], BOW_TIE)
