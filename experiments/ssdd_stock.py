"""Train MMRotate's Oriented R-CNN and RTMDet-R with GWD on SSDD, about ten CPU minutes each.

    python experiments/ssdd_stock.py DATA_ROOT

RTMDet-R starts from random weights, so that the study needs no host but Hugging Face.
"""

import argparse
from pathlib import Path

from runs import Run, print_table

CONFIGS = {
    "oriented_rcnn_r18_custom": {"train_cfg.max_epochs": 7},
    "rtmdet_tiny_custom": {"train_cfg.max_epochs": 9, "model.backbone.init_cfg": None},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("root", type=Path)
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/ssdd_stock"))
    args = parser.parse_args()
    shared = {"data_root": args.root, "test_evaluator.iou": "50:95"}
    arms = {name: [Run(args.work_dir / name, name, shared | own)] for name, own in CONFIGS.items()}
    print_table(arms)


if __name__ == "__main__":
    main()
