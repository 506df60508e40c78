"""Choose a text detector's test scales, τn and τc on its validation images.

usage: python experiments/text_thresholds.py CONFIG CHECKPOINT --scales 720x1280 360x640 \
           --cfg-options val_split=train val_subset=0.86,1
Train with the rest of the images (train_subset=0,0.86), so that these are unseen.
Every set of up to three of the scales is tried.
"""

import argparse
import itertools

from text_candidates import NMS_THRESHOLDS, SCORE_THRESHOLDS, Candidates

from gwd_ssc.cli.running import add_config_arguments, read_config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_config_arguments(parser)
    parser.add_argument("checkpoint")
    parser.add_argument("--scales", nargs="+", required=True, metavar="SHORTxLONG")
    args = parser.parse_args()
    cfg = read_config(args.config, args.cfg_options)
    if not cfg.val_split:
        parser.error("set val_split: thresholds are never chosen on the test split")

    named = {name: tuple(map(int, name.split("x"))) for name in args.scales}
    candidates = Candidates(cfg, args.checkpoint, "val", list(named.values()))
    suppress = candidates.postprocessor
    print(
        f"hmean on {len(candidates.truth)} images\n{'scales':30} τn \\ τc",
        *(f"{t:5}" for t in SCORE_THRESHOLDS),
    )
    choices = [c for n in (1, 2, 3) for c in itertools.combinations(named, n)]
    for names, suppress.threshold in itertools.product(choices, NMS_THRESHOLDS):
        found = candidates.suppressed(suppress, [named[name] for name in names])
        row = (f"{candidates.hmean(found, least):.3f}" for least in SCORE_THRESHOLDS)
        print(f"{' '.join(names):30} {suppress.threshold:7}", *row)


if __name__ == "__main__":
    main()
