"""What holds for every reader."""

import re
from pathlib import Path

import numpy as np
import pytest

from gwd_ssc.data import LABEL_FORMATS, load_split
from gwd_ssc.data.classes import labels_of
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.polygons import bounds, signed_areas
from gwd_ssc.synthetic.downloads import download

every_dataset = pytest.mark.parametrize("dataset", LABEL_FORMATS)


def assert_is_the_sample(split, dataset):
    first, second = split.records
    count = 1 if dataset in ("ucas-aod", "yolo-obb", "label-studio") else 2  # None is ignored.
    expected = [[10, 20, 50, 40], [60, 5, 90, 15]][:count]
    np.testing.assert_allclose(bounds(first.polygons), expected, atol=1e-6)
    np.testing.assert_allclose(signed_areas(np.array(first.polygons)), [800, 300][:count])
    assert first.ignore.tolist() == [False, True][:count]
    assert set(labels_of([first])) in ({"ship"}, {"car"}, {"text"})
    assert set(labels_of([first])) <= set(split.classes)
    assert (second.polygons, second.labels, second.ignore.tolist()) == ([], [], [])
    assert split.labelled and first.image.is_file() and second.image.is_file()
    assert first.id != second.id


def label_file(root, dataset):
    return Path(load_split(dataset, root, "train").records[0].source)


@every_dataset
def test_reads_the_download(write, downloads, dataset):
    assert_is_the_sample(load_split(dataset, write(downloads[dataset]), "train"), dataset)


RESAVINGS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "no last newline": str.rstrip,
}
SEPARATORS = {"spaces": "  ", "tabs": "\t", "commas": ",", "commas and spaces": ", "}


@every_dataset
@pytest.mark.parametrize("change", [*RESAVINGS, *SEPARATORS])
def test_a_resaved_file_reads_the_same(write, downloads, dataset, change):
    root = write(downloads[dataset])
    for path in root.rglob("*"):
        if change in RESAVINGS and path.suffix in (".txt", ".xml", ".json", ".yaml", ".gt"):
            path.write_bytes(RESAVINGS[change](path.read_bytes().decode()).encode())
        elif path.suffix in (".txt", ".gt") and dataset != "ppocr":  # Whose lines are JSON.
            text = re.sub(r"(?<=[\w.])[ ,\t]", SEPARATORS[change], path.read_bytes().decode())
            path.write_bytes(text.encode())
    assert_is_the_sample(load_split(dataset, root, "train"), dataset)


@pytest.mark.parametrize("dataset", ["dota", "ucas-aod", "mlt2017", "yolo-obb"])
def test_a_spreadsheet_may_quote_every_field(write, downloads, dataset):
    root = write(downloads[dataset])
    path = label_file(root, dataset)
    path.write_bytes(re.sub(rb"[^\s,]+", rb'"\g<0>"', path.read_bytes()))
    assert_is_the_sample(load_split(dataset, root, "train"), dataset)


@every_dataset
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_names_match_in_any_letter_case(write, downloads, dataset, case):
    root = write({case(name): content for name, content in downloads[dataset].items()})
    assert_is_the_sample(load_split(dataset, root, "train"), dataset)


@every_dataset
def test_a_missing_split_says_what_was_expected(write, downloads, dataset):
    root = write(downloads[dataset])
    for arguments in (root, "elsewhere"), (root / "absent", "train"):
        with pytest.raises(UserError, match=re.escape(LABEL_FORMATS[dataset].reader.layout)):
            load_split(dataset, *arguments)


@every_dataset
def test_a_label_with_no_image_is_a_fault(write, downloads, dataset):
    root = write(downloads[dataset])
    load_split(dataset, root, "train").records[0].image.unlink()
    write({"CAR/P0002.png": None, "ch8_training_images_1/img_3.gif": None})  # Leave none empty.
    with pytest.raises(UserError, match=r"\.(txt|json|xml|gt|geojson).*found no image"):
        load_split(dataset, root, "train")


@every_dataset
@pytest.mark.parametrize("value", ["NaN", "Infinity", "1e999"])
def test_a_non_finite_number_is_a_fault(write, downloads, dataset, value):
    root = write(downloads[dataset])
    path = label_file(root, dataset)
    text = path.read_bytes().decode()
    number = re.search(r"\b(20|0\.5|40(\.0)?)\b", text)
    path.write_bytes((text[: number.start()] + value + text[number.end() :]).encode())
    with pytest.raises(UserError, match=rf"{re.escape(str(path))}(:\d+|, .+): .*not a finite"):
        load_split(dataset, root, "train")


@every_dataset
def test_an_undecodable_or_truncated_file_is_a_fault(write, downloads, dataset):
    root = write(downloads[dataset])
    path = label_file(root, dataset)
    data = path.read_bytes()
    cut = re.search(rb"\b(20|0\.5|40)\b", data).end()
    line = data.count(b"\n", 0, cut) + 1
    for damaged in data[:cut], data[:cut] + b"\xff\xfe" + data[cut:]:
        path.write_bytes(damaged)
        with pytest.raises(UserError, match=re.escape(str(path)) + r":\d+: ") as error:
            load_split(dataset, root, "train")
    assert f"{path}:{line}: " in str(error.value)


@every_dataset
def test_damage_anywhere_is_read_or_refused_but_never_crashes(write, downloads, dataset):
    root = write(downloads[dataset])
    path = label_file(root, dataset)
    tokens = re.findall(r'"[^"\n]*"|[\w.]+|\W', path.read_bytes().decode())
    replacements = ["", "null", "[]", "{}", '""', "[[]]", "-1", "x", "true", "1 2", '"\\u0000"']
    random = np.random.default_rng(0)
    words = [index for index, token in enumerate(tokens) if token.strip()]
    refused = 0
    for index in random.choice(words, 80):
        damaged = [*tokens[:index], random.choice(replacements), *tokens[index + 1 :]]
        path.write_bytes("".join(damaged).encode())
        try:
            records = load_split(dataset, root, "train").records
        except UserError as error:
            refused += 1
            assert str(root) in str(error)
        else:
            assert all(np.isfinite(p).all() and len(p) for r in records for p in r.polygons)
    assert refused


def test_an_unknown_dataset_lists_the_known_ones(tmp_path):
    with pytest.raises(UserError, match=r"unknown dataset 'kitti'.*hrsc2016"):
        load_split("kitti", tmp_path, "train")


def test_only_a_test_split_may_lack_labels(write):
    root = write({"test/images/a.png": None, "val/images/b.png": None})
    split = load_split("dota1.0", root, "test")
    assert not split.labelled and [record.id for record in split.records] == ["a"]
    with pytest.raises(UserError, match="found no labels for 'val'"):
        load_split("dota1.0", root, "val")


def test_validation_never_falls_back_to_training(write, downloads):
    with pytest.raises(UserError, match="no split 'val', only train, test"):
        load_split("icdar2015", write(downloads["icdar2015"]), "val")


def test_trainval_joins_two_splits_that_number_their_images_alike(write, downloads):
    files = downloads["mlt2017"]
    root = write({**files, **{k.replace("training", "validation"): v for k, v in files.items()}})
    ids = [record.id for record in load_split("mlt2017", root, "trainval").records]
    assert ids == ["img_1", "img_2", "val_img_1", "val_img_2"]


def test_every_fault_is_counted(write):
    root = write({"train/images/a.png": None, "train/labelTxt/a.txt": "1 2 3\n" * 25})
    with pytest.raises(UserError, match=r"(?s)a\.txt:1: .*a\.txt:10: .*and 15 more"):
        load_split("dota", root, "train")


@every_dataset
def test_the_held_out_split_is_read_apart_from_the_training_one(write, dataset):
    root = write(download(dataset, ["train", "val", "test"]))
    train, held_out = (
        load_split(dataset, root, split)
        for split in ("train", "val" if dataset == "cocotext" else "test")
    )
    assert not {record.image for record in train.records} & {r.image for r in held_out.records}
    if dataset in ("dota1.0", "dota1.5", "dota2.0", "mlt2017", "art"):
        assert (held_out.labelled, len(held_out.records)) == (False, 2)
    else:
        assert_is_the_sample(held_out, dataset)
