"""Runs inside a checkout: stock_tools.py PICTURE TEXT_PICTURE AERIAL_RUN TEXT_RUN CONFUSION_TOOL

It writes a checkpoint of each family before gwd_ssc is imported, and then gives our runs to the
stock tools. What each model finds in the picture goes into NAME.npy.
"""

import runpy
import sys
from pathlib import Path

import mmcv
import numpy as np
import torch
from families import FAMILIES, shrinking_options
from mmdet.apis import inference_detector, init_detector
from mmengine import Config, dump
from mmengine.runner.checkpoint import save_checkpoint
from mmrotate.apis import inference_detector_by_patches
from mmrotate.datasets import DOTADataset
from mmrotate.registry import DATASETS, MODELS, VISUALIZERS
from mmrotate.utils import register_all_modules


def save(name, sample):
    found = sample.pred_instances
    np.save(f"{name}.npy", np.column_stack([found.bboxes, found.scores, found.labels]))


def write_zoo_checkpoints(picture):
    for family, path in FAMILIES.items():
        cfg = Config.fromfile(f"configs/{path}")
        cfg.merge_from_dict(shrinking_options(cfg.filename))
        steps = cfg.test_dataloader.dataset.pipeline
        steps[:] = [step for step in steps if not step.type.endswith(("Annotations", "BoxType"))]
        for step in steps:
            step.update({key: (160, 160) for key in ("scale", "size") if key in step})
        torch.manual_seed(0)
        weights = MODELS.build(cfg.model).state_dict()
        meta = dict(dataset_meta=DOTADataset.METAINFO, cfg=cfg.pretty_text)
        save_checkpoint(dict(state_dict=weights, meta=meta), f"{family}.pth")
        model = init_detector(cfg, f"{family}.pth", palette="dota", device="cpu")
        save(family, inference_detector(model, picture))


def tool(name, *arguments):
    sys.argv = list(map(str, [name, *arguments]))
    return runpy.run_path(str(Path("tools/analysis_tools", name)), run_name="__main__")


def draw(model, image, result, name):
    """As image_demo.py and huge_image_demo.py do, which the wheel does not carry."""
    visualizer = VISUALIZERS.build(model.cfg.visualizer)
    visualizer.dataset_meta = model.dataset_meta
    visualizer.add_datasample("result", image, result, draw_gt=False, out_file=name)


def use_our_oriented_run(picture, run):
    config, image = run / "plain_config.py", mmcv.imread(picture)
    last = max(run.glob("epoch_*.pth"), key=lambda path: int(path.stem.removeprefix("epoch_")))
    model = init_detector(config, str(last), device="cpu")
    save("by path", inference_detector(model, picture))
    model = init_detector(config, str(run / "model.safetensors"), palette="dota", device="cpu")
    result = inference_detector(model, image)
    save("by array", result)
    draw(model, image, result, "drawn.jpg")
    nms = dict(type="nms_rotated", iou_threshold=0.1)
    side, twice = max(image.shape), np.hstack([image, image])
    save("by patches", inference_detector_by_patches(model, twice, [side], [side // 2], [1.0], nms))
    tool("get_flops.py", config, "--shape", 64)
    few = "train_dataloader.dataset.indices=2"
    tool("browse_dataset.py", config, "--not-show", "--output-dir", "browsed", "--cfg-options", few)


def count_confusions(run, script):
    """The upstream wheel's script fails on any detection, so `script` is the fork's mended one."""
    config = run / "plain_config.py"
    model = init_detector(config, str(run / "model.safetensors"), device="cpu")
    dataset = DATASETS.build(dict(model.cfg.test_dataloader.dataset, indices=2))
    paths = [dataset.get_data_info(index)["img_path"] for index in range(2)]
    results = [sample.to_dict() for sample in inference_detector(model, paths)]
    dump(results, "results.pkl")
    few = "test_dataloader.dataset.indices=2"
    functions = tool(script, config, "results.pkl", "confusion", "--cfg-options", few)
    np.save("confusion.npy", functions["calculate_confusion_matrix"](dataset, results))


def use_our_text_run(picture, run):
    model = init_detector(run / "plain_config.py", str(run / "model.safetensors"), device="cpu")
    save("text", inference_detector(model, mmcv.imread(picture)))


if __name__ == "__main__":
    picture, text_picture, aerial_run, text_run, confusion_tool = sys.argv[1:]
    register_all_modules()
    write_zoo_checkpoints(picture)
    assert "gwd_ssc" not in sys.modules
    use_our_oriented_run(picture, Path(aerial_run))
    count_confusions(Path(aerial_run), confusion_tool)
    use_our_text_run(text_picture, Path(text_run))
