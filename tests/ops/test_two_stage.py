"""The batched parts of a two-stage detector's step, each against a slow reference."""

import numpy as np
import pytest
import torch
from pycocotools import mask as coco
from torchvision.ops import nms

from gwd_ssc.ops import outlines, proposal_nms
from gwd_ssc.ops.anchor_grid import AnchorGrid, anchors_of_strips
from gwd_ssc.ops.sampling import draw_examples


@pytest.mark.parametrize("budget", [1 << 23, 5000])
def test_masks_are_those_that_coco_draws(device, monkeypatch, budget):
    monkeypatch.setattr(outlines, "_BUDGET", budget)
    rng = np.random.default_rng(0)
    # They cross themselves and each other, and reach past their boxes.
    objects = [
        [rng.uniform(0, 100, (rng.integers(3, 9), 2)) for _ in range(rng.integers(1, 4))]
        for _ in range(200)
    ]
    boxes = np.hstack([rng.uniform(-5, 40, (200, 2)), rng.uniform(60, 110, (200, 2))])
    expected = []
    for polygons, box in zip(objects, boxes, strict=True):
        scaled = [((one - box[:2]) * (28, 20) / (box[2:] - box[:2])).ravel() for one in polygons]
        expected.append(coco.decode(coco.merge(coco.frPyObjects(scaled, 20, 28))))

    given = (*outlines.outline_edges(objects), boxes)
    edges, pieces, boxes = (torch.from_numpy(array).to(device) for array in given)
    masks = outlines.fill_outlines(edges, pieces, 3, boxes, (20, 28)).cpu().numpy()
    # Where an edge meets a pixel's centre exactly, COCO's answer depends on its rounding errors.
    assert (masks != np.array(expected)).mean() < 1e-4
    assert 0.1 < masks.mean() < 0.9


@pytest.mark.parametrize("count", [3, 12, 40, 500])
def test_proposals_are_the_best_survivors_of_each_level_s_nms(device, count):
    generator = torch.Generator().manual_seed(0)
    corners = torch.rand(3, 200, 2, generator=generator) * torch.tensor([200, 6, 0])[:, None, None]
    boxes = torch.cat([corners, corners + 20 + 5 * torch.rand(3, 200, 2, generator=generator)], 2)
    scores, levels = torch.rand(3, 200, generator=generator), torch.arange(200) % 3
    scores[:, ::7] = -torch.inf

    given = (tensor.to(device) for tensor in (boxes, scores, levels))
    found, present = proposal_nms.best_proposals(*given, 0.7, count)
    for image in range(3):
        kept = []
        for level in range(3):
            rows = ((levels == level) & scores[image].isfinite()).nonzero()[:, 0]
            kept += rows[nms(boxes[image, rows], scores[image, rows], 0.7)].tolist()
        kept.sort(key=lambda row: -scores[image, row])
        assert torch.equal(found[image, present[image]].cpu(), boxes[image, kept[:count]])


def test_strips_hold_just_the_anchors_that_lie_far_enough_in_each_box(device):
    shapes = np.array([[[-9, -4, 9, 4], [-5, -7, 5, 7]], [[-20, -8, 20, 8], [-11, -15, 11, 15]]])
    grid = AnchorGrid(shapes, [(4, 3), (8, 6)], [(15, 21), (8, 11)])
    anchors, _ = grid.lay_out(torch.tensor(shapes, dtype=torch.float64))
    assert anchors[[2, 42, -1]].tolist() == [[-5, -4, 13, 4], [-9, -1, 9, 7], [69, 27, 91, 57]]

    rng = np.random.default_rng(0)
    corners = rng.uniform(-20, 70, (30, 2))
    boxes = np.hstack([corners, corners + rng.uniform(1, 50, (30, 2))])
    shares = rng.choice([0.1, 0.7, np.inf], 30)
    low, high = anchors[:, :2].numpy(), anchors[:, 2:].numpy()
    shared = np.minimum(high, boxes[:, None, 2:]) - np.maximum(low, boxes[:, None, :2])
    expected = np.argwhere((shared >= shares[:, None, None] * (high - low)).all(axis=2))

    strips = torch.from_numpy(grid.strips(boxes, shares)).to(device)
    strip, anchor = anchors_of_strips(strips, int(strips[3].sum()))
    assert sorted(torch.stack([strips[0, strip], anchor], 1).tolist()) == expected.tolist()
    assert torch.equal(anchors[anchor.cpu(), ::2], anchors[strips[1, strip].cpu(), ::2])


@pytest.mark.parametrize(("limit", "negatives"), [(-1, [6, 6, 8, 1]), (1.5, [3, 3, 1, 1])])
def test_each_image_fills_its_own_quotas(device, limit, negatives):
    kinds = ["ppppssnnnnnnnnnn", "pssnnnnnnnnnnn..", "nnnnnnnnnnnnnnnn", "sn.............."]
    positive, spare, negative = (
        torch.tensor([[letter == kind for letter in row] for row in kinds], device=device)
        for kind in "psn"
    )
    torch.manual_seed(0)
    seen = [set() for _ in kinds]
    for _ in range(60):
        drawn = draw_examples(positive, negative, 8, 0.25, limit, spare)
        for image, expected in enumerate(["pp", "ps", "", "s"]):
            positives = drawn.indices[image, drawn.positive[image]].tolist()
            others = drawn.indices[image, drawn.negative[image]].tolist()
            assert "".join(kinds[image][n] for n in sorted(set(positives))) == expected
            assert [kinds[image][n] for n in set(others)] == ["n"] * negatives[image]
            seen[image].update(positives + others)
    assert [len(own) for own in seen[:2]] == [14, 14]
