"""Compare the ways to feed, train and suppress a text detector.

    python experiments/text_methods.py icdar2015 DATA_ROOT
    python experiments/text_methods.py generated

Arms train for about equal time, with one learning rate, on 86% of the training images. The rest
choose each run's τc, and τn where the kinds of NMS are compared. The tables are on the test split.
Stop it at any time. Copies started side by side share the work.
"""

import argparse
import statistics
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from runs import Run, finish, spread
from text_candidates import NMS_THRESHOLDS, SCORE_THRESHOLDS, Candidates

from gwd_ssc.cli.running import read_config
from gwd_ssc.engine.precision import uses_amp
from gwd_ssc.plugin.text.suppression import BoxNMS, MaskNMS
from gwd_ssc.synthetic import write_text

IOUS = (0.5, 0.7)
KINDS = {"Eq. 9": MaskNMS, "mask IoU": partial(MaskNMS, over="union"), "box IoU": BoxNMS}
HELD_OUT = {"train_subset": "0,0.86", "val_split": "train", "val_subset": "0.86,1", "workers": 0}
NO_SSC = {"model.roi_head.mask_head.loss_mask.shape_weight": 0}
WHOLE_RECIPE = "SADA + SSC"

_BRIEF_MINING = {"mining.max_images": 100}
_NO_MINING = {"train_dataloader.dataset.negatives_per_positive": 0}
_ON_TEXT = {"train_dataloader.dataset.seek_text": True}
# Name: the config, its options, the epochs, and the steps in just over a third of them.
ICDAR2015 = {
    WHOLE_RECIPE: ("mask_rcnn_r18_icdar2015", _BRIEF_MINING, 2, 175),
    "SADA": ("mask_rcnn_r18_icdar2015", _BRIEF_MINING | NO_SSC, 2, 175),
    "SADA without mining": ("mask_rcnn_r18_icdar2015", _NO_MINING | NO_SSC, 4, 275),
    "plain crops": ("mask_rcnn_r18_tda-c_icdar2015", _ON_TEXT, 6, 265),
    "plain multi-scale": ("mask_rcnn_r18_icdar2015_baseline", {}, 1, 200),
}


def icdar2015_arms(root: Path, folder: Path) -> dict[str, list[Run]]:
    arms = {}
    for name, (config, options, epochs, interval) in ICDAR2015.items():
        shared = {"data_root": root, "model.test_scales": "[(792,1408)]"}
        snapshots = {
            "type": "CheckpointHook",
            "by_epoch": False,
            "interval": interval,
            "save_optimizer": False,
            "filename_tmpl": "step_{}.pth",
        }
        shared |= {f"default_hooks.snapshots.{key}": value for key, value in snapshots.items()}
        options = shared | options | {"train_cfg.max_epochs": epochs}
        arms[name] = _seeded(folder, name, config, options, seeds=2)
    return arms


def generated_arms(folder: Path) -> dict[str, list[Run]]:
    root = folder / "data"
    for seed, (split, count) in enumerate({"train": 400, "test": 300}.items()):
        if not (root / split).exists():
            write_text(root / f"new_{split}", count, seed)
            (root / f"new_{split}").rename(root / split)
    return {
        name: _seeded(folder, name, "demo_text", {"data_root": root, **options}, seeds=3)
        for name, options in {WHOLE_RECIPE: {}, "SADA": NO_SSC}.items()
    }


def _seeded(folder: Path, name: str, config: str, options: dict[str, Any], seeds: int) -> list[Run]:
    stem = "_".join(name.lower().replace("+", "").split())
    return [
        Run(folder / f"{stem}_seed{seed}", config, HELD_OUT | options | {"randomness.seed": seed})
        for seed in range(seeds)
    ]


def _measure(run: Run, compare_nms: bool) -> dict[str, Any]:
    cfg = read_config(run.config, run.settings(work_dir=run.folder / "tests", log_level="ERROR"))

    def candidates(weights: Path, split: str) -> Candidates:
        scales = list(map(tuple, cfg.model.test_scales))
        return Candidates(cfg, str(weights), split, scales, uses_amp(cfg))

    def tuned(val: Candidates, postprocessor: Any) -> tuple[float, float]:
        found = val.suppressed(postprocessor)
        return max((val.hmean(found, least), least) for least in SCORE_THRESHOLDS)

    val, test = candidates(run.model, "val"), candidates(run.model, "test")

    def tested(postprocessors: list[Any]) -> list[float]:
        trials = {one: tuned(val, one) for one in postprocessors}
        best = max(trials, key=trials.get)
        found = test.suppressed(best)
        return [test.hmean(found, trials[best][1], iou) for iou in IOUS]

    scores = {"shipped": tested([val.postprocessor])}
    for name, kind in KINDS.items() if compare_nms else ():
        scores[name] = tested([kind(threshold) for threshold in NMS_THRESHOLDS])
    snapshots = {int(p.stem.removeprefix("step_")): p for p in run.folder.glob("step_*.pth")}
    curve, last = [], max(snapshots, default=0)
    for step, path in sorted(snapshots.items()):
        hmean, _ = tuned(val if step == last else candidates(path, "val"), val.postprocessor)
        curve.append((_share_of_time(run, step / last), hmean))
    return {"scores": scores, "curve": curve}


def _share_of_time(run: Run, share_of_steps: float) -> float:
    """Steps cost alike. Mining's share is by the clock, so only rough if the run was stopped."""
    mined = run.folder / "negative_crops.json"
    if not mined.exists():
        return share_of_steps
    files = next(run.folder.glob("mining/*.py")), mined, run.model
    start, middle, end = (path.stat().st_mtime for path in files)
    return 1 - (1 - share_of_steps) * (end - middle) / (end - start)


def print_tables(measured: dict[str, list[dict[str, Any]]]) -> None:
    def row(name: str, runs: list[dict[str, Any]], nms: str) -> str:
        by_iou = zip(*(run["scores"][nms] for run in runs), strict=True)
        return f"| {name} | {' | '.join(map(spread, by_iou))} |"

    columns = " | ".join(f"F at IoU {iou}" for iou in IOUS)
    print(f"\n| training | {columns} | CPU minutes |\n|---|---|---|---|")
    for name, runs in reversed(measured.items()):
        print(row(name, runs, "shipped"), f"{statistics.mean(r['minutes'] for r in runs):.1f} |")
    print(f"\n| NMS | {columns} |\n|---|---|---|")
    for name in reversed(KINDS):
        print(row(name, measured[WHOLE_RECIPE], name))


def plot_curves(measured: dict[str, list[dict[str, Any]]], path: Path) -> None:
    """A line for each run. It starts late where mining came first."""
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for colour, (name, runs) in enumerate(measured.items()):
        for seed, run in enumerate(runs):
            shares, hmeans = zip(*run["curve"], strict=True)
            minutes = [run["minutes"] * share for share in shares]
            axes.plot(minutes, hmeans, f"o-C{colour}", label=None if seed else name)
    axes.set(xlabel="CPU minutes of training", ylabel="validation F at IoU 0.5", xlim=(0, None))
    axes.legend(frameon=False)
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
    print(f"\nWrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", choices=["icdar2015", "generated"])
    parser.add_argument("root", type=Path, nargs="?")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/text_methods"))
    args = parser.parse_args()
    real, folder = args.data == "icdar2015", args.work_dir / args.data
    if real != bool(args.root):
        parser.error("give a root for icdar2015, and none for generated")
    arms = icdar2015_arms(args.root, folder) if real else generated_arms(folder)

    def results(run: Run) -> dict[str, Any]:
        return run.measured("results", partial(_measure, run, run in arms[WHOLE_RECIPE]))

    finish([run for runs in zip(*arms.values(), strict=True) for run in runs], results)
    measured = {name: list(map(results, runs)) for name, runs in arms.items()}
    print_tables(measured)
    if real:
        plot_curves(measured, folder / "text_curves.png")


if __name__ == "__main__":
    main()
