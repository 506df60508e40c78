"""Mixed precision that leaves geometry and losses in float32."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmdet.models import BaseRoIExtractor, BBoxHead, FCNMaskHead
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmengine import Config
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS
from torch import Tensor, nn

from gwd_ssc.ops.boxes import at_least_float32

# `GradScaler` starts from 65,536, and skips the first steps until it has come down from there.
_FIRST_LOSS_SCALE = 512.0


@OPTIM_WRAPPERS.register_module()
class BFloat16OptimWrapper(OptimWrapper):
    """Autocast with no loss scaling, which bfloat16 does not need, on the CPU or a GPU."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        device = next(model.parameters()).device.type
        with super().optim_context(model), torch.autocast(device, torch.bfloat16):
            yield


def half_type(device: str) -> torch.dtype:
    """bfloat16, which has float32's range, but on a card from before Ampere."""
    # `is_bf16_supported` also counts emulation, which is slower than float32.
    is_old_card = device == "cuda" and torch.cuda.get_device_capability()[0] < 8
    return torch.float16 if is_old_card else torch.bfloat16


def skips_overflows(optim_wrapper: OptimWrapper) -> bool:
    scaler = getattr(optim_wrapper, "loss_scaler", None)
    return scaler is not None and scaler.is_enabled()


def cpu_has_bfloat16() -> bool:
    """Without the instructions bfloat16 is emulated, and far slower than float32."""
    probe = getattr(torch.cpu, "_is_avx512_bf16_supported", None)  # Not in torch 2.0.
    return bool(probe and probe())


def uses_amp(cfg: Config) -> bool:
    """From the config's `amp` (True, False or 'auto'), or the stock tools' `--amp`."""
    if (cfg.get("optim_wrapper") or {}).get("type") in ("AmpOptimWrapper", "BFloat16OptimWrapper"):
        return True
    if cfg.get("amp") == "auto":
        return torch.cuda.is_available() or cpu_has_bfloat16()
    return bool(cfg.get("amp"))


def choose_optim_wrapper(cfg: Config) -> None:
    """On a GPU, a `dtype` that the config's wrapper names is kept."""
    wrapper = cfg.get("optim_wrapper")
    if not wrapper or not uses_amp(cfg):
        return
    dtype = torch.bfloat16
    if torch.cuda.is_available():
        dtype = wrapper.get("dtype") or half_type("cuda")
    if dtype in ("bfloat16", torch.bfloat16):
        wrapper.type = "BFloat16OptimWrapper"
        wrapper.pop("loss_scale", None)
        wrapper.pop("dtype", None)
    else:
        wrapper.type = "AmpOptimWrapper"
        if wrapper.get("loss_scale", "dynamic") == "dynamic":
            wrapper.loss_scale = {"init_scale": _FIRST_LOSS_SCALE}


def keep_geometry_in_float32(model: nn.Module) -> None:
    """Upcast what heads return and what RoI extractors receive.

    MMDetection gives anchors the type of the scores and RoIs that of the features. In bfloat16,
    a coordinate past 512 is then a multiple of 4.
    """
    for module in model.modules():
        if isinstance(module, BaseDenseHead | BBoxHead | FCNMaskHead):
            module.register_forward_hook(_upcast_last)
        elif isinstance(module, BaseRoIExtractor):
            module.register_forward_pre_hook(_upcast_last)


def _upcast_last(*hook_arguments: Any) -> Any:
    return _upcast(hook_arguments[-1])


def _upcast(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_upcast, value))
    return at_least_float32(value) if isinstance(value, Tensor) else value
