"""ONNX files: each kind of model, each runtime, and an environment with no PyTorch."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import shapely

from gwd_ssc import Detector, UserError
from gwd_ssc.cli import main
from gwd_ssc.data import read_image
from gwd_ssc.deploy.quantising import choose_samples, compare_scores, write_int8
from gwd_ssc.inference.model import load_model

onnx = pytest.importorskip("onnx")

BRIEF_ORIENTED = (
    "image_scale=160,160 model.test_cfg.score_thr=0.005 model.test_cfg.max_per_img=5 "
    "train_cfg.max_epochs=2"
)


def images_of(folder):
    return sorted(folder.glob("data/test/**/*.jpg"))


@pytest.fixture(params=["onnxruntime", "openvino"])
def runtime(request, monkeypatch):
    if request.param == "onnxruntime":
        monkeypatch.setitem(sys.modules, "openvino", None)


@pytest.mark.parametrize(("name", "tolerance"), [("aerial", 0.01), ("text", 0.15)])
def test_each_runtime_finds_what_pytorch_does(
    demo, exported, runtime, assert_same, name, tolerance
):
    ours = Detector(demo(name) / "model.safetensors", device="cpu")
    theirs = Detector(exported(name), amp=False)
    for image in images_of(demo(name))[:5]:
        assert_same(theirs(read_image(image)[:150]), ours(read_image(image)[:150]), tolerance)
    assert not len(Detector(exported(name), min_score=0.5)(np.zeros((40, 200, 3), np.uint8)))


@pytest.mark.parametrize("name", ["aerial", "text"])
def test_bfloat16_keeps_coordinates_far_from_the_origin(demo, exported, name):
    picture = read_image(images_of(demo(name))[0])
    scene = np.pad(picture, ((0, 0), (2048, 0), (0, 0)), mode="edge")
    scale = (len(scene), scene.shape[1])
    options = {"model.test_scales": [scale], "image_scale": scale, "tiling.above": 4096}
    exact, fast = (
        Detector(exported(name), options=options, amp=amp, min_score=0.3)(scene)
        for amp in (False, True)
    )
    sure = exact.boxes[exact.scores > 0.5, None, :4]
    assert len(sure) and np.abs(sure - fast.boxes[:, :4]).max(axis=2).min(axis=1).max() < 1


def test_an_export_is_not_replaced_unasked_and_names_no_folder(demo, exported):
    assert b"site-packages" not in exported("text").read_bytes()
    assert main(["export", str(demo("text") / "model.safetensors")]) == 1
    with pytest.raises(UserError, match="takes only the options"):
        Detector(exported("text"), options={"model.test_cfg.rpn.nms_pre": 5})


def test_testing_an_export_gives_the_model_file_s_score(demo, exported, tmp_path):
    scores = []
    for model in exported("aerial"), demo("aerial") / "model.safetensors":
        folder = tmp_path / model.suffix[1:]
        options = [f"data_root={demo('aerial') / 'data'}", "test_cfg.fp16=False"]
        assert (
            main(
                [
                    "test",
                    "demo_aerial",
                    str(model),
                    "--work-dir",
                    str(folder),
                    "--cfg-options",
                    *options,
                ]
            )
            == 0
        )
        scores.append(json.loads(next(folder.glob("2*/2*.json")).read_text())["official/mAP"])
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_an_ensemble_at_several_scales_needs_no_pytorch(demo, exported, environment, tmp_path):
    images, scales = images_of(demo("text"))[:3], [(192, 192), (256, 256)]
    options = "--cfg-options", f"model.test_scales={scales}"
    models = [exported("text")] * 2
    environment(
        "predict", "-m", "gwd_ssc", "predict", *models, *images, "--out", tmp_path, *options
    )
    detector = Detector(
        [demo("text") / "model.safetensors"] * 2, options={"model.test_scales": scales}
    )
    for expected in detector.stream(images):
        found = json.loads((tmp_path / f"{expected.path.stem}.json").read_text())["detections"]
        np.testing.assert_allclose([one["score"] for one in found], expected.scores, atol=1e-4)
        for one, polygon in zip(found, expected.polygons, strict=True):
            assert (
                shapely.Polygon(one["polygon"]).hausdorff_distance(shapely.Polygon(polygon)) < 0.15
            )


def test_the_light_environment_has_no_training_stack(environment):
    code = "from importlib.util import find_spec; print(find_spec('torch'), find_spec('mmengine'))"
    assert environment("predict", "-c", code) == "None None\n"


def test_no_runtime_loads_its_telemetry(exported):
    code = (
        f"import os, sys, gwd_ssc; gwd_ssc.Detector({str(exported('aerial'))!r});"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], [m for m in sys.modules if 'telemetry' in m])"
    )
    env = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert done.stdout == "1 []\n", done.stderr


def found_by_both_files(config, root, folder, options):
    """Train, export, and give what the ONNX file and the model file find in one image."""
    options += " val_split=None train_subset=0,1 amp=False workers=0 model.backbone.init_cfg=None"
    settings = [f"data_root={root}", *options.split()]
    assert main(["train", config, "--work-dir", str(folder), "--cfg-options", *settings]) == 0
    assert main(["export", str(folder / "model.safetensors")]) == 0
    image = min(root.glob("test/**/*.jpg"))
    return [
        Detector(folder / f"model.{end}", device="cpu", amp=False)(image)
        for end in ("onnx", "safetensors")
    ]


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("retinanet_mobile_recommended_custom", "aerial_data", f"{BRIEF_ORIENTED} view_size=96"),
        (
            "mask_rcnn_r18_recommended_custom",
            "text_data",
            "backbone=test_efficientnet train_dataloader.dataset.negatives_per_positive=0.25 "
            "sada_scales=[(192,192)] sada_ranges=[(0,None)] crop_size=128 mining.max_images=1 "
            "model.test_scales=[(192,192)] model.test_cfg.rcnn.score_thr=0.0 "
            "model.test_cfg.rcnn.max_per_img=5 train_cfg.max_epochs=1",
        ),
    ],
)
def test_the_recommended_configs_train_reopen_and_export(
    request, tmp_path, assert_same, name, data, options
):
    found = found_by_both_files(name, request.getfixturevalue(data), tmp_path, options)
    assert_same(*found, tolerance=0.15)


def test_r3det_exports_with_standard_operators(aerial_data, tmp_path, assert_same):
    assert_same(*found_by_both_files("r3det_r18_custom", aerial_data, tmp_path, BRIEF_ORIENTED))
    nodes = onnx.load(tmp_path / "model.onnx").graph.node
    assert {node.domain for node in nodes} == {""} and "GridSample" in {n.op_type for n in nodes}


def test_int8_keeps_the_score_with_labels_or_without(demo, exported, tmp_path):
    data = demo("aerial") / "data"
    before, out = load_model(exported("aerial"), amp=False), tmp_path / "int8.onnx"
    labelled = choose_samples(data, before.description.classes)
    assert not {r.id for r in labelled.calibration} & {r.id for r in labelled.scored}
    assert all("train" in r.image.parts for r in [*labelled.calibration, *labelled.scored])
    write_int8(exported("aerial"), out, before.description, labelled)
    assert out.stat().st_size < 0.6 * exported("aerial").stat().st_size

    def scores(samples):
        return list(
            map(float, re.findall(r"\d+\.\d+", compare_scores(before, load_model(out), samples)))
        )

    in_float, in_int8 = scores(labelled)
    assert in_float > 80 and in_int8 > in_float - 4
    (agreement,) = scores(choose_samples(data / "test/images", before.description.classes))
    assert agreement > 90
