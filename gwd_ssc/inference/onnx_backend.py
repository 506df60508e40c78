"""Running an exported network on the fastest runtime that is installed."""

import importlib.metadata
import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from gwd_ssc.errors import UserError
from gwd_ssc.geometry.scales import Size
from gwd_ssc.inference.backend import Candidates
from gwd_ssc.inference.description import Description
from gwd_ssc.inference.model_file import blaming_file, stored_fields, to_description
from gwd_ssc.inference.runtimes import OnnxRuntimeNetwork, OpenVinoNetwork, gpu_providers

# In the order of the fields of `Candidates`. Only a text model has the last.
OUTPUTS = ("bboxes", "scores", "labels", "mask_probs")


class Network(Protocol):
    """An .onnx file in a runtime."""

    metadata: Mapping[str, str]

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The outputs by name."""


def open_network(path: Path, device: str | None, amp: bool | None) -> tuple[Network, Description]:
    """On a GPU if onnxruntime has a provider for one, else in OpenVINO, else in onnxruntime."""
    providers = gpu_providers(device)
    network: Network
    with blaming_file(path):
        if providers or not importlib.util.find_spec("openvino"):
            network = OnnxRuntimeNetwork(path, providers)
        else:
            network = OpenVinoNetwork(path, bfloat16=amp is not False)
        description = to_description(stored_fields(network.metadata, path), path)
    if description is None:
        raise UserError(f"{path} was not written by gwd-ssc export")
    return network, description


class OnnxBackend:
    """The graph takes one image at a time."""

    batch_pixels = 1

    def __init__(self, network: Network, score_threshold: float) -> None:
        self.network = network
        self.score_threshold = score_threshold

    def __call__(self, batch: np.ndarray, size: Size) -> list[Candidates]:
        return [self._run(image, size) for image in batch]

    def _run(self, image: np.ndarray, size: Size) -> Candidates:
        outputs = self.network(network_feed(image, size, self.score_threshold))
        return Candidates(*(outputs[name] for name in OUTPUTS if name in outputs))


def network_feed(image: np.ndarray, size: Size, score_threshold: float) -> dict[str, np.ndarray]:
    """The graph's inputs for one normalised and padded (3, H, W) image."""
    width, height = size
    return {
        "image": image[None],
        "size": np.array([height, width], np.float32),
        "threshold": np.array(score_threshold, np.float32),
    }
