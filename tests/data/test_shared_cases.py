"""Files shaped as public tools save them give their stated objects, with no format named."""

import json

import pytest
import shapely

from gwd_ssc.data import load_split, split_names
from gwd_ssc.scoring import read_inputs, score

CASES = """
    coco_cvat_masks coco_labelstudio coco_point_pairs coco_xywha cvat_xml dior_r dronevehicle fair1m
    geojson_labels labelme_groups labelme_ignore labelme_imagedata labelme_mask_shape
    labelstudio_json mmocr_json msra_td500 ppocrlabel rolabelimg soda_a yolo_task1_tiles
    yolo_yaml_paths
"""


@pytest.fixture
def cases(shared_data):
    path = shared_data.parent / "cases"
    if not path.is_dir():
        pytest.skip("needs ../shared/cases")
    return path


@pytest.mark.parametrize("name", CASES.split())
def test_objects(cases, name):
    root = cases / name
    expected = json.loads((root / "expected.json").read_text())
    for split_name in {expected["split"], split_names("auto", root)[0]}:
        records = load_split("auto", root, split_name).records
        assert len(records) == expected["images"]
        found = [
            (record.id, *one)
            for record in records
            for one in zip(record.labels, record.ignore, record.polygons, strict=True)
        ]
        for (*facts, polygon), wanted in zip(found, expected["objects"], strict=True):
            assert facts == [wanted["image"], wanted["class"], wanted["ignore"]]
            ours, theirs = shapely.Polygon(polygon), shapely.Polygon(wanted["polygon"])
            assert (ours & theirs).area / (ours | theirs).area > expected.get("min_iou", 0.995)


def test_scores(cases):
    root = cases / "yolo_task1_tiles"
    for folder, expected in json.loads((root / "expected.json").read_text())["score"].items():
        inputs = read_inputs("dota", root, root / folder, dataset="auto")
        assert score("dota", *inputs)["mAP"] == expected
