"""From an image file to results: `Detector` beside `inference_detector`, on each of `--models`.

Oriented models run on SSDD's test images and text models on ICDAR2015's. The times are on the first
few, and the scores, which show what `--amp` changes, on all.
"""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mmcv
import numpy as np
from harness import Inputs, Row, apart, check, gains_from_amp, once

from gwd_ssc import Detector, scoring
from gwd_ssc.data import Split, load_split
from gwd_ssc.engine.checkpoints import read_checkpoint
from gwd_ssc.inference.model_file import to_description

TIMED = {"dota": 40, "icdar2015": 10}
COMPARED = 5


def rows(inputs: Inputs) -> Iterator[Row]:
    has_amp = apart(gains_from_amp, inputs.device)
    for path in inputs.models:
        stock, expected = apart(stock_side, inputs, path)
        for amp in [False, True] if has_amp else [False]:
            ours, best, score = apart(our_side, inputs, path, amp, has_amp)
            kind = read_checkpoint(path)["stored"]["model"]["type"]
            # The stock R3Det reads its features at the transposed place.
            if not amp and kind != "R3Det":
                check(np.allclose(best, expected, atol=1e-3), "each image's best score")
            title = f"prediction, {kind}, an image, {'--amp' if amp else 'float32'}"
            yield Row(title, stock, ours, f"score {100 * score:.2f}" if has_amp else "")


def setting(inputs: Inputs, path: Path) -> tuple[dict[str, Any], str, Split]:
    checkpoint = read_checkpoint(path)
    if "rpn_head" in checkpoint["stored"]["model"]:
        return checkpoint, "icdar2015", load_split("icdar2015", inputs.data / "icdar2015", "test")
    return checkpoint, "dota", load_split("dota", inputs.data / "ssdd", "test")


def scale_of(checkpoint: dict[str, Any]) -> tuple[int, int]:
    description = to_description(checkpoint["stored"], Path())
    return tuple(description.scales[0] if description.scales else description.resize.scale)


def at_scale(inputs: Inputs, checkpoint: dict[str, Any], images: list[Any]) -> list[str]:
    """Copies to compare results on, which neither side resizes: they round it differently."""
    paths = [str(inputs.scratch / f"{number}.bmp") for number in range(COMPARED)]
    for image, path in zip(images, paths, strict=False):
        mmcv.imwrite(mmcv.imrescale(mmcv.imread(image), scale_of(checkpoint)), path)
    return paths


def our_side(
    inputs: Inputs, path: Path, amp: bool, is_scored: bool
) -> tuple[float, list[float], float]:
    checkpoint, protocol, split = setting(inputs, path)
    scales = checkpoint["stored"]["model"].get("test_scales")  # Stock tests at one scale.
    options = {"model.test_scales": scales[:1]} if scales else None
    detector = Detector(
        path, options=options, min_score=0, device=inputs.device, amp=amp, per_class=True
    )
    images, count = [record.image for record in split.records], TIMED[protocol]
    list(map(detector, images[-count // 2 :]))
    seconds, results = once(lambda: list(map(detector, images[:count])))
    best = [detector(file).scores.max(initial=0) for file in at_scale(inputs, checkpoint, images)]
    if not is_scored:
        return seconds / count, best, np.nan
    found = {
        record.id: scoring.Detections(result.polygons, result.scores, result.names)
        for record, result in zip(
            split.records, [*results, *detector.stream(images[count:])], strict=True
        )
    }
    scores = scoring.score(protocol, split.records, scoring.as_submitted(protocol, found))
    return seconds / count, best, scores.get("mAP", scores.get("hmean"))


def stock_side(inputs: Inputs, path: Path) -> tuple[float, list[float]]:
    from mmdet.apis import inference_detector, init_detector
    from mmengine import Config
    from stock import use_stock_parts

    checkpoint, protocol, split = setting(inputs, path)
    settings = copy.deepcopy(checkpoint["stored"])
    resize = {"type": "mmdet.Resize", "scale": scale_of(checkpoint), "keep_ratio": True}
    pipeline = [{"type": "LoadImageFromFile"}, resize, {"type": "mmdet.PackDetInputs"}]
    cfg = Config({key: settings[key] for key in ("model", "default_scope")})
    cfg.test_dataloader = {"dataset": {"pipeline": pipeline}}
    use_stock_parts(cfg.model)
    model = init_detector(cfg, palette="random", device=inputs.device)
    model.load_state_dict(checkpoint["state_dict"])

    def best(images: list[str]) -> list[float]:
        found = (inference_detector(model, image).pred_instances.cpu() for image in images)
        return [one.scores.numpy().max(initial=0) for one in found]

    images, count = [str(record.image) for record in split.records], TIMED[protocol]
    best(images[-count // 2 :])
    seconds = once(lambda: best(images[:count]))[0]
    return seconds / count, best(at_scale(inputs, checkpoint, images))
