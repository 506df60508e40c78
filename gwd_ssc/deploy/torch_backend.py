"""Running a network in PyTorch, from a model file or from a config and a checkpoint."""

import copy
import importlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config, ConfigDict, DefaultScope
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS
from torch import nn

from gwd_ssc.deploy.allowed_parts import SCOPES, vetted
from gwd_ssc.engine import precision, tuning
from gwd_ssc.engine.checkpoints import classes_of, read_checkpoint, write_model
from gwd_ssc.engine.config import load_config
from gwd_ssc.engine.data_settings import class_list
from gwd_ssc.engine.model_settings import (
    adopt_model_settings,
    describe_config,
    training_image_sizes,
)
from gwd_ssc.engine.setting_names import check_nested_key
from gwd_ssc.engine.stock_models import let_proposals_grow
from gwd_ssc.engine.weights import load_all_weights
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.scales import Size
from gwd_ssc.inference.backend import Candidates
from gwd_ssc.inference.config_keys import class_heads, with_options, without_training_parts
from gwd_ssc.inference.description import TEXT, Description
from gwd_ssc.inference.model import Model
from gwd_ssc.inference.model_file import blaming_file, to_description
from gwd_ssc.plugin.multiscale import MultiScale, blank_samples, to_candidates
from gwd_ssc.plugin.text.proposals import propose_texts

_BATCH_PIXELS = {"cpu": 1 << 20, "cuda": 1 << 23}


class TorchBackend:
    """With `amp`, the network computes in bfloat16 or, on an older GPU, in float16."""

    def __init__(self, network: Any, task: str, device: torch.device, amp: bool = False) -> None:
        self.network = network.to(device)
        self.task = task
        self.device = device
        self.amp = amp
        self.half_type = precision.half_type(device.type)
        self.batch_pixels = _BATCH_PIXELS[device.type]
        if let_proposals_grow(network):  # An image's limits must not follow its batch's.
            self.batch_pixels = 1
        if amp:  # Autocast would convert these again for every batch.
            for module in network.modules():
                if isinstance(module, nn.Conv2d | nn.Linear):
                    module.to(self.half_type)

    def __call__(self, batch: np.ndarray, size: Size) -> list[Candidates]:
        images = torch.from_numpy(batch).to(self.device)
        samples = blank_samples(len(batch), size)
        with torch.no_grad(), torch.autocast(self.device.type, self.half_type, self.amp):
            if self.task == TEXT:
                proposed = propose_texts(self.network, images, samples)
            elif isinstance(self.network, MultiScale):
                proposed = self.network.propose(images, samples)
            else:  # A stock detector runs its own NMS, and ours then finds nothing more.
                predicted = self.network.predict(images, samples, rescale=False)
                proposed = [sample.pred_instances for sample in predicted]
        candidates = [to_candidates(found) for found in proposed]
        if self.task != TEXT and any(found.boxes.shape[1] != 5 for found in candidates):
            raise UserError("prediction needs a detector of rotated boxes, or one with TextRoIHead")
        return candidates


def load_torch_model(
    path: Path,
    config: Path | Config | None,
    options: Mapping[str, Any],
    device: str | None = None,
    amp: bool = False,
) -> Model:
    """The model that `config` describes or, without one, that the file does."""
    chosen_device = _device_named(device)
    description, network = _load_network(path, config, options)
    precision.keep_geometry_in_float32(network)
    tuning.fold_for_inference(network.eval())
    return Model(path, description, TorchBackend(network, description.task, chosen_device, amp))


def write_model_file(
    path: Path, out: Path, config: Path | None, options: Mapping[str, Any]
) -> None:
    """Make a checkpoint, with its config if it is a stock one, into a .safetensors file."""
    description, network = _load_network(path, config, options)
    _vetted_network(path, description)
    write_model(out, network.state_dict(), description.to_dict())


def _load_network(
    path: Path, config: Path | Config | None, options: Mapping[str, Any]
) -> tuple[Description, nn.Module]:
    checkpoint = read_checkpoint(path)
    if config is None:
        description = _own_description(path, checkpoint, options)
        settings = _vetted_network(path, description)
    else:
        if not isinstance(config, Config):
            config = load_config(config, options, any_folder=True)
        description = _configured_description(path, checkpoint, config)
        settings = dict(description.model)
    importlib.import_module("mmdet.models")
    with blaming_file(path), DefaultScope.overwrite_default_scope(description.default_scope):
        network = MODELS.build(ConfigDict(settings))
    load_all_weights(network, checkpoint["state_dict"], path)
    return description, revert_sync_batchnorm(network)


def _device_named(name: str | None) -> torch.device:
    """Plain 'cuda' is the GPU that this rank has made current."""
    kind, _, index = (name or ("cuda" if torch.cuda.is_available() else "cpu")).partition(":")
    if kind not in _BATCH_PIXELS or not (index or "0").isdigit():
        raise UserError(f"the device must be cpu, cuda or cuda:N, got {name!r}")
    if kind == "cpu":
        return torch.device("cpu")
    if int(index or 0) >= torch.cuda.device_count():
        raise UserError(f"there is no device {name}: PyTorch sees {torch.cuda.device_count()} GPUs")
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


def _own_description(
    path: Path, checkpoint: Mapping[str, Any], options: Mapping[str, Any]
) -> Description:
    with blaming_file(path):
        stored = to_description(checkpoint["stored"], path)
    if stored is None:
        raise UserError(f"{path} does not describe its model: give its config too")
    _vetted_network(path, stored)  # Checking an option looks its section's type up.
    description = with_options(stored, options, exported=False)
    with DefaultScope.overwrite_default_scope(stored.default_scope):
        for key in options:
            check_nested_key(key, {"model": stored.model}, {"model": description.model})
    return description


def _configured_description(path: Path, checkpoint: Mapping[str, Any], cfg: Config) -> Description:
    classes = classes_of(checkpoint) or class_list(cfg.get("classes"))
    if not classes:
        raise UserError(f"{path} names no classes: add --cfg-options classes=[NAME,...]")
    cfg = copy.deepcopy(cfg)
    adopt_model_settings(cfg, checkpoint["stored"], path)
    description = describe_config(cfg, classes)
    for head in class_heads(description.model):
        if head["num_classes"] not in (None, len(classes)):
            raise UserError(f"{path} names {len(classes)} classes, not {head['num_classes']}")
        head["num_classes"] = len(classes)
    stored = checkpoint["stored"]
    # What validation chose holds unless the user has set another threshold.
    if stored.get("thresholds", {}).get("score") == description.thresholds.score:
        chosen = {key: stored.get(key) for key in ("class_scores", "validation")}
        description = replace(description, **chosen)
    return replace(description, image_sizes=training_image_sizes(cfg, stored))


def _vetted_network(path: Path, description: Description) -> dict[str, Any]:
    try:
        if description.default_scope not in SCOPES:
            raise ValueError(f"the scope {description.default_scope!r}")
        return vetted(without_training_parts(description.model))
    except ValueError as error:
        raise UserError(
            f"{path} asks for {error}, which a model file may not. Give its config, if you trust it"
        ) from None
