"""Each rule on cases worked out by hand, and AP against a slow, obvious reference."""

import numpy as np
import pytest
import shapely

from gwd_ssc.data import Record
from gwd_ssc.data.fields import rotated_box
from gwd_ssc.errors import UserError
from gwd_ssc.scoring import PROTOCOLS, Detections, score

TEXT_PROTOCOLS = [name for name, protocol in PROTOCOLS.items() if protocol.matching]


def strips(*spans):
    """Boxes ten pixels high, so that every ratio of areas is one of lengths."""
    return [np.array([[a, 0], [b, 0], [b, 10], [a, 10]], dtype=float) for a, b in spans]


def scored(protocol, words, found, ignored=(), scores=None, version=None, **options):
    polygons = strips(*words, *ignored)
    ignore = np.arange(len(polygons)) >= len(words)
    record = Record("a", None, polygons, ["ship"] * len(polygons), ignore, version=version)
    detections = Detections(strips(*found), scores and np.array(scores), ["ship"] * len(found))
    result = score(protocol, [record], {"a": detections}, **options)
    return pytest.approx(result.get("mAP", (result.get("precision"), result.get("recall"))))


def test_iou_must_be_over_the_threshold_except_in_cocotext():
    assert scored("dota", [(0, 10)], [(0, 5)]) == 0
    assert scored("dota", [(0, 10)], [(0, 5)], iou=0.49) == 1
    assert scored("icdar2015", [(0, 10)], [(0, 5)]) == (0, 0)
    assert scored("cocotext", [(0, 10)], [(0, 5)]) == (1, 1)


def test_dota_does_not_fall_back_to_a_free_label():
    words, found = [(0, 10), (2, 12)], [(0, 10), (0, 10)]
    assert scored("dota", words, found, ap="voc12") == 0.5
    assert scored("dota", words, found) == 6 / 11


def test_dota_does_not_count_detections_of_difficult_objects():
    found = [(20, 30), (20, 30), (50, 60), (0, 10)]
    assert scored("dota", [(0, 10)], found, ignored=[(20, 30)]) == 0.5


def test_voc07_misses_the_level_that_the_devkit_misses():
    words = [(20 * n, 20 * n + 10) for n in range(10)]
    assert scored("dota", words, words[:3]) == 3 / 11


def test_50_to_95_is_the_mean_of_ten_thresholds():
    assert scored("hrsc2016", [(0, 100)], [(0, 72)], iou="50:95") == 0.5


@pytest.mark.parametrize("protocol", TEXT_PROTOCOLS)
def test_text_is_scored_at_any_threshold(protocol):
    words, found = [(0, 100), (200, 300)], [(0, 65), (200, 275)]
    assert scored(protocol, words, found, matching="iou") == (1, 1)
    assert scored(protocol, words, found, matching="iou", iou=0.7) == (0.5, 0.5)


def test_a_class_with_no_labels_is_left_out_of_the_mean():
    record = Record("a", None, strips((0, 9)), ["buoy"], np.zeros(1, bool))
    found = Detections(strips((0, 9), (0, 9)), np.array([0.5, 0.9]), ["Buoy", "raft"])
    result = score("dota", [record], {"a": found}, ["raft", "buoy"])
    assert (result["mAP"], result["AP"]) == (1, {"buoy": 1})


def reference_ap(records, detections, name, threshold):
    ranked = sorted(
        (-value, record.id, index)
        for record in records
        for index, value in enumerate(detections[record.id].scores)
        if detections[record.id].labels[index] == name
    )
    by_id, taken, outcomes = {record.id: record for record in records}, set(), []
    for _, image_id, index in ranked:
        record, shape = by_id[image_id], shapely.Polygon(detections[image_id].polygons[index])
        iou = [
            (shape & other).area / (shape | other).area * (label == name)
            for other, label in zip(shapely.polygons(record.polygons), record.labels, strict=True)
        ]
        best = int(np.argmax(iou))
        if iou[best] <= threshold:
            outcomes.append(False)
        elif not record.ignore[best]:
            outcomes.append((image_id, best) not in taken)
            taken.add((image_id, best))
    precision = np.cumsum(outcomes) / np.arange(1, len(outcomes) + 1)
    total = sum(np.sum((np.array(r.labels) == name) & ~r.ignore) for r in records)
    return sum(precision[rank:].max() for rank in np.flatnonzero(outcomes)) / total


@pytest.mark.parametrize(("seed", "threshold"), [(0, 0.3), (1, 0.5), (2, 0.5), (3, 0.7)])
def test_ap_agrees_with_the_reference_on_crowded_scenes(seed, threshold):
    random = np.random.default_rng(seed)
    records, detections = [], {}
    for image_id in "abc":
        boxes = random.uniform([0, 0, 10, 10, 0], [60, 60, 30, 30, 3], (12, 5))
        near = np.tile(boxes, (3, 1)) + random.normal(0, [2, 2, 2, 2, 0.1], (36, 5))
        truth, found = (np.reshape([rotated_box(*b) for b in x], (-1, 4, 2)) for x in (boxes, near))
        labels = random.choice(["x", "y"], 12).tolist()
        records.append(Record(image_id, None, list(truth), labels, random.random(12) < 0.2))
        detections[image_id] = Detections(found, random.random(36), labels * 3)
    expected = {name: reference_ap(records, detections, name, threshold) for name in "xy"}
    assert 0 < min(expected.values()) < 1
    result = score("dota", records, detections, ap="voc12", iou=threshold)
    assert result["AP"] == pytest.approx(expected)


def test_icdar2015_sets_aside_what_is_over_half_in_one_dont_care_region():
    ignored = [(20, 30), (30, 40)]
    assert scored("icdar2015", [(0, 10)], [(0, 10), (22, 24)], ignored) == (1, 1)
    assert scored("icdar2015", [(0, 10)], [(0, 10), (25, 35)], ignored) == (0.5, 1)


def test_icdar2015_takes_the_first_detection_by_confidence_not_the_best():
    words, found = [(0, 10), (4, 14)], [(2, 12), (0, 10)]
    assert scored("icdar2015", words, found) == (0.5, 0.5)
    assert scored("mlt2017", words, found, scores=[0.1, 0.9]) == (1, 1)
    assert scored("cocotext", words, found) == (1, 1)


def test_ctw1500_follows_the_version_of_its_labels():
    words, found = [(0, 10), (2, 12)], [(0, 10), (0, 10)]
    assert scored("ctw1500", words, found, version=1) == (0.5, 0.5)
    assert scored("ctw1500", words, found, version=2) == (1, 1)


def test_cocotext_counts_illegible_words():
    assert scored("cocotext", [(0, 10)], [(0, 10)], ignored=[(20, 30)]) == (1, 0.5)


def test_deteval_credits_splits_and_merges():
    whole, halves = [(0, 100)], [(0, 48), (52, 100)]
    assert scored("icdar2013", whole, halves) == (0.8, 0.8)
    assert scored("icdar2013", halves, whole) == (1, 1)
    assert scored("totaltext", whole, halves) == (0.8, 0.8)
    assert scored("totaltext", halves, whole) == (0.8, 0.8)
    assert scored("icdar2015", whole, halves, matching="deteval") == (0.8, 0.8)
    assert scored("totaltext", whole, halves, matching="iou") == (0, 0)


def test_only_icdar2013_s_boxes_include_both_ends():
    assert scored("icdar2013", [(0, 9)], [(0, 7)]) == (1, 1)
    assert scored("icdar2015", [(0, 9)], [(0, 7)], matching="deteval") == (0, 0)


def test_totaltext_rounds_to_two_places_before_a_strict_test():
    assert scored("totaltext", [(0, 1000)], [(0, 704)]) == (0, 0)
    assert scored("totaltext", [(0, 1000)], [(0, 706)]) == (1, 1)


@pytest.mark.parametrize("protocol", TEXT_PROTOCOLS)
@pytest.mark.parametrize("matching", ["iou", "deteval"])
def test_sums_run_over_all_images_even_those_with_nothing(protocol, matching):
    one = (None, strips((0, 10)), ["text"], np.zeros(1, bool))
    records = [Record("found", *one), Record("missed", *one), Record("empty"), Record("false")]
    found = {"found": Detections(one[1]), "false": Detections(strips((0, 10), (20, 30)))}
    result = score(protocol, records, found, matching=matching)
    assert [result[key] for key in ("precision", "recall", "hmean")] == pytest.approx(
        [1 / 3, 1 / 2, 0.4]
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_degenerate_polygons_match_nothing_and_break_nothing(protocol):
    (good,) = strips((100, 110))
    odd = [np.array([[5.0, 5]]), np.array([[0.0, 0], [9, 9]]), strips((20, 30))[0][[0, 1, 3, 2]]]
    words = Record("a", None, [good, *odd], ["ship"] * 4, np.zeros(4, bool))
    found = Detections([good, *(polygon + 40 for polygon in odd)], None, ["ship"] * 4)
    options = {} if PROTOCOLS[protocol].matching else {"ap": "voc12"}
    result = score(protocol, [words], {"a": found}, **options)
    assert result.get("mAP", result.get("hmean")) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("protocol", "options", "cause"),
    [
        ("coco", {}, "unknown protocol"),
        ("dota", {"iou": 50}, "between 0 and 1"),
        ("dota", {"ap": "coco"}, "voc07 or voc12"),
        ("dota", {"matching": "iou"}, "applies to text"),
        ("dota", {"classes": ["plane"]}, "unknown class 'ship'"),
        ("dota", {"scores": [np.nan]}, "not finite"),
        ("art", {"iou": "50:95"}, "no AP"),
        ("icdar2013", {"iou": 0.7}, "no IoU threshold"),
    ],
)
def test_what_cannot_be_scored_is_refused(protocol, options, cause):
    with pytest.raises(UserError, match=cause):
        scored(protocol, [(0, 10)], [(0, 10)], **options)


def test_detections_of_an_unknown_image_are_refused():
    with pytest.raises(UserError, match="unknown image 'b'"):
        score("art", [Record("a")], {"b": Detections()})
