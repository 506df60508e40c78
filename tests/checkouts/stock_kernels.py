"""Runs on a compiled mmcv: our stand-in gives its CPU kernels' values and gradients."""

import importlib
import itertools
from unittest.mock import patch

import mmcv.ops
import torch

from gwd_ssc.plugin import mmcv_ext
from gwd_ssc.stand_in import StandIn


def compare(name, x, *arguments):
    def both_ways():
        out = getattr(mmcv.ops, name)(x.requires_grad_(), *arguments)
        weights = torch.randn(out.shape, generator=torch.Generator().manual_seed(0))
        return out, torch.autograd.grad(out, x, weights)

    expected = both_ways()
    with patch.object(importlib.import_module(f"mmcv.ops.{name}"), "ext_module", StandIn("ours")):
        torch.testing.assert_close(both_ways(), expected, atol=1e-4, rtol=1e-4)
    print("SAME", name)


def boxes(count):
    """Some reach far outside a map of 40 × 56 pixels."""
    return torch.rand(count, 5) * torch.tensor([80, 80, 50, 30, 7]) - torch.tensor([9, 9, 0, 0, 3])


if __name__ == "__main__":
    from mmrotate.models.utils import ORConv2d

    assert mmcv_ext.is_compiled()
    torch.manual_seed(0)
    features = torch.randn(2, 5, 10, 14)
    rois = torch.cat([torch.randint(2, (60, 1)), boxes(60)], dim=1)
    for settings in itertools.product((0, 2), (False, True), (False, True)):
        compare("roi_align_rotated", features, rois, (3, 4), 1 / 4, *settings)
    for points in 1, 5:
        compare("rotated_feature_align", features, boxes(280), 1 / 4, points)
    for orientations_and_rotations in (1, 8), (4, 8):
        conv = ORConv2d(3, 2, 3, orientations_and_rotations)
        compare("active_rotated_filter", conv.weight, conv.indices)
