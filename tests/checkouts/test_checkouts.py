"""Our wheel and configs inside MMRotate's own checkouts, with their tools as they are."""

import pickle
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gwd_ssc import Detector
from gwd_ssc.geometry.boxes import box_corners
from gwd_ssc.shipped import find_config

SCRIPT = Path(__file__).with_name("stock_models.py")
PAGE = Path(__file__).parents[2] / "docs/components.md"


@pytest.mark.parametrize("kind", ["aerial", "text"])
def test_a_model_of_either_stack_detects_the_same_on_the_other(request, fork, upstream, kind):
    config = f"configs/gwd_ssc/demo/demo_{kind}.py"
    options = ["--cfg-options", f"data_root={request.getfixturevalue(f'{kind}_data')}"]
    if kind == "aerial":
        options += ["train_cfg.max_epochs=20", "model.test_cfg.score_thr=0.01"]
        options += ["image_scale=160,160"]  # Which these tools read as a list.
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
        *["GWDLoss None"] * 3,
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


def test_the_stand_in_matches_the_compiled_kernels(fork):
    compared = re.findall("SAME (.*)", fork.run(SCRIPT.with_name("stock_kernels.py")))
    assert set(compared) == {"roi_align_rotated", "rotated_feature_align", "active_rotated_filter"}


@pytest.fixture(scope="module")
def tools_output(fork, upstream, demo):
    """Runs stock_tools.py on a picture that is not square, so that a transposition shows."""
    runs = demo("aerial"), demo("text")
    aerial, text = (min(demo(name).glob("data/test/**/*.[jp][pn]g")) for name in ("aerial", "text"))
    picture = upstream.folder / "wide.png"
    with Image.open(aerial) as image:
        image.crop((0, 0, image.width, image.width * 3 // 4)).save(picture)
    confusion_tool = fork.folder / "tools/analysis_tools/confusion_matrix.py"
    return upstream.run(SCRIPT.with_name("stock_tools.py"), picture, text, *runs, confusion_tool)


def assert_finds(found, table):
    """Our best detections are among the (N, 7) boxes, scores and labels of a stock tool."""
    assert len(found.scores) >= 2
    theirs = np.column_stack([box_corners(table[:, :5]).reshape(-1, 8), 100 * table[:, 5]])
    ours = np.column_stack([np.reshape(found.polygons, (-1, 8)), 100 * found.scores])
    assert np.abs(ours[:10, None] - theirs).max(axis=2).min(axis=1).max() < 0.01


def test_upstream_checkpoints_detect_the_same_here(upstream, tools_output):
    zoo = runpy.run_path(SCRIPT.with_name("families.py"))
    for family, path in zoo["FAMILIES"].items():
        config = find_config(f"mmrotate::{path}")
        options = {**zoo["shrinking_options"](config), "image_scale": (160, 160)}
        model = Detector(upstream.folder / f"{family}.pth", config, options=options, per_class=True)
        assert_finds(
            model(upstream.folder / "wide.png"), np.load(upstream.folder / f"{family}.npy")
        )


def test_stock_tools_take_our_runs(upstream, demo, tools_output):
    folder = upstream.folder
    found = Detector(demo("aerial") / "model.safetensors", per_class=True)(folder / "wide.png")
    for way in "by path", "by array":
        assert_finds(found, np.load(folder / f"{way}.npy"))
    centres = np.load(folder / "by patches.npy")[:, 0]
    assert centres.min() < found.size[0] < centres.max()
    assert len(np.load(folder / "text.npy")) > 0
    assert re.search(r"Flops: [\d.]+ GFLOPs", tools_output)
    assert (folder / "drawn.jpg").exists() and len(list(folder.glob("browsed/*"))) == 2
    assert (folder / "confusion/confusion_matrix.png").exists()
    assert np.load(folder / "confusion.npy").trace() > 0
