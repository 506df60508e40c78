import re

import pytest
import torch
from mmengine.dataset import Compose
from mmengine.registry import DATASETS, MODELS, TASK_UTILS

from gwd_ssc.cli.options import parse_options
from gwd_ssc.engine import precision, tuning
from gwd_ssc.engine.building import build_runner
from gwd_ssc.engine.data_settings import resolve_config
from gwd_ssc.settings import sections_with
from gwd_ssc.shipped import CONFIGS, shipped_configs
from gwd_ssc.synthetic import write_aerial

# With these, nothing is left to find out from the data.
UNREAD = dict(dataset_type="DOTAFolder", val_split=None)


@pytest.mark.parametrize("name", shipped_configs())
def test_every_config_builds(configured, name, monkeypatch, aerial_data):
    cfg = configured(name, data_root="unread", classes=["a"], **UNREAD)
    if "plan" in cfg:
        cfg.data_root, cfg.classes = str(aerial_data), None
    resolve_config(cfg)
    assert "'$" not in repr([cfg.train_dataloader, cfg.test_dataloader, cfg.get("custom_hooks")])
    for section in sections_with([cfg.train_dataloader, cfg.test_dataloader], "pipeline"):
        assert Compose(section.pipeline).transforms
    assert DATASETS.get(cfg.test_dataloader.dataset.type)
    # Drawing random weights is most of the time that building takes.
    for initialiser in ("kaiming_uniform_", "kaiming_normal_"):
        monkeypatch.setattr(torch.nn.init, initialiser, lambda *args, **kwargs: None)
    losses = {type(module).__name__ for module in MODELS.build(cfg.model).modules()}
    assert bool(losses & {"GWDLoss", "SSCMaskLoss"}) != ("l1_" in name)


def test_the_readme_names_every_config_and_its_overrides_build(configured):
    text = (CONFIGS / "README.md").read_text()
    named = re.findall(
        r"`((?:retinanet|r3det|oriented_rcnn|rtmdet|mask_rcnn|demo)_[\w-]+)`(?: `(\S+=\S+)`)?", text
    )
    assert {name for name, _ in named} == set(shipped_configs())
    for name, option in named:
        if option:
            key = option.partition("=")[0].rpartition(".")[0]
            part = configured(name, **parse_options([option]))
            for step in key.split("."):
                part = part[step]
            assert (TASK_UTILS if key.endswith("postprocessor") else MODELS).build(part)


def test_no_config_validates_on_its_training_images(configured):
    for name in shipped_configs():
        cfg = configured(name)
        assert not cfg.val_split or cfg.val_split not in cfg.train_split, name


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("retinanet_r50_hrsc2016", "aerial_data"),
        ("mask_rcnn_r101_deform_ctw1500_baseline", "text_data"),
    ],
)
def test_full_size_pipelines_run(configured, request, name, data):
    kind = "DOTAFolder" if data == "aerial_data" else "LabelMe"
    cfg = configured(
        name, dataset_type=kind, data_root=str(request.getfixturevalue(data)), train_split="train"
    )
    resolve_config(cfg)
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    items = [dataset[index] for index in range(6)]
    assert all(item["inputs"].shape[0] == 3 and item["inputs"].shape[1] >= 512 for item in items)
    assert sum(len(item["data_samples"].gt_instances) for item in items) > 6


def test_difficult_flat_and_absent_objects_train(configured, tmp_path):
    write_aerial(tmp_path / "train", 3, seed=0)
    square, flat = "20 20 60 20 60 60 20 60", "5 5 50 5 50 5 5 5"
    texts = [f"{square} ship 1\n{flat} ship 0\n", "", f"{square} ship 0\n"]
    for path, text in zip(sorted(tmp_path.glob("train/labelTxt/*")), texts, strict=True):
        path.write_text(text)
    settings = {"train_cfg.max_epochs": 1, "train_dataloader.batch_size": 1}
    runner = build_runner(configured("demo_aerial", data_root=str(tmp_path), **settings))
    samples = [runner.train_dataloader.dataset[index]["data_samples"] for index in range(3)]
    assert [(len(s.gt_instances), len(s.ignored_instances)) for s in samples] == [
        (0, 2),
        (0, 0),
        (1, 0),
    ]
    runner.train()
    assert runner.iter == 3


@pytest.mark.parametrize("name", ["demo_aerial", "demo_text"])
def test_folding_and_mixed_precision_keep_the_outputs(configured, name):
    cfg = configured(name, classes=["a"], **UNREAD)
    resolve_config(cfg)
    torch.manual_seed(0)
    model, images = MODELS.build(cfg.model), torch.randn(2, 3, 64, 96)
    model.extract_feat(images)  # Moves the batch norms' statistics.
    head = model.eval().bbox_head if name == "demo_aerial" else model.eval().rpn_head
    expected = head(model.extract_feat(images))
    tuning.fold_for_inference(model)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in model.modules())
    torch.testing.assert_close(head(model.extract_feat(images)), expected, atol=1e-4, rtol=0)

    def anchor_type():
        with torch.autocast("cpu", torch.bfloat16):
            return head(model.extract_feat(images))[0][0].dtype

    assert anchor_type() == torch.bfloat16  # Which the stock heads would give their anchors.
    precision.keep_geometry_in_float32(model)
    assert anchor_type() == torch.float32
