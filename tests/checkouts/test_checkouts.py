"""Our wheel and configs inside MMRotate's own checkouts, with their tools as they are."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

SCRIPT = Path(__file__).with_name("stock_models.py")
PAGE = Path(__file__).parents[2] / "docs/components.md"


@pytest.mark.parametrize("kind", ["aerial", "text"])
def test_a_model_of_either_stack_detects_the_same_on_the_other(request, fork, upstream, kind):
    config = f"configs/gwd_ssc/demo/demo_{kind}.py"
    options = ["--cfg-options", f"data_root={request.getfixturevalue(f'{kind}_data')}"]
    if kind == "aerial":
        options += ["train_cfg.max_epochs=20", "model.test_cfg.score_thr=0.01"]
    else:
        options += ["train_cfg.max_epochs=2", "model.test_cfg.rcnn.score_thr=0.01"]
    for trainer, name in (upstream, "epoch_*.pth"), (fork, "model.safetensors"):
        trainer.run("tools/train.py", config, "--work-dir", kind, *options)
        model = max((trainer.folder / kind).glob(name))
        results = []
        for tester in fork, upstream:
            tester.run("tools/test.py", config, model, "--out", "found.pkl", *options)
            results.append(pickle.loads((tester.folder / "found.pkl").read_bytes()))
        assert len(results[0]) >= 2
        for first, second in zip(*results, strict=True):
            first, second = table(first), table(second)
            assert len(first) >= 5
            # Near ties may change places, so each of the best is looked for among all.
            gaps = np.abs(first[:5, None] - second).max(axis=2).min(axis=1)
            assert gaps.max() < 0.01


def table(sample):
    found = sample["pred_instances"]
    return np.column_stack([found["bboxes"], 100 * found["scores"], found["labels"]])


@pytest.mark.parametrize("stack", ["fork", "upstream"])
def test_the_manual_adds_each_component_to_a_stock_config(request, stack):
    checkout, paths = request.getfixturevalue(stack), []
    for number, text in enumerate(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)):
        folder = "mmdet/configs" if "mask_rcnn/" in text else "configs"
        paths.append(checkout.folder / folder / f"mine_{number}.py")
        paths[-1].write_text(text)
    assert re.findall("RESULT (.*)", checkout.run(SCRIPT, "components", *paths)) == [
        "GWDLoss None",
        "(96, 128)",
        "SSCMaskLoss (96, 128)",
        "TextRoIHead (96, 128)",
    ]


def test_stock_configs_behave_as_before_our_import(upstream):
    upstream.run(
        SCRIPT,
        "unchanged",
        "configs/rotated_retinanet/rotated-retinanet-rbox-le90_r50_fpn_1x_dota.py",
        "configs/r3det/r3det-oc_r50_fpn_1x_dota.py",
        "mmdet/configs/mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py",
    )
