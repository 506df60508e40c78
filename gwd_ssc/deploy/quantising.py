"""An exported network with 8-bit convolutions, calibrated and scored on the user's images."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gwd_ssc import data, scoring
from gwd_ssc.data.holdout import held_out_sources, source_of
from gwd_ssc.data.recognising import formats_that_fit
from gwd_ssc.errors import UserError
from gwd_ssc.inference.cutouts import plan_cutouts, read_cutout
from gwd_ssc.inference.description import TEXT, Description
from gwd_ssc.inference.model import Model
from gwd_ssc.inference.onnx_backend import network_feed
from gwd_ssc.inference.preprocessing import network_inputs
from gwd_ssc.inference.runtimes import import_onnxruntime
from gwd_ssc.inference.scenes import open_scene
from gwd_ssc.inference.split_scores import detect_split
from gwd_ssc.io.files import walk
from gwd_ssc.io.images import IMAGE_SUFFIXES

_CALIBRATION_IMAGES, _SCORED_IMAGES = 32, 200
_SURE_SCORE = 0.3


class Samples(NamedTuple):
    """The user's images. Without labels, the float model's own detections serve as `scored`'s."""

    calibration: Sequence[data.Record]
    scored: Sequence[data.Record]
    is_labelled: bool


def choose_samples(root: Path, classes: Sequence[str]) -> Samples:
    """Training images to calibrate on, and validation images to score on. Never test images."""
    if root.is_dir() and not formats_that_fit(root):
        paths = walk(root, IMAGE_SUFFIXES)
        if not paths:
            raise UserError(f"{root}: holds no images to calibrate on")
        records = [data.Record(str(path), path, exif=True) for path in paths]
        return Samples(
            _spread(records, _CALIBRATION_IMAGES), _spread(records, _SCORED_IMAGES), False
        )
    label_format = data.detect_format(root)
    splits = data.split_names(label_format, root)
    training = data.load_split(label_format, root, splits[0], classes).records
    if splits[0] == "train" and "val" in splits:
        validation = data.load_split(label_format, root, "val", classes).records
    else:
        held_out = held_out_sources(training)
        validation = [record for record in training if source_of(record) in held_out] or training
        training = [record for record in training if source_of(record) not in held_out]
    scored = _spread(validation, _SCORED_IMAGES)
    return Samples(_spread(training, _CALIBRATION_IMAGES), scored, True)


def write_int8(source: Path, target: Path, description: Description, samples: Samples) -> None:
    """Quantise the weights and inputs of the convolutions. Coordinates stay in float32."""
    import_onnxruntime()
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        feeds = _calibration_feeds(samples.calibration, description)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

    # It logs advice to optimise the graph first, which the exporter has done.
    logging.disable(logging.WARNING)
    try:
        quantization.quantize_static(
            source,
            target,
            Reader(),
            op_types_to_quantize=["Conv", "MaxPool"],
            per_channel=True,
            activation_type=quantization.QuantType.QInt8,
            # An output is quantised as the next convolution's input, after its sum and its ReLU.
            extra_options={
                "OpTypesToExcludeOutputQuantization": ["Conv"],
                "QuantizeBias": False,
                "ActivationSymmetric": True,
                "ForceQuantizeNoInputCheck": True,
            },
        )
    finally:
        logging.disable(logging.NOTSET)


def compare_scores(before: Model, after: Model, samples: Samples) -> str:
    """A sentence with each model's score."""
    protocol, measure = ("art", "hmean") if before.description.task == TEXT else ("dota", "mAP")
    found_before, found_after = (
        detect_split([model], samples.scored, protocol) for model in (before, after)
    )
    truth = data.whole_images(data.Split(list(samples.scored)))
    if not samples.is_labelled:
        truth = [_as_labels(image_id, found) for image_id, found in found_before.items()]
    if not any((~record.ignore).any() for record in truth):
        raise UserError("these images hold no object, so they cannot calibrate or score a model")
    score_before, score_after = (
        100 * scoring.score(protocol, truth, found)[measure]
        for found in (found_before, found_after)
    )
    if samples.is_labelled:
        images = f"{len(truth)} validation images"
        return f"On {images}, {measure} is {score_before:.2f} before and {score_after:.2f} in int8."
    images = f"{len(truth)} images with no labels"
    return f"On {images}, {measure} is {score_after:.2f} against the float model's detections."


def _spread(records: Sequence[data.Record], count: int) -> Sequence[data.Record]:
    step = max(1, len(records) / count)
    return [records[int(index * step)] for index in range(min(count, len(records)))]


def _calibration_feeds(
    records: Sequence[data.Record], description: Description
) -> Iterator[dict[str, np.ndarray]]:
    """One cutout of each image, with data in it, at each of the model's scales."""
    random = np.random.default_rng(0)
    for record in records:
        scene = open_scene(str(record.image), description.pixels)
        cutouts = plan_cutouts(scene.size, description)
        shuffled = (
            read_cutout(scene, cutouts[index]) for index in random.permutation(len(cutouts))
        )
        pixels = next((pixels for pixels in shuffled if pixels is not None), None)
        if pixels is not None:
            for batch, size, _ in network_inputs([pixels], description):
                yield network_feed(batch[0], size, description.thresholds.score)


def _as_labels(image_id: str, found: scoring.Detections) -> data.Record:
    """The unsure detections are don't-care, since the model may rightly drop or keep them."""
    unsure = found.scores_or_ones() < _SURE_SCORE
    return data.Record(image_id, None, list(found.polygons), found.labels, unsure)
