"""With no extra, on the latest Python."""

import json

import pytest


def test_check_and_score_work(environment, aerial_data, tmp_path):
    assert environment("bare", "-V").startswith("Python 3.15")
    printed = environment(
        "bare", "-m", "gwd_ssc", "check", aerial_data, "--out", tmp_path / "drawn"
    )
    assert "train: 8 images" in printed

    labels = aerial_data / "test/labelTxt"
    (tmp_path / "found").mkdir()
    for path in labels.iterdir():
        for *corners, name, _ in map(str.split, path.read_text().splitlines()):
            with (tmp_path / f"found/Task1_{name}.txt").open("a") as submission:
                print(path.stem, 1, *corners, file=submission)
    command = "score", "dota", "--gt", labels, "--det", tmp_path / "found", "--json"
    assert json.loads(environment("bare", "-m", "gwd_ssc", *command))["mAP"] == pytest.approx(1)
