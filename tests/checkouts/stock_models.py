"""Runs inside a checkout: stock_models.py unchanged|components CONFIG..."""

import importlib
import sys

import cv2
import numpy as np
import torch
from mmengine import Config, init_default_scope
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import MODELS

CORNERS = [20, 30, 90, 20, 95, 50, 25, 60]


def sample(pipeline, rotated):
    cv2.imwrite("picture.png", np.random.randint(0, 255, (96, 128, 3), np.uint8))
    shape = dict(bbox=CORNERS) if rotated else dict(bbox=[20, 20, 95, 60], mask=[CORNERS])
    for step in pipeline:
        if "scale" in step:
            step["scale"] = (128, 128)
    instances = [dict(shape, bbox_label=0, ignore_flag=0)]
    item = Compose(pipeline)(dict(img_id=0, img_path="picture.png", instances=instances))
    return pseudo_collate([item])


def outputs(path):
    """The model's kinds of part, its losses on one picture, and its detections there."""
    cfg = Config.fromfile(path)
    init_default_scope(cfg.default_scope)
    rotated = cfg.default_scope == "mmrotate"
    cfg.model.backbone.update(depth=18, init_cfg=None)
    cfg.model.neck.in_channels = [64, 128, 256, 512]
    if "rcnn" not in cfg.model.test_cfg:
        cfg.model.test_cfg.update(score_thr=0, nms_pre=5)
    else:
        cfg.model.test_cfg.rcnn.update(score_thr=0, max_per_img=8)
        cfg.model.test_cfg.rpn.max_per_img = cfg.model.train_cfg.rpn_proposal.max_per_img = 8
    torch.manual_seed(0)
    np.random.seed(0)
    model = MODELS.build(cfg.model)
    batch = model.data_preprocessor(sample(cfg.train_dataloader.dataset.pipeline, rotated), True)
    total, losses = model.parse_losses(model(**batch, mode="loss"))
    total.backward()
    with torch.no_grad():
        (found,) = model.eval().test_step(sample(cfg.test_dataloader.dataset.pipeline, rotated))
    return model, {name: loss.item() for name, loss in losses.items()}, found.pred_instances


def unchanged(paths):
    before = list(map(outputs, paths))
    assert "gwd_ssc" not in sys.modules
    importlib.import_module("gwd_ssc.plugin")
    for (model, losses, found), again in zip(before, map(outputs, paths), strict=True):
        assert [type(m) for m in model.modules()] == [type(m) for m in again[0].modules()]
        assert losses == again[1]
        assert len(found) and all(torch.equal(found[key], again[2][key]) for key in found.keys())  # noqa: SIM118


def components(paths):
    for path in paths:
        model, losses, found = outputs(path)
        assert all(np.isfinite(loss) and loss >= 0 for loss in losses.values()), losses
        ours = {type(m).__name__ for m in model.modules() if "gwd_ssc" in type(m).__module__}
        masks = tuple(found.masks.shape[1:]) if "masks" in found else None
        print("RESULT", *sorted(ours), masks)


if __name__ == "__main__":
    {"unchanged": unchanged, "components": components}[sys.argv[1]](sys.argv[2:])
