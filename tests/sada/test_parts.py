import numpy as np
import pytest
import shapely
import torch

from gwd_ssc.sada.parts import text_parts


def algorithm_1(anchors, polygons, tau_o=0.7, tau_w=1 / 3):
    """Line by line as printed. The contour has a point at every whole x, as a mask's would."""
    positives = {}
    for k, polygon in enumerate(polygons):
        contour = []
        for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
            steps = max(int(abs(x1 - x0)), 1)
            contour += [
                (x0 + (x1 - x0) * s / steps, y0 + (y1 - y0) * s / steps) for s in range(steps)
            ]
        for i, (xmin, ymin, xmax, ymax) in enumerate(anchors):
            s = [(x, y) for x, y in contour if xmin <= x <= xmax]
            if not s:
                continue
            t = (*np.min(s, axis=0), *np.max(s, axis=0))
            a, b = shapely.box(xmin, ymin, xmax, ymax), shapely.box(*t)
            shared = (a & b).area if b.area else 0
            o = shared / (a.area + b.area - shared)
            if o > tau_o and t[2] - t[0] > tau_w * np.ptp(polygon[:, 0]):
                positives[i] = (k, t)
    return positives


def wavy_text(rng):
    xs = np.linspace(0, rng.integers(60, 130), rng.choice([2, 5, 7])) + rng.integers(0, 20)
    ys = 40 + rng.uniform(0, 15) * np.sin(xs / 30 + rng.uniform(0, 6))
    top = np.stack([xs, ys], axis=1)
    return np.vstack([top, (top + np.array([rng.integers(4), rng.integers(14, 30)]))[::-1]]).round()


@pytest.mark.parametrize("seed", range(4))
def test_equals_the_literal_algorithm(device, seed):
    rng = np.random.default_rng(seed)
    polygons = [wavy_text(rng) for _ in range(3)]
    corners = rng.integers((-10, 20), (110, 55), (500, 2))
    anchors = np.hstack([corners, corners + rng.integers((15, 15), (80, 45), (500, 2))])
    expected = algorithm_1(anchors.tolist(), polygons)
    anchors = torch.tensor(anchors, dtype=torch.float64, device=device)
    indices, texts, parts = text_parts(anchors, [[polygon] for polygon in polygons])
    assert len(expected) > 10
    assert indices.tolist() == sorted(expected)
    assert texts.tolist() == [expected[i][0] for i in sorted(expected)]
    np.testing.assert_allclose(parts.cpu(), [expected[i][1] for i in sorted(expected)], atol=1e-9)


def test_the_middle_of_a_four_point_word_is_a_part():
    word = np.array([0, 0, 100, 0, 100, 20, 0, 20])
    anchors = torch.tensor([[30.0, -2, 70, 22], [40, 0, 60, 20], [30, 50, 70, 70]])
    indices, _, parts = text_parts(anchors, [[word]])
    assert (indices.tolist(), parts.tolist()) == ([0], [[30, 0, 70, 20]])
    assert [len(found) for found in text_parts(anchors, [])] == [0, 0, 0]
