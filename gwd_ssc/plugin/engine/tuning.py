"""Settings that make training and testing faster and leave the results as they are."""

import ctypes
import platform

import torch
from mmcv.cnn import fuse_conv_bn
from mmdet.models import ResNet
from mmengine import Config
from mmengine.utils import digit_version
from torch import nn

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def reuse_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the kernel.

    torch has no caching allocator for the CPU, so otherwise every activation is mapped, faulted in
    page by page and unmapped again in every step.
    """
    if platform.libc_ver()[0] == "glibc" and not torch.cuda.is_available():
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def fuse_optimizer(cfg: Config) -> None:
    """Update each parameter in one pass, where torch can."""
    optimizer = (cfg.get("optim_wrapper") or {}).get("optimizer", {})
    supported = digit_version(torch.__version__) >= digit_version("2.4.0")
    if supported and optimizer.get("type") in ("Adam", "AdamW") and "foreach" not in optimizer:
        optimizer.setdefault("fused", True)


def fold_for_inference(model: nn.Module) -> None:
    """Fold each batch norm of a ResNet into its convolution. The model can no longer train."""
    for module in model.modules():
        # Folding pairs layers by their order of definition, which only some networks follow.
        if type(module) is ResNet:
            fuse_conv_bn(module).to(memory_format=torch.channels_last)
