import itertools

import numpy as np
import pytest
import torch
import torchvision
from scipy.ndimage import map_coordinates

from gwd_ssc.ops import deform_roi_pool, sample_at_centres
from gwd_ssc.ops.deform_roi_pool import pyramid_roi_align

ROIS = torch.tensor(
    [[0, 3.1, 2.2, 30.7, 19.3], [1, 0.3, 0.1, 35.9, 27.7], [1, 20.2, 9.1, 23.3, 12.6]]
)


def inputs():
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(2, 3, 7, 9, generator=generator, dtype=torch.float64)
    return features, 3 * torch.randn(3, 2, 3, 3, generator=generator, dtype=torch.float64)


def slow_pool(features, offsets, size=3, scale=0.25):
    out = np.zeros((len(ROIS), features.shape[1], size, size))
    height, width = features.shape[2:]
    for r, c, i, j in itertools.product(*map(range, out.shape)):
        x1, y1, x2, y2 = ROIS[r, 1:].double().numpy() * scale
        values = []
        for v, u in itertools.product(range(4), repeat=2):
            x = x1 + (x2 - x1) * ((j + (u + 0.5) / 4) / size + 0.1 * offsets[r, 0, i, j].item())
            y = y1 + (y2 - y1) * ((i + (v + 0.5) / 4) / size + 0.1 * offsets[r, 1, i, j].item())
            if 0 <= x <= width and 0 <= y <= height:
                plane = features[int(ROIS[r, 0]), c].numpy()
                values += [*map_coordinates(plane, [[y - 0.5], [x - 0.5]], order=1, mode="nearest")]
        out[r, c, i, j] = np.mean(values) if values else 0
    return out


def test_equals_the_slow_loop(device):
    features, offsets = inputs()
    expected = slow_pool(features, offsets)
    assert (expected == 0).any(), "some bins should leave the map"
    pooled = deform_roi_pool(features.to(device), ROIS.to(device), offsets.to(device), 3, 0.25)
    np.testing.assert_allclose(pooled.cpu(), expected, atol=1e-12)


@pytest.mark.parametrize("samples", [2, 4])
def test_without_offsets_it_is_roi_align(samples):
    features = inputs()[0].float()
    expected = torchvision.ops.roi_align(features, ROIS, 7, 0.25, samples, aligned=True)
    torch.testing.assert_close(deform_roi_pool(features, ROIS, None, 7, 0.25, samples), expected)


def test_each_roi_is_aligned_on_its_own_level_of_a_pyramid(device):
    fine = inputs()[0].float().to(device)
    maps, strides, levels = [fine, fine[..., 1:5, 2:7], fine[..., :2, :3]], [4, 8, 16], [2, 0, 1]
    rois = ROIS.to(device)
    expected = [
        torchvision.ops.roi_align(maps[level], roi[None], 7, 1 / strides[level], 2, aligned=True)
        for roi, level in zip(rois, levels, strict=True)
    ]
    pooled = pyramid_roi_align(maps, strides, rois, torch.tensor(levels, device=device), 7, 2)
    torch.testing.assert_close(pooled, torch.cat(expected))


def test_gradcheck():
    features, offsets = (x.requires_grad_() for x in inputs())
    assert torch.autograd.gradcheck(
        lambda x, shift: deform_roi_pool(x, ROIS, shift, 3, 0.25), (features, offsets)
    )


def test_no_rois_stay_in_the_graph():
    features, offsets = (x.requires_grad_() for x in inputs())
    pooled = deform_roi_pool(features, ROIS[:0], offsets[:0], 3, 0.25)
    pooled.sum().backward()
    assert pooled.shape == (0, 3, 3, 3)
    assert not features.grad.any()


def test_refinement_reads_x_as_the_column(device):
    rows, columns = torch.meshgrid(torch.arange(4.0), torch.arange(6.0), indexing="ij")
    features = torch.stack([columns, rows])[None].to(device)
    centres = torch.tensor([36.0, 10.0], device=device).repeat(1, 4, 6, 1)
    centres[0, 0, 0] = torch.tensor([900.0, -50.0])
    sampled = sample_at_centres(features, centres, stride=8)
    assert sampled[0, :, 1, 1].tolist() == pytest.approx([4.5, 1.25])
    assert sampled[0, :, 0, 0].tolist() == pytest.approx([5, 0])
