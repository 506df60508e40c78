import numpy as np
import pytest

from gwd_ssc.data import Record
from gwd_ssc.scoring import Detections
from gwd_ssc.scoring.calibration import best_threshold, calibrate
from gwd_ssc.scoring.confusion import confusion_matrix


def box(place, width=40):
    return np.array([[0, 0], [width, 0], [width, 20], [0, 20]], float) + (100 * place, 0)  # noqa: RUF005


def record(labels, ignored=()):
    places = range(len(labels))
    ignore = np.isin(places, ignored)
    return Record("a", polygons=list(map(box, places)), labels=list(labels), ignore=ignore)


def found(*rows):
    """Each row is a polygon, a score and a class."""
    polygons, scores, labels = zip(*rows, strict=True)
    return Detections(list(polygons), np.array(scores), list(labels))


@pytest.mark.parametrize("seed", range(10))
def test_the_threshold_is_within_a_hundredth_of_the_best_f1(seed):
    random = np.random.default_rng(seed)
    scores = random.integers(10, 200, 300) / 200 + 0.001
    credit = (random.random(300) < scores).astype(float)
    credit[::17] = np.nan

    def f1(threshold):
        kept = credit[(scores >= threshold) & ~np.isnan(credit)]
        return 2 * kept.sum() / (len(kept) + 200)

    assert f1(best_threshold(scores, credit, 200)) >= 0.99 * max(map(f1, scores))


def test_each_class_gets_its_own_threshold_and_a_rare_one_the_common_one():
    truth = record(["car"] * 20 + ["bus"] * 20 + ["van"])
    cars = [(box(n), 0.9, "car") for n in range(20)] + [
        (box(50 + n), 0.7, "car") for n in range(30)
    ]
    buses = [(box(20 + n), 0.3, "bus") for n in range(20)]
    buses += [(box(90 + n), 0.1, "bus") for n in range(30)]
    detections = {"a": found(*cars, *buses)}
    chosen, scored = calibrate("dota", [truth], detections, ["car", "bus", "van"], ["class_scores"])
    assert chosen.class_scores == pytest.approx({"car": 0.8, "bus": 0.2, "van": 0.2}, abs=0.01)
    assert len(scored["a"]) == 100  # AP is scored on all.


def test_a_model_that_finds_nothing_true_hides_nothing():
    detections = {"a": found((box(9), 0.9, "car"))}
    chosen, _ = calibrate("dota", [record(["car"])], detections, ["car"], ["class_scores"])
    assert chosen.class_scores is None


@pytest.mark.parametrize("protocol", ["art", "icdar2015", "ctw1500", "cocotext"])
def test_text_gets_thresholds_that_remove_false_and_double_detections(protocol):
    words = [(box(n), 0.8, "text") for n in range(4)]
    doubles = [(box(n + 0.24), 0.79, "text") for n in range(4)]  # Two fifths lie on a word.
    words[3] = box(3), 0.6, "text"
    doubles[3] = box(9), 0.4, "text"
    detections = {"a": found(*words, *doubles)}
    chosen, kept = calibrate(
        protocol, [record(["text"] * 4)], detections, ["text"], ["score", "overlap"]
    )
    assert (chosen.quality, chosen.overlap, len(kept["a"])) == (1, 0.3, 4)
    assert chosen.score == pytest.approx(0.5, abs=0.01)


def test_the_confusion_matrix_counts_each_object_and_each_sure_detection_once():
    truth = record(["car", "car", "bus", "bus"], ignored=[3])
    detections = found(
        (box(0), 0.9, "car"),
        (box(0), 0.8, "bus"),  # The car is taken.
        (box(1), 0.7, "bus"),
        (box(2), 0.2, "bus"),  # Under its threshold.
        (box(3), 0.9, "car"),  # On an ignored label.
    )
    matrix = confusion_matrix([truth], [detections], ["car", "bus"], {"car": 0.1, "bus": 0.5})
    assert matrix.tolist() == [[1, 1, 0], [0, 0, 1], [0, 1, 0]]
