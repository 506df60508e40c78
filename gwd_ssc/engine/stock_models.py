"""What a stock detector needs for dense scenes and for mixed precision."""

from functools import partial
from typing import Any

import torch
from mmengine import ConfigDict
from torch import Tensor, nn

from gwd_ssc.engine.stock_configs import NO_LIMIT

# A proposal costs a pass through the RoI head, and an untrained RPN believes in half its anchors.
_PIXELS_A_PROPOSAL = 64


def let_proposals_grow(model: Any) -> bool:
    """Unless it limits its detections, test with every proposal that the RPN believes in.

    The config's limits on proposals become the least. Returns whether this model is of that kind.
    """
    last_stage = (getattr(model, "test_cfg", None) or {}).get("rcnn", {})
    if last_stage.get("max_per_img") != NO_LIMIT:
        return False
    model.rpn_head.register_forward_hook(partial(_raise_limits, model.rpn_head.test_cfg))
    return True


def _raise_limits(least: ConfigDict, rpn: Any, _: Any, outputs: tuple[list[Tensor], ...]) -> None:
    if rpn.training:
        return
    logits = outputs[0]
    stride_x, stride_y = rpn.prior_generator.strides[0]
    pixels = logits[0][0, 0].numel() * stride_x * stride_y
    believed = torch.cat([level.flatten(1) > 0 for level in logits], dim=1).sum(dim=1)
    wanted = min(int(believed.max()), pixels // _PIXELS_A_PROPOSAL)
    limits = {name: max(least[name], wanted) for name in ("nms_pre", "max_per_img")}
    rpn.test_cfg = ConfigDict(least, **limits)


def keep_losses_in_float32(model: nn.Module) -> None:
    """MMRotate's box losses multiply matrices, after which autocast leaves corners in 16 bits."""
    for module in model.modules():
        if type(module).__module__.startswith("mmrotate.models.losses."):
            vars(module)["forward"] = partial(_without_autocast, module)


def _without_autocast(loss: nn.Module, pred: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    with torch.autocast(pred.device.type, enabled=False):
        return type(loss).forward(loss, pred, *args, **kwargs)
