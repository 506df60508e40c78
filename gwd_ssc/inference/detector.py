"""The Python interface to trained models."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gwd_ssc.data import Record
from gwd_ssc.deploy.ensemble import common_classes
from gwd_ssc.deploy.loading import StrPath, default_device, load_model
from gwd_ssc.deploy.predictor import Predictor
from gwd_ssc.engine.config import load_config
from gwd_ssc.errors import UserError
from gwd_ssc.inference.result import Result
from gwd_ssc.inference.scenes import Source, open_scene
from gwd_ssc.inference.views import WHOLE, Tiling
from gwd_ssc.io.rasters import Georeference
from gwd_ssc.merging.duplicates import TILE_IOU
from gwd_ssc.scoring import Detections, merge_models, merge_tiles
from gwd_ssc.shipped import find_config


@dataclass
class _Job:
    """One image on its way: for each model, the views that held something."""

    source: Source
    found: list[list[tuple[Record, Detections]]]
    size: tuple[int, int] = (0, 0)
    georeference: Georeference | None = None
    views: int = 1
    error: UserError | None = None


class _View(NamedTuple):
    job: _Job
    model: int
    place: Record
    pixels: np.ndarray


@dataclass
class _Batch:
    views: list[_View] = field(default_factory=list)
    finished: list[_Job] = field(default_factory=list)  # Those with no view in a later batch.
    share: float = 0  # Of an image, for the progress.


class Detector:
    """Finds objects or text in images of any size: `Detector("model.safetensors")("photo.jpg")`.

    Args:
        model: a .safetensors or .onnx file, or a checkpoint with `config`. Several are an ensemble.
        config: a config file or a shipped config's name, in place of the file's own description.
        options: settings to override, such as `{"tiling.sizes": [1024]}`.
        min_score: drop detections under this. The model's own threshold applies first.
        device: by default the GPU, if there is one.
        amp: float16 on a GPU, bfloat16 on the CPU.
    """

    def __init__(
        self,
        model: StrPath | Sequence[StrPath],
        config: StrPath | None = None,
        *,
        options: Mapping[str, Any] | None = None,
        min_score: float = 0.0,
        device: str | None = None,
        amp: bool = False,
    ) -> None:
        paths = [model] if isinstance(model, str | os.PathLike) else model
        cfg = load_config(find_config(Path(config)), options) if config else None
        options = None if config else options
        self._models = [load_model(p, cfg, options, device or default_device()) for p in paths]
        self.classes = common_classes(self._models)
        self.min_score = min_score
        self._tilings = list(map(Tiling.of, self._models))
        self._predictors = [Predictor(trained, amp) for trained in self._models]

    def __call__(self, image: Source) -> Result:
        """`image` is a path, a PIL image, or an (H, W, 3) RGB array. Raises `UserError`."""
        (outcome,) = self.stream([image])
        if isinstance(outcome, UserError):
            raise outcome
        return outcome

    def stream(
        self, images: Iterable[Source], progress: Callable[[float], object] | None = None
    ) -> Iterator[Result | UserError]:
        """Each image's result in order, or why it is unreadable. The work is batched across them.

        `progress` is called with the share of an image that was done since its last call.
        """
        for batch in _read_ahead(self._batches(images)):
            for index, predictor in enumerate(self._predictors):
                views = [view for view in batch.views if view.model == index]
                for view, found in zip(views, predictor([v.pixels for v in views]), strict=True):
                    if len(found):
                        view.job.found[index].append((view.place, found))
            if progress:
                progress(batch.share)
            yield from (job.error or self._result(job) for job in batch.finished)

    def _batches(self, images: Iterable[Source]) -> Iterator[_Batch]:
        limit = min(predictor.batch_size for predictor in self._predictors)
        batch = _Batch()
        for source in images:
            job, left = _Job(source, [[] for _ in self._models]), 1.0
            for view in self._views(job):
                if len(batch.views) >= limit:
                    yield batch
                    batch = _Batch()
                batch.views += [view] if view else []
                batch.share += 1 / job.views
                left -= 1 / job.views
            batch.share += left
            batch.finished.append(job)
            if max(len(batch.views), len(batch.finished)) >= limit:
                yield batch
                batch = _Batch()
        yield batch

    def _views(self, job: _Job) -> Iterator[_View | None]:
        """None stands for a tile with no data."""
        try:
            scene = open_scene(job.source)
            job.size, job.georeference = scene.size, scene.georeference
            job.views = sum(tiling.count(scene.size) for tiling in self._tilings)
            for index, tiling in enumerate(self._tilings):
                for place, pixels in tiling.views(scene):
                    yield None if pixels is None else _View(job, index, place, pixels)
        except UserError as error:
            job.error = error

    def _result(self, job: _Job) -> Result:
        opinions = []
        for model, views in zip(self._models, job.found, strict=True):
            places, by_id = (
                [place for place, _ in views],
                {place.id: found for place, found in views},
            )
            merged = merge_tiles(places, by_id, model.max_iou if model.finds_text else TILE_IOU)
            opinions.append(merged.get(WHOLE, Detections([], np.zeros(0))))
        found = merge_models(opinions, max(model.max_iou for model in self._models))
        found = found.take(np.flatnonzero(found.scores_or_ones() >= self.min_score))
        columns = list(found.polygons), found.scores_or_ones(), found.labels
        return Result(*columns, job.size, job.source, job.georeference, self.classes)


def _read_ahead(batches: Iterator[_Batch]) -> Iterator[_Batch]:
    """Decode the next batch in a thread, while the network runs on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while batch := coming.result():
            coming = pool.submit(next, batches, None)
            yield batch
