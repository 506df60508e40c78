"""Running an exported network in onnxruntime, inside the detector that it came from."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.structures import SampleList
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.engine.checkpoints import from_metadata, reading
from gwd_ssc.errors import UserError


class ExportedNetwork:
    """An .onnx file that `gwd-ssc export` wrote. It runs on the CPU."""

    def __init__(self, path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It would otherwise report to its maker.
        import onnxruntime  # An extra.

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Its idle threads would take the cores from the pre- and post-processing.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        with reading(path):
            self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            self.settings = from_metadata(self.session.get_modelmeta().custom_metadata_map, path)
        if not self.settings:
            raise UserError(f"{path} was not written by gwd-ssc export")
        self.outputs = [output.name for output in self.session.get_outputs()]

    def take_over(self, model: Any) -> None:
        """Leave `model` only its pre- and post-processing."""
        self.threshold = model.test_cfg.get("rcnn", model.test_cfg).score_thr
        model.propose = self.propose
        del model.backbone

    def propose(self, batch: Tensor, samples: SampleList) -> list[InstanceData]:
        return [self._run(image, s.img_shape) for image, s in zip(batch, samples, strict=True)]

    def _run(self, image: Tensor, size: tuple[int, int]) -> InstanceData:
        inputs = {
            "image": image[None].cpu().numpy(),
            "size": np.array(size, np.float32),
            "threshold": np.array(self.threshold, np.float32),
        }
        values = map(torch.from_numpy, self.session.run(self.outputs, inputs))
        return InstanceData(**dict(zip(self.outputs, values, strict=True)))
