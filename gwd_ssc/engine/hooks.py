"""The hooks of the shipped configs."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import EMAHook, Hook
from mmengine.model import is_model_wrapper
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import nn

from gwd_ssc.data import image_size, read_image
from gwd_ssc.engine.checkpoints import read_checkpoint, write_model
from gwd_ssc.engine.config import overridden_keys, read_config_file
from gwd_ssc.engine.model_settings import describe_config, testing_settings_in
from gwd_ssc.engine.reporting import ReportHook
from gwd_ssc.engine.stock_configs import lifted_limits
from gwd_ssc.engine.work_folder import BEST_MODEL, MODEL_FILE
from gwd_ssc.errors import UserError
from gwd_ssc.inference.config_keys import with_options
from gwd_ssc.inference.description import TEXT, Description
from gwd_ssc.inference.model_file import to_metadata
from gwd_ssc.io.drawing import SHOWN_SCORE, draw_detections
from gwd_ssc.io.files import atomic_write
from gwd_ssc.io.levels import DEFAULT_RULE
from gwd_ssc.plugin.metric import detections_of
from gwd_ssc.scoring.calibration import Calibration

_SIZES_READ = 1000


def bare_model(runner: Runner) -> nn.Module:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def file_stem(image_id: object) -> str:
    """An image's id as one file name, and another for each id."""
    return re.sub(r'[%/\\:*?"<>|]', lambda found: f"%{ord(found[0]):02X}", str(image_id))


@HOOKS.register_module()
class ModelFileHook(Hook):
    """Describes the model in each checkpoint, and writes `model.safetensors` when training ends."""

    priority = "LOWEST"
    best: Path | None = None  # The file that `BestModelHook` has had written in this run.
    description: Description | None = None

    @master_only
    def before_train(self, runner: Runner) -> None:
        dataset = runner.train_dataloader.dataset
        classes = dataset.metainfo["classes"]
        try:
            description = describe_config(runner.cfg, classes)
        except UserError as error:
            runner.logger.warning(f"The model file will serve only for testing, since {error}")
            self.stored: dict[str, Any] = {"classes": list(classes)}
            return
        in_file = read_config_file(runner.given_cfg)
        users_keys = overridden_keys(runner.given_cfg, in_file)
        lifted = {k: v for k, v in lifted_limits(description.model).items() if k not in users_keys}
        measured = replace(
            with_options(description, lifted, exported=False),
            image_sizes=_image_sizes(dataset),
            config_settings=testing_settings_in(in_file),
        )
        self.description = measured
        self.stored = measured.to_dict()

    def write_best(self, runner: Runner, calibration: Calibration) -> None:
        """The present weights, with the thresholds that their validation chose."""
        if self.description is None:
            return
        stage = "model.test_cfg.rcnn" if self.description.task == TEXT else "model.test_cfg"
        chosen = {
            f"{stage}.score_thr": calibration.score,
            "model.roi_head.postprocessor.threshold": calibration.overlap,
        }
        options = {key: value for key, value in chosen.items() if value is not None}
        description = replace(
            with_options(self.description, options, exported=False),
            class_scores=calibration.class_scores,
            validation={"step": runner.iter, "quality": calibration.quality},
        )
        self.best = Path(runner.work_dir, BEST_MODEL)
        write_model(self.best, bare_model(runner).state_dict(), description.to_dict())

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["metadata"] = to_metadata(self.stored)

    @master_only
    def after_train(self, runner: Runner) -> None:
        losses = next((hook.losses for hook in runner.hooks if isinstance(hook, ReportHook)), [])
        # As in the checkpoints, an average takes the place of the last step's weights.
        averages = [hook.ema_model.module for hook in runner.hooks if isinstance(hook, EMAHook)]
        model = averages[0] if averages else bare_model(runner)
        path = Path(runner.work_dir, MODEL_FILE)
        weights, stored = model.state_dict(), self.stored
        if self.best:
            best = read_checkpoint(self.best)
            weights, stored = best["state_dict"], best["stored"]
        write_model(path, weights, {**stored, "losses": losses})
        runner.logger.info(f"Wrote {path}")


def _image_sizes(dataset: Any) -> dict[str, Any]:
    """From these, prediction tells a scene to be tiled from an image like the training ones."""
    images = getattr(dataset, "images", dataset)  # Those of a `SADADataset`'s crops.
    sampled = range(0, len(images), len(images) // _SIZES_READ + 1)
    sizes = sorted((image_size(images.get_data_info(i)["img_path"]) for i in sampled), key=max)
    return {"median": sizes[len(sizes) // 2], "longest": max(sizes[-1])}


@HOOKS.register_module()
class DrawHook(Hook):
    """Draws the detections from `score_thr` up on the test images, for `--show-dir`.

    `draw` and `test_out_dir` are the keys that the stock test.py sets.
    """

    def __init__(
        self,
        draw: bool = False,
        test_out_dir: str | None = None,
        score_thr: float = SHOWN_SCORE,
        limit: int | None = None,
    ) -> None:
        self.out_dir = Path(test_out_dir) if draw and test_out_dir else None
        self.score_thr = score_thr
        self.remaining = math.inf if limit is None else limit

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any, outputs: Any
    ) -> None:
        if self.out_dir is None:
            return
        classes = runner.test_evaluator.dataset_meta["classes"]
        for sample in outputs:
            if self.remaining <= 0:
                return
            self.remaining -= 1
            shown = sample.pred_instances[sample.pred_instances.scores >= self.score_thr]
            found = detections_of(shown.to_dict(), classes)
            rule = sample.get("pixel_rule", DEFAULT_RULE)
            image = read_image(sample.img_path, sample.get("exif", False), rule)
            scores = found.scores_or_ones()
            picture = draw_detections(image, found.polygons, scores, found.labels, classes)
            # The ending keeps a picture from replacing its source if --show-dir is the data folder.
            with atomic_write(self.out_dir / f"{file_stem(sample.img_id)}_detections.jpg") as path:
                picture.save(path, quality=92)
