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
from gwd_ssc.data import load_split, read_image
from gwd_ssc.data.detections import Detections
from gwd_ssc.data.fields import rotated_box
from gwd_ssc.scoring import as_submitted, read_inputs, score


def images_of(folder):
    return sorted(folder.glob("data/test/**/*.jpg"))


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
    detector = Detector(folder / "model.safetensors", device=device, per_class=True)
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
    detector = Detector(
        model, options={"tiling.sizes": [128], "tiling.overlap": 64}, per_class=True
    )
    for result in detector.stream(images_of(folder)[:10]):
        expected = submitted[result.path.stem].ranked()
        np.testing.assert_allclose(result.scores, expected.scores, atol=1e-4)
        np.testing.assert_allclose(result.polygons, expected.polygons, atol=0.02)


def test_a_path_an_array_and_a_turned_photo_are_one_image(demo, tmp_path, assert_same):
    detector = Detector(demo("aerial") / "model.safetensors")
    pixels = read_image(images_of(demo("aerial"))[0])[:120]
    pixels[0, 0] = 255
    expected = detector(pixels)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "photo.png", exif=exif)
    deep = np.dstack([pixels.astype(np.uint16) * 8, np.full((120, 160), 60000, np.uint16)])
    for image in tmp_path / "photo.png", Image.open(tmp_path / "photo.png"):
        assert detector(image).size == (160, 120)
        assert_same(detector(image), expected)
    limited = Detector(demo("aerial") / "model.safetensors", options={"pixels.limits": [0, 2040]})
    assert_same(limited(deep), expected)
    for box, polygon in zip(expected.boxes, expected.polygons, strict=True):
        corners = shapely.Polygon(np.reshape(rotated_box(*box), (4, 2)))
        assert corners.hausdorff_distance(shapely.Polygon(polygon)) < 1e-6
        assert box[2] >= box[3] and abs(box[4]) <= np.pi / 2
    for wrong in pixels.transpose(2, 0, 1), pixels[:0], [pixels], tmp_path / "absent.jpg":
        with pytest.raises(UserError):
            detector(wrong)


@pytest.mark.parametrize(("name", "protocol"), [("aerial", "dota"), ("text", "art")])
def test_a_scene_of_many_images_scores_about_as_they_do(demo, name, protocol):
    from gwd_ssc.data import Record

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
    result = Detector(demo(name) / "model.safetensors")(scene)
    found = as_submitted(
        protocol, {"scene": Detections(result.polygons, result.scores, result.names)}
    )
    scores = score(protocol, [truth], found)
    assert scores.get("mAP", scores.get("hmean")) > 0.8


def test_an_ensemble_keeps_each_object_once(demo, tmp_path, assert_same):
    folder, model = demo("aerial"), demo("aerial") / "model.safetensors"
    image = images_of(folder)[0]
    assert_same(Detector([model, model])(image), Detector(model)(image))
    with pytest.raises(UserError, match="one list of classes"):
        Detector([model, demo("text") / "model.safetensors"])
    scales = "model.test_scales=[(160,160),(192,192)]"
    run_test("aerial", folder, tmp_path, model, max(folder.glob("*.pth")), "--cfg-options", scales)
    assert json.loads(next(tmp_path.glob("2*/2*.json")).read_text())["official/mAP"] > 0.8


def test_a_checkpoint_gives_the_same_with_or_without_its_config(demo, tmp_path, assert_same):
    folder = demo("aerial")
    image = images_of(folder)[0]
    expected = Detector(folder / "model.safetensors")(image)
    assert_same(Detector(folder / "epoch_10.pth", "demo_aerial")(image), expected)
    assert_same(Detector(folder / "epoch_10.pth")(image), expected)
    bare = tmp_path / "bare.safetensors"
    safetensors.torch.save_file(safetensors.torch.load_file(folder / "model.safetensors"), bare)
    with pytest.raises(UserError, match="give its config"):
        Detector(bare)


def test_one_object_gets_one_class(demo):
    model, options = demo("aerial") / "model.safetensors", {"model.test_cfg.score_thr": 0.01}

    def rivals(result):
        shapes = shapely.polygons(result.polygons)[:, None]
        iou = shapely.area(shapes & shapes.T) / shapely.area(shapes | shapes.T)
        return np.count_nonzero(np.triu(iou, 1) > 0.5)

    images = images_of(demo("aerial"))[:10]
    assert sum(map(rivals, Detector(model, options=options, per_class=True).stream(images))) > 0
    assert sum(map(rivals, Detector(model, options=options).stream(images))) == 0


def mosaic_of(records, columns):
    """The pictures side by side, and how many objects they hold."""
    tiles = [read_image(records[n % len(records)].image) for n in range(columns**2)]
    rows = [np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)]
    return np.vstack(rows), sum(len(records[n % len(records)].labels) for n in range(columns**2))


@pytest.mark.parametrize(("name", "columns"), [("aerial", 16), ("text", 8)])
@pytest.mark.parametrize("runtime", ["torch", "onnx"])
def test_nothing_is_lost_in_one_dense_image(demo, exported, name, columns, runtime):
    scene, count = mosaic_of(load_split("auto", demo(name) / "data", "test").records, columns)
    side = len(scene)
    scale = (
        {"image_scale": (side, side)} if name == "aerial" else {"model.test_scales": [(side, side)]}
    )
    model = exported(name) if runtime == "onnx" else demo(name) / "model.safetensors"
    result = Detector(model, options={**scale, "tiling.above": side}, min_score=0.3)(scene)
    assert len(result) > 0.9 * count > 120


def test_a_sharp_photo_gives_its_large_words_once(demo):
    detector = Detector(demo("text") / "model.safetensors")
    for path in images_of(demo("text"))[:3]:
        photo = Image.open(path).resize((768, 768), Image.Resampling.BICUBIC)
        assert len(detector(photo)) == len(detector(path))


def test_testing_tiles_a_scene_as_predicting_does(demo, tmp_path):
    records = load_split("auto", demo("aerial") / "data", "test").records
    folder = tmp_path / "data/test"
    (folder / "images").mkdir(parents=True)
    Image.fromarray(mosaic_of(records, 4)[0]).save(folder / "images/scene.png")
    model = demo("aerial") / "model.safetensors"
    run_test("aerial", tmp_path, tmp_path, model, "--out", tmp_path / "raw.pkl")
    (sample,) = pickle.loads((tmp_path / "raw.pkl").read_bytes())
    expected = Detector(model, per_class=True)(folder / "images/scene.png")
    np.testing.assert_allclose(sample["pred_instances"]["scores"], expected.scores, atol=1e-4)


def test_making_a_detector_leaves_the_process_s_allocator_alone(demo, monkeypatch):
    folder = demo("aerial")
    monkeypatch.setattr("gwd_ssc.io.memory.ctypes", None)
    assert len(Detector(folder / "model.safetensors")(images_of(folder)[0]))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("aerial", lambda s: s["model"]["neck"].update(type="tripwire.Net")),
        ("aerial", lambda s: s["model"]["neck"].update(_scope_="tripwire")),
        ("aerial", lambda s: s.update(default_scope="tripwire")),
        ("aerial", lambda s: s["model"]["data_preprocessor"].update(type="tripwire.Step")),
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
