import numpy as np
import pytest
import torch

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
