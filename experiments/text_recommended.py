"""Train the recommended text config on all of ICDAR2015's training images, and test it.

python experiments/text_recommended.py DATA_ROOT [--seeds 0 1]
"""

import argparse
from pathlib import Path

from runs import Run, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("root", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/text_recommended"))
    args = parser.parse_args()
    options = {"dataset_type": "ICDAR2015", "data_root": args.root, "train_subset": "0,1"}
    options["model.test_cfg.rcnn.score_thr"] = 0.9  # Chosen on held-out training images.
    config = "mask_rcnn_r18_recommended_custom"
    runs = [
        Run(args.work_dir / f"seed{seed}", config, {**options, "randomness.seed": seed})
        for seed in args.seeds
    ]
    print_table({"recommended": runs}, ("hmean", "precision", "recall"))


if __name__ == "__main__":
    main()
