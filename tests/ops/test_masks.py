import numpy as np
import pytest
import shapely
import torch
from gwd_ssc.ops.mask_shapes import largest_outline, paste_mask
from torch.nn.functional import grid_sample

from gwd_ssc.ops import mask_nms


def blobs(count):
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:60, :80]
    ellipses = rng.uniform((0, 0, 2, 2), (80, 60, 25, 10), (count, 4))
    return np.stack([((x - cx) / a) ** 2 + ((y - cy) / b) ** 2 < 1 for cx, cy, a, b in ellipses])


@pytest.mark.parametrize("over", ["smaller", "union"])
@pytest.mark.parametrize("threshold", [0.0, 0.3, 0.8])
def test_nms_equals_the_greedy_loop(device, over, threshold):
    masks = blobs(80)
    scores = np.random.default_rng(1).integers(20, size=80) / 20

    def overlap(a, b):
        shared = (a & b).sum()
        return (
            shared / (a | b).sum() if over == "union" else max(shared / a.sum(), shared / b.sum())
        )

    kept = []
    for index in np.argsort(-scores, kind="stable"):
        if all(overlap(masks[index], masks[other]) <= threshold for other in kept):
            kept.append(index)
    masks, scores = torch.tensor(masks, device=device), torch.tensor(scores, device=device)
    assert mask_nms(masks, scores, threshold, over=over).tolist() == kept


def test_eq_9_removes_a_part_that_iou_keeps_wherever_it_lies():
    patches = [torch.ones(10, 100), torch.ones(10, 20), torch.zeros(5, 5)]
    origins, scores = [(10**6, 10**6), (10**6 + 70, 10**6), (0, 0)], torch.tensor([0.9, 0.8, 0.7])
    assert mask_nms(patches, scores, 0.5, origins).tolist() == [0, 2]
    assert mask_nms(patches, scores, 0.5, origins, over="union").tolist() == [0, 1, 2]
    assert mask_nms(torch.zeros(0, 4, 4), scores[:0], 0.5).tolist() == []


def test_pasting_equals_sampling_the_whole_image():
    probs = torch.rand(28, 28, generator=torch.Generator().manual_seed(0))
    x1, y1, x2, y2 = box = (10.3, 20.8, 87.1, 39.4)
    y, x = torch.meshgrid(torch.arange(60) + 0.5, torch.arange(100) + 0.5, indexing="ij")
    grid = torch.stack([(x - x1) / (x2 - x1), (y - y1) / (y2 - y1)], -1) * 2 - 1
    whole = grid_sample(probs[None, None], grid[None], align_corners=False)[0, 0] >= 0.5
    patch, (left, top) = paste_mask(probs, box)
    assert patch.shape == (20, 78)
    assert torch.equal(patch, whole[top : top + 20, left : left + 78])
    assert patch.sum() == whole.sum()


def test_the_outline_is_the_largest_piece_and_loses_no_border():
    probs = torch.zeros(28, 28)
    probs[:, :14], probs[5:9, 5:9], probs[:6, 20:] = 1, 0, 1
    outline = shapely.Polygon(largest_outline(probs, (100, 50, 156, 64)))
    assert outline.bounds == pytest.approx((100, 50, 128, 64), abs=0.25)
    assert outline.area == pytest.approx(28 * 14, rel=0.03)
    assert largest_outline(probs * 0, (0, 0, 9, 9)).shape == (0, 2)
