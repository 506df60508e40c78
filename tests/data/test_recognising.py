"""Telling a dataset's format and its splits from its files."""

import subprocess
import sys

import pytest

from gwd_ssc.data import LABEL_FORMATS, detect_format, load_split, split_names
from gwd_ssc.data.finding import MissingSplitError
from gwd_ssc.errors import UserError
from gwd_ssc.scoring import PROTOCOLS
from gwd_ssc.synthetic.downloads import download, write_files

every_dataset = pytest.mark.parametrize("dataset", LABEL_FORMATS)

DOTA_LINE = "10 20 50 20 50 40 10 40 ship 0\n"
YOLO_LINE = "0 0.1 0.2 0.5 0.2 0.5 0.4 0.1 0.4\n"
SHAPES = {"shapes": [{"label": "ship", "points": [[1, 1], [9, 1], [9, 9]]}]}
COCO = {
    "images": [{"id": 1, "file_name": "a.png"}],
    "categories": [{"id": 1, "name": "ship"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5]}],
}
CVAT = (
    '<annotations><image name="a.png"><box label="ship" xtl="1" ytl="1" xbr="5" ybr="5"/>'
    "</image></annotations>"
)
IMAGE = {"images/a.png": None}


@every_dataset
@pytest.mark.parametrize("case", [str, str.upper])
def test_each_download_fits_its_own_format_alone(write, dataset, case):
    files = download(dataset, ["train", "val", "test"])
    files = {case(k): v for k, v in files.items() if dataset != "dota1.5" or "v1.0" not in k}
    assert detect_format(write(files)) == dataset


@every_dataset
def test_the_splits_named_are_exactly_those_that_load(write, dataset):
    root = write(download(dataset, ["train", "val", "test"]))
    names = split_names(dataset, root)
    assert names[0] == "train" and set(names) <= {"train", "val", "test"} and len(names) > 1
    for name in "train", "val", "test":
        if name in names:
            assert len(load_split(dataset, root, name).records) == 2
        else:
            with pytest.raises(MissingSplitError, match="The splits there are 'train'"):
                load_split(dataset, root, name)


@every_dataset
def test_a_wrong_name_is_an_error_that_gives_the_right_one(write, downloads, dataset):
    root = write(downloads[dataset])
    for other, row in LABEL_FORMATS.items():
        if row.module != LABEL_FORMATS[dataset].module:
            for split in "train", ".":
                with pytest.raises(UserError, match=rf"format .*{dataset}.*, not {other}$"):
                    load_split(other, root, split)


@pytest.mark.parametrize(
    ("dataset", "files"),
    [
        ("dota", IMAGE | {"labelTxt/a.txt": DOTA_LINE}),
        ("dota", IMAGE | {"labels/a.txt": DOTA_LINE, "classes.txt": "ship"}),
        ("dota", IMAGE | {"labelTxt/a.txt": DOTA_LINE, "data.yaml": "names: [ship]"}),
        ("yolo-obb", IMAGE | {"labels/a.txt": YOLO_LINE, "classes.txt": "ship"}),
        ("yolo-obb", {"a.png": None, "a.txt": YOLO_LINE, "classes.txt": "ship"}),
        (
            "yolo-obb",
            IMAGE
            | {"labels/a.txt": YOLO_LINE, "data.yaml": "train: images\nval: images\nnames: [ship]"},
        ),
        ("labelme", {"a.png": None, "a.json": SHAPES}),
        ("labelme", IMAGE | {"labels/a.json": SHAPES, "classes.txt": "ship"}),
        ("coco", IMAGE | {"annotations.json": COCO}),
        ("coco", {"images/default/a.png": None, "annotations/instances_default.json": COCO}),
        ("coco", {"data/a.png": None, "labels.json": COCO, "notes.json": {"categories": []}}),
        ("cvat", IMAGE | {"annotations.xml": CVAT}),
    ],
)
def test_a_dataset_with_no_splits(write, dataset, files):
    root = write(files)
    assert (detect_format(root), split_names("auto", root)) == (dataset, ["."])
    (record,) = load_split("auto", root, ".").records
    assert (record.id, record.labels) == ("a", ["ship"])
    with pytest.raises(MissingSplitError):
        load_split("auto", root, "val")


@pytest.mark.parametrize(
    ("dataset", "name", "splits"),
    [
        ("yolo-obb", "data.yaml", ["train", "val"]),
        ("cvat", "annotations.xml", ["train", "val"]),
        ("cocotext", "cocotext.v2.json", ["train", "val"]),
        ("coco", "annotations/instances_val.json", ["."]),
        ("label-studio", "val.json", ["."]),
        ("mmocr", "textdet_val.json", ["."]),
        ("ppocr", "val/Label.txt", ["."]),
    ],
)
@pytest.mark.parametrize("from_within", [False, True])
def test_a_file_may_stand_for_the_dataset(write, monkeypatch, dataset, name, splits, from_within):
    root = write(download(dataset, ["train", "val"]))
    expected = [record.image for record in load_split(dataset, root, "val").records]
    path = root / name
    if from_within:
        monkeypatch.chdir(path.parent)
        path = path.name
    assert (detect_format(path), split_names("auto", path)) == (dataset, splits)
    for split in "val", splits[-1]:
        assert [r.image.resolve() for r in load_split("auto", path, split).records] == expected


def test_an_export_s_other_files_are_splits_of_their_own(write):
    files = {f"annotations/instances_{name}.json": COCO for name in ("Train", "night")}
    assert split_names("auto", write(files | IMAGE)) == ["train", "night"]


def test_an_empty_folder_or_list_is_no_split(write, downloads, tmp_path):
    root = write(downloads["yolo-obb"])
    (root / "images/val").mkdir()
    assert split_names("auto", root) == ["train"]
    files = downloads["coco"] | {"val.json": {"images": [], "categories": []}}
    assert split_names("auto", write_files(tmp_path / "coco", files)) == ["train"]


@every_dataset
def test_the_whole_never_takes_in_a_held_out_split(write, dataset):
    root = write(download(dataset, ["train", "val", "test"]))
    with pytest.raises(MissingSplitError):
        load_split(dataset, root, ".")


def test_the_root_s_own_name_is_no_split(write):
    root = write({"val/a.png": None, "val/result.json": COCO})
    assert split_names("auto", root / "val") == ["."]


def test_a_root_one_folder_down_is_pointed_out(write, downloads):
    root = write({f"export/{name}": content for name, content in downloads["dota"].items()})
    with pytest.raises(UserError, match=r"root/export is one of dota$"):
        detect_format(root)


def test_where_two_fit_both_are_named(write):
    root = write({"a.png": None, "a.json": SHAPES, "coco.json": COCO})
    with pytest.raises(UserError, match=r"several formats: coco and labelme\. .*Name the one"):
        detect_format(root)
    assert detect_format(root / "coco.json") == "coco"


@pytest.mark.parametrize(
    ("name", "seen"),
    [
        (".", r"2 \.png, 1 \.csv, 1 \.zip files, and the folders photos/\. Name the format"),
        ("export.zip", "unpack it"),
        ("absent", "no such file or folder"),
    ],
)
def test_where_none_fits_it_says_what_was_seen(write, name, seen):
    root = write({"photos/a.png": None, "photos/b.png": None, "a.csv": "1,2", "export.zip": b""})
    with pytest.raises(UserError, match=seen):
        detect_format(root / name)


def test_the_table_names_every_protocol():
    assert {row.protocol for row in LABEL_FORMATS.values()} == {None, *PROTOCOLS}


def test_the_table_imports_nothing_slow():
    code = (
        "import sys, gwd_ssc.cli.check, gwd_ssc.cli.score; from gwd_ssc.data import LABEL_FORMATS;"
        "assert not {'numpy', 'PIL', 'shapely'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
