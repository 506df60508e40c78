"""Take configs through two training steps, a test pass and its metric.

    python experiments/every_config.py [CONFIG ...] [--log FILE]

Each runs on generated data in its dataset's original format, from random weights and with small
images, so the scores mean nothing. A config for your own data runs once on four formats.
"""

import argparse
import importlib
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.registry import DATA_SAMPLERS
from torch.utils.data import BatchSampler

from gwd_ssc.cli.running import hide_stack_warnings
from gwd_ssc.deploy.testing import build_test_runner
from gwd_ssc.engine.building import build_runner
from gwd_ssc.engine.config import load_config
from gwd_ssc.engine.data_settings import resolve_config
from gwd_ssc.plugin.datasets import DATASET_TYPES
from gwd_ssc.settings import sections_with
from gwd_ssc.shipped import find_config, shipped_configs
from gwd_ssc.synthetic.downloads import download, write_files

STEPS = 2
OWN_FORMATS = ["DOTAFolder", "YOLOOBB", "COCOPolygons", "LabelMe"]
SIZES = ("scale", "scales", "crop_size", "size", "test_scales", "sizes")
COUNTS = {"nms_pre": 50, "max_per_img": 10, "num": 16}


@DATA_SAMPLERS.register_module()
class OneBatch(BatchSampler):
    """Ends each epoch after one step, but states a length in which any warm-up fits."""

    def __iter__(self) -> Iterator[list[int]]:
        return islice(super().__iter__(), 1)

    def __len__(self) -> int:
        return 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("configs", nargs="*", help="files or shipped names (default: all shipped)")
    parser.add_argument("--log", type=Path, help="append here, and skip what passed in it")
    args = parser.parse_args()
    hide_stack_warnings()
    importlib.import_module("mmrotate.models")  # Once, and not in every fork.

    earlier = args.log.read_text().splitlines() if args.log and args.log.exists() else []
    passed = {line.split()[1] for line in earlier if line.startswith("ok ")}
    failed = False
    for path in map(find_config, args.configs or shipped_configs()):
        for name, overrides in variants(path):
            if name not in passed:
                line = run_in_fork(name, path, overrides)
                failed |= not line.startswith("ok ")
                print(line, flush=True)
                if args.log:
                    with args.log.open("a") as log:
                        print(line, file=log)
    return int(failed)


def variants(path: Path) -> list[tuple[str, dict[str, str]]]:
    cfg = Config.fromfile(path)
    if cfg.data_root is None and cfg.dataset_type == "auto":
        return [(f"{path.stem}:{kind}", {"dataset_type": kind}) for kind in OWN_FORMATS]
    return [(path.stem, {})]


def run_in_fork(name: str, path: Path, overrides: dict[str, str]) -> str:
    """The line to print. A failure's output goes to standard error."""
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "output.txt")

        def child() -> None:
            with output.open("w") as stream:
                for descriptor in (1, 2):
                    os.dup2(stream.fileno(), descriptor)
            print(run(load_config(path, overrides), Path(scratch)))

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        lines = output.read_text().splitlines() or [f"exit status {process.exitcode}"]
    if process.exitcode:
        print(*lines[-40:], sep="\n", file=sys.stderr)
    status = "FAILED" if process.exitcode else "ok"
    return f"{status:6} {name:60} {time.monotonic() - start:5.1f} s  {lines[-1]}"


def run(cfg: Config, folder: Path) -> str:
    generate_data(cfg, folder)
    cfg.merge_from_dict({"work_dir": str(folder / "run"), "load_from": None, "amp": False})
    resolve_config(cfg)
    shorten(cfg)
    shrink(cfg, folder)
    runner = build_runner(cfg)
    runner.train()
    if runner.iter != STEPS:
        raise RuntimeError(f"took {runner.iter} steps, not {STEPS}")

    model = str(folder / "run/model.safetensors")
    scores, note = build_test_runner(cfg, model).test(), ""
    submissions = [*folder.glob("run/*/*.zip"), *folder.glob("run/*/submission.json")]
    if not submissions:
        raise RuntimeError("testing wrote no submission")
    if not scores:
        cfg.test_dataloader.dataset.split = "train"
        scores, note = build_test_runner(cfg, model).test(), " (on train: test has no labels)"
    score = next(key for key in scores if key.endswith(("mAP", "hmean")))
    return f"{submissions[0].name}, {score} {scores[score]:.3f}{note}"


def generate_data(cfg: Config, folder: Path) -> None:
    for prefix in ("", "test_"):
        if kind := DATASET_TYPES.get(cfg.get(f"{prefix}dataset_type")):
            files = download(kind, ("train", "val", "test"), 2)
            cfg[f"{prefix}data_root"] = str(write_files(folder / kind, files))


def shorten(cfg: Config) -> None:
    """An epoch of one step, with no download, no worker and no checkpoint."""
    cfg.train_cfg.update(max_epochs=STEPS, val_interval=STEPS)
    batches = {"type": "OneBatch", "drop_last": False}
    cfg.train_dataloader.update(batch_size=2, batch_sampler=batches)
    cfg.model.backbone.init_cfg = None
    cfg.default_hooks.checkpoint = None
    for loader in sections_with(dict(cfg), "num_workers"):
        loader.update(num_workers=0, persistent_workers=False)
    for hook in sections_with(cfg.get("custom_hooks"), "epochs"):
        hook["epochs"] = 1


def shrink(cfg: Config, folder: Path) -> None:
    """Small images and few boxes, but some: random weights pass no threshold."""
    loaders = [cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader]
    for key in SIZES:
        for section in sections_with([loaders, cfg.model], key):
            section[key] = smaller(section[key])
    for tiling in sections_with(loaders, "overlap"):
        tiling.update(overlap=16, cache_dir=str(folder / "tiles"))
    for key, limit in COUNTS.items():
        for section in sections_with(cfg.model, key):
            section[key] = min(section[key], limit)
    for section in sections_with(cfg.model, "score_thr"):
        section["score_thr"] = 0.0


def smaller(size: Any) -> Any:
    """An eighth, down to 64 pixels. Ratios and anchor scales are under that already."""
    if isinstance(size, list | tuple):
        return type(size)(map(smaller, size))
    return max(size // 8, min(size, 64)) if isinstance(size, int) else size


if __name__ == "__main__":
    sys.exit(main())
