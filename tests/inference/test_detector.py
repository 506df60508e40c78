import dataclasses
import json
import pickle

import numpy as np
import pytest
import safetensors.torch
import shapely
from PIL import Image

from gwd_ssc import Detector, UserError
from gwd_ssc.cli import main
from gwd_ssc.data import read_image
from gwd_ssc.data.detections import Detections
from gwd_ssc.data.fields import rotated_box
from gwd_ssc.scoring import as_submitted, read_inputs, score

BRIEF_ORIENTED = (
    "image_scale=160,160 model.test_cfg.score_thr=0.005 model.test_cfg.max_per_img=5 "
    "train_cfg.max_epochs=2"
)


def images_of(folder):
    return sorted(folder.glob("data/test/**/*.jpg"))


def assert_same(first, second, tolerance=0.01):
    assert len(first) and first.names == second.names
    np.testing.assert_allclose(first.scores, second.scores, atol=1e-4)
    gaps = [
        shapely.hausdorff_distance(*map(shapely.Polygon, pair))
        for pair in zip(first.polygons, second.polygons, strict=True)
    ]
    assert max(gaps) < tolerance


def rewritten(source, target, change):
    with safetensors.safe_open(source, "pt") as file:
        settings = json.loads(file.metadata()["gwd_ssc"])
    change(settings)
    metadata = {"gwd_ssc": json.dumps(settings)}
    safetensors.torch.save_file(safetensors.torch.load_file(source), target, metadata)
    return target


def run_test(name, folder, work, *arguments):
    command = ["test", f"demo_{name}", "--work-dir", work, *arguments]
    assert main([*map(str, command), "--cfg-options", f"data_root={folder / 'data'}"]) == 0


@pytest.mark.parametrize("name", ["aerial", "text"])
def test_it_finds_what_testing_does(demo, tmp_path, name, device):
    folder = demo(name)
    run_test(name, folder, tmp_path, folder / "model.safetensors", "--out", tmp_path / "raw.pkl")
    samples = pickle.loads((tmp_path / "raw.pkl").read_bytes())
    detector = Detector(folder / "model.safetensors", device=device)
    for sample, result in zip(
        samples, detector.stream(s["img_path"] for s in samples), strict=True
    ):
        found = sample["pred_instances"]
        np.testing.assert_allclose(result.scores, found["scores"], atol=1e-4)
        assert result.names == [detector.classes[label] for label in found["labels"]]
        expected = found.get("polygons") or [rotated_box(*box) for box in found["bboxes"].tolist()]
        for ours, theirs in zip(result.polygons, expected, strict=True):
            shapes = shapely.Polygon(ours), shapely.Polygon(np.reshape(theirs, (-1, 2)))
            assert shapely.hausdorff_distance(*shapes) < 0.15


def test_on_tiles_it_finds_what_testing_does(demo, tmp_path):
    folder, model = demo("aerial"), demo("aerial") / "model.safetensors"
    tiling = ["tiling.sizes=[128]", "tiling.overlap=64", f"tiling.cache_dir={tmp_path / 'tiles'}"]
    run_test("aerial", folder, tmp_path, model, "--cfg-options", *tiling)
    (submission,) = tmp_path.glob("2*/Task1.zip")
    submitted = read_inputs("dota", folder / "data/test/labelTxt", submission).detections
    detector = Detector(model, options={"tiling.sizes": [128], "tiling.overlap": 64})
    for result in detector.stream(images_of(folder)[:10]):
        expected = submitted[result.path.stem].ranked()
        np.testing.assert_allclose(result.scores, expected.scores, atol=1e-4)
        np.testing.assert_allclose(result.polygons, expected.polygons, atol=0.02)


def test_a_path_an_array_and_a_turned_photo_are_one_image(demo, tmp_path):
    detector = Detector(demo("aerial") / "model.safetensors")
    pixels = read_image(images_of(demo("aerial"))[0])[:120]
    pixels[0, 0] = 255
    expected = detector(pixels)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "photo.png", exif=exif)
    deep = np.dstack([pixels.astype(np.uint16) * 8, np.full((120, 160), 60000, np.uint16)])
    for image in tmp_path / "photo.png", Image.open(tmp_path / "photo.png"), deep:
        assert detector(image).size == (160, 120)
        assert_same(detector(image), expected)
    for box, polygon in zip(expected.boxes, expected.polygons, strict=True):
        corners = shapely.Polygon(np.reshape(rotated_box(*box), (4, 2)))
        assert corners.hausdorff_distance(shapely.Polygon(polygon)) < 1e-6
        assert box[2] >= box[3] and abs(box[4]) <= np.pi / 2
    for wrong in pixels.transpose(2, 0, 1), pixels[:0], [pixels], tmp_path / "absent.jpg":
        with pytest.raises(UserError):
            detector(wrong)


@pytest.mark.parametrize(("name", "protocol"), [("aerial", "dota"), ("text", "art")])
def test_a_scene_of_many_images_scores_about_as_they_do(demo, name, protocol):
    from gwd_ssc.data import Record, load_split

    layout = "dota" if name == "aerial" else "labelme"
    records = load_split(layout, demo(name) / "data", "test").records[:25]
    tiles = [read_image(record.image) for record in records]
    side = len(tiles[0])
    scene = np.vstack([np.hstack(tiles[row : row + 5]) for row in range(0, 25, 5)])
    shifted = [
        p + np.multiply(divmod(n, 5)[::-1], side) for n, r in enumerate(records) for p in r.polygons
    ]
    labels = [label for record in records for label in record.labels]
    truth = Record("scene", polygons=shifted, labels=labels, ignore=np.zeros(len(labels), bool))
    # Text is tiled unasked only past the size of any photo.
    options = {"tiling.sizes": [side]} if name == "text" else None
    result = Detector(demo(name) / "model.safetensors", options=options)(scene)
    found = as_submitted(
        protocol, {"scene": Detections(result.polygons, result.scores, result.names)}
    )
    scores = score(protocol, [truth], found)
    assert scores.get("mAP", scores.get("hmean")) > 0.8


def test_an_ensemble_keeps_each_object_once(demo, tmp_path):
    folder, model = demo("aerial"), demo("aerial") / "model.safetensors"
    image = images_of(folder)[0]
    assert_same(Detector([model, model])(image), Detector(model)(image))
    with pytest.raises(UserError, match="one list of classes"):
        Detector([model, demo("text") / "model.safetensors"])
    scales = "model.test_scales=[(160,160),(192,192)]"
    run_test("aerial", folder, tmp_path, model, max(folder.glob("*.pth")), "--cfg-options", scales)
    assert json.loads(next(tmp_path.glob("2*/2*.json")).read_text())["official/mAP"] > 0.8


def test_a_config_with_a_checkpoint_and_a_first_release_file_give_the_same(demo, tmp_path):
    def as_first_released(settings):
        del settings["image_sizes"], settings["losses"]
        settings["model"]["bbox_head"].update(type="mmdet.RetinaHead")
        settings["model"]["bbox_head"]["loss_cls"].update(type="mmdet.FocalLoss")

    folder, model = demo("aerial"), demo("aerial") / "model.safetensors"
    image = images_of(folder)[0]
    expected = Detector(model)(image)
    assert_same(Detector(folder / "epoch_10.pth", "demo_aerial")(image), expected)
    assert_same(
        Detector(rewritten(model, tmp_path / "a.safetensors", as_first_released))(image), expected
    )
    with pytest.raises(UserError, match="give its config"):
        Detector(folder / "epoch_10.pth")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("aerial", lambda s: s["model"]["neck"].update(type="tripwire.Net")),
        ("aerial", lambda s: s["model"]["neck"].update(_scope_="tripwire")),
        ("aerial", lambda s: s.update(default_scope="tripwire")),
        ("aerial", lambda s: s["test_pipeline"].append(dict(type="tripwire.Step"))),
        (
            "text",
            lambda s: s["model"]["test_cfg"]["rpn"]["nms"].update(type="__import__('tripwire')"),
        ),
    ],
)
def test_no_stored_string_is_imported_or_evaluated(demo, tmp_path, monkeypatch, name, change):
    (tmp_path / "tripwire.py").write_text("open(__file__ + '.ran', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    model = rewritten(demo(name) / "model.safetensors", tmp_path / "a.safetensors", change)
    with pytest.raises(UserError, match="which a model file may not"):
        Detector(model)(images_of(demo(name))[0])
    assert not (tmp_path / "tripwire.py.ran").exists()


def test_a_class_has_its_colour_whatever_else_is_found(demo):
    detector = Detector(demo("aerial") / "model.safetensors", device="cpu")
    found = detector(images_of(demo("aerial"))[0])
    blank = dataclasses.replace(found, source=np.zeros((*found.size[::-1], 3), np.uint8))
    square = np.array([[40.0, 40], [80, 40], [80, 80], [40, 80]])
    colours = set()
    for name in detector.classes:
        alone = dataclasses.replace(blank, polygons=[square], scores=np.ones(1), names=[name])
        picture = alone.draw()
        zoom = picture.width // found.size[0]
        colours.add(picture.getpixel((60 * zoom, 80 * zoom)))
    assert len(colours - {(0, 0, 0)}) == len(detector.classes) > 1


def test_the_exported_text_model_finds_the_same(demo, tmp_path):
    model, exported = demo("text") / "model.safetensors", tmp_path / "text.onnx"
    assert main(["export", str(model), "--out", str(exported)]) == 0
    assert main(["export", str(model), "--out", str(exported)]) == 1
    ours, theirs = Detector(model, device="cpu"), Detector(exported)
    for image in images_of(demo("text"))[:5]:
        assert_same(theirs(read_image(image)[:150]), ours(read_image(image)[:150]), 0.15)
    assert len(theirs(np.zeros((40, 300, 3), np.uint8))) == 0


def found_by_both_files(config, root, folder, options):
    """Train, export, and give what the ONNX file and the model file find in one image."""
    options += " val_split=None train_subset=0,1 amp=False workers=0 model.backbone.init_cfg=None"
    settings = [f"data_root={root}", *options.split()]
    assert main(["train", config, "--work-dir", str(folder), "--cfg-options", *settings]) == 0
    assert main(["export", str(folder / "model.safetensors")]) == 0
    image = min(root.glob("test/**/*.jpg"))
    return [
        Detector(folder / f"model.{end}", device="cpu")(image) for end in ("onnx", "safetensors")
    ]


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("retinanet_r18_recommended_custom", "aerial_data", f"{BRIEF_ORIENTED} view_size=96"),
        (
            "mask_rcnn_r18_recommended_custom",
            "text_data",
            "sada_scales=[(192,192)] sada_ranges=[(0,None)] crop_size=128 mining.max_images=1 "
            "model.test_scales=[(192,192)] model.test_cfg.rcnn.score_thr=0.0 "
            "model.test_cfg.rcnn.max_per_img=5 train_cfg.max_epochs=1",
        ),
    ],
)
def test_the_recommended_configs_train_reopen_and_export(request, tmp_path, name, data, options):
    found = found_by_both_files(name, request.getfixturevalue(data), tmp_path, options)
    assert_same(*found, tolerance=0.15)


def test_r3det_exports_with_standard_operators(aerial_data, tmp_path):
    import onnx

    assert_same(*found_by_both_files("r3det_r18_custom", aerial_data, tmp_path, BRIEF_ORIENTED))
    nodes = onnx.load(tmp_path / "model.onnx").graph.node
    assert {node.domain for node in nodes} == {""} and "GridSample" in {n.op_type for n in nodes}
