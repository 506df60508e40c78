"""Settings that make training and testing faster and leave the results as they are."""

import torch
from mmcv.cnn import fuse_conv_bn
from mmdet.models import ResNet
from mmengine import Config
from mmengine.utils import digit_version
from torch import nn

from gwd_ssc.plugin import mmcv_ext


def fuse_optimizer(cfg: Config) -> None:
    """Update each parameter in one pass, where torch can."""
    wrapper = cfg.get("optim_wrapper") or {}
    optimizer = wrapper.get("optimizer", {})
    kinds = ["Adam", "AdamW"]
    # If a loss scaler skips the first step, fused SGD is left with uninitialised momentum.
    if wrapper.get("type") != "AmpOptimWrapper":
        kinds.append("SGD")
    supported = digit_version(torch.__version__) >= digit_version("2.4.0")
    if supported and optimizer.get("type") in kinds and "foreach" not in optimizer:
        optimizer.setdefault("fused", True)


def choose_memory_format(model: nn.Module) -> None:
    """Put the channels last, as oneDNN and tensor cores compute, unless a compiled op may see them.

    mmcv's kernels refuse that format or, worse, misread it. Another package's detector could call
    one from anywhere; in ours it would be in a layer of mmcv's or in the stock `FRM`.
    """
    if any(map(_is_too_narrow, model.modules())):
        return
    kinds = {type(module) for module in model.modules()}
    calls_ops = any(k.__module__.startswith("mmcv.ops") or k.__name__ == "FRM" for k in kinds)
    ours = type(model).__module__.startswith("gwd_ssc.")
    if not mmcv_ext.is_compiled() or (ours and not calls_ops):
        # `Module.to` would try the same on S2ANet's filters, which have five dimensions.
        for weight in model.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.to(memory_format=torch.channels_last)


def _is_too_narrow(layer: nn.Module) -> bool:
    """With the channels last, oneDNN's AVX2 gradient of such a layer writes past its buffer."""
    if not isinstance(layer, nn.Conv2d):
        return False
    return layer.kernel_size == (1, 1) and layer.stride != (1, 1) and layer.in_channels < 8


def fold_for_inference(model: nn.Module) -> None:
    """Fold each batch norm of a ResNet into its convolution. The model can no longer train."""
    for module in model.modules():
        # Folding pairs layers by their order of definition, which only some networks follow.
        if type(module) is ResNet:
            fuse_conv_bn(module)
    choose_memory_format(model)
