import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
import yaml
from PIL import Image

from gwd_ssc.cli import main
from gwd_ssc.data import Record, Split, detect_format, load_split, read_image, split_names
from gwd_ssc.data.fields import rotated_box
from gwd_ssc.data.writers import WRITTEN_FORMATS
from gwd_ssc.data.writers.converting import write_dataset
from gwd_ssc.errors import UserError

CLASSES = ("no", "<船&>", "007")
BOX = np.reshape(rotated_box(40, 30, 30, 10, 0.5), (4, 2))
CURVE = np.array([[5, 5], [20, 9], [35, 5], [35, 15], [20, 19], [5, 15.0]])


def record(path, polygons=(), labels=(), ignore=None, exif=True):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (80, 60), len(str(path))).save(path)
    ignore = np.zeros(len(labels), bool) if ignore is None else np.array(ignore)
    return Record(path.stem, path, list(polygons), list(labels), ignore, exif)


def random_split(folder, seed):
    rng, records = np.random.default_rng(seed), [record(folder / "empty.png")]
    for name in "a.jpg", "b é.PNG", "c.d.bmp":
        boxes = rng.uniform((0, 0, 3, 3, -7), (80, 60, 40, 40, 7), (9, 5))
        polygons = [np.reshape(rotated_box(*box), (4, 2)) for box in boxes]
        polygons[0] = polygons[0] + rng.uniform(-0.5, 0.5, (4, 2))
        polygons[1] = polygons[1][::-1]
        records.append(record(folder / name, polygons, CLASSES * 3))
    return Split(records, CLASSES)


def assert_same(split, expected):
    by_id = {one.id: one for one in split.records}
    assert sorted(by_id) == sorted(one.id for one in expected.records)
    for original in expected.records:
        copy = by_id[original.id]
        assert copy.image.read_bytes() == original.image.read_bytes()
        assert copy.labels == original.labels and (copy.ignore == original.ignore).all()
        for polygons in zip(copy.polygons, original.polygons, strict=True):
            assert shapely.hausdorff_distance(*map(shapely.Polygon, polygons)) < 0.003


@pytest.mark.parametrize(
    "names", [["."], ["train"], ["test"], ["train", "test"], ["train", "val", "test"]]
)
@pytest.mark.parametrize("label_format", WRITTEN_FORMATS)
def test_what_is_written_is_read_back(tmp_path, label_format, names):
    splits = {name: random_split(tmp_path / f"in{i}", i) for i, name in enumerate(names)}
    write_dataset(splits, label_format, tmp_path / "out")
    assert detect_format(tmp_path / "out") == label_format
    found = split_names(label_format, tmp_path / "out")
    assert found == names or (label_format, names, found) == ("yolo-obb", ["train"], ["."])
    for name, split in zip(found, splits.values(), strict=True):
        assert_same(load_split("auto", tmp_path / "out", name), split)


@pytest.mark.parametrize("label_format", WRITTEN_FORMATS)
def test_what_a_format_cannot_hold_is_counted(tmp_path, label_format):
    labels, ignore = ["text", "text", "__ignore__"], [False, True, True]
    split = Split([record(tmp_path / "a.png", [CURVE, BOX, BOX + 5], labels, ignore)])
    notes = write_dataset({".": split}, label_format, tmp_path / "out")
    copy = load_split("auto", tmp_path / "out", ".")
    assert copy.classes == ("text",)
    if label_format in ("dota", "yolo-obb"):
        assert shapely.Polygon(copy.records[0].polygons[0]).bounds == pytest.approx((5, 5, 35, 19))
        is_yolo = label_format == "yolo-obb"
        assert copy.records[0].ignore.tolist() == (ignore[:1] if is_yolo else ignore)
        assert list(notes.values()) == ([2, 1] if is_yolo else [1])
    else:
        assert not notes
        assert_same(copy, split)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_of_the_stored_pixels_are_turned_with_the_photo(tmp_path, orientation):
    image, exif = Image.new("L", (80, 60)), Image.Exif()
    image.paste(255, (10, 5, 30, 15))
    exif[0x0112] = orientation
    image.save(tmp_path / "a.png", exif=exif)
    box = np.array([[10, 5], [30, 5], [30, 15], [10, 15.0]])
    split = Split([record(tmp_path / "a.png", [box], ["text"], exif=False)])
    write_dataset({".": split}, "yolo-obb", tmp_path / "out")
    (copy,) = load_split("auto", tmp_path / "out", ".").records
    shown = Image.fromarray(read_image(copy.image, exif=True))
    assert shapely.Polygon(copy.polygons[0]).bounds == pytest.approx(shown.getbbox())


def test_an_unlabelled_split_stays_unlabelled(tmp_path):
    test = Split([record(tmp_path / "t.png")], CLASSES, labelled=False)
    for name in WRITTEN_FORMATS:
        write_dataset({"train": random_split(tmp_path, 0), "test": test}, name, tmp_path / name)
        assert not load_split("auto", tmp_path / name, "test").labelled


def test_the_files_are_as_their_tools_expect(tmp_path):
    from pycocotools.coco import COCO

    split = Split(
        [record(tmp_path / "a.png", [BOX, CURVE], ["oil tank", "no"])], ("no", "oil tank")
    )
    (tmp_path / "a.pgw").write_text("1 0 0 -1 0 0")
    for name in WRITTEN_FORMATS:
        write_dataset({".": split}, name, tmp_path / name)

    coco = COCO(tmp_path / "coco/annotations.json")
    assert coco.cats[coco.anns[1]["category_id"]]["name"] == "oil tank"
    assert coco.annToMask(coco.anns[1]).sum() == pytest.approx(coco.anns[1]["area"], rel=0.05)
    assert coco.anns[2]["bbox"] == [5, 5, 30, 14]
    box, polygon = ElementTree.parse(tmp_path / "cvat/annotations.xml").find("image")
    numbers = [float(box.get(key)) for key in ("xtl", "ytl", "xbr", "ybr", "rotation", "occluded")]
    assert numbers == pytest.approx([25, 25, 55, 35, np.degrees(0.5), 0], abs=1e-3)
    assert polygon.get("points").startswith("5.0,5.0;20.0,9.0;")
    labelme = json.loads((tmp_path / "labelme/a.json").read_text())
    assert (labelme["imagePath"], labelme["imageData"]) == ("a.png", None)
    config = yaml.safe_load((tmp_path / "yolo-obb/data.yaml").read_text())
    assert config == dict(train="images", val="images", names={0: "no", 1: "oil tank"})
    assert (tmp_path / "dota/labelTxt/a.txt").read_text().split()[8:10] == ["oil-tank", "0"]
    assert (tmp_path / "dota/images/a.pgw").exists()
    with pytest.raises(UserError, match="cannot tell"):
        write_dataset({".": Split([], ("a b", "a-b"))}, "dota", tmp_path / "merged")


def test_the_command_converts_and_replaces_only_its_own_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    splits = {name: random_split(tmp_path / name, len(name)) for name in ("train", "val")}
    write_dataset(splits, "cvat", Path("source"))
    command = ["convert", "source", "--to", "yolo-obb", "--out", "out"]
    assert main(command) == 0
    assert_same(load_split("auto", "out", "val"), splits["val"])
    assert "Ultralytics skips" in capsys.readouterr().out
    assert main(command) == 1
    assert main([*command, "--overwrite", "--clip"]) == 0
    fractions = np.loadtxt("out/train/labels/a.txt")[:, 1:]
    assert fractions.min() >= 0 and fractions.max() <= 1
    Path("out/val/labels/a.txt").write_text("")
    assert main([*command, "--overwrite"]) == 1
    assert not Path("out/val/labels/a.txt").read_text()
    assert main([*command[:-1], "source/again"]) == 1 and not Path("source/again").exists()
