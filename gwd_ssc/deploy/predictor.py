"""Running a trained detector on images in memory."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.structures import DetDataSample
from torch import nn

from gwd_ssc.deploy.loading import Trained
from gwd_ssc.engine import tuning
from gwd_ssc.plugin.metric import detections_of
from gwd_ssc.scoring import Detections

# The network's input pixels in one batch.
_BATCH_PIXELS = {"cpu": 1 << 20, "cuda": 1 << 23}


class Predictor:
    """Takes (H, W, 3) RGB arrays through the test pipeline and the model, as a test run does."""

    def __init__(self, trained: Trained, amp: bool = False) -> None:
        self.trained = trained
        self.amp = amp
        self.device = trained.model.data_preprocessor.device.type
        self.batch_size = max(1, int(_BATCH_PIXELS[self.device] // np.prod(trained.scale)))
        tuning.reuse_freed_memory()
        if amp:  # Autocast would convert these again for every batch.
            for module in trained.model.modules():
                if isinstance(module, nn.Conv2d | nn.Linear):
                    module.to(torch.float16 if self.device == "cuda" else torch.bfloat16)

    def __call__(self, images: Sequence[np.ndarray]) -> list[Detections]:
        prepared = list(map(self._prepare, images))
        # Padding an image to the size of another would change its detections.
        by_shape = defaultdict(list)
        for index, (pixels, _) in enumerate(prepared):
            by_shape[pixels.shape].append(index)
        found: dict[int, Any] = {}
        with torch.no_grad(), torch.autocast(self.device, enabled=self.amp):
            for alike in by_shape.values():
                for start in range(0, len(alike), self.batch_size):
                    batch = alike[start : start + self.batch_size]
                    inputs, samples = map(list, zip(*(prepared[i] for i in batch), strict=True))
                    done = self.trained.model.test_step({"inputs": inputs, "data_samples": samples})
                    found.update(
                        zip(batch, (s.pred_instances.to_dict() for s in done), strict=True)
                    )
        return [detections_of(found[index], self.trained.classes) for index in sorted(found)]

    def _prepare(self, image: np.ndarray) -> tuple[torch.Tensor, Any]:
        results = {"img": cv2.cvtColor(image, cv2.COLOR_RGB2BGR), "scale_factor": (1.0, 1.0)}
        results["img_shape"] = results["ori_shape"] = image.shape[:2]
        results = self.trained.pipeline(results)
        meta = {key: results[key] for key in ("ori_shape", "img_shape", "scale_factor")}
        return torch.from_numpy(results["img"]).permute(2, 0, 1), DetDataSample(metainfo=meta)
