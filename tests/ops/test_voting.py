import numpy as np
import pytest
import shapely
import torch

from gwd_ssc.ops.voting import voted_scores


def test_votes_equal_a_loop_over_boxes_and_scales(device):
    rng, factors = np.random.default_rng(0), [1.0, 2.0, 0.3]
    corners, sides = rng.uniform(0, 100, (30, 2)), np.exp(rng.uniform(1, 5, (30, 2)))
    boxes = np.hstack([corners, corners + sides])[rng.integers(30, size=120)]
    boxes += rng.uniform(-1, 1, boxes.shape)
    scores, labels, found_at = rng.random(120), rng.integers(2, size=120), rng.integers(3, size=120)
    shapes = shapely.box(*boxes.T)

    def outcome(n):
        short, long = sorted(boxes[n, 2:] - boxes[n, :2])
        voters = [
            k
            for k, zoom in enumerate(factors)
            if (short * zoom >= 10 or zoom == 2) and (long * zoom <= 90 or zoom == 0.3)
        ]
        if found_at[n] not in voters:
            return 0 if voters else scores[n]
        iou = shapely.area(shapes & shapes[n]) / shapely.area(shapes | shapes[n])
        same = (iou > 0.5) & (labels == labels[n])
        others = [scores[same & (found_at == k)].max(initial=0) for k in voters if k != found_at[n]]
        return np.mean([scores[n], *others])

    given = [torch.tensor(array, device=device) for array in (boxes, scores, labels, found_at)]
    voted = voted_scores(*given, factors, (10, 90)).tolist()
    assert voted == pytest.approx(list(map(outcome, range(120))))
    assert voted_scores(*(tensor[:0] for tensor in given), factors, (10, 90)).shape == (0,)
