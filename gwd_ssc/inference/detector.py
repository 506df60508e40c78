"""The Python interface to trained models."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gwd_ssc.inference.ensemble import Ensemble
from gwd_ssc.inference.model import load_model
from gwd_ssc.shipped import find_config

StrPath = str | os.PathLike[str]


class Detector(Ensemble):
    """Finds objects or text in images of any size: `Detector("model.safetensors")("photo.jpg")`.

    Args:
        model: a .safetensors or .onnx file, or a checkpoint with `config`. Several are an ensemble.
        config: a config file or a shipped config's name, from which the network is built.
        options: settings to override, such as `{"tiling.sizes": [1024]}`.
        min_score: drop detections under this, in the place of the threshold that validation chose
            for each class. With 0, all are kept that the network lets through.
        device: by default the GPU, if there is one.
        amp: whether to compute in 16 bits. By default only OpenVINO does, where that is faster.
        per_class: keep a detection of each class on one object, as benchmarks score them.
    """

    def __init__(
        self,
        model: StrPath | Sequence[StrPath],
        config: StrPath | None = None,
        *,
        options: Mapping[str, Any] | None = None,
        min_score: float | None = None,
        device: str | None = None,
        amp: bool | None = None,
        per_class: bool = False,
    ) -> None:
        paths = [model] if isinstance(model, str | os.PathLike) else model
        config_path = find_config(Path(config)) if config else None
        models = [
            load_model(Path(p).expanduser(), config_path, options, device, amp) for p in paths
        ]
        super().__init__(models, min_score, per_class)
