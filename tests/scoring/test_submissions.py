import json
import re
import zipfile

import numpy as np
import pytest

from gwd_ssc.errors import Faults
from gwd_ssc.geometry.polygons import signed_areas
from gwd_ssc.scoring import PROTOCOLS, Detections, as_submitted, write_submission

ANTICLOCKWISE = np.array([[1.4, 2.6], [1.4, 9.2], [20.251, 9.2], [20.251, 2.6]])
SCORE = float(np.float32(1.2345678e-5))


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def written(protocol, image_id, folder, classes=("ship", "plane")):
    found = Detections([ANTICLOCKWISE], np.float32([SCORE]), [classes[0]])
    path = write_submission(protocol, {image_id: found}, folder, classes)
    assert list(folder.iterdir()) == [path]
    return members(path) if path.suffix == ".zip" else json.loads(path.read_text())


@pytest.mark.parametrize(
    ("protocol", "image_id", "expected"),
    [
        (
            "dota",
            "P1",
            {
                "Task1_ship.txt": f"P1 {SCORE!r} 1.40 2.60 1.40 9.20 20.25 9.20 20.25 2.60\n",
                "Task1_plane.txt": "",
            },
        ),
        ("icdar2013", "img_1", {"res_img_1.txt": "1,3,20,9\n"}),
        ("icdar2015", "img_1", {"res_img_1.txt": "1,3,20,3,20,9,1,9\n"}),
        ("mlt2017", "ts_img_00001", {"res_img_00001.txt": f"1,3,20,3,20,9,1,9,{SCORE:.21f}\n"}),
        ("ctw1500", "1001", {"1001.txt": "1,3,20,3,20,9,1,9\n"}),
        ("totaltext", "img1", {"img1.txt": "3,1,3,20,9,20,9,1\n"}),
        (
            "art",
            "gt_7",
            {"res_7": [{"points": [[1, 3], [20, 3], [20, 9], [1, 9]], "confidence": SCORE}]},
        ),
        ("cocotext", "42", [{"image_id": 42, "bbox": [1.4, 2.6, 18.85, 6.6], "score": SCORE}]),
    ],
)
def test_the_file_is_in_the_benchmark_s_format(tmp_path, protocol, image_id, expected):
    assert written(protocol, image_id, tmp_path) == expected


def wild_detections(seed):
    """Polygons of 1 to 9 points, many of them self-crossing, in float32 and with tied scores."""
    random = np.random.default_rng(seed)
    polygons = [np.float32(random.uniform(-9, 99, (k, 2))) for k in random.integers(1, 10, 60)]
    scores = np.float32(random.choice(random.random(20), 60))
    return Detections(polygons, scores, random.choice(["Small Car", "a/b"], 60).tolist())


def rows(found, label):
    """One class's detections, in order: a Task 1 zip does not order one class against another."""
    own = found.take([index for index, name in enumerate(found.labels) if name == label])
    return [polygon.tolist() for polygon in own.polygons], own.scores_or_ones().tolist()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_reading_back_gives_exactly_what_was_submitted(tmp_path, protocol):
    detections = {"7": wild_detections(0), "my photo, 100%": wild_detections(1), "9": Detections()}
    classes, faults = ["Small Car", "a/b"], Faults()
    path = write_submission(protocol, detections, tmp_path, classes)
    read = PROTOCOLS[protocol].submission.read(path, list(detections), classes, faults)
    submitted = as_submitted(protocol, detections)
    assert not faults and len(submitted["7"]) == 60
    for image_id, expected in submitted.items():
        for label in *classes, "text":
            assert rows(read.get(image_id, Detections()), label) == rows(expected, label)


def test_icdar2015_lines_pass_the_server_s_checks(tmp_path):
    text = members(write_submission("icdar2015", {"a": wild_detections(2)}, tmp_path))["res_a.txt"]
    assert re.fullmatch(r"(-?\d+(,-?\d+){7}\n){60}", text)
    quads = np.array(re.findall(r"-?\d+", text), dtype=float).reshape(-1, 4, 2)
    assert (signed_areas(quads) >= 0).all()


def test_a_class_name_cannot_leave_the_zip(tmp_path):
    assert list(written("dota", "a", tmp_path, ["../x"])) == ["Task1_..%2Fx.txt"]
