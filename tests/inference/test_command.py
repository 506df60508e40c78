import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image

import gwd_ssc
from gwd_ssc.cli import main
from gwd_ssc.data import load_split
from gwd_ssc.geometry.polygons import outlines
from gwd_ssc.inference.naming import result_names


@pytest.fixture
def predict(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = sorted(demo("aerial").glob("data/test/images/*"))[:2]
    for source, name in (first, "left/a.jpg"), (second, "right/a.jpg"), (first, "right/b é.JPG"):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, Path("in", name))
    return lambda *words: main(["predict", str(demo("aerial") / "model.safetensors"), *words])


def written(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("[!.]*.*"))


def test_a_bad_image_is_reported_and_the_rest_are_written(predict, capsys):
    Path("in/bad.png").write_bytes(b"not a picture")
    Path("in/cut.tif").write_bytes(b"II*\0\x08\0\0\0\x09")
    assert predict("in", "absent.jpg", "--out", "out") == 1
    assert written("out") == ["b é.json", "left/a.jpg.json", "right/a.jpg.json"]
    assert json.loads(Path("out/right/a.jpg.json").read_text())["image"] == "in/right/a.jpg"
    errors = capsys.readouterr().err
    assert all(name in errors for name in ("bad.png", "cut.tif", "absent.jpg"))


def test_the_formats_agree(predict):
    formats = ["json", "geojson", "dota", "icdar", "png"]
    assert predict("in/left/a.jpg", "--out", "out", "--min-score", "0.3", "--format", *formats) == 0
    found = json.loads(Path("out/a.json").read_text())["detections"]
    corners = np.array([one["polygon"] for one in found]).reshape(-1, 8)
    assert len(found) > 2 and min(one["score"] for one in found) >= 0.3
    np.testing.assert_allclose(np.loadtxt("out/a.dota", usecols=range(8)), corners, atol=0.011)
    np.testing.assert_allclose(np.loadtxt("out/a.icdar", delimiter=",")[:, :8], corners, atol=0.51)
    mapped = json.loads(Path("out/a.geojson").read_text())
    assert mapped["units"] == "pixels"
    for feature, one in zip(mapped["features"], found, strict=True):
        assert sorted(feature["geometry"]["coordinates"][0][1:]) == sorted(one["polygon"])
    assert Image.open("out/a.png").size == (640, 640)


def test_nothing_is_replaced_unasked_and_an_input_never(predict):
    before = Path("in/left/a.jpg").read_bytes()
    assert predict("in/left", "--out", "in/left", "--format", "jpg", "--overwrite") == 1
    assert Path("in/left/a.jpg").read_bytes() == before
    Path("in/left/a.json").write_text("my labels")
    assert predict("in/left", "--out", "in/left") == 1
    assert Path("in/left/a.json").read_text() == "my labels"
    for _ in range(2):
        assert predict("in/right", "--out", "in/right/out", "--format", "jpg", "--overwrite") == 0
    assert written("in/right/out") == ["a.jpg", "b é.jpg"]


def test_names_differ_even_without_letter_case():
    images = list(map(Path, ["x/a.jpg", "x/A.jpg", "x/a.png", "x/a.jpg.png", "y/b.jpg"]))
    assert result_names(images) == ["a.jpg", "A.jpg-2", "a.png", "a.jpg-3", "b"]


@pytest.mark.parametrize(("name", "label_format"), [("aerial", "cvat"), ("text", "labelme")])
def test_a_model_s_labels_train_the_next(demo, tmp_path, name, label_format):
    model, labels = demo(name) / "model.safetensors", tmp_path / "labels"
    images = sorted(demo(name).glob("data/test/**/*.jpg"))[:8]
    command = ["predict", model, *images, "--out", labels, "--format", label_format]
    assert main(list(map(str, command))) == 0
    detector = gwd_ssc.Detector(model, min_score=0.3)
    for record, image in zip(load_split("auto", labels, ".").records, images, strict=True):
        found = detector(image)
        assert record.labels == found.names
        shifts = shapely.hausdorff_distance(outlines(record.polygons), outlines(found.polygons))
        assert (shifts < 0.05).all()
    assert main(["check", str(labels)]) == 0
    options = [
        f"data_root={labels}",
        "dataset_type=auto",
        "val_split=auto",
        "train_cfg.max_epochs=1",
    ]
    command = ["train", f"demo_{name}", "--work-dir", str(tmp_path / "run")]
    assert main([*command, "--cfg-options", *options]) == 0
    assert (tmp_path / "run/model.safetensors").exists()
