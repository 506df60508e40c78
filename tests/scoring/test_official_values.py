"""The numbers that each benchmark's own program prints."""

import pytest

from gwd_ssc.scoring import read_inputs, score


@pytest.fixture(scope="module")
def dota(shared_data):
    folder = shared_data / "dota"
    return read_inputs("dota", folder / "val/labelTxt.zip", folder / "detections_val.zip")


# A few scores tie, and the official sort is not stable: hence 1e-4.
def test_dota(dota):
    result = score("dota", *dota)
    assert result["mAP"] == pytest.approx(0.539483, abs=1e-4)
    expected = {"plane": 0.790107, "small-vehicle": 0.301523, "ship": 0.832177}
    assert {name: result["AP"][name] for name in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "expected"), [({"ap": "voc12"}, 0.541295), ({"iou": 0.75}, 0.158370)]
)
def test_dota_options(dota, options, expected):
    assert score("dota", *dota, **options)["mAP"] == pytest.approx(expected, abs=1e-4)


def test_dota_at_several_thresholds_in_one_pass(dota):
    result = score("dota", *dota, iou="50:95")
    assert (result["AP50"], result["AP75"]) == pytest.approx((0.539483, 0.158370), abs=1e-4)
    assert result["AP50:95"] == result["mAP"]


TEXT = """
icdar2015 eval/gt eval/detections_pixellink                  0.828935 0.816562 0.822702
icdar2015 eval/gt eval/detections_east                       0.846600 0.773231 0.808254
icdar2013 eval/gt eval/detections_generated                  0.844884 0.805297 0.824616
icdar2013 Challenge2_Test_Task1_GT eval/detections_generated 0.785613 0.806758 0.796045
ctw1500 test_labels_v1 detections                            0.749701 0.816167 0.781523
ctw1500 test_labels_v2 detections                            0.750490 0.854911 0.799304
totaltext labels_txt detections                              0.723394 0.662411 0.691561
totaltext labels_mat detections                              0.723394 0.662411 0.691561
"""


@pytest.mark.parametrize("row", TEXT.strip().splitlines())
def test_text(shared_data, row):
    protocol, gt, det, *expected = row.split()
    folder = shared_data / protocol.replace("totaltext", "totaltext_generated")
    result = score(protocol, *read_inputs(protocol, folder / f"{gt}.zip", folder / f"{det}.zip"))
    found = [result["precision"], result["recall"], result["hmean"]]
    assert found == pytest.approx(list(map(float, expected)), abs=1e-6)
