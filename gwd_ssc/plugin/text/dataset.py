"""A dataset whose items are SADA's crops, and its sampler."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.datasets.transforms import LoadAnnotations
from mmengine.dataset import Compose
from mmengine.dist import get_dist_info, sync_random_seed
from mmengine.registry import DATA_SAMPLERS, DATASETS
from torch.utils.data import Dataset, Sampler

from gwd_ssc.data import image_size
from gwd_ssc.errors import UserError
from gwd_ssc.plugin.load_image import LoadImage
from gwd_ssc.plugin.text.crop import SADACrop
from gwd_ssc.sada.epoch import Crop, CropPlan, rank_order
from gwd_ssc.sada.mined import read_mined


@DATASETS.register_module()
class SADADataset(Dataset):
    """The crops of another dataset. Use it with `SADASampler`, which redraws them each epoch.

    Index `epoch × len + slot` names a crop, so workers need not be told the epoch.

    Args:
        dataset: a dataset of upright boxes, with no pipeline.
        pipeline: includes the `SADACrop` whose pyramid is planned for.
        negatives_per_positive: the paper's mix is 1 / 4. With 0 nothing is mined.
        negatives: the file of an earlier run's mined crops, in place of `NegativeMiningHook`.
        random_per_positive: crops from anywhere, which show the background with no mining.
        seek_text: with False, the positive crops are random ones too, as in the paper's TDA-C.
    """

    def __init__(
        self,
        dataset: dict[str, Any],
        pipeline: Sequence[dict[str, Any]],
        negatives_per_positive: float = 0.25,
        negatives: str | None = None,
        random_per_positive: float | None = None,
        seek_text: bool = True,
    ) -> None:
        self.images = DATASETS.build(dataset)
        self.pipeline = Compose(pipeline)
        crops = [step for step in self.pipeline.transforms if isinstance(step, SADACrop)]
        if len(crops) != 1:
            raise UserError(f"SADADataset's pipeline needs one SADACrop, and has {len(crops)}")
        self.cutter = crops[0]
        steps = [type(step) for step in self.pipeline.transforms]
        # Any other step before the crop would find the pixels and the labels at different scales.
        self.may_reduce = steps[:3] == [LoadImage, LoadAnnotations, SADACrop]
        self.ids: list[str] = []
        planned = []
        for index in range(len(self.images)):
            info = self.images.get_data_info(index)
            boxes = [one["bbox"] for one in info["instances"] if not one["ignore_flag"]]
            size = image_size(info["img_path"], info.get("exif", False))
            # float32 as in `LoadAnnotations`, so that both agree on what is in range.
            planned.append((size, np.array(boxes, np.float32).reshape(-1, 4).astype(np.float64)))
            self.ids.append(str(info["img_id"]))
        self.plan = CropPlan(self.cutter.pyramid, planned)
        self.negative_slots = round(len(self.plan) * negatives_per_positive)
        self.random_slots = round(len(self.plan) * (random_per_positive or 0))
        self.seek_text = seek_text
        self.negatives: list[Crop] | None = None if self.negative_slots else []
        if negatives:
            self.read_negatives(Path(negatives))

    @property
    def metainfo(self) -> dict[str, Any]:
        return self.images.metainfo

    def read_negatives(self, path: Path) -> None:
        left_out = getattr(self.images, "left_out", ())
        crops = read_mined(path, self.plan.pyramid, self.ids, left_out)
        self.negatives = [crops[k] for k in np.random.default_rng(0).permutation(len(crops))]

    def crop(self, index: int) -> Crop:
        epoch, slot = divmod(index, len(self))
        if slot < len(self.plan) and self.seek_text:
            return self.plan.crop(epoch, slot)
        if not len(self.plan) <= slot < len(self.plan) + self.negative_slots:
            return self.plan.random_crop(epoch, slot)
        if self.negatives is None:
            raise UserError(
                "SADADataset has no negative crops: add NegativeMiningHook to custom_hooks, "
                "or set negatives_per_positive=0"
            )
        turn = epoch * self.negative_slots + slot - len(self.plan)
        if not self.negatives:  # Mining found none, and the epoch's length is already fixed.
            return self.plan.crop(epoch + 1, turn % len(self.plan))
        return self.negatives[turn % len(self.negatives)]

    def load(self, crop: Crop) -> dict[str, Any]:
        results = {**self.images.get_data_info(crop.image), "sada_crop": crop[1:]}
        if self.may_reduce:
            size, _ = self.plan.images[crop.image]
            results["reduction"] = self.cutter.reduction(size)
        return self.pipeline(results)

    def __len__(self) -> int:
        return len(self.plan) + self.negative_slots + self.random_slots

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.load(self.crop(index))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))


@DATA_SAMPLERS.register_module()
class SADASampler(Sampler):
    """Shuffles the crops over the ranks, with the same share of negatives in each batch.

    Args:
        samples: in an epoch, over all ranks. The next epoch goes on where this one stopped. By
            default an epoch is one pass over the crops.
    """

    def __init__(
        self, dataset: SADADataset, seed: int | None = None, samples: int | None = None
    ) -> None:
        self.dataset = dataset
        self.rank, self.ranks = get_dist_info()
        self.seed = sync_random_seed() if seed is None else seed
        self._pass_length = len(self._pass(0))
        self._epoch_length = -(-samples // self.ranks) if samples else self._pass_length
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        first, start = divmod(epoch * self._epoch_length, self._pass_length)
        end = start + self._epoch_length
        passes = range(first, first + -(-end // self._pass_length))
        self.indices = np.concatenate([self._pass(number) for number in passes])[start:end]

    def _pass(self, number: int) -> np.ndarray:
        positives = len(self.dataset.plan)
        counts = positives, len(self.dataset) - positives
        slots = rank_order(*counts, (self.seed, number), self.rank, self.ranks)
        return slots + number * len(self.dataset)

    def __iter__(self) -> Iterator[int]:
        return iter(self.indices.tolist())

    def __len__(self) -> int:
        return len(self.indices)
