import re

import numpy as np
import pytest
from PIL import Image

from gwd_ssc.cli import main
from gwd_ssc.synthetic.downloads import download

GOOD = "100 100 300 100 300 150 100 150 ship 0\n10 10 20 10 20 20 10 20 plane 1\n"


@pytest.fixture
def check(tmp_path, capsys):
    def check(labels, *options):
        for name, text in labels.items():
            split, stem = name.split("/")
            for folder in "images", "labelTxt":
                (tmp_path / split / folder).mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (800, 400)).save(tmp_path / split / "images" / f"{stem}.png")
            (tmp_path / split / "labelTxt" / f"{stem}.txt").write_text(text)
        status = main(["check", "dota1.0", str(tmp_path), "--out", str(tmp_path / "out"), *options])
        return status, re.sub(" +", " ", "".join(capsys.readouterr()))

    return check


def test_counts_and_histograms_of_each_split(check):
    status, out = check({"train/a": GOOD, "train/b": "", "val/c": GOOD * 3})
    train, val = out.split("\nval: ")
    assert status == 0 and "trainval" not in out
    assert "train: 2 images, 1 with no objects\n 800 x 400 pixels" in train
    assert "\nplane 0 1\n" in train and "\nship 1 0\n" in train and "\nship 3 0\n" in val
    filled = re.findall(r"\n (.+) 1 #", train)
    assert filled == ["8 - 16", "64 - 128", "< 1.5", "3 - 5"]


def test_every_bad_label_is_listed_with_its_line(check):
    odd = "0 0 9 9 9 0 0 9 ship\n1 1 1 1 1 1 1 1 ship\n900 0 909 0 909 9 900 9 ship\n"
    bad = "1 2 3\n" * 30 + "0 0 9 0 9 9 0 9 shp\n"
    status, out = check({"train/a": GOOD + odd + bad})
    assert status == 1 and "Faults: 31" in out
    assert re.findall(r"a\.txt:(\d+): ", out) == list(map(str, range(3, 37)))
    assert "1 self-crossing, 1 zero area, 1 outside the image" in out


def test_a_truncated_image_is_a_fault(check, tmp_path):
    check({"train/a": GOOD, "train/b": GOOD})
    path = tmp_path / "train/images/b.png"
    path.write_bytes(path.read_bytes()[:200])
    status, out = check({})
    assert status == 1 and "b.png: cannot read the image" in out


def test_labels_are_drawn_where_they_lie(check, tmp_path):
    check({"train/a": GOOD, "train/b": GOOD}, "--samples", "1")
    (path,) = (tmp_path / "out").rglob("*.jpg")
    with Image.open(path) as image:
        picture = np.asarray(image).astype(int)
    coloured, grey, inside = picture[150, 200], picture[15, 10], picture[125, 200]
    assert np.ptp(coloured) > 100 and np.ptp(grey) < 20 < grey.min() and inside.max() < 20


def test_a_wrong_root_says_what_was_expected(check):
    status, out = check({})
    assert status == 1 and "should hold <split>/images/" in out


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ("10 10 20 10 20 20 10 20 ship 1\n1 1 9 9 9 9 1 1 ship 0", "all 2 objects are ignored"),
        ("900 0 909 0 909 9 900 9 ship 0", "outside their images"),
    ],
)
def test_nothing_to_learn_from_is_a_fault(check, label, cause):
    status, out = check({"train/a": label})
    assert status == 1 and re.search(f"'train' has nothing to learn from: .*{cause}", out)


def test_the_format_needs_no_name_but_a_wrong_one_is_an_error(write, tmp_path, capsys):
    root = write(download("yolo-obb", ["train", "val"]))
    out = ["--out", str(tmp_path / "out")]
    for path in root, root / "data.yaml":
        assert main(["check", str(path), *out]) == 0
        printed = capsys.readouterr().out
        assert f"{path} holds labels in the format yolo-obb" in printed and "\nval: 2" in printed
    assert main(["check", "yolo-obb", str(root), *out]) == 0
    assert main(["check", "dota", str(root), *out]) == 1
    assert "in the format yolo-obb, not dota" in capsys.readouterr().err
