"""What no simulation shows: cuDNN, and real mixed precision."""

import math

import pytest
import torch
from simulation.detectors import small_runner

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]
KINDS = "recommended", "r3det", "text"


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("kind", KINDS)
def test_mixed_precision_learns(aerial_data, text_data, tmp_path, kind, dtype):
    options = {
        "amp": True,
        "optim_wrapper.dtype": dtype,
        "train_cfg.max_epochs": 12,
        "train_cfg.val_interval": 6,
    }
    runner = small_runner(kind, text_data if kind == "text" else aerial_data, tmp_path, options)
    runner.train()
    losses = runner.message_hub.get_scalar("train/loss").data[0]
    assert math.isfinite(losses.sum())
    assert losses[-8:].mean() < losses[:8].mean()
    assert (tmp_path / "model.safetensors").exists()
