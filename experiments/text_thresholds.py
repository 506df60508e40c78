"""Choose a text detector's test scales, τn and τc on its validation images.

usage: python experiments/text_thresholds.py CONFIG CHECKPOINT --scales 720x1280 360x640 \
           --cfg-options val_split=train val_subset=0.86,1
Train with the rest of the images (train_subset=0,0.86), so that these are unseen.
"""

import argparse
import itertools

import torch

from gwd_ssc import scoring
from gwd_ssc.cli.running import add_config_arguments, read_config

NMS_THRESHOLDS = (0.1, 0.3, 0.5, 0.7)
SCORE_THRESHOLDS = (0.5, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_config_arguments(parser)
    parser.add_argument("checkpoint")
    parser.add_argument("--scales", nargs="+", required=True, metavar="SHORTxLONG")
    args = parser.parse_args()
    cfg = read_config(args.config, args.cfg_options)
    if not cfg.val_split:
        parser.error("set val_split: thresholds are never chosen on the test split")

    from mmengine.structures import InstanceData

    from gwd_ssc.plugin.datasets import load_source
    from gwd_ssc.plugin.engine import build_test_runner
    from gwd_ssc.plugin.metric import detections_of

    cfg.test_dataloader = cfg.val_dataloader
    cfg.model.test_cfg.rcnn.score_thr = min(SCORE_THRESHOLDS)
    runner = build_test_runner(cfg, args.checkpoint)
    runner.prepare_test()
    model, meta = runner.model.eval(), runner.test_dataloader.dataset.metainfo
    candidates = {}
    with torch.no_grad():
        for data in runner.test_dataloader:
            batch = model.data_preprocessor(data)
            for image, sample in zip(batch["inputs"], batch["data_samples"], strict=True):
                candidates[sample.img_id] = {
                    scale: model.candidates(image, sample, [int(n) for n in scale.split("x")])
                    for scale in args.scales
                }

    truth, protocol = load_source(**meta["source"]).records, meta["protocol"]
    suppress = model.roi_head.postprocessor
    print(
        f"hmean on {len(truth)} images\n{'scales':24} τn \\ τc",
        *(f"{t:5}" for t in SCORE_THRESHOLDS),
    )
    choices = [c for n in (1, 2) for c in itertools.combinations(args.scales, n)]
    for scales, suppress.threshold in itertools.product(choices, NMS_THRESHOLDS):
        found = {}
        for image_id, by_scale in candidates.items():
            kept = suppress(InstanceData.cat([by_scale[scale] for scale in scales]))
            found[image_id] = detections_of(kept.to_dict(), meta["classes"])
        row = []
        for least in SCORE_THRESHOLDS:
            # NMS goes by falling score, so filtering after it equals filtering before it.
            sure = {key: one.take((one.scores > least).nonzero()[0]) for key, one in found.items()}
            row.append(
                scoring.score(protocol, truth, scoring.as_submitted(protocol, sure))["hmean"]
            )
        print(f"{' '.join(scales):24} {suppress.threshold:7}", *(f"{value:.3f}" for value in row))


if __name__ == "__main__":
    main()
