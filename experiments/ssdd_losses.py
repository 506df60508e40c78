"""Compare the regression losses, and R3Det's two ways to read features, on SSDD.

    python experiments/ssdd_losses.py DATA_ROOT [retinanet] [r3det] [schedule]

Each loss gets the better of two weights, by AP50:95 on the held-out training images after a short
run with seed 0. The tables are on the test split; `schedule` is that of those short runs. Stop it
at any time. Copies started side by side share the work.
"""

import argparse
from pathlib import Path
from typing import Any

from runs import HELD_OUT, Run, finish, print_table

SHORT, EPOCHS, SEEDS = 5, 12, (0, 1, 2)
# The weight that each loss is usually given. Four times that is the other one tried.
LOSSES = {
    "smooth_l1": (1, {"type": "mmdet.SmoothL1Loss", "beta": 1 / 9, "_delete_": True}),
    "eq6": (2, {"fun": "sqrt", "tau": 2, "normalize": False}),
    "log": (0.25, {"fun": "log", "tau": None, "normalize": False}),
    "normalised": (1.25, {"fun": "log", "tau": None, "normalize": True}),
}


class Study:
    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder = root, folder

    def retinanet(self, loss: str, weight: float, seed: int, epochs: int = EPOCHS) -> Run:
        options = loss_options(loss, weight)
        name = f"retinanet_{loss}_w{weight:g}"
        return self._run(name, "retinanet_r18_views_custom", options, seed, epochs)

    def r3det(self, loss: str, weight: float, seed: int, transposed: bool) -> Run:
        config = "smooth-l1_views" if loss == "smooth_l1" else "views"
        options = {
            "model.bbox_head_refine.0.loss_bbox.loss_weight": weight,
            "model.bbox_head_refine.0.frm_cfg.transposed": transposed,
        }
        name = f"r3det_{loss}_w{weight:g}" + "_transposed" * transposed
        return self._run(name, f"r3det_r18_{config}_custom", options, seed, EPOCHS)

    def tuned_weights(self) -> dict[str, float]:
        trials = {
            (loss, weight): self.retinanet(loss, weight, seed=0, epochs=SHORT)
            for loss, (usual, _) in LOSSES.items()
            for weight in (usual, 4 * usual)
        }
        finish(trials.values(), lambda run: run.scores("val"))
        scores = {key: run.scores("val")["AP50:95"] for key, run in trials.items()}
        for (loss, weight), score in scores.items():
            print(f"{loss}, weight {weight:g}: validation AP50:95 {score:.3f}")
        return dict(sorted(scores, key=scores.get))

    def _run(self, name: str, config: str, options: dict[str, Any], seed: int, epochs: int) -> Run:
        shared = {
            "data_root": self.root,
            **HELD_OUT,
            "randomness.seed": seed,
            "train_cfg.max_epochs": epochs,
            "test_evaluator.iou": "50:95",
        }
        return Run(self.folder / f"{name}_{epochs}e_seed{seed}", config, {**shared, **options})


def loss_options(loss: str, weight: float) -> dict[str, Any]:
    """The overrides that give a RetinaNet config this loss."""
    head, settings = "model.bbox_head", {**LOSSES[loss][1], "loss_weight": weight}
    options = {f"{head}.loss_bbox.{key}": value for key, value in settings.items()}
    if loss == "smooth_l1":
        # As in MMRotate's baseline: without the swap, an upright box has two far-apart targets.
        options |= {f"{head}.reg_decoded_bbox": False, f"{head}.bbox_coder.edge_swap": True}
    return options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("root", type=Path)
    parser.add_argument("parts", nargs="*", default=["retinanet", "r3det", "schedule"])
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/ssdd_losses"))
    args = parser.parse_args()
    study = Study(args.root, args.work_dir)
    weights = study.tuned_weights()
    if "retinanet" in args.parts:
        print_table({n: [study.retinanet(n, weights[n], s) for s in SEEDS] for n in LOSSES})
    if "r3det" in args.parts:
        arms = [("smooth_l1", False), ("normalised", False), ("normalised", True)]
        print_table(
            {
                n + ", transposed" * swap: [study.r3det(n, weights[n], s, swap) for s in SEEDS]
                for n, swap in arms
            }
        )
    if "schedule" in args.parts:
        print_table({n: [study.retinanet(n, weights[n], 0, SHORT)] for n in LOSSES})


if __name__ == "__main__":
    main()
