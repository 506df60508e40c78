"""What one core of the training loader gives from large images, enlarged from real ones."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from harness import Inputs, Row, apart
from PIL import Image

from gwd_ssc.data import Record, load_split

IMAGES, PHOTO = 16, (4032, 3024)
SAMPLES, SAMPLES_UNCACHED = 400, 32


def rows(inputs: Inputs) -> Iterator[Row]:
    scenes = load_split("dota", inputs.data / "dota_scenes", "train").records[:IMAGES]
    for side in 1024, 4096:
        root = write_enlarged(scenes, inputs.scratch / str(side), (side, side), ".png")
        yield row(f"a view from {side} px PNG scenes", "retinanet_r18_recommended_custom", root)
    photos = load_split("icdar2015", inputs.data / "icdar2015", "train").records[:IMAGES]
    root = write_enlarged(photos, inputs.scratch / "photos", PHOTO, ".jpg")
    for config in "mask_rcnn_r18_recommended_custom", "mask_rcnn_r50_recommended_custom":
        yield row("a SADA crop from 12-megapixel JPEGs", config, root)


def row(work: str, config: str, root: Path) -> Row:
    cached, uncached = apart(loading_seconds, config, root)
    note = f"{1 / cached:.0f} a second on one core; {1 / uncached:.0f} if the image is not cached"
    return Row(f"loading {work}, `{config}`", None, cached, note)


def write_enlarged(records: list[Record], root: Path, size: tuple[int, int], suffix: str) -> Path:
    """A LabelMe folder. Noise gives the files the size, and so the cost, of a camera's."""
    folder, rng = root / "train", np.random.default_rng(0)
    folder.mkdir(parents=True)
    for record in records:
        with Image.open(record.image) as image:
            factors = np.divide(size, image.size)
            pixels = np.asarray(image.convert("RGB").resize(size))
        noise = rng.integers(-6, 7, (*pixels.shape[:2], 1), dtype=np.int16)
        noisy = Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))
        noisy.save(folder / f"{record.id}{suffix}", quality=92, compress_level=1)
        shapes = [
            {"label": label, "points": (polygon * factors).tolist(), "shape_type": "polygon"}
            for label, polygon in zip(record.labels, record.polygons, strict=True)
        ]
        labels = {"imagePath": f"{record.id}{suffix}", "shapes": shapes}
        (folder / f"{record.id}.json").write_text(json.dumps(labels))
    return root


def loading_seconds(config: str, root: Path) -> tuple[float, float]:
    """CPU seconds for a sample, once the images are cached and with no cache."""
    cached = training_set(config, root)
    for index in range(len(cached)):
        cached[index]
    uncached = training_set(config, root, "cache_gib=0")
    return seconds_a_sample(cached, SAMPLES), seconds_a_sample(uncached, SAMPLES_UNCACHED)


def training_set(config: str, root: Path, *options: str) -> Any:
    from gwd_ssc.cli.running import read_config

    cfg = read_config(config, [f"data_root={root}", "dataset_type=LabelMe", *options])
    import cv2
    import torch
    from mmengine import init_default_scope
    from mmengine.registry import DATASETS

    from gwd_ssc.engine.data_settings import resolve_config

    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    init_default_scope(cfg.default_scope)
    cfg.train_subset = (0, 1)
    resolve_config(cfg)
    dataset = cfg.train_dataloader.dataset
    if "negatives_per_positive" in dataset:
        dataset.negatives_per_positive = 0
    return DATASETS.build(dataset)


def seconds_a_sample(dataset: Any, count: int) -> float:
    indices = np.random.default_rng(0).integers(len(dataset), size=count).tolist()
    start = time.process_time()
    for index in indices:
        dataset[index]
    return (time.process_time() - start) / count
