"""Run a text detector over a split once, and score many ways of suppressing what it proposed."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmengine import Config
from mmengine.runner import autocast
from mmengine.structures import InstanceData

from gwd_ssc import scoring
from gwd_ssc.deploy.testing import build_test_runner
from gwd_ssc.geometry.scales import Scale
from gwd_ssc.plugin.datasets import load_source
from gwd_ssc.plugin.metric import detections_of

NMS_THRESHOLDS = (0.1, 0.3, 0.5, 0.7)
SCORE_THRESHOLDS = (0.5, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97)


class Candidates:
    """Those of each image of the 'val' or 'test' `split`, at each of the `scales`."""

    def __init__(
        self, cfg: Config, checkpoint: str, split: str, scales: Sequence[Scale], amp: bool = False
    ) -> None:
        cfg = copy.deepcopy(cfg)
        cfg.test_dataloader = cfg[f"{split}_dataloader"]
        cfg.model.test_cfg.rcnn.score_thr = min(SCORE_THRESHOLDS)
        runner = build_test_runner(cfg, checkpoint)
        runner.prepare_test()
        model, self.meta = runner.model.eval(), runner.test_dataloader.dataset.metainfo
        self.postprocessor = model.roi_head.postprocessor
        self.truth = load_source(**self.meta["source"]).records
        self.scales, self.by_image = scales, {}
        with torch.no_grad(), autocast(enabled=amp):
            for data in runner.test_dataloader:
                batch = model.data_preprocessor(data)
                for image, sample in zip(batch["inputs"], batch["data_samples"], strict=True):
                    by_scale = {scale: model.candidates(image, sample, scale) for scale in scales}
                    self.by_image[sample.img_id] = by_scale

    def suppressed(
        self, postprocessor: Callable[[InstanceData], Any], scales: Sequence[Scale] = ()
    ) -> dict[str, scoring.Detections]:
        found, scales = {}, scales or self.scales
        for image_id, by_scale in self.by_image.items():
            kept = postprocessor(InstanceData.cat([by_scale[scale] for scale in scales]))
            found[image_id] = detections_of(kept.to_dict(), self.meta["classes"])
        return found

    def hmean(self, found: dict[str, scoring.Detections], least: float, iou: float = 0.5) -> float:
        """With τc = `least`. NMS goes by falling score, so filtering after it is as before it."""
        sure = {key: one.take((one.scores > least).nonzero()[0]) for key, one in found.items()}
        protocol = self.meta["protocol"]
        submitted = scoring.as_submitted(protocol, sure)
        return scoring.score(protocol, self.truth, submitted, iou=iou)["hmean"]
