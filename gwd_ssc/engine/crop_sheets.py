"""Pictures of what SADA feeds the network, like the paper's Fig. 1."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config, init_default_scope
from mmengine.registry import DATASETS, TASK_UTILS
from PIL import Image, ImageDraw

from gwd_ssc.data import read_image
from gwd_ssc.engine.data_settings import resolve_config
from gwd_ssc.engine.hooks import file_stem
from gwd_ssc.errors import UserError
from gwd_ssc.io.drawing import draw_polygons
from gwd_ssc.io.files import atomic_write
from gwd_ssc.io.levels import DEFAULT_RULE
from gwd_ssc.plugin.text.crop import CORNERS
from gwd_ssc.plugin.text.dataset import SADADataset
from gwd_ssc.plugin.text.parts import parts_of
from gwd_ssc.sada.epoch import Crop
from gwd_ssc.sada.parts import MIN_IOU, MIN_WIDTH

_LEVEL_COLOURS = ("orange", "deepskyblue", "magenta")
_WIDTH, _COLUMNS, _CAPTION = 1536, 3, 18
_PARTS_A_TEXT = 3  # Dozens of anchors can fit one text, and would hide it.


def write_sheets(cfg: Config, out: Path, images: int, epoch: int, negatives: str | None) -> int:
    """Write a sheet for each of the first images, and return how many."""
    resolve_config(cfg)
    if cfg.train_dataloader.dataset.type != "SADADataset":
        raise UserError("this config does not train with SADADataset")
    init_default_scope(cfg.default_scope)
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    if negatives:
        dataset.read_negatives(Path(negatives))
    count = min(images, len(dataset.ids))
    for image in range(count):
        positive = dataset.plan.crops_of(image, epoch)
        mined = [crop for crop in dataset.negatives or () if crop.image == image]
        crops = dict.fromkeys(positive, "positive") | dict.fromkeys(mined, "negative")
        with atomic_write(out / f"{file_stem(dataset.ids[image])}_crops.jpg") as path:
            _sheet(cfg.model, dataset, image, crops).save(path, quality=92)
    return count


def _sheet(model: Any, dataset: SADADataset, image: int, crops: dict[Crop, str]) -> Image.Image:
    info, pyramid = dataset.images.get_data_info(image), dataset.plan.pyramid
    size = dataset.plan.images[image][0]
    rule = info.get("pixel_rule", DEFAULT_RULE)
    overview = read_image(info["img_path"], info.get("exif", False), rule)
    for number, crop in enumerate(crops, 1):
        window = np.array([crop.x, crop.y] * 2) + np.array([0, 0, 1, 1]) * pyramid.crop_size
        window = (window / pyramid.factors(size)[crop.level]).clip(0, size * 2)
        colour = _LEVEL_COLOURS[crop.level % len(_LEVEL_COLOURS)]
        overview = draw_polygons(overview, [window[CORNERS]], colour, [str(number)])
    top = Image.fromarray(overview)
    top.thumbnail((_WIDTH, _WIDTH // 2))

    cell = _WIDTH // _COLUMNS
    rows = -(-len(crops) // _COLUMNS)
    sheet = Image.new("RGB", (_WIDTH, top.height + rows * (cell + _CAPTION)))
    sheet.paste(top, ((_WIDTH - top.width) // 2, 0))
    for position, (crop, kind) in enumerate(crops.items()):
        row, column = divmod(position, _COLUMNS)
        x, y = column * cell, top.height + row * (cell + _CAPTION)
        caption = f"{position + 1}: {kind}, scale {tuple(pyramid.scales[crop.level])}"
        ImageDraw.Draw(sheet).text((x + 2, y + 3), caption, "white")
        sheet.paste(
            _panel(model, dataset.load(crop), (cell - 4) / pyramid.crop_size), (x, y + _CAPTION)
        )
    return sheet


def _panel(model: Any, item: dict[str, Any], zoom: float) -> Image.Image:
    """One item of the training pipeline, with the parts that the RPN's anchors find in it."""
    sample = item["data_samples"]
    height, width = sample.img_shape
    generator = TASK_UTILS.build(model.rpn_head.anchor_generator)
    maps = [(-(-height // down), -(-width // across)) for across, down in generator.strides]
    anchors = torch.cat(generator.grid_priors(maps, device="cpu"))
    rgb = Image.fromarray(item["inputs"].flip(0).permute(1, 2, 0).numpy())
    picture = np.asarray(rgb.resize((round(width * zoom), round(height * zoom))))
    for texts, user, part_colour, colour in (
        (sample.ignored_instances, model.train_cfg.rpn.assigner, "cyan", "red"),
        (sample.gt_instances, model.train_cfg.rpn.sampler, "yellow", "lime"),
    ):
        if user.type.startswith("TextPart"):
            limits = user.get("part_iou", MIN_IOU), user.get("part_width", MIN_WIDTH)
            _, owners, parts = parts_of(anchors, texts, *limits)
            for owner in owners.unique():
                own = parts[owners == owner].numpy()
                own = own[:: -(-len(own) // _PARTS_A_TEXT)]
                picture = draw_polygons(picture, own[:, CORNERS] * zoom, part_colour)
        outlines = [piece.reshape(-1, 2) * zoom for text in texts.masks for piece in text]
        picture = draw_polygons(picture, outlines, colour)
    return Image.fromarray(picture)
