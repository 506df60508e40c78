"""What `predict` writes, with a stand-in for the model."""

import csv
import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from gwd_ssc.cli import main
from gwd_ssc.data import load_split, read_image
from gwd_ssc.data.writers import WRITTEN_FORMATS
from gwd_ssc.errors import UserError
from gwd_ssc.inference.result import Result
from gwd_ssc.inference.scenes import open_scene
from gwd_ssc.io.journal import JOURNAL_NAME

CLASSES = ("ship", "=café", "unseen")
BOXES = [
    np.array([[10, 10], [34, 17], [30.5, 29], [6.5, 22]]),
    np.array([[-2, 30], [20, 30], [20, 38], [-2, 38.0]]),
    np.array([[1, 1], [5, 1], [5, 5], [1, 5.0]]),
]
NAMES, SCORES = ["ship", "=café", "ship"], np.array([0.9, 0.5, 0.1], np.float32)


@pytest.fixture
def model(tmp_path, monkeypatch):
    """`seen` lists the images that it was run on. It is interrupted once that has `stop_at`."""
    state = SimpleNamespace(seen=[], stop_at=None, meanwhile=lambda: None)

    def stream(sources, progress):
        for source in sources:
            if len(state.seen) == state.stop_at:
                raise KeyboardInterrupt
            state.seen.append(str(source))
            state.meanwhile()
            try:
                scene = open_scene(source)
            except UserError as error:
                yield error
            else:
                yield Result(BOXES, SCORES, NAMES, scene.size, source, scene.georeference, CLASSES)

    module = SimpleNamespace(Detector=lambda *_, **__: SimpleNamespace(stream=stream))
    monkeypatch.setitem(sys.modules, "gwd_ssc.inference.detector", module)
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_text("weights")
    rng = np.random.default_rng(0)
    for name in "in/a.jpg", "in/b.png", "in/deeper/b.png":
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (40, 60, 3), np.uint8)).save(name)
    return state


def predict(words):
    return main(["predict", "model.onnx", *words.split()])


def contents(folder):
    files = (p for p in Path(folder).rglob("*") if p.is_file() and p.name != JOURNAL_NAME)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def assert_holds_the_sure_detections(folder, images):
    split = load_split("auto", folder, ".")
    assert len(split.records) == images
    for record in split.records:
        assert record.labels == NAMES[:2] and not record.ignore.any()
        np.testing.assert_allclose(record.polygons, BOXES[:2], atol=0.002)
    assert main(["check", str(folder)]) == 0
    return split.records


@pytest.mark.parametrize("label_format", WRITTEN_FORMATS)
def test_labels_are_a_dataset_of_the_pictures_that_the_model_saw(model, label_format):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open("in/a.jpg").save("in/turned.jpg", exif=exif)
    Image.fromarray(np.arange(2400, dtype=np.uint16).reshape(40, 60)).save("in/deep.png")
    Image.new("L", (50, 40), 9).save("in/z.tif", append_images=[Image.new("L", (40, 50))])
    assert predict(f"in --out out --format {label_format} csv") == 0
    records = assert_holds_the_sure_detections("out", 7)
    pictures = {record.id: read_image(record.image, record.exif) for record in records}
    assert [*sorted(pictures)] == [
        "a",
        "b_png",
        "deep",
        "deeper_b_png",
        "turned",
        "z.page1",
        "z.page2",
    ]
    for name, source in dict(turned="turned.jpg", deep="deep.png", b_png="b.png").items():
        np.testing.assert_array_equal(pictures[name], read_image(f"in/{source}", exif=True))
    assert pictures["z.page2"].shape == (50, 40, 3)
    assert all(Image.open(record.image).mode == "RGB" for record in records)


def test_beside_other_formats_each_dataset_has_a_folder(model):
    assert predict(f"in --out out --format json jpg {' '.join(WRITTEN_FORMATS)}") == 0
    for label_format in WRITTEN_FORMATS:
        assert_holds_the_sure_detections(f"out/{label_format}", 3)
    assert len(json.loads(Path("out/a.json").read_text())["detections"]) == 3
    assert np.loadtxt("out/a.dota", usecols=9).tolist() == [0.9, 0.5, 0.1]
    assert predict("in/a.jpg --out bare --format dota-scores") == 0
    assert contents("bare") == {"a.dota": Path("out/a.dota").read_bytes()}


def test_a_given_score_also_decides_the_labels(model):
    assert predict("in/a.jpg --out out --format labelme --min-score 0.05") == 0
    assert load_split("auto", "out", ".").records[0].labels == NAMES


def test_images_that_are_in_place_are_not_copied(model):
    before = set(contents("in"))
    assert predict("in --out in --format labelme") == 0
    assert set(contents("in")) - before == {"a.json", "b.json", "deeper/b.json"}
    assert_holds_the_sure_detections("in", 3)


def test_each_page_has_its_own_result(model):
    Image.new("L", (50, 40)).save("scan.tif", append_images=[Image.new("L", (40, 50))])
    assert predict("scan.tif --out out") == 0
    second = json.loads(Path("out/scan.page2.json").read_text())
    assert (second["image"], second["page"], second["width"]) == ("scan.tif", 2, 40)
    assert len(contents("out")) == 2


def test_what_is_not_on_the_map_is_told_and_the_run_goes_on(model, capsys):
    rasterio = pytest.importorskip("rasterio")
    Path("in/a.jgw").write_text("1\n0\n0\n-1\n0.5\n94.5\n")  # Its top five rows are past the pole.
    Path("in/a.prj").write_text(rasterio.CRS.from_epsg(4326).to_wkt())
    assert predict("in --out out --format geojson") == 0
    assert len(json.loads(Path("out/a.geojson").read_text())["features"]) == 2
    printed = capsys.readouterr().out
    assert "1 detections are off the globe" in printed and "2 images have no position" in printed
    first = contents("out")
    Path("out/a.geojson").unlink()
    assert predict("in --out out --format geojson --resume") == 0
    assert contents("out") == first and len(model.seen) == 3


def test_one_table_holds_the_run_and_the_counts_come_last(model, capsys):
    assert predict("in --out out --format csv") == 0
    with Path("out/detections.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["class"] for row in rows] == ["ship", "'=café", "ship"] * 3
    columns = "image", "score", "x", "y", "length_px", "width_px", "angle", "length_m"
    expected = ["in/a.jpg", "0.9", "20.25", "19.5", "25.0", "12.5", "16.26", ""]
    assert [rows[0][column] for column in columns] == expected
    counts = [line.split()[:3] for line in capsys.readouterr().out.splitlines()[-3:]]
    assert counts == [["ship", "6,", "3"], ["=café", "3,", "3"], ["unseen", "0,", "0"]]


@pytest.mark.parametrize("flags", ["", "--overwrite", "--resume", "--resume --overwrite"])
@pytest.mark.parametrize("output", ["json", "labelme"])
def test_the_user_s_own_labels_are_never_replaced(model, capsys, flags, output):
    Path("in/a.json").write_text('{"shapes": []}')
    before = contents("in")
    assert predict(f"in --out in --format {output} {flags}") == 1
    assert contents("in") == before and not model.seen
    message = capsys.readouterr().err
    assert "in/a.json" in message and "overwrite" not in message


@pytest.mark.parametrize(
    ("output", "name"),
    [("labelme", "a.json"), ("yolo-obb", "labels/a.txt"), ("cvat", "annotations.xml")],
)
def test_overwrite_replaces_our_labels_only_until_they_are_corrected(model, capsys, output, name):
    command, labels = f"in --out out --format {output}", Path("out", name)
    assert predict(command) == 0
    first = labels.read_text()
    assert predict(command) == 1 and "--overwrite" in capsys.readouterr().err
    assert predict(f"{command} --overwrite --min-score 0.6") == 0
    assert labels.read_text() != first
    labels.write_text(labels.read_text().replace("1", "2"))
    corrected = contents("out")
    for flags in "", "--overwrite":
        assert predict(f"{command} {flags}") == 1
        assert "overwrite" not in capsys.readouterr().err
    assert contents("out") == corrected


def test_a_file_that_appears_during_the_run_is_kept(model):
    Path("out").mkdir()
    model.meanwhile = lambda: Path("out/a.json").write_text("mine")
    assert predict("in --out out --overwrite") == 1
    assert Path("out/a.json").read_text() == "mine" and len(contents("out")) == 3


def test_class_numbers_are_not_changed_under_earlier_labels(model, capsys):
    assert predict("in/a.jpg --out out --format yolo-obb") == 0
    Path("model.onnx").write_text("other classes")
    assert predict("in/b.png --out out --format yolo-obb --overwrite") == 1
    assert "out/labels/a.txt" in capsys.readouterr().err


def test_our_own_pictures_are_not_taken_for_inputs(model):
    for flags in "", "--overwrite":
        assert predict(f"in/deeper --out in/deeper --format jpg {flags}") == 0
    assert sorted(contents("in/deeper")) == ["b.jpg", "b.png"]


@pytest.mark.parametrize("out", ["model.onnx", "model.onnx/results"])
def test_out_naming_a_file_is_one_line(model, capsys, out):
    assert predict(f"in --out {out}") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "model.onnx is a file" in line


def interrupt(model, command, after):
    model.stop_at = after
    with suppress(KeyboardInterrupt):
        assert predict(command) != 0
    model.stop_at, model.seen = None, []


def test_a_resumed_run_does_the_rest_and_writes_what_an_unbroken_one_would(model):
    formats = f"--format json png csv {' '.join(WRITTEN_FORMATS)}"
    interrupt(model, f"in --out out {formats}", after=2)
    with Path("out", JOURNAL_NAME).open("a") as journal:
        journal.write('\n{"file": "cut sho')
    Path("out/a.png").unlink()
    assert predict(f"in --out out {formats} --resume") == 0
    assert model.seen == ["in/deeper/b.png"]
    assert predict(f"in --out whole {formats}") == 0
    assert contents("out") == contents("whole")


def test_resuming_keeps_corrections_and_redoes_a_changed_image(model):
    interrupt(model, "in --out out --format labelme", after=2)
    Path("out/a.json").write_text("corrected")
    Image.new("RGB", (70, 40)).save("in/b.png")
    assert predict("in --out out --format labelme --resume") == 0
    assert model.seen == ["in/b.png", "in/deeper/b.png"]
    assert Path("out/a.json").read_text() == "corrected"
    assert json.loads(Path("out/b_png.json").read_text())["imageWidth"] == 70


def test_resuming_never_mixes_two_runs(model, capsys):
    assert predict("in/b.png --out out") == 0
    before = contents("out")
    assert predict("in/deeper/b.png --out out --resume") == 1
    assert predict("in/b.png --out out --resume --min-score 0.2") == 1
    assert predict("in/b.png --out out --resume --cfg-options tiling.sizes=[64]") == 1
    Path("model.onnx").write_text("retrained")
    assert predict("in/b.png --out out --resume") == 1
    assert capsys.readouterr().err.count("another model") == 4 and contents("out") == before


def test_the_journal_does_not_grow_with_each_run(model):
    sizes = []
    for _ in range(4):
        assert predict("in --out out --overwrite") == 0
        sizes.append(Path("out", JOURNAL_NAME).stat().st_size)
    assert sizes[1] == sizes[3]


def test_an_ordinary_image_loads_no_slow_library(model):
    program = """
import sys, types, numpy
from gwd_ssc.cli import main
from gwd_ssc.inference.result import Result
from gwd_ssc.inference.scenes import open_scene

def stream(sources, progress):
    return (Result([], numpy.zeros(0), [], open_scene(path).size, path) for path in sources)

detector = types.SimpleNamespace(stream=stream)
sys.modules["gwd_ssc.inference.detector"] = types.SimpleNamespace(Detector=lambda *a, **k: detector)
assert main(["predict", "model.onnx", "in", "--out", "out"]) == 0
assert not {"rasterio", "pyogrio", "scipy", "tqdm", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
