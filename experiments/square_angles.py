"""Measure the angle error of trained detectors, on generated near-squares and bars.

    python experiments/square_angles.py

GWD cannot see the angle of a square. The bars show whether a cure brings back the jump at the
boundary of the angle's range, which is upright.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw
from runs import Run, finish, spread
from ssdd_losses import loss_options

from gwd_ssc import Detector
from gwd_ssc.data import load_split
from gwd_ssc.synthetic.canvas import has_room, save, smooth_noise

SIZE, FINE, SEEDS = 160, 4, (0, 1, 2)
# Class: the range of its length, and of its aspect ratio.
SHAPES = {"square": ((24, 44), (1, 1.1)), "bar": ((36, 64), (3, 4))}
HEAD = "model.bbox_head"
IOU, SQUARE = {f"{HEAD}.loss_bbox.iou_weight": 1}, {f"{HEAD}.loss_bbox.square_weight": 0.5}
CODER = {f"{HEAD}.bbox_coder._delete_": True, f"{HEAD}.bbox_coder.type": "GaussianBoxCoder"}
ARMS = {
    "Smooth L1": loss_options("smooth_l1", weight=1),
    "GWD": {},
    "GWD, `iou_weight=1`": IOU,
    "GWD, `square_weight=0.5`": SQUARE,
    "GWD, `GaussianBoxCoder`, `iou_weight=1`": CODER | IOU,
    "GWD, `GaussianBoxCoder`, both": CODER | IOU | SQUARE,
}


def write_scenes(folder: Path, count: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    (folder / "labelTxt").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        mask, quads, lines = Image.new("L", (SIZE * FINE,) * 2), [], []
        for kind in rng.choice(list(SHAPES), 12):
            length, aspect = (rng.uniform(*limits) for limits in SHAPES[kind])
            outline = np.array(
                [-1 - 1j / aspect, 1 - 1j / aspect, 1 + 1j / aspect, -1 + 1j / aspect]
            )
            turned = outline * length / 2 * np.exp(1j * rng.uniform(0, np.pi))
            quad = np.column_stack([turned.real, turned.imag]) + rng.uniform(0, SIZE, 2)
            if has_room(quad, quads, SIZE):
                quads.append(quad)
                lines.append(" ".join(f"{value:.2f}" for value in quad.flat) + f" {kind} 0\n")
                ImageDraw.Draw(mask).polygon((quad * FINE - 0.5).ravel().tolist(), 255)
        grey = 70 + 30 * smooth_noise(rng, SIZE, 8) + 0.5 * np.asarray(mask.reduce(FINE))
        save(np.dstack([grey] * 3), folder / f"images/{number}.jpg", rng)
        (folder / f"labelTxt/{number}.txt").write_text("".join(lines))


def angle_errors(model: Path, root: Path) -> dict[str, float]:
    """Mean degrees, of each label's best-scoring detection with an IoU above 0.3."""
    detector, errors = Detector(model), defaultdict(list)
    for record in load_split("dota", root, "test").records:
        result = detector(record.image)
        found = shapely.polygons(np.reshape(result.polygons, (-1, 4, 2)))
        for quad, kind in zip(record.polygons, record.labels, strict=True):
            label = shapely.Polygon(quad)
            hits = np.flatnonzero(shapely.area(found & label) > 0.3 * shapely.area(found | label))
            if not len(hits):
                raise RuntimeError(f"{model} misses an object of {record.image}")
            angle = np.degrees(np.arctan2(*(quad[1] - quad[0])[::-1])) % 180
            period = 90 if kind == "square" else 180
            off = (np.degrees(result.boxes[hits[0], 4]) - angle) % period
            group = "upright bar" if kind == "bar" and abs(angle - 90) < 10 else kind
            errors[group].append(min(off, period - off))
    return {group: float(np.mean(errors[group])) for group in ("square", "bar", "upright bar")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/square_angles"))
    folder = parser.parse_args().work_dir
    root = folder / "data"
    write_scenes(root / "train", 400, seed=0)
    write_scenes(root / "test", 200, seed=1)
    print(f"| loss | near-squares | bars | bars within 10° of upright | AP75 |\n|{'---|' * 5}")
    for number, (name, options) in enumerate(ARMS.items()):
        options = {**options, "data_root": root, "test_evaluator.iou": "50:95"}
        runs = [
            Run(
                folder / f"{number}_seed{seed}", "demo_aerial", {**options, "randomness.seed": seed}
            )
            for seed in SEEDS
        ]
        finish(runs, lambda run: run.scores("test"))
        errors = [angle_errors(run.model, root) for run in runs]
        cells = [spread([one[group] for one in errors], digits=1) for group in errors[0]]
        cells.append(spread([run.scores("test")["AP75"] for run in runs]))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
