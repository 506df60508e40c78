"""Train the medium oriented detector on SSDD, at set scales: in full, and briefly with three seeds.

    python experiments/ssdd_recommended.py DATA_ROOT [--seeds 0 1 2]

The brief runs take about half the time of the Smooth L1 runs of ssdd_losses.py.
"""

import argparse
from pathlib import Path

from runs import HELD_OUT, Run, print_table

CONFIG, BRIEF, FULL = "retinanet_r18_recommended_custom", 5, 70


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("root", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="of the full runs")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/ssdd_recommended"))
    args = parser.parse_args()

    def run(epochs: int, seed: int) -> Run:
        options = {
            "data_root": args.root,
            **HELD_OUT,
            "randomness.seed": seed,
            "train_cfg.max_epochs": epochs,
            "image_scale": "768,768",
            "view_size": 256,
            "test_evaluator.iou": "50:95",
        }
        return Run(args.work_dir / f"{epochs}e_seed{seed}", CONFIG, options)

    for epochs, seeds in (FULL, args.seeds), (BRIEF, (0, 1, 2)):
        print_table({f"{epochs} epochs": [run(epochs, seed) for seed in seeds]})


if __name__ == "__main__":
    main()
