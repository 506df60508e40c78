import json
import shutil

import numpy as np
import pytest
import torch
from mmengine.registry import DATASETS
from mmrotate.structures import QuadriBoxes

from gwd_ssc.cli import main
from gwd_ssc.errors import UserError
from gwd_ssc.plugin.metric import OfficialMetric


def evaluate(options, predict, out_dir):
    """Score a detector that is given each item's own labels."""
    dataset = DATASETS.build(dict(options, pipeline=[]))
    metric = OfficialMetric(out_dir=str(out_dir))
    metric.dataset_meta = dataset.metainfo
    for index in range(len(dataset)):
        info = dataset.get_data_info(index)
        found = [one for one in info["instances"] if not one["ignore_flag"]]
        labels = torch.tensor([one["bbox_label"] for one in found], dtype=torch.long)
        metric.process(None, [dict(info, pred_instances=dict(predict(found), labels=labels))])
    return metric.evaluate(len(dataset))


def rotated(noise):
    generator = torch.Generator().manual_seed(0)

    def predict(found):
        quads = torch.tensor([one["bbox"] for one in found]).reshape(-1, 8)
        quads = quads + noise * torch.randn(len(found), 2, generator=generator).repeat(1, 4)
        boxes = QuadriBoxes(quads).convert_to("rbox").tensor
        return dict(bboxes=boxes, scores=torch.rand(len(found), generator=generator))

    return predict


def command_score(capsys, protocol, truth, out_dir):
    (submission,) = out_dir.iterdir()
    capsys.readouterr()
    assert main(["score", protocol, "--gt", str(truth), "--det", str(submission), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("noise", [0, 3])
def test_tiles_are_scored_as_whole_images_and_as_submitted(aerial_data, tmp_path, capsys, noise):
    tiling = dict(sizes=[128], overlap=96, cache_dir=tmp_path / "tiles")
    options = dict(type="DOTAFolder", data_root=aerial_data, split="train", tiling=tiling)
    result = evaluate(options, rotated(noise), tmp_path / "out")["official/mAP"]
    assert 0.2 < result < 0.95 if noise else result == pytest.approx(1)
    truth = aerial_data / "train/labelTxt"
    assert command_score(capsys, "dota", truth, tmp_path / "out")["mAP"] == result


def test_polygons_are_scored_as_submitted(shared_data, tmp_path, capsys):
    rng = np.random.default_rng(0)

    def predict(found):
        polygons = [np.reshape(one["mask"], (4, 2)) + rng.normal(0, 4, 2) for one in found]
        return dict(polygons=polygons, scores=torch.tensor(rng.random(len(found))))

    root = shared_data / "icdar2015"
    options = dict(type="ICDAR2015", data_root=root, split="test", box_type="hbox")
    result = evaluate(options, predict, tmp_path)["official/hmean"]
    assert 0.5 < result < 0.95
    truth = root / "Challenge4_Test_Task4_GT"
    assert command_score(capsys, "icdar2015", truth, tmp_path)["hmean"] == result


def test_a_split_with_no_labels_gives_a_submission_and_no_score(aerial_data, tmp_path):
    shutil.copytree(aerial_data / "test/images", tmp_path / "test/images")
    options = dict(
        type="DOTAFolder", data_root=tmp_path, split="test", classes=["a"], test_mode=True
    )
    assert evaluate(options, rotated(0), tmp_path / "out") == {}
    assert [path.suffix for path in (tmp_path / "out").iterdir()] == [".zip"]


def test_subsets_divide_the_images(aerial_data):
    def ids(subset):
        options = dict(type="DOTAFolder", data_root=aerial_data, split="train", subset=subset)
        dataset = DATASETS.build(options)
        return [dataset[index]["img_id"] for index in range(len(dataset))]

    assert sorted(ids((0, 0.5)) + ids((0.5, 1))) == ids((0, 1))
    with pytest.raises(UserError, match=r"none of the 8 images .* val_split=None"):
        ids((0, 0))
