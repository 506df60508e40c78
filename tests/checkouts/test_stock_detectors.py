"""MMRotate's own detectors from its own configs, in this environment: with no compiled mmcv."""

import pickle
import re
import runpy
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config, init_default_scope
from mmengine.registry import MODELS
from PIL import Image

from gwd_ssc import Detector, UserError, data
from gwd_ssc.cli import main
from gwd_ssc.engine.checkpoints import read_checkpoint
from gwd_ssc.engine.config import load_config
from gwd_ssc.engine.stock_configs import NO_LIMIT
from gwd_ssc.engine.stock_models import keep_losses_in_float32
from gwd_ssc.inference.cutouts import plan_cutouts
from gwd_ssc.inference.model import load_model
from gwd_ssc.shipped import CONFIGS, find_config
from gwd_ssc.synthetic import write_aerial

ZOO = runpy.run_path(Path(__file__).with_name("families.py"))
FAMILIES, shrinking_options = ZOO["FAMILIES"], ZOO["shrinking_options"]
PAGE = Path(__file__).parents[2] / "docs/components.md"
BRIEF = {"train_cfg.max_epochs": 1, "train_cfg.val_interval": 1, "train_dataloader.batch_size": 2}


def zoo(family):
    name = f"mmrotate::{FAMILIES[family]}"
    return name, shrinking_options(find_config(name))


def run(*arguments, options):
    words = [f"{key}={value}" for key, value in options.items()]
    assert main([*map(str, arguments), "--cfg-options", *words]) == 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("folder")
    write_aerial(root / "train", 2, seed=0)
    write_aerial(root / "val", 2, seed=1)
    write_aerial(root / "test", 1, seed=2)
    return root


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_trains_tests_and_predicts_on_any_folder(family, folder, tmp_path):
    name, options = zoo(family)
    options["data_root"] = folder
    run(
        "train",
        name,
        "--work-dir",
        tmp_path,
        options={**options, **BRIEF, "image_scale": "160,160"},
    )
    assert "mAP" in (tmp_path / "report.html").read_text()

    # The model's own scale holds, and not the zoo's.
    model, out = tmp_path / "model.safetensors", tmp_path / "found.pkl"
    run("test", name, model, "--work-dir", tmp_path, "--out", out, options=options)
    assert list(tmp_path.glob("*/*.zip"))
    (tested,) = pickle.loads(out.read_bytes())
    assert tested["img_shape"] == (160, 160)
    predicted = Detector(model, per_class=True)(tested["img_path"])
    expected = tested["pred_instances"]
    assert len(predicted.scores) >= 3
    centres = np.mean(predicted.polygons, axis=1)
    gaps = np.abs(centres[:3, None] - expected["bboxes"][:, :2].numpy()).max(axis=2)
    assert gaps.min(axis=1).max() < 0.01


def test_the_manual_s_table_names_these_families():
    table = re.findall(r"(?m)^\| ([^|]+) \| `mmrotate::(\S+)` \|", PAGE.read_text())
    assert {family: find_config(f"mmrotate::{name}") for family, name in table} == {
        family: find_config(f"mmrotate::{path}") for family, path in FAMILIES.items()
    }
    with pytest.raises(UserError, match="nearest are mmrotate::r3det-oc_r50_fpn_1x_dota"):
        find_config("mmrotate::r3det_oc_r50_fpn_1x_dota")


def test_a_stock_config_keeps_its_own_data_metric_and_limits(folder, tmp_path, monkeypatch):
    from mmrotate.evaluation.metrics import dota_metric

    name, options = zoo("R3Det")
    stock, ours = Config.fromfile(find_config(name)), load_config(find_config(name))
    assert {key for key in stock if stock[key] != ours[key]} == {"default_hooks"}

    tiles = tmp_path / "data/split_ss_dota/trainval"
    shutil.copytree(folder / "train/labelTxt", tiles / "annfiles")
    (tiles / "images").mkdir()
    for path in (folder / "train/images").iterdir():
        Image.open(path).save(tiles / "images" / f"{path.stem}.png")
    for path in tiles.glob("annfiles/*"):
        path.write_text(re.sub(r"(?m)\S+ \d$", "plane 0", path.read_text()))
    monkeypatch.chdir(tmp_path)
    # Each of its four spawned workers would import the stack.
    monkeypatch.setattr(dota_metric, "eval_rbbox_map", partial(dota_metric.eval_rbbox_map, nproc=1))
    for loader, step in ("train", 3), ("val", 1), ("test", 1):
        options[f"{loader}_dataloader.dataset.pipeline.{step}.scale"] = (96, 96)
        options[f"{loader}_dataloader.num_workers"] = 0
        options[f"{loader}_dataloader.persistent_workers"] = False
    del options["model.test_cfg.max_per_img"]
    run("train", name, "--work-dir", "run", options={**options, **BRIEF})
    assert "dota/mAP" in next(tmp_path.glob("run/*/*.log")).read_text()
    assert Config.fromfile("run/plain_config.py").model.test_cfg.max_per_img == 2000
    stored = read_checkpoint("run/model.safetensors")["stored"]
    assert stored["thresholds"]["max_detections"] == NO_LIMIT and len(stored["classes"]) == 15


@pytest.fixture
def zoo_checkpoint(tmp_path):
    """Saves a family's random weights as early releases did. Gives its config, options and file."""

    def save(family, classes, change=lambda model: None):
        name, options = zoo(family)
        cfg = load_config(find_config(name), options)
        init_default_scope("mmrotate")
        torch.manual_seed(0)
        model = MODELS.build(cfg.model)
        with torch.no_grad():
            change(model)
        weights = {**model.state_dict(), "data_preprocessor.mean": torch.zeros(3, 1, 1)}
        names = [*classes, *(f"class{index}" for index in range(len(classes), 15))]
        torch.save(dict(state_dict=weights, meta=dict(CLASSES=names)), tmp_path / "zoo.pth")
        return name, options, tmp_path / "zoo.pth"

    return save


def test_fine_tuning_matches_classes_and_downloads_nothing(zoo_checkpoint, folder, tmp_path):
    classes = data.load_split("auto", folder, "train").classes
    name, options, path = zoo_checkpoint("RTMDet-R", ["other", *classes[::-1]])
    # Fetching these weights would fail.
    del options["model.backbone.init_cfg"]
    options["model.backbone.init_cfg.checkpoint"] = tmp_path / "absent.pth"
    options |= {**BRIEF, "data_root": folder, "image_scale": "72,72", "val_split": None}
    run("train", name, "--from", path, "--work-dir", tmp_path / "run", options=options)
    before, after = (
        read_checkpoint(file)["state_dict"]["bbox_head.rtm_cls.0.weight"]
        for file in (path, tmp_path / "run/model.safetensors")
    )
    torch.testing.assert_close(after, before[1 : len(classes) + 1].flip(0), atol=1e-5, rtol=0)


def test_the_zoo_s_limits_do_not_cut_a_dense_image(zoo_checkpoint, tmp_path):
    def believe_everything(model):
        model.rpn_head.rpn_cls.bias.fill_(10)
        model.rpn_head.rpn_reg.weight.zero_()
        model.roi_head.bbox_head.fc_reg.weight.zero_()

    name, options, path = zoo_checkpoint("Oriented R-CNN", [], believe_everything)
    limits = "model.test_cfg.rcnn.nms_pre", "model.test_cfg.rcnn.max_per_img"
    options = {key: value for key, value in options.items() if key not in limits}
    options |= {"image_scale": (128, 128), "model.test_cfg.rcnn.nms.iou_threshold": 0.9}
    command = ["export", name, str(path), "--out", str(tmp_path / "zoo.safetensors")]
    assert main([*command, "--cfg-options", *(f"{k}={v}" for k, v in options.items())]) == 0
    found = Detector(tmp_path / "zoo.safetensors", per_class=True)(np.zeros((128, 128, 3), "uint8"))
    # From a config with 20 proposals, each of which is a detection of each of the 15 classes.
    assert len(found.scores) > 2000


def test_a_zoo_checkpoint_sees_a_scene_in_tiles_of_its_own_size(zoo_checkpoint, folder, tmp_path):
    classes = data.load_split("auto", folder, "train").classes
    name, options, path = zoo_checkpoint("Rotated RetinaNet", classes)
    options["image_scale"] = (64, 64)
    description = load_model(path, find_config(name), options).description
    assert [view.window for view in plan_cutouts((1024, 1024), description)] == [None]
    assert {view.window.size for view in plan_cutouts((2000, 900), description)} == {1024}

    shutil.copytree(folder / "test", tmp_path / "scenes/test")
    (scene,) = tmp_path.glob("scenes/test/images/*")
    Image.open(scene).crop((0, 0, 2000, 900)).save(scene)
    options["data_root"] = tmp_path / "scenes"
    out = tmp_path / "found.pkl"
    run("test", name, path, "--work-dir", tmp_path, "--out", out, options=options)
    tested = pickle.loads(out.read_bytes())[0]["pred_instances"]
    predicted = Detector(path, name, options=options, per_class=True)(scene)
    assert np.max(predicted.polygons) > 1500
    np.testing.assert_allclose(tested["polygons"], predicted.polygons, atol=0.01)


@pytest.mark.parametrize("name", ["oriented_rcnn_r18_custom", "rtmdet_tiny_custom"])
def test_our_gwd_configs_of_stock_detectors_train(name, folder, tmp_path):
    options = {"data_root": folder, "model.backbone.init_cfg": None, "amp": False, **BRIEF}
    options |= {"image_scale": "64,64", "view_size": 64}
    run("train", name, "--work-dir", tmp_path, options=options)
    (losses,) = read_checkpoint(tmp_path / "model.safetensors")["losses"]
    assert losses["loss_bbox"] > 0


def gwd(pred, target):
    return MODELS.build(dict(type="mmrotate.GWDLoss"))(pred, target)


def test_gwd_grows_a_negative_side_and_names_a_head_that_it_cannot_serve():
    pred = torch.tensor([[5.0, 5, -3, 4, 0]], requires_grad=True)
    gwd(pred, torch.tensor([[5.0, 5, 8, 4, 0]])).backward()
    assert pred.grad[0, 2] < 0
    for values in 4, 6:
        with pytest.raises(UserError, match=f"{values} values a box"):
            gwd(torch.ones(2, values), torch.ones(2, values))


def test_a_stock_loss_keeps_its_precision_under_autocast(random_boxes):
    loss = MODELS.build(dict(type="mmrotate.RotatedIoULoss", mode="linear"))
    pred = random_boxes(50, 0, extent=1000, sides=(4, 12))
    expected = loss(pred, pred + 1)
    with torch.autocast("cpu", torch.bfloat16):
        assert abs(loss(pred, pred + 1) - expected) > 0.01
        keep_losses_in_float32(loss)
        assert loss(pred, pred + 1) == expected


def test_our_model_bases_go_with_the_stock_runtime(tmp_path):
    bases = CONFIGS / "_base_/models/r3det_r50.py", find_config("mmrotate::_base_/default_runtime")
    (tmp_path / "mine.py").write_text(f"_base_ = {list(map(str, bases))}")
    assert Config.fromfile(tmp_path / "mine.py").default_scope == "mmrotate"


def test_the_printed_config_is_plain_and_trains(folder, tmp_path, capsys):
    name, options = zoo("Rotated RetinaNet")
    run("config", name, options={**options, **BRIEF, "data_root": folder, "image_scale": "64,64"})
    text = capsys.readouterr().out
    assert "$" not in text and "num_classes=None" not in text and "_base_ =" not in text
    (tmp_path / "mine.py").write_text(text)
    assert main(["train", str(tmp_path / "mine.py"), "--work-dir", str(tmp_path / "run")]) == 0
    assert (tmp_path / "run/plain_config.py").read_text() == text
