"""The registered datasets: `gwd_ssc.data` records in MMDetection's form."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from mmengine.dataset import BaseDataset
from mmengine.registry import DATASETS

from gwd_ssc import data
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.polygons import bounds, quadrilaterals, regions

# In square pixels. A smaller object has no shape to learn, and its box breaks box coders.
_SMALLEST_AREA = 0.5


def load_source(
    label_format: str,
    root: str,
    split: str,
    classes: Sequence[str] | None,
    subset: Sequence[float],
) -> data.Split:
    """Read a split, keeping the whole images whose names hash into `subset` of [0, 1)."""
    whole = data.load_split(label_format, root, split, classes)

    def chosen(record: data.Record) -> bool:
        name = record.tile.image_id if record.tile else record.id
        return subset[0] <= zlib.crc32(name.encode()) / 2**32 < subset[1]

    records = list(filter(chosen, whole.records))
    if not records:
        raise UserError(
            f"{root}: none of the {len(whole.records)} images of split {split!r} is in the subset "
            f"{tuple(subset)}. To train on all, set train_subset=0,1 val_split=None"
        )
    return replace(whole, records=records)


class PolygonDataset(BaseDataset):
    """One split of a dataset, as it was downloaded.

    Args:
        data_root: the folder that the download was unpacked into.
        split: 'train', 'val', 'trainval', 'test', or the name of a folder of your own.
        box_type: 'qbox' gives quadrilaterals; 'hbox' gives upright boxes and polygon masks.
        classes: in the order of their ids. By default the dataset's own, or those in its labels.
        subset: a fixed share of the images. (0, 0.9) and (0.9, 1) hold a tenth out.
        tiling: `sizes`, `overlap` and optionally `cache_dir`, to cut large images into tiles.
    """

    label_format: str

    def __init__(
        self,
        data_root: str,
        split: str,
        box_type: str = "qbox",
        classes: Sequence[str] | None = None,
        subset: Sequence[float] = (0, 1),
        tiling: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if box_type not in ("qbox", "hbox"):
            raise ValueError(f"box_type must be 'qbox' or 'hbox', got {box_type!r}")
        self.box_type = box_type
        self.tiling = tiling
        self.source: dict[str, Any] = {
            "label_format": self.label_format,
            "root": str(data_root),
            "split": split,
            "classes": classes or (kwargs.get("metainfo") or {}).get("classes"),
            "subset": tuple(subset),
        }
        super().__init__(**kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        split = load_source(**self.source)
        if not split.labelled and not self.test_mode:
            raise UserError(f"{self.source['root']}: split {self.source['split']!r} has no labels")
        # The metric sees only this, and reads the labels from it at their full precision.
        source = {**self.source, "classes": split.classes}
        protocol = data.LABEL_FORMATS[self.label_format].protocol
        protocol = protocol or ("dota" if self.box_type == "qbox" else "art")
        self._metainfo.update(classes=split.classes, source=source, protocol=protocol)
        if self.tiling:
            split = data.tile_split(split, **{"cache_dir": "work_dirs/tiles", **self.tiling})
        ids = {name: index for index, name in enumerate(split.classes)}
        return [self._describe(record, ids) for record in split.records]

    def _describe(self, record: data.Record, ids: dict[str, int]) -> dict[str, Any]:
        return {
            "img_id": record.id,
            "img_path": str(record.image),
            "exif": record.exif,
            "tile": record.tile and (*record.tile, *record.seams),
            "instances": [] if self.test_mode else self._instances(record, ids),
        }

    def _instances(self, record: data.Record, ids: dict[str, int]) -> list[dict[str, Any]]:
        polygons = record.polygons
        ignore = record.ignore | (shapely.area(regions(polygons)) < _SMALLEST_AREA)
        if self.box_type == "qbox":
            shapes = [{"bbox": q} for q in quadrilaterals(polygons).reshape(-1, 8).tolist()]
        else:
            shapes = [
                {"bbox": box, "mask": [np.resize(polygon, max(polygon.size, 6)).tolist()]}
                for box, polygon in zip(bounds(polygons).tolist(), polygons, strict=True)
            ]
        return [
            {**shape, "bbox_label": ids[label], "ignore_flag": int(flag)}
            for shape, label, flag in zip(shapes, record.labels, ignore, strict=True)
        ]


# The key in `LABEL_FORMATS` of each registered name.
DATASET_TYPES = {row.registered: name for name, row in data.LABEL_FORMATS.items()}
for _type, _name in DATASET_TYPES.items():
    _class = type(_type, (PolygonDataset,), {"label_format": _name, "__module__": __name__})
    # A global, so that a dataset can be pickled for a spawned worker.
    globals()[_type] = DATASETS.register_module(module=_class)
