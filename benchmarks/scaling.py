"""Each command and function on a tiny input, on a usual one and on ten times that."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from harness import Inputs, Row, apart, duration, once, python, timed

from gwd_ssc.synthetic import write_aerial, write_text
from gwd_ssc.synthetic.mosaic import write_mosaic

IMAGES, SIDE = 200, 30_000

command = partial(python, "-m", "gwd_ssc")


def rows(inputs: Inputs) -> Iterator[Row]:
    yield Row("`gwd-ssc --help`", None, timed(partial(command, "--help"))[0])
    command("demo", "aerial", "--work-dir", inputs.scratch)
    model = inputs.scratch / "aerial/model.safetensors"
    yield from command_rows(inputs.scratch, model)
    yield from scene_rows(inputs.scratch, model)
    yield from apart(function_rows, inputs.device, model)


def growth(title: str, sizes: Sequence[int], seconds: Callable[[int], float]) -> Row:
    times = list(map(seconds, sizes))
    smaller = [f"{size:,}: {duration(time)}" for size, time in zip(sizes[:-1], times, strict=False)]
    return Row(title.format(f"{sizes[-1]:,}"), None, times[-1], "; ".join(smaller))


def command_rows(scratch: Path, model: Path) -> Iterator[Row]:
    sizes = 2, IMAGES, 10 * IMAGES
    write_aerial(scratch / "ships", IMAGES, seed=3)
    write_text(scratch / "words", IMAGES // 10, seed=3)
    for count in sizes:
        for split in "train", "test":
            link_copies(scratch / "ships", scratch / f"ships{count}" / split, count)

    def seconds(line: str, count: int) -> float:
        names = {"root": scratch / f"ships{count}", "model": model, "count": count}
        out = scratch / f"out{count}"
        words = [word.format(out=out, words=scratch, **names) for word in line.split()]
        return once(partial(command, *words))[0]

    configured = "--work-dir {out} --cfg-options data_root={root}"
    for title, line in (
        ("`check`, {} images", "check dota {root} --split train --out {out}"),
        ("`train`, {} images once", f"train demo_aerial {configured} train_cfg.max_epochs=1"),
        ("`test`, {} images", f"test demo_aerial {{model}} {configured}"),
        ("`predict`, {} files", "predict {model} {root}/test/images --out {out}/found"),
    ):
        yield growth(title, sizes, partial(seconds, line))
    line = "crops demo_text --images {count} --out {out} --cfg-options data_root={words} "
    yield growth("`crops`, {} images", (2, 20), partial(seconds, line + "train_split=words"))
    yield Row("`export`", None, once(partial(command, "export", model))[0])
    yield growth("`score`, {} objects in one image", (10, 2000, 20_000), partial(scoring, scratch))


def link_copies(source: Path, target: Path, count: int) -> None:
    for part in "images", "labelTxt":
        (target / part).mkdir(parents=True)
        files = sorted((source / part).iterdir())
        for number in range(count):
            file = files[number % len(files)]
            (target / part / f"{number}{file.suffix}").hardlink_to(file)


def scoring(scratch: Path, count: int) -> float:
    """Each object is found five times."""
    rng = np.random.default_rng(0)
    quads = np.tile(rng.uniform(0, 60 * count**0.5, (count, 2)), 4)
    quads += (0, 0, 30, 9, 26, 21, -4, 12)
    found = np.tile(quads, (5, 1)) + rng.normal(0, 2, (5 * count, 8))
    labels, submission = scratch / "a.txt", scratch / "Task1_ship.txt"
    np.savetxt(labels, quads, "%.1f " * 8 + "ship 0")
    np.savetxt(submission, np.column_stack([rng.random(len(found)), found]), "a" + " %.3f" * 9)
    return timed(partial(command, "score", "dota", "--gt", labels, "--det", submission))[0]


def scene_rows(scratch: Path, model: Path) -> Iterator[Row]:
    """Every tile has data, so none is skipped."""
    megabytes = []

    def seconds(side: int) -> float:
        scene = scratch / f"{side}.tif"
        apart(write_mosaic, scene, side, (side // 2048) ** 2, 0, True)
        line = "-m", "gwd_ssc", "predict", model, scene, "--out", scratch, "--format", "geojson"
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        child = subprocess.Popen([sys.executable, *map(str, line)], **silent)
        taken, (_, status, usage) = once(partial(os.wait4, child.pid, 0))
        if status:
            sys.exit(f"predict failed on {side} pixels")
        megabytes.append(usage.ru_maxrss / 1e3)
        return taken

    row = growth("`predict`, a GeoTIFF {} pixels square", (256, int(SIDE / 10**0.5), SIDE), seconds)
    peaks = ", ".join(f"{peak:,.0f}" for peak in megabytes)
    yield row._replace(note=f"{row.note}; peaks of {peaks} MB")


def function_rows(device: str, model: Path) -> list[Row]:
    import torch
    from boxes import clusters

    from gwd_ssc import Detector, ops

    torch.manual_seed(0)

    def nms(count: int) -> float:
        boxes, scores = (x.to(device) for x in clusters(count // 10, 10, 12 * count**0.5))
        return timed(partial(ops.rotated_nms, boxes, scores, 0.1), device)[0]

    def iou(count: int) -> float:
        a, b = (clusters(n, 1, 1024)[0].to(device) for n in (count, 1000))
        return timed(partial(ops.rotated_iou, a, b), device)[0]

    def masks(count: int) -> float:
        origins = torch.randint(int(100 * count**0.5), (count, 2)).tolist()
        patches, scores = torch.rand(count, 40, 160) > 0.3, torch.rand(count)
        return timed(partial(ops.mask_nms, patches, scores, 0.5, origins))[0]

    def stream(count: int) -> float:
        files = sorted(model.parent.glob("data/test/images/*"))
        images = [files[number % len(files)] for number in range(count)]
        return timed(lambda: list(detector.stream(images)), device)[0]

    detector = Detector(model, device=device)
    return [
        growth("`Detector.stream`, {} files", (1, IMAGES, 10 * IMAGES), stream),
        growth("`rotated_nms`, {} boxes", (10, 8000, 80_000), nms),
        growth("`rotated_iou`, {} × 1,000 boxes", (1, 1000, 10_000), iou),
        growth("`mask_nms`, {} masks", (3, 300, 3000), masks),
    ]
