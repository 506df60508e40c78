import numpy as np
import pytest
import shapely
import torch
from torch.nn.functional import grid_sample

from gwd_ssc.geometry.masks import largest_outline, paste_mask


def test_pasting_equals_sampling_the_whole_image():
    probs = torch.rand(28, 28, generator=torch.Generator().manual_seed(0))
    x1, y1, x2, y2 = box = (10.3, 20.8, 87.1, 39.4)
    y, x = torch.meshgrid(torch.arange(60) + 0.5, torch.arange(100) + 0.5, indexing="ij")
    grid = torch.stack([(x - x1) / (x2 - x1), (y - y1) / (y2 - y1)], -1) * 2 - 1
    whole = grid_sample(probs[None, None], grid[None], align_corners=False)[0, 0] >= 0.5
    patch, left, top = paste_mask(probs.numpy(), box)
    assert patch.shape == (20, 78)
    assert np.array_equal(patch, whole[top : top + 20, left : left + 78])
    assert patch.sum() == whole.sum()


def test_the_outline_is_the_largest_piece_and_loses_no_border():
    probs = np.zeros((28, 28))
    probs[:, :14], probs[5:9, 5:9], probs[:6, 20:] = 1, 0, 1
    outline = shapely.Polygon(largest_outline(probs, (100, 50, 156, 64)))
    assert outline.bounds == pytest.approx((100, 50, 128, 64), abs=0.25)
    assert outline.area == pytest.approx(28 * 14, rel=0.03)
    assert largest_outline(probs * 0, (0, 0, 9, 9)).shape == (0, 2)
