"""The parts of a training step that lie around the network."""

import copy

import pytest
import torch
from mmdet.models import DetDataPreprocessor
from mmdet.structures import DetDataSample
from mmengine import Config

from gwd_ssc.engine import precision
from gwd_ssc.engine.building import build_runner
from gwd_ssc.engine.optimizer_groups import merge_groups_in_steps
from gwd_ssc.plugin.uploading import BatchPreprocessor


@pytest.mark.parametrize("shapes", [[(64, 32), (64, 32)], [(40, 70), (90, 33), (64, 64)]])
def test_a_batch_is_prepared_as_the_stock_preprocessor_does(device, shapes):
    torch.manual_seed(0)
    images = [torch.randint(256, (3, *shape), dtype=torch.uint8) for shape in shapes]
    data = {"inputs": images, "data_samples": [DetDataSample() for _ in shapes]}
    settings = dict(mean=[9, 99, 199], std=[2, 3, 5], bgr_to_rgb=True, pad_size_divisor=32)
    ours, stock = (
        kind(**settings, pad_value=7).to(device)(copy.deepcopy(data), training=True)
        for kind in (BatchPreprocessor, DetDataPreprocessor)
    )
    assert torch.equal(ours["inputs"], stock["inputs"])
    for own, theirs in zip(ours["data_samples"], stock["data_samples"], strict=True):
        assert own.metainfo == theirs.metainfo


@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.SGD])
def test_merged_groups_step_and_are_saved_as_separate_ones(kind):
    def after_three_steps(merge):
        torch.manual_seed(0)
        weights = [torch.randn(3, requires_grad=True) for _ in range(6)]
        groups = [{"params": [one], "lr": 0.1 + index % 2} for index, one in enumerate(weights)]
        optimizer = kind(groups, lr=1, weight_decay=0.1)
        if merge:
            merge_groups_in_steps(optimizer)
        for step in range(3):
            for one in weights:
                one.grad = torch.randn(3)
            optimizer.step()
            optimizer.param_groups[step]["lr"] /= 2
        return weights, optimizer.state_dict()

    (weights, saved), (expected_weights, expected) = map(after_three_steps, (True, False))
    torch.testing.assert_close(weights, expected_weights)
    assert saved["param_groups"] == expected["param_groups"]
    assert saved["state"].keys() == expected["state"].keys()


STOCK_FLAG = dict(type="AmpOptimWrapper", loss_scale="dynamic")
SCALED = dict(type="AmpOptimWrapper", loss_scale=dict(init_scale=512.0))


@pytest.mark.parametrize(
    ("amp", "wrapper", "capability", "chosen"),
    [
        ("auto", dict(type="OptimWrapper"), (8, 0), dict(type="BFloat16OptimWrapper")),
        ("auto", dict(type="OptimWrapper"), (7, 5), SCALED),
        (False, dict(type="OptimWrapper"), (9, 0), dict(type="OptimWrapper")),
        (False, STOCK_FLAG, (9, 0), dict(type="BFloat16OptimWrapper")),
        (False, dict(STOCK_FLAG, dtype="float16"), (9, 0), dict(SCALED, dtype="float16")),
        (True, dict(STOCK_FLAG, loss_scale=8.0), (7, 0), dict(STOCK_FLAG, loss_scale=8.0)),
    ],
)
def test_the_card_chooses_the_half_type(monkeypatch, amp, wrapper, capability, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    cfg = Config(dict(amp=amp, optim_wrapper=wrapper))
    precision.choose_optim_wrapper(cfg)
    assert cfg.optim_wrapper == chosen


@pytest.mark.skipif(not hasattr(torch.library, "custom_op"), reason="needs torch 2.4")
@pytest.mark.parametrize("name", ["retinanet_r18_recommended_custom", "r3det_r18_views_custom"])
def test_the_network_and_its_losses_compile_once_as_one_graph(
    configured, aerial_data, tmp_path, name
):
    from torch._dynamo.utils import counters

    def losses(folder, **options):
        narrow = {
            "model.backbone": dict(base_channels=8, init_cfg=None),
            "model.neck.in_channels": [16, 32, 64],
            "train_dataloader.batch_size": 2,
            "train_cfg.max_epochs": 1,
        }
        data = dict(data_root=str(aerial_data), train_subset=(0, 1), val_split=None, workers=0)
        sizes = dict(image_scale=(160, 160), view_size=96, amp=False)
        work_dir = str(tmp_path / folder)
        runner = build_runner(
            configured(name, **narrow, **data, **sizes, **options, work_dir=work_dir)
        )
        runner.train()
        return runner.message_hub.get_scalar("train/loss").data[0]

    torch._dynamo.reset()
    counters.clear()
    # This backend traces the graph, and needs no compiler to run it.
    compiled = losses("compiled", compile=dict(backend="eager"))
    assert counters["stats"]["unique_graphs"] == 1
    assert not counters["graph_break"]
    assert compiled == pytest.approx(losses("plain"), rel=1e-3)
