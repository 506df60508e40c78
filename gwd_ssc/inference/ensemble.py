"""One model or several on a stream of images: cutouts in, batches through, results out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gwd_ssc.data.detections import Detections
from gwd_ssc.errors import UserError
from gwd_ssc.inference.cutouts import Cutout, merge_cutouts, plan_cutouts, read_cutout
from gwd_ssc.inference.description import TEXT, Description
from gwd_ssc.inference.model import Model
from gwd_ssc.inference.result import Result
from gwd_ssc.inference.scenes import Source, open_scene, split_pages
from gwd_ssc.io.drawing import SHOWN_SCORE
from gwd_ssc.io.georeference import Georeference
from gwd_ssc.merging.duplicates import keep_best_class, merge_models


@dataclass
class _Job:
    """One image on its way. `found` has, for each model, the detections of each cutout."""

    source: Source
    found: list[dict[Cutout, Detections]] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    georeference: Georeference | None = None
    error: UserError | None = None


class _Task(NamedTuple):
    """One cutout for one model. It is `share` of the work on its image."""

    job: _Job
    model: int
    cutout: Cutout
    pixels: np.ndarray | None
    share: float


@dataclass
class _Batch:
    tasks: list[_Task] = field(default_factory=list)
    finished: list[_Job] = field(default_factory=list)  # Those with no task in a later batch.
    progress: float = 0  # In images.


class Ensemble:
    """Loaded models with one list of classes. `Detector` loads them, and explains the arguments."""

    def __init__(self, models: Sequence[Model], min_score: float | None, per_class: bool) -> None:
        self._models = models
        self.classes = _common_classes(models)
        self.min_score = min_score
        self.per_class = per_class
        self.class_scores = _class_scores(models)

    def __call__(self, image: Source) -> Result:
        """`image` is a path, a PIL image, or an (H, W, 3) RGB array. Raises `UserError`."""
        pages = split_pages(image)
        if len(pages) > 1:
            raise UserError(f"{image} has {len(pages)} pages: `stream` gives a result for each")
        (outcome,) = self.stream(pages)
        if isinstance(outcome, UserError):
            raise outcome
        return outcome

    def stream(
        self, images: Iterable[Source], progress: Callable[[float], object] | None = None
    ) -> Iterator[Result | UserError]:
        """Each image's result in order, or why it is unreadable. The work is batched across them.

        A TIFF gives one for each of its pages. `progress` is called with the share of an image
        that was done since its last call.
        """
        pages = (page for image in images for page in split_pages(image))
        for batch in _read_ahead(self._batches(pages)):
            for index, model in enumerate(self._models):
                tasks = [task for task in batch.tasks if task.model == index]
                found = model.detect([task.pixels for task in tasks if task.pixels is not None])
                for task, detections in zip(tasks, found, strict=True):
                    task.job.found[index][task.cutout] = detections
            if progress:
                progress(batch.progress)
            for job in batch.finished:
                yield job.error or self._result(job)

    def _batches(self, images: Iterable[Source]) -> Iterator[_Batch]:
        limit = min(model.batch_size for model in self._models)
        batch = _Batch()
        for source in images:
            job = _Job(source)
            share_left = 1.0
            for task in self._tasks(job):
                if len(batch.tasks) >= limit:
                    yield batch
                    batch = _Batch()
                if task.pixels is not None:
                    batch.tasks.append(task)
                batch.progress += task.share
                share_left -= task.share
            batch.progress += share_left
            batch.finished.append(job)
            if max(len(batch.tasks), len(batch.finished)) >= limit:
                yield batch
                batch = _Batch()
        yield batch

    def _tasks(self, job: _Job) -> Iterator[_Task]:
        """An unreadable image leaves its error in the job."""
        descriptions = [model.description for model in self._models]
        nothing = Detections([], np.zeros(0))
        try:
            rules = dict.fromkeys(description.pixels for description in descriptions)
            scenes = {rule: open_scene(job.source, rule) for rule in rules}
            for index, description in enumerate(descriptions):
                scene = scenes[description.pixels]
                job.size, job.georeference = scene.size, scene.georeference
                cutouts = plan_cutouts(scene.size, description)
                job.found.append(dict.fromkeys(cutouts, nothing))
                share = 1 / (len(cutouts) * len(descriptions))
                for cutout in cutouts:
                    yield _Task(job, index, cutout, read_cutout(scene, cutout), share)
        except UserError as error:
            job.error = error

    def _result(self, job: _Job) -> Result:
        descriptions = [model.description for model in self._models]
        opinions = [
            merge_cutouts(by_cutout, job.size, description, self.per_class)
            for by_cutout, description in zip(job.found, descriptions, strict=True)
        ]
        max_iou = max(description.thresholds.overlap for description in descriptions)
        found = merge_models(opinions, max_iou)
        least = self.min_score
        limits = [self.class_scores[name] for name in found.labels] if least is None else least
        found = found.take(np.flatnonzero(found.scores_or_ones() >= limits))
        is_calibrated = least is None and all(map(_is_calibrated, descriptions))
        if not self.per_class:
            found = keep_best_class(found)
        return Result(
            polygons=list(found.polygons),
            scores=found.scores_or_ones(),
            names=found.labels,
            size=job.size,
            source=job.source,
            georeference=job.georeference,
            classes=self.classes,
            pixel_rule=descriptions[0].pixels,
            sure_score=0 if is_calibrated else SHOWN_SCORE,
        )


def _common_classes(models: Sequence[Model]) -> tuple[str, ...]:
    if not models:
        raise UserError("give at least one model")
    first = models[0].description.classes
    for other in models:
        if other.description.classes != first:
            raise UserError(
                f"an ensemble needs one list of classes, but {models[0].path} has "
                f"{', '.join(first)} and {other.path} has {', '.join(other.description.classes)}"
            )
    return tuple(first)


def _class_scores(models: Sequence[Model]) -> dict[str, float]:
    """An ensemble takes the mean of its members' thresholds, if they all have them."""
    classes = models[0].description.classes
    own = [model.description.class_scores or {} for model in models]
    if not all(own):
        return dict.fromkeys(classes, 0.0)
    return {name: sum(scores[name] for scores in own) / len(own) for name in classes}


def _is_calibrated(description: Description) -> bool:
    return bool(description.validation if description.task == TEXT else description.class_scores)


def _read_ahead(batches: Iterator[_Batch]) -> Iterator[_Batch]:
    """Decode the next batch in a thread, while the network runs on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while batch := coming.result():
            coming = pool.submit(next, batches, None)
            yield batch
