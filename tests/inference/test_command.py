import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gwd_ssc.cli import main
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
