"""What users stored with an earlier format opens whole."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from gwd_ssc import Detector
from gwd_ssc.cli import main

HERE = Path(__file__).parent


@pytest.fixture(params=["aerial", "text"])
def run(request):
    """The released run's folder, and its data."""
    return HERE / request.param, request.getfixturevalue(f"{request.param}_data")


def assert_has_the_released_detections(folder, scores, boxes):
    for one in json.loads((folder / "best_detections.json").read_text()):
        nearest = np.abs(boxes[:, :4] - one["box"][:4]).max(axis=1).argmin()
        np.testing.assert_allclose(boxes[nearest], one["box"], atol=0.01)
        assert scores[nearest] == pytest.approx(one["score"], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "config"),
    [("model.safetensors", None), ("model.onnx", None), ("epoch_2.pth", "tiny.py")],
)
def test_each_file_finds_what_it_did(run, name, config):
    folder, data = run
    detector = Detector(folder / name, config and folder / config, amp=False, per_class=True)
    result = detector(min(data.glob("test/**/*.jpg")))
    assert_has_the_released_detections(folder, result.scores, result.boxes)


@pytest.mark.parametrize("name", ["model.safetensors", "epoch_2.pth"])
def test_a_file_is_tested_at_its_own_scale(aerial_data, tmp_path, name):
    folder, out = HERE / "aerial", tmp_path / "raw.pkl"
    command = ["test", folder / "tiny.py", folder / name, "--work-dir", tmp_path, "--out", out]
    assert main([*map(str, command), "--cfg-options", f"data_root={aerial_data}"]) == 0
    assert pickle.loads(out.read_bytes())[0]["img_shape"] == (128, 128)


def test_the_caps_of_the_shipped_configs_are_lifted():
    description = Detector(HERE / "aerial/model.safetensors")._models[0].description
    assert description.thresholds.max_detections is None
    assert description.model["test_cfg"]["nms_pre"] == -1


def test_a_checkpoint_resumes_with_its_mined_crops(run, tmp_path):
    from gwd_ssc.engine.checkpoints import read_checkpoint

    folder, data = run
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    before = read_checkpoint(folder / "epoch_2.pth")
    command = ["train", str(folder / "tiny.py"), "--work-dir", str(tmp_path), "--resume"]
    assert main([*command, "--cfg-options", f"data_root={data}", "train_cfg.max_epochs=3"]) == 0
    after = read_checkpoint(tmp_path / "epoch_3.pth")
    assert after["meta"]["iter"] == before["meta"]["iter"] // 2 * 3
    steps = {int(state["step"]) for state in after["optimizer"]["state"].values()}
    assert max(steps) == after["meta"]["iter"]
    subsets = [one["meta"]["dataset_meta"]["source"]["subset"] for one in (before, after)]
    assert subsets[0] == subsets[1]
    assert not (tmp_path / "mining").exists()
    for crops in folder.glob("negative_crops.json"):
        assert (tmp_path / crops.name).read_bytes() == crops.read_bytes()


def test_version_2_opens_with_no_thresholds_by_class(aerial_data, tmp_path):
    """It had the description of version 3, without that one's last two keys."""
    import safetensors.numpy

    source = HERE / "aerial/model.safetensors"
    stored = {**Detector(source)._models[0].description.to_dict(), "format_version": 2}
    del stored["class_scores"], stored["validation"]
    path, metadata = tmp_path / "model.safetensors", {"gwd_ssc": json.dumps(stored)}
    safetensors.numpy.save_file(safetensors.numpy.load_file(source), path, metadata)
    result = Detector(path, per_class=True)(min(aerial_data.glob("test/**/*.jpg")))
    assert_has_the_released_detections(HERE / "aerial", result.scores, result.boxes)


def test_a_run_from_before_the_planner_goes_on_with_its_own_settings(configured, aerial_data):
    from gwd_ssc.engine.runner import DetectorRunner

    resuming = {"resume": True, "load_from": str(HERE / "aerial/epoch_2.pth")}
    options = {"data_root": str(aerial_data), "view_size": 96, **resuming}
    cfg = configured("retinanet_r18_recommended_custom", **options)
    DetectorRunner.resolve(cfg)
    assert (cfg.image_scale, cfg.train_cfg.max_epochs) == ((128, 128), 2)
    assert cfg.epoch_size is cfg.class_weights is cfg.model.test_scales is None
