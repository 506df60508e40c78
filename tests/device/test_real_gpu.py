"""What no simulation shows: CUDA graphs, cuDNN, NCCL and real mixed precision."""

import math

import pytest
import torch
from simulation.detectors import small_runner

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]
KINDS = "recommended", "r3det", "text"


def gradients_of_batches(runner, replayed, amp):
    """Of six batches, added up in pairs as `accumulative_counts` does; and the buffers after."""
    model = runner.model.train()
    if replayed:
        model.replay_network()
    torch.manual_seed(0)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, mean=float(weight.ndim == 1) / 2, std=0.05)
    batch, found = next(iter(runner.train_dataloader)), []
    for number in range(6):
        torch.manual_seed(number)
        data = model.data_preprocessor(batch, training=True)
        images = data["inputs"] + 0.1 * number
        with torch.autocast("cuda", torch.bfloat16, amp):
            loss, _ = model.parse_losses(model.loss(images, data["data_samples"]))
        loss.backward()
        if number % 2:
            found.append(
                torch.cat([w.grad.flatten() for w in model.parameters() if w.requires_grad])
            )
            model.zero_grad()
    return torch.stack(found), torch.cat([one.flatten().float() for one in model.buffers()])


@pytest.mark.parametrize("amp", [False, True], ids=["float32", "mixed"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_replayed_network_has_the_same_gradients(aerial_data, text_data, tmp_path, kind, amp):
    data, found = text_data if kind == "text" else aerial_data, {}
    for replayed in False, True:
        runner = small_runner(kind, data, tmp_path)
        found[replayed] = gradients_of_batches(runner, replayed, amp)
    assert runner.model._replay.graph is not None
    for plain, from_graph in zip(found[False], found[True], strict=True):
        errors = (plain - from_graph).norm(dim=-1) / plain.norm(dim=-1)
        assert errors.max() < (2e-2 if amp else 2e-3)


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
