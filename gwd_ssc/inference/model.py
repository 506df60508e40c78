"""A trained model: its description, and a backend that runs its network."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gwd_ssc.data.detections import Detections
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.boxes import rescale_boxes
from gwd_ssc.inference.backend import Backend, Candidates, concatenate_candidates
from gwd_ssc.inference.config_keys import with_options
from gwd_ssc.inference.description import Description
from gwd_ssc.inference.onnx_backend import OnnxBackend, open_network
from gwd_ssc.inference.postprocessing import to_detections
from gwd_ssc.inference.preprocessing import network_inputs


class Model(NamedTuple):
    path: Path
    description: Description
    backend: Backend

    @property
    def batch_size(self) -> int:
        """How many images to give `detect` at once."""
        short_side, long_side = self.description.largest_scale
        return max(1, int(self.backend.batch_pixels // (short_side * long_side)))

    def detect(self, images: Sequence[np.ndarray]) -> list[Detections]:
        """What it finds in each (H, W, 3) RGB image, taken whole."""
        # Padding an image to the size of another would change its detections.
        by_shape = defaultdict(list)
        for index, image in enumerate(images):
            by_shape[image.shape].append(index)
        found: dict[int, Detections] = {}
        for alike in by_shape.values():
            for start in range(0, len(alike), self.batch_size):
                indices = alike[start : start + self.batch_size]
                proposed = self._propose([images[index] for index in indices])
                for index, candidates in zip(indices, proposed, strict=True):
                    found[index] = to_detections(candidates, self.description)
        return [found[index] for index in range(len(images))]

    def _propose(self, images: Sequence[np.ndarray]) -> list[Candidates]:
        """The candidates of all scales in each of several images of one shape, in its pixels."""
        by_image: list[list[Candidates]] = [[] for _ in images]
        for batch, size, (factor_x, factor_y) in network_inputs(images, self.description):
            for parts, candidates in zip(by_image, self.backend(batch, size), strict=True):
                boxes = rescale_boxes(candidates.boxes, 1 / factor_x, 1 / factor_y)
                parts.append(candidates._replace(boxes=boxes))
        return [concatenate_candidates(parts) for parts in by_image]


def is_exported(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".onnx"


def load_model(
    path: Path,
    config: Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    amp: bool | None = None,
) -> Model:
    """The arguments are those of `Detector`."""
    if not is_exported(path):
        from gwd_ssc.deploy.torch_backend import load_torch_model  # Only such a model needs torch.

        return load_torch_model(path, config, options or {}, device, bool(amp))
    if config:
        raise UserError(f"{path} describes its own network, and takes no config")
    network, description = open_network(path, device, amp)
    description = with_options(description, options or {}, exported=True)
    return Model(path, description, OnnxBackend(network, description.thresholds.score))
