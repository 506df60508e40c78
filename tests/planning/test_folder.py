"""`train PATH` and `test MODEL PATH`, and the recommended configs, from end to end."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from mmengine import Config

import gwd_ssc
from gwd_ssc import Detector, scoring
from gwd_ssc.cli import main
from gwd_ssc.engine.checkpoints import read_checkpoint, stored_config
from gwd_ssc.engine.data_settings import resolve_config
from gwd_ssc.engine.runner import DetectorRunner
from gwd_ssc.inference.config_keys import with_options
from gwd_ssc.shipped import find_config

pytest.importorskip("timm")

# Random weights, so that nothing is downloaded.
BRIEF = {
    "model.backbone.init_cfg": None,
    "backbone": "test_resnet",
    "train_cfg.max_epochs": 2,
    "epoch_size": 16,
    "view_size": 96,
    "image_scale": (160, 160),
}


def printed_by(capsys, *words):
    capsys.readouterr()
    assert main(list(map(str, words))) == 0
    return capsys.readouterr().out


@pytest.fixture(scope="module")
def run(demo, tmp_path_factory):
    """Long enough to find something in the aerial demo's pictures."""
    folder, data = tmp_path_factory.mktemp("run"), demo("aerial") / "data"
    options = {**BRIEF, "train_cfg.max_epochs": 3, "epoch_size": 480, "train_cfg.val_interval": 1}
    options["optim_wrapper.optimizer.lr"] = 5e-3
    return gwd_ssc.train(data, work_dir=folder, options=options), folder, data


def test_the_model_file_has_the_best_weights_and_the_report_its_thresholds(run):
    detector, folder, _ = run
    final, best = (folder / f"{name}.safetensors" for name in ("model", "best"))
    weights, best_weights = map(safetensors.numpy.load_file, (final, best))
    assert all(np.array_equal(weights[name], best_weights[name]) for name in weights)
    stored = read_checkpoint(final)["stored"]
    assert stored["class_scores"] == detector.class_scores and stored["losses"]
    page = (folder / "report.html").read_text()
    assert "Confusion" in page
    assert all(f"<td>{score:.2f}" in page for score in detector.class_scores.values())


def test_prediction_keeps_what_reaches_its_classs_threshold(run):
    detector, folder, data = run
    everything = Detector(folder / "model.safetensors", min_score=0, per_class=True)
    chosen = Detector(folder / "model.safetensors", per_class=True)
    images = sorted((data / "test/images").iterdir())[:10]
    kept, dropped = 0, 0
    for whole, sure in zip(everything.stream(images), chosen.stream(images), strict=True):
        passes = whole.scores >= [detector.class_scores[name] for name in whole.names]
        assert sure.scores.tolist() == whole.scores[passes].tolist()
        assert (sure.sure_score, whole.sure_score) == (0, 0.3)
        kept, dropped = kept + passes.sum(), dropped + (~passes).sum()
    assert kept and dropped


def test_a_model_is_tested_with_no_config_as_score_and_its_config_would(run, tmp_path, capsys):
    _, folder, data = run
    model = folder / "model.safetensors"
    own = json.loads(printed_by(capsys, "test", model, data, "--json"))
    printed_by(capsys, "test", folder / "config.py", model, "--work-dir", tmp_path)
    (submission,) = tmp_path.glob("*/*.zip")
    labels = data / "test/labelTxt"
    official = printed_by(capsys, "score", "dota", "--gt", labels, "--det", submission, "--json")
    official = json.loads(official)
    assert own.keys() == official.keys() and own["mAP"] > 0.02
    assert own["AP"] == pytest.approx(official["AP"], abs=0.003)
    assert scoring.format_table(own) in printed_by(capsys, "test", model, data, "--split", "test")


def test_the_saved_plan_leaves_nothing_open_and_resumes(run, tmp_path):
    _, folder, data = run
    saved = Config.fromfile(folder / "config.py")
    assert "auto" not in (saved.train_dataloader.batch_size, saved.class_weights, saved.val_limit)
    assert "# train_dataloader.batch_size = 8\n" in (folder / "config.py").read_text()
    copy = shutil.copytree(folder, tmp_path / "copy")
    with pytest.raises(gwd_ssc.UserError, match="holds an earlier run"):
        gwd_ssc.train(data, work_dir=copy)
    gwd_ssc.train(data, work_dir=copy, resume=True, options={"train_cfg.max_epochs": 4})
    assert read_checkpoint(copy / "epoch_4.pth")["meta"]["iter"] == 240
    before, after = (read_checkpoint(f / "model.safetensors")["stored"] for f in (folder, copy))
    assert after["validation"]["quality"] >= before["validation"]["quality"]


def test_fine_tuning_takes_the_models_own_network(run, aerial_data, tmp_path):
    _, folder, _ = run
    options = {"train_cfg.max_epochs": 1, "optim_wrapper.optimizer.lr": 0, "view_size": 96}
    source = folder / "model.safetensors"
    gwd_ssc.train(aerial_data, start_from=source, work_dir=tmp_path, options=options)
    before, after = map(safetensors.numpy.load_file, (source, tmp_path / "model.safetensors"))
    assert before.keys() == after.keys()
    assert all(np.array_equal(before[k], after[k]) for k in before if k.endswith("weight"))


def test_text_is_recognised_calibrated_and_tested_with_a_timm_backbone(text_data, tmp_path, capsys):
    options = ["model.backbone.init_cfg=None", "backbone=test_efficientnet", "crop_size=128"]
    options += ["train_cfg.max_epochs=1", "epoch_size=8", "sada_scales=[(128,128)]"]
    options += ["model.test_cfg.rcnn.max_per_img=5", "model.roi_head.postprocessor.threshold=0.4"]
    printed = printed_by(
        capsys, "train", text_data, "--work-dir", tmp_path, "--cfg-options", *options
    )
    assert printed.startswith("Training the small text detector")
    model = tmp_path / "model.safetensors"
    stored = read_checkpoint(model)["stored"]
    assert stored["validation"] and stored["thresholds"]["overlap"] == 0.4  # The user's own.
    assert "hmean" in json.loads(printed_by(capsys, "test", model, text_data, "--json"))
    # The config that does not name this backbone takes it from the model.
    by_config = "mask_rcnn_mobile_recommended_custom", model, "--work-dir", tmp_path
    assert "hmean" in printed_by(
        capsys, "test", *by_config, "--cfg-options", f"data_root={text_data}"
    )


def test_plan_only_prints_and_check_gives_the_same_advice(aerial_data, tmp_path, capsys):
    plan = printed_by(capsys, "train", aerial_data, "--plan", "--work-dir", tmp_path / "run")
    assert not (tmp_path / "run").exists() and "Expected: about" in plan
    advice = printed_by(capsys, "check", aerial_data, "--samples", 0).rpartition("CPU:\n\n")[2]
    assert advice.startswith("image_scale = ") and advice in plan


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--minutes", "0"], "minutes must be a number above 0"),
        (["--minutes", "5", "--cfg-options", "train_cfg.max_epochs=3"], "both set the length"),
        (["--launcher", "pytorch"], "need a config"),
        (["--cfg-options", "backbone=resnet19"], "timm has no network"),
        (["--cfg-options", "view_zoom=auto"], "view_zoom cannot be auto"),
    ],
)
def test_a_wrong_request_gets_one_line(aerial_data, tmp_path, capsys, words, message):
    assert main(["train", str(aerial_data), "--work-dir", str(tmp_path / "run"), *words]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_recommended_config_plans_what_the_user_left_open(configured, aerial_data):
    name = "retinanet_r18_recommended_custom"
    planned = configured(name, data_root=str(aerial_data))
    given = configured(
        name, data_root=str(aerial_data), **{"train_cfg.max_epochs": 3, "view_size": 64}
    )
    resolve_config(planned), resolve_config(given)
    assert planned.train_cfg.max_epochs * planned.epoch_size >= 4000  # From eight pictures.
    assert (given.train_cfg.max_epochs, given.view_size, given.epoch_size) == (3, 64, None)
    assert given.image_scale == planned.image_scale


def test_a_resumed_run_keeps_its_first_plan(run, configured, aerial_data):
    _, folder, _ = run
    name, checkpoint = "retinanet_mobile_recommended_custom", folder / "epoch_3.pth"
    cfg = configured(name, data_root=str(aerial_data), resume=True, load_from=str(checkpoint))
    DetectorRunner.resolve(cfg)
    first = stored_config(read_checkpoint(checkpoint))
    assert (cfg.image_scale, cfg.epoch_size) == (first["image_scale"], 480) == ((160, 160), 480)


def test_a_config_of_ones_own_leaves_its_open_settings_to_the_model(run, tmp_path):
    detector, folder, _ = run
    config = tmp_path / "mine.py"
    strides = Config.fromfile(folder / "config.py").model.bbox_head.anchor_generator.strides
    config.write_text(
        f"_base_ = {str(find_config('retinanet_mobile_recommended_custom'))!r}\n"
        f"model = dict(neck=dict(num_outs={len(strides)}),"
        f" bbox_head=dict(anchor_generator=dict(strides={strides})))\n"
    )
    configured = Detector(folder / "model.safetensors", config)
    assert configured._models[0].description.resize.scale == (160, 160)
    assert configured.class_scores == detector.class_scores


def test_planned_test_scales_follow_another_image_scale(run):
    detector, *_ = run
    planned = replace(detector._models[0].description, scales=[(160, 160), (64, 64)])
    assert with_options(planned, {"image_scale": (320, 320)}, True).scales == [[320] * 2, [128] * 2]


def test_a_size_typed_as_an_option_replaces_auto_as_a_tuple(configured):
    cfg = configured("retinanet_r18_recommended_custom", image_scale=[256, 256])
    assert cfg.image_scale == (256, 256)
