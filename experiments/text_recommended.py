"""Train the medium text detector on all of ICDAR2015's training images, at set scales.

python experiments/text_recommended.py DATA_ROOT [--seeds 0 1]
"""

import argparse
from pathlib import Path

from runs import Run, print_table

BY_HAND = {
    "sada_scales": "[(1008,1792),(576,1024),(256,256)]",
    "sada_ranges": "[(0,60),(30,160),(120,None)]",
    "crop_size": 256,
    "model.test_scales": "[(1008,1792),(792,1408),(360,640)]",
    "train_cfg.max_epochs": 14,
    "train_dataloader.batch_size": 10,
    "train_dataloader.dataset.negatives_per_positive": 0.25,
    "mining.epochs": 1,
    "mining.max_images": 200,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("root", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/text_recommended"))
    args = parser.parse_args()
    options = {"dataset_type": "ICDAR2015", "data_root": args.root, "train_subset": "0,1"}
    options["model.test_cfg.rcnn.score_thr"] = 0.9  # Chosen on held-out training images.
    options |= BY_HAND
    config = "mask_rcnn_r18_recommended_custom"
    runs = [
        Run(args.work_dir / f"seed{seed}", config, {**options, "randomness.seed": seed})
        for seed in args.seeds
    ]
    print_table({"recommended": runs}, ("hmean", "precision", "recall"))


if __name__ == "__main__":
    main()
