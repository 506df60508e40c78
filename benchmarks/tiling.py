"""From raw DOTA images to the first batch, as whole processes.

The stock side runs `img_split.py`, and then its dataset on the tiles. The few real images at hand
are laid side by side to DOTA's usual sizes. Run as a script, this takes one side's first batch.
"""

import importlib.util
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Inputs, Row, check, once, python

STOCK_CONFIG = "configs/rotated_retinanet/rotated-retinanet-rbox-le90_r50_fpn_1x_dota.py"


def checkout() -> Path:
    return Path(importlib.util.find_spec("mmrotate").origin).parent / ".mim"


def rows(inputs: Inputs) -> Iterator[Row]:
    for count in 3, 60:
        root = inputs.scratch / str(count)
        write_images(inputs.data / "dota", root / "train", count)
        split = partial(
            python,
            checkout() / "tools/data/dota/split/img_split.py",
            *("--img-dirs", root / "train/images", "--ann-dirs", root / "train/labelTxt"),
            *("--sizes", 1024, "--gaps", 200, "--nproc", os.cpu_count()),
            *("--save-dir", root / "stock/trainval"),
        )
        stock = once(split)[0] + once(partial(python, __file__, "stock", root))[0]
        ours = once(partial(python, __file__, "ours", root))[0]
        tiles = [len(list(root.glob(pattern))) for pattern in ("stock/**/*.png", "ours/**/*.bmp")]
        check(tiles[0] == tiles[1], f"{tiles} tiles")
        yield Row(
            f"from {count} raw DOTA images to the first batch", stock, ours, f"{tiles[0]} tiles"
        )


def write_images(dota: Path, folder: Path, count: int) -> None:
    from PIL import Image

    from gwd_ssc.data import load_split, read_image

    records = load_split("dota1.0", dota, "val").records
    for part in "images", "labelTxt":
        (folder / part).mkdir(parents=True)
    for number, record in enumerate(records):
        pixels = read_image(record.image)
        repeats = round((2000 + 1000 * number) / len(pixels)), round(3000 / pixels.shape[1])
        Image.fromarray(np.tile(pixels, (*repeats, 1))).save(
            folder.parent / f"{number}.png", compress_level=1
        )
    for number in range(count):
        name, source = f"P{number:04}", number % len(records)
        (folder / f"images/{name}.png").hardlink_to(folder.parent / f"{source}.png")
        (folder / f"labelTxt/{name}.txt").write_bytes(Path(records[source].source).read_bytes())


def first_batch(side: str, root: str) -> None:
    from mmengine import Config, init_default_scope
    from mmengine.runner import Runner

    if side == "stock":
        from mmrotate.utils import register_all_modules

        register_all_modules()
        cfg = Config.fromfile(checkout() / STOCK_CONFIG)
        cfg.train_dataloader.dataset.data_root = f"{root}/stock"
    else:
        from gwd_ssc.cli.running import read_config
        from gwd_ssc.engine.data_settings import resolve_config

        options = [f"data_root={root}", "train_split=train", f"tiling.cache_dir={root}/ours"]
        resolve_config(cfg := read_config("retinanet_r50_1024_1x_dota", options))
        init_default_scope("mmrotate")
    next(iter(Runner.build_dataloader(cfg.train_dataloader)))


if __name__ == "__main__":
    first_batch(*sys.argv[1:])
