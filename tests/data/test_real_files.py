"""Every real label file parses, to the counts that a plain grep gives."""

import pytest

from gwd_ssc.data import load_split
from gwd_ssc.data.formats import art, ctw1500, dota, hrsc2016, icdar2013, icdar2015, ucas_aod
from gwd_ssc.errors import Faults


@pytest.mark.parametrize(
    ("module", "path", "images", "objects", "ignored"),
    [
        (dota, "dota/train/labelTxt.zip", 1411, 98990, 5494),
        (dota, "dota/val/labelTxt.zip", 458, 28853, 1909),
        (ucas_aod, "ucas_aod", 2, 50, 0),
        (icdar2013, "icdar2013/Challenge2_Training_Task1_GT.zip", 229, 849, 0),
        (icdar2013, "icdar2013/Challenge2_Test_Task1_GT.zip", 233, 1095, 0),
        (icdar2013, "icdar2013/eval/gt.zip", 233, 1637, 542),
        (icdar2015, "icdar2015/eval/gt.zip", 500, 5230, 3153),
        (icdar2015, "icdar2015/ch4_training_localization_transcription_gt", 700, 8814, 5643),
        (icdar2015, "icdar2015/Challenge4_Test_Task4_GT", 200, 2279, 1417),
        (ctw1500, "ctw1500/test_labels_v1.zip", 500, 3068, 0),
        (ctw1500, "ctw1500/test_labels_v2.zip", 500, 3075, 387),
        (ctw1500, "ctw1500/train_label_v2_excerpt.xml", 1, 1, 0),
        (hrsc2016, "hrsc2016/FullDataSet", 6, 8, 0),
        (art, "art", 1, 1, 0),
    ],
)
def test_labels(shared_data, module, path, images, objects, ignored):
    faults = Faults()
    records = module.read_labels(shared_data / path, faults)
    assert not faults
    assert len(records) == images
    assert sum(len(record.polygons) for record in records) == objects
    assert sum(record.ignore.sum() for record in records) == ignored


@pytest.mark.parametrize(
    ("dataset", "root", "split", "images"),
    [
        ("dota", "ssdd", "train", 928),
        ("dota", "ssdd", "test", 232),
        ("dota1.0", "dota", "trainval", 5),
        ("icdar2015", "icdar2015", "train", 700),
        ("icdar2015", "icdar2015", "test", 200),
    ],
)
def test_splits(shared_data, dataset, root, split, images):
    loaded = load_split(dataset, shared_data / root, split)
    assert loaded.labelled and len(loaded.records) == images
