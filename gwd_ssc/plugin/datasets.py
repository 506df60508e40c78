"""The registered datasets: `gwd_ssc.data` records in MMDetection's form."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset
from mmengine.registry import DATASETS

from gwd_ssc import data
from gwd_ssc.data.holdout import held_out_sources, position_of, source_of
from gwd_ssc.data.learnable import learnable
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.polygons import bounds, quadrilaterals
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule

_TILE_CACHE = "work_dirs/tiles"
# The two subsets that `gwd_ssc.data.holdout` divides a split into.
HELD_OUT, KEPT = "held-out", "kept"


def load_source(
    label_format: str,
    root: str,
    split: str,
    classes: Sequence[str] | None,
    subset: Sequence[float] | str,
) -> data.Split:
    """Read the images of a split that are in `subset`; see `PolygonDataset`."""
    return _subset_of(data.load_split(label_format, root, split, classes), subset, root)


def _subset_of(whole: data.Split, subset: Sequence[float] | str, root: str) -> data.Split:
    sources = set(map(source_of, whole.records))
    if subset == HELD_OUT:
        chosen = held_out_sources(whole.records)
    elif subset == KEPT:
        chosen = sources - held_out_sources(whole.records)
    elif isinstance(subset, str) or len(subset) != 2:
        raise UserError(f"a subset is two numbers from 0 to 1, {HELD_OUT} or {KEPT}: got {subset}")
    else:
        chosen = {source for source in sources if subset[0] <= position_of(source) < subset[1]}
    records = [record for record in whole.records if source_of(record) in chosen]
    if not records:
        raise UserError(
            f"{root}: none of the {len(whole.records)} images of the split is in the subset "
            f"{subset}. To train on all, set train_subset=0,1 val_split=None"
        )
    return replace(whole, records=records)


def _at_most(split: data.Split, count: int | None) -> data.Split:
    """The tiles of one picture stay together. A choice with no object is not made."""
    if not count or len(split.records) <= count:
        return split
    sources = sorted(set(map(source_of, split.records)), key=lambda one: (position_of(one), one))
    chosen = set(sources[: max(1, count * len(sources) // len(split.records))])
    records = [record for record in split.records if source_of(record) in chosen]
    has_objects = any(not record.ignore.all() for record in records)
    return replace(split, records=records) if has_objects else split


class PolygonDataset(BaseDataset):
    """One split of a dataset, as it was downloaded.

    Args:
        data_root: the folder that the download was unpacked into.
        split: 'train', 'val', 'trainval', 'test', or the name of a folder of your own.
        box_type: 'qbox' gives quadrilaterals; 'hbox' gives upright boxes and polygon masks.
        classes: in the order of their ids. By default the dataset's own, or those in its labels.
        subset: a fixed share of the images, such as (0, 0.9); or 'held-out', a tenth that is
            spread over the classes; or 'kept', the rest. Copies of one picture stay together.
        tiling: `sizes`, and optionally `overlap` and `cache_dir`, to cut large images into tiles.
        pixels: `bands` and `limits`, for images of many bands or of more than 8 bits.
        at_most: a limit on the number of images, of which a fixed choice is then made.

    Attributes:
        left_out: the ids of the split's images that are not in `subset`.
    """

    label_format: str

    def __init__(
        self,
        data_root: str,
        split: str,
        box_type: str = "qbox",
        classes: Sequence[str] | None = None,
        subset: Sequence[float] | str = (0, 1),
        tiling: dict[str, Any] | None = None,
        pixels: dict[str, Any] | None = None,
        at_most: int | None = None,
        **kwargs: Any,
    ) -> None:
        if box_type not in ("qbox", "hbox"):
            raise ValueError(f"box_type must be 'qbox' or 'hbox', got {box_type!r}")
        self.box_type = box_type
        self.at_most = at_most
        self.tiling = tiling or {}
        self.pixel_rule = PixelRule.from_settings(pixels)
        self.left_out: set[str] = set()
        self.source: dict[str, Any] = {
            "label_format": self.label_format,
            "root": str(data_root),
            "split": split,
            "classes": classes or (kwargs.get("metainfo") or {}).get("classes"),
            "subset": subset if isinstance(subset, str) else tuple(subset),
        }
        super().__init__(**kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        root, name = self.source["root"], self.source["split"]
        whole = data.load_split(self.label_format, root, name, self.source["classes"])
        if not whole.labelled and not self.test_mode:
            raise UserError(f"{root}: split {name!r} has no labels")
        split = _subset_of(whole, self.source["subset"], root)
        split = _at_most(split, self.at_most)
        self.left_out = {r.id for r in whole.records} - {r.id for r in split.records}
        # The metric sees only this, and reads the labels from it at their full precision.
        source = {**self.source, "classes": split.classes}
        self._metainfo.update(classes=split.classes, source=source, protocol=self._protocol())
        class_ids = {name: index for index, name in enumerate(split.classes)}
        items = [self._item(record, class_ids) for record in self._tiled(split).records]
        instances = (instance for item in items for instance in item["instances"])
        if not self.test_mode and all(instance["ignore_flag"] for instance in instances):
            raise UserError(
                f"{root}: split {name!r} has nothing to learn from: it has no object, or each is "
                "ignored, has no area, or is too large for the tiles"
            )
        return items

    def _protocol(self) -> str:
        own = data.LABEL_FORMATS[self.label_format].protocol
        return own or ("dota" if self.box_type == "qbox" else "art")

    def _tiled(self, split: data.Split) -> data.Split:
        sizes, overlap = self.tiling.get("sizes"), self.tiling.get("overlap")
        if sizes is None and overlap is not None:
            raise UserError("tiling.overlap needs tiling.sizes")
        if sizes is None:
            return split
        cache = self.tiling.get("cache_dir", _TILE_CACHE)
        workers = self.tiling.get("workers")
        return data.tile_split(split, sizes, overlap, cache, workers, self.pixel_rule)

    def _item(self, record: data.Record, class_ids: dict[str, int]) -> dict[str, Any]:
        return {
            "img_id": record.id,
            "img_path": str(record.image),
            "exif": record.exif,
            # Cached tiles have been through the rule already.
            "pixel_rule": DEFAULT_RULE if self.tiling.get("sizes") else self.pixel_rule,
            "tile": record.tile and (*record.tile, *record.seams),
            "instances": self._instances(record, class_ids),
        }

    def _instances(self, record: data.Record, ids: dict[str, int]) -> list[dict[str, Any]]:
        polygons = record.polygons
        ignore = ~learnable(record)
        if self.box_type == "qbox":
            shapes = [{"bbox": q} for q in quadrilaterals(polygons).reshape(-1, 8).tolist()]
        else:
            shapes = [
                {"bbox": box, "mask": [np.resize(polygon, max(polygon.size, 6)).tolist()]}
                for box, polygon in zip(bounds(polygons).tolist(), polygons, strict=True)
            ]
        # A don't-care region has no class, and any id serves for it.
        return [
            {**shape, "bbox_label": ids.get(label, 0), "ignore_flag": int(flag)}
            for shape, label, flag in zip(shapes, record.labels, ignore, strict=True)
        ]


# The key in `LABEL_FORMATS` of each registered name.
DATASET_TYPES = {row.registered: name for name, row in data.LABEL_FORMATS.items()}
for _type, _name in DATASET_TYPES.items():
    _class = type(_type, (PolygonDataset,), {"label_format": _name, "__module__": __name__})
    # A global, so that a dataset can be pickled for a spawned worker.
    globals()[_type] = DATASETS.register_module(module=_class)
