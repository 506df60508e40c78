"""Time a config's training and testing beside the same network built from stock parts.

    python benchmarks/detectors.py CONFIG CHECKPOINT --cfg-options data_root=FOLDER

Needs a compiled mmcv. Each side is a fresh process that starts from CHECKPOINT (give '-' for
none) and takes the same batches from our dataset, so only the model's own steps are timed. The
stock side has MMEngine's Runner, which has no mixed precision on a CPU.
"""

import argparse
import copy
import itertools
import multiprocessing
import tempfile
import time
from typing import Any

from gwd_ssc.cli.running import add_config_arguments, read_config

RENAMED = {
    "RotatedRetinaNet": "mmdet.RetinaNet",
    "R3Det": "RefineSingleStageDetector",
    "FeatureRefinement": "FRM",
    "MultiScaleMaskRCNN": "MaskRCNN",
    "TextRoIHead": "StandardRoIHead",
    "RoIAlignExtractor": "SingleRoIExtractor",
    "TextPartSampler": "RandomSampler",
    "SparseMaxIoUAssigner": "mmdet.MaxIoUAssigner",
    "TextPartAssigner": "mmdet.MaxIoUAssigner",
    "GWDLoss": "GDLoss",
    "SSCMaskLoss": "CrossEntropyLoss",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add_config_arguments(parser)
    parser.add_argument("checkpoint")
    parser.add_argument("--steps", type=int, default=10)
    args = parser.parse_args()
    print(f"{'':16}{'training step':>22}{'test image':>22}")
    peer = None
    for side in ("stock", "gwd_ssc", "gwd_ssc --amp"):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            times = pool.apply(measure, (args, side))
        peer = peer or times
        cells = (f"{1000 * t:10.0f} ms {p / t:5.1f} x" for t, p in zip(times, peer, strict=True))
        print(f"{side:16}", *cells, flush=True)


def measure(args: argparse.Namespace, side: str) -> list[float]:
    cfg = read_config(args.config, args.cfg_options)
    import torch
    from mmengine.runner import Runner, autocast

    from gwd_ssc.plugin.checkpoints import read_checkpoint
    from gwd_ssc.plugin.engine import build_runner, build_test_runner
    from gwd_ssc.plugin.engine.config import complete

    cfg.merge_from_dict({"workers": 0, "amp": "amp" in side, "log_level": "ERROR"})
    cfg.randomness = {"seed": 0}
    if "test_scales" in cfg.model:  # Stock Mask R-CNN has one scale, which its pipeline sets.
        cfg.model.test_scales = cfg.model.test_scales[:1]
        cfg.train_dataloader.dataset.negatives_per_positive = 0
        resize = {"type": "Resize", "scale": tuple(cfg.model.test_scales[0]), "keep_ratio": True}
        if side == "stock":
            cfg.test_pipeline = [cfg.test_pipeline[0], resize, {"type": "PackDetInputs"}]
    with tempfile.TemporaryDirectory() as cfg.work_dir:
        if side == "stock":
            complete(cfg)
            use_stock_parts(cfg.model)
        runner = Runner.from_cfg(cfg) if side == "stock" else build_runner(cfg)
        runner.model.init_weights()
        if args.checkpoint != "-":
            runner.model.load_state_dict(read_checkpoint(args.checkpoint)["state_dict"])
        torch.save(runner.model.state_dict(), start := f"{cfg.work_dir}/start.pth")
        tester = runner
        if side != "stock":
            tester = build_test_runner(cfg, start)
            tester.prepare_test()
        wrapper = runner.build_optim_wrapper(runner.optim_wrapper)

        def timed(step: Any, loader: Any) -> float:
            batches = list(itertools.islice(loader, args.steps))
            for batch in batches[:2]:
                step(copy.deepcopy(batch))
            began = time.perf_counter()
            for batch in batches:
                step(batch)
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            return (time.perf_counter() - began) / len(batches)

        with torch.no_grad(), autocast(enabled=cfg.amp):
            testing = timed(tester.model.eval().test_step, tester.test_dataloader)
        model = runner.model.train()
        return [timed(lambda b: model.train_step(b, wrapper), runner.train_dataloader), testing]


def use_stock_parts(model: Any) -> None:
    from gwd_ssc.plugin.engine.config import sections

    rotated = "rpn_head" not in model
    if rotated:
        model.test_cfg.nms.type = "nms_rotated"
    else:
        model.test_cfg.rcnn.mask_thr_binary = 0.5
    for part in list(sections(model, "type")):
        kind = part["type"] = RENAMED.get(part["type"], part["type"])
        for key in ("test_scales", "postprocessor", "shape", "shape_weight", "window", "normalize"):
            part.pop(key, None)
        if kind == "mmdet.MaxIoUAssigner" and rotated:
            overlaps = "FakeRBboxOverlaps2D" if part.pop("horizontal") else "RBboxOverlaps2D"
            part["iou_calculator"] = {"type": overlaps}
        elif kind == "GDLoss":
            part.update(loss_type="gwd", fun="log1p", tau=0.0)
        elif kind == "SingleRoIExtractor":
            part["roi_layer"]["type"] = "RoIAlign"
        elif kind == "RandomSampler":
            part.setdefault("add_gt_as_proposals", False)
    if not rotated:
        model.roi_head.mask_head.loss_mask.use_mask = True


if __name__ == "__main__":
    main()
