"""Negative crop mining, as a stage that runs before training proper."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.datasets.transforms import PackDetInputs
from mmdet.models import BaseDetector
from mmengine import Config, MessageHub, MMLogger
from mmengine.dist import all_gather_object, barrier, get_dist_info, is_main_process
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from mmengine.visualization import Visualizer
from torch import nn
from tqdm import tqdm

from gwd_ssc.engine.hooks import bare_model
from gwd_ssc.engine.precision import half_type, uses_amp
from gwd_ssc.engine.runner import DetectorRunner
from gwd_ssc.engine.work_folder import MINED_CROPS, MINING_FOLDER
from gwd_ssc.plugin.multiscale import rescaled_image
from gwd_ssc.plugin.text.dataset import SADADataset
from gwd_ssc.sada.crops import negative_crops
from gwd_ssc.sada.epoch import Crop
from gwd_ssc.sada.mined import write_mined


@HOOKS.register_module()
class NegativeMiningHook(Hook):
    """Trains an RPN on the positive crops, and gives a `SADADataset` the crops that fool it.

    The RPN's run is in WORK_DIR/mining and the crops in WORK_DIR/negative_crops.json. A resumed
    run goes on from whichever of them it finds.

    Args:
        epochs: of RPN training.
        proposals: how many of the best to take at each level.
        more_than: the proposals that a crop must exceed at the finest level, and at the others.
        max_images: mine only this many images, chosen at random.
        warm_start: begin training proper from the RPN's weights, instead of discarding them.
    """

    # Before the hooks that start clocks and progress bars.
    priority = "HIGHEST"

    def __init__(
        self,
        epochs: int = 2,
        proposals: int = 300,
        more_than: Sequence[int] = (25, 10),
        max_images: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.epochs = epochs
        self.proposals = proposals
        self.more_than = more_than
        self.max_images = max_images
        self.warm_start = warm_start

    def before_train(self, runner: Runner) -> None:
        dataset = runner.train_dataloader.dataset
        if not isinstance(dataset, SADADataset) or dataset.negatives is not None:
            return
        path = Path(runner.work_dir, MINED_CROPS)
        mined = runner.cfg.get("resume") and path.exists()
        warm_start = self.warm_start and runner.iter == 0
        if warm_start or not mined:
            runner.logger.info(
                f"Training an RPN for {self.epochs} epoch(s), to mine negative crops"
            )
            rpn = self._train_rpn(runner)
            if warm_start:
                _copy_weights(rpn, bare_model(runner))
            if not mined:
                crops = self._mine(rpn, dataset, uses_amp(runner.cfg))
                if is_main_process():
                    write_mined(path, dataset.plan.pyramid, crops, dataset.ids)
                barrier()
            rpn.cpu()  # Its runner lives on in reference cycles, and would keep the GPU's memory.
        dataset.read_negatives(path)
        runner.logger.info(
            f"An epoch has {len(dataset.plan)} positive crops and {dataset.negative_slots} of the "
            f"{len(dataset.negatives or ())} negative ones in {path}"
        )

    def _train_rpn(self, runner: Runner) -> nn.Module:
        stage = _StageRunner.from_cfg(self._rpn_config(runner))
        stage.register_hook(_StartFrom(bare_model(runner)))
        stage.train()
        return bare_model(stage).eval()

    def _rpn_config(self, runner: Runner) -> Config:
        cfg = copy.deepcopy(runner.cfg)
        parts = ("data_preprocessor", "backbone", "neck", "rpn_head", "train_cfg", "test_cfg")
        cfg.model = {"type": "TextRPN", **{name: cfg.model.get(name) for name in parts}}
        for key in ("dataloader", "cfg", "evaluator"):
            cfg[f"val_{key}"] = cfg[f"test_{key}"] = None
        cfg.merge_from_dict(
            {
                "model.backbone.init_cfg": None,
                "model.test_cfg.rpn.nms_pre": max(1000, self.proposals),
                "model.test_cfg.rpn.max_per_img": self.proposals,
                "train_dataloader.dataset.negatives_per_positive": 0,
                "train_cfg.max_epochs": self.epochs,
                "work_dir": str(Path(runner.work_dir, MINING_FOLDER)),
                "experiment_name": "mining",
                # What an earlier run left here is only ever of use to `--resume`.
                "overwrite": True,
                "load_from": None,
                # With no FPN, the last stage does not reach the RPN.
                "find_unused_parameters": True,
            }
        )
        for name in ("model_file", "swa", "best_model", "time_budget"):
            cfg.default_hooks.pop(name, None)
        return cfg

    @torch.no_grad()
    def _mine(self, rpn: BaseDetector, dataset: SADADataset, amp: bool) -> list[Crop]:
        rank, ranks = get_dist_info()
        plan, load = dataset.plan, dataset.pipeline.transforms[0]
        pack = PackDetInputs(meta_keys=("ori_shape", "img_shape"))
        images = np.random.default_rng(0).permutation(len(plan.images))[: self.max_images]
        crops = []
        for image in tqdm(images[rank::ranks].tolist(), "mining", disable=rank > 0 or None):
            packed = pack(load(dataset.images.get_data_info(image)))
            batch = rpn.data_preprocessor({key: [value] for key, value in packed.items()})
            rng, size = np.random.default_rng(image), plan.images[image][0]
            for level, scale in enumerate(plan.pyramid.scales):
                inputs, sample = rescaled_image(
                    rpn, batch["inputs"][0], batch["data_samples"][0], scale
                )
                with torch.autocast(inputs.device.type, half_type(inputs.device.type), amp):
                    boxes = rpn.predict(inputs, [sample])[0].pred_instances.bboxes.cpu().numpy()
                enough, positives = self.more_than[min(level, 1)], plan.draw(image, level)
                found = negative_crops(plan.pyramid, level, boxes, positives, size, enough, rng)
                crops += [Crop(image, level, x, y) for x, y in found.tolist()]
        return sorted(crop for share in all_gather_object(crops) for crop in share)


class _StageRunner(DetectorRunner):
    """Runs inside another run, whose config is resolved already.

    MMEngine sends everything to the newest logger, message hub and visualiser that were asked for
    by name. This runner asks for none, so the outer run's stay the newest.
    """

    @classmethod
    def from_cfg(cls, cfg: Config) -> DetectorRunner:
        runner = super(DetectorRunner, cls).from_cfg(cfg)
        runner.given_cfg = cfg
        return runner

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        return MMLogger.get_current_instance()

    def build_message_hub(self, message_hub: Any = None) -> MessageHub:
        return MessageHub(self.experiment_name)

    def build_visualizer(self, visualizer: Any = None) -> Visualizer:
        backends = [{"type": "LocalVisBackend"}]
        return Visualizer(self.experiment_name, vis_backends=backends, save_dir=self.log_dir)


class _StartFrom(Hook):
    """Gives the RPN the detector's first weights, which may be a checkpoint's."""

    def __init__(self, detector: nn.Module) -> None:
        self.detector = detector

    def before_train(self, runner: Runner) -> None:
        if runner.iter == 0:
            _copy_weights(self.detector, bare_model(runner))


def _copy_weights(source: nn.Module, target: nn.Module) -> None:
    """Between an RPN and a two-stage detector, either way."""

    def shared(model: BaseDetector) -> nn.Module:
        head = model.rpn_head if hasattr(model, "rpn_head") else model.bbox_head
        return nn.ModuleList([model.backbone, head] + ([model.neck] if model.with_neck else []))

    shared(target).load_state_dict(shared(source).state_dict())
