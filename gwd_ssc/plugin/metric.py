"""The registered metric: `gwd_ssc.scoring` behind MMEngine's interface."""

import logging
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

from mmdet.structures.bbox import get_box_tensor
from mmengine.evaluator import BaseMetric
from mmengine.evaluator.metric import _to_cpu
from mmengine.logging import print_log
from mmengine.registry import METRICS

from gwd_ssc import data, scoring
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.boxes import box_corners
from gwd_ssc.io.files import atomic_write
from gwd_ssc.merging.duplicates import TILE_IOU
from gwd_ssc.plugin.datasets import load_source
from gwd_ssc.scoring.calibration import Calibration, calibrate

# MMEngine's name for gathering without files, which suits Gloo too. Its "cpu" writes them into the
# current folder, which several nodes need not share.
_THROUGH_THE_GROUP = "gpu"


def detections_of(predicted: Mapping[str, Any], classes: Sequence[str]) -> scoring.Detections:
    """A sample's `pred_instances`, which hold polygons or rotated boxes."""
    if "polygons" in predicted:
        polygons = predicted["polygons"]
    else:
        polygons = box_corners(get_box_tensor(predicted["bboxes"]).cpu().numpy())
    labels = [classes[label] for label in predicted["labels"].tolist()]
    return scoring.Detections(polygons, predicted["scores"].cpu().double().numpy(), labels)


def _record(image_id: str, place: Sequence[Any] | None) -> data.Record:
    """`place` is a sample's `tile`: the fields of a `Tile`, then its seams."""
    if not place:
        return data.Record(image_id)
    return data.Record(image_id, tile=data.Tile(*place[:4]), seams=tuple(place[4:]))


@METRICS.register_module()
class OfficialMetric(BaseMetric):
    """Scores whole images, as their submission would be scored. Tiles are merged first.

    Args:
        protocol: by default the dataset's own.
        out_dir: where to write the submission. When testing, the run's folder by default.
        merge_iou: the threshold of the NMS that merges tiles.
        ap, iou, matching: as for `gwd_ssc.scoring.score`.
        calibrate: the thresholds to choose on these images; see `gwd_ssc.scoring.calibration`.
    """

    def __init__(
        self,
        protocol: str | None = None,
        out_dir: str | None = None,
        merge_iou: float = TILE_IOU,
        prefix: str | None = None,
        collect_device: str = _THROUGH_THE_GROUP,
        ap: str | None = None,
        iou: float | str | None = None,
        matching: str | None = None,
        calibrate: Sequence[str] | None = None,
    ) -> None:
        super().__init__(collect_device, prefix or "official")
        self.protocol = protocol
        self.out_dir = out_dir
        self.merge_iou = merge_iou
        self.calibrate = calibrate
        self.calibration: Calibration | None = None
        self._has_warned = False
        given = {"ap": ap, "iou": iou, "matching": matching}
        self.options: dict[str, Any] = {k: value for k, value in given.items() if value is not None}
        self.evaluation: scoring.Evaluation | None = None  # The latest, on the first rank.

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            if "tile" not in sample:
                raise UserError("OfficialMetric needs 'tile' in the meta_keys of PackDetInputs")
            found = detections_of(sample["pred_instances"], self.dataset_meta["classes"])
            # Plain lists and dicts: MMEngine rebuilds the containers that it gathers.
            tile = sample["tile"] and list(sample["tile"])
            self.results.append({"id": sample["img_id"], "tile": tile, "found": found})

    def compute_metrics(self, results: list[dict[str, Any]]) -> dict[str, float]:
        protocol = self.protocol or self.dataset_meta["protocol"]
        classes = self.dataset_meta["classes"]
        seen = [_record(result["id"], result["tile"]) for result in results]
        found = scoring.merge_tiles(seen, {r["id"]: r["found"] for r in results}, self.merge_iou)
        if self.out_dir:
            path = scoring.write_submission(protocol, found, self.out_dir, classes)
            print_log(f"Wrote the submission {path}", "current")
        split = load_source(**self.dataset_meta["source"])
        if not split.labelled:
            print_log("This split has no labels, so there is no score.", "current")
            return {}
        truth = [record for record in data.whole_images(split) if record.id in found]
        if self.calibrate is not None:
            self.calibration, found = calibrate(protocol, truth, found, classes, self.calibrate)
        submitted = scoring.as_submitted(protocol, found)
        self.evaluation = scoring.evaluate(protocol, truth, submitted, classes, **self.options)
        result = self.evaluation.result
        print_log(f"\n{scoring.format_table(result)}", "current")
        unscored = [name for name in classes if name not in result.get("AP", classes)]
        if unscored and not self._has_warned:
            self._has_warned = True
            message = f"Not scored, since these images have none: {', '.join(unscored)}"
            print_log(message, "current", logging.WARNING)
        return {name: value for name, value in result.items() if isinstance(value, float)}


class SavePredictions(BaseMetric):
    """Pickles each image's `pred_instances` with its meta information, for `--out`."""

    def __init__(self, path: str) -> None:
        super().__init__(_THROUGH_THE_GROUP, prefix="saved")
        self.path = path

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        self.results.extend(_to_cpu(data_samples))

    def compute_metrics(self, results: list[dict[str, Any]]) -> dict[str, float]:
        with atomic_write(self.path) as temporary:
            temporary.write_bytes(pickle.dumps(results))
        return {}
