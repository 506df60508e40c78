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


@OPTIM_WRAPPERS.register_module()
class BFloat16OptimWrapper(OptimWrapper):
    """Autocast on the CPU, which `AmpOptimWrapper` refuses. bfloat16 needs no loss scaling."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16):
            yield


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
    if not cfg.get("optim_wrapper") or not uses_amp(cfg):
        return
    if torch.cuda.is_available():
        cfg.optim_wrapper.type = "AmpOptimWrapper"
    else:
        cfg.optim_wrapper.type = "BFloat16OptimWrapper"
        cfg.optim_wrapper.pop("loss_scale", None)
        cfg.optim_wrapper.pop("dtype", None)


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
