"""What a run of `predict` writes, and how it goes on after an interruption."""

import base64
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gwd_ssc.data.writers import WRITTEN_FORMATS, writer_class
from gwd_ssc.data.writers.folder import Slot, SplitFolder, flat_stems
from gwd_ssc.data.writers.writer import Shape, Writer
from gwd_ssc.errors import UserError
from gwd_ssc.inference.formats import ENDINGS, TABLE_FORMATS, encode
from gwd_ssc.inference.mapping import move_polygons
from gwd_ssc.inference.naming import result_names
from gwd_ssc.inference.result import Result
from gwd_ssc.inference.scenes import locate_file
from gwd_ssc.io.drawing import SHOWN_SCORE
from gwd_ssc.io.journal import OutputFolder, key_of
from gwd_ssc.io.levels import PixelRule
from gwd_ssc.io.pages import Page


@dataclass
class Job:
    """One image or page, and the files that are made from it.

    Attributes:
        key: the same in every run of these settings on this path.
        note: the key of its detections in the journal, which also changes with the file.
        files: by ending, those of its own.
        slots: by label format, those in a dataset.
        finished: whether the journal has its detections, so that the model need not run.
        kept: the files that the interrupted run has written, which the user may have corrected.
    """

    source: Path | Page
    key: str
    note: str
    files: dict[str, Path]
    slots: dict[str, Slot]
    finished: bool = False
    kept: Sequence[Path] = ()

    @property
    def paths(self) -> list[Path]:
        return [*self.files.values(), *(p for slot in self.slots.values() for p in slot.files)]


class Outputs:
    """Plans every file of a run. Then `protect`, `write` each job's result in order, and `finish`.

    Args:
        settings: all that decides the detections. A run resumes only with the same.
        label_score: the lowest score that becomes a label. None is each result's `sure_score`.
    """

    def __init__(
        self,
        output: OutputFolder,
        sources: Sequence[Path | Page],
        formats: Sequence[str],
        settings: object,
        label_score: float | None,
    ) -> None:
        root = output.root
        self._output = output
        self._run = key_of(settings)
        self._label_score = label_score
        self._tables = {
            name: root / f"detections.{name}" for name in formats if name in TABLE_FORMATS
        }
        self._writers: dict[str, Writer] = {}
        self._results: list[Result] = []
        self._unmapped: Counter[str] = Counter()
        # Other images or JSON files in a dataset's folder would be read as part of it.
        is_alone = len(formats) - len(self._tables) == 1
        self.datasets = {
            name: SplitFolder(output, root if is_alone else root / name, writer_class(name))
            for name in formats
            if name in WRITTEN_FORMATS
        }
        endings = [ENDINGS[name] for name in formats if name in ENDINGS]
        names = result_names(sources)
        self.jobs = []
        for source, name, stem in zip(sources, names, flat_stems(names), strict=True):
            key = key_of(self._run, _path_of(source).resolve(), getattr(source, "number", 1))
            files = {ending: root / f"{name}.{ending}" for ending in endings}
            slots = {
                label_format: dataset.plan(source, stem, for_tools=True)
                for label_format, dataset in self.datasets.items()
            }
            self.jobs.append(Job(source, key, key_of(key, _stamp_of(source)), files, slots))

    def protect(self, overwrite: bool, resume: bool) -> None:
        """Before any work, refuse to replace what was not asked for, and find what is finished."""
        output = self._output
        owners = dict.fromkeys(self._shared_files(), self._run)
        for job in self.jobs:
            job.finished = resume and output.has_note(job.note)
            if job.finished:
                job.kept = [p for p in job.paths if output.last_job(p) == job.key and p.exists()]
            for path in job.paths:
                if path in owners:
                    raise UserError(f"{path} would hold two images' results: rename {job.source}")
                if path not in job.kept:
                    owners[path] = job.key
        earlier = output.survey(owners, [_path_of(job.source) for job in self.jobs])
        for dataset in self.datasets.values():
            if dataset.root_file and earlier.get(dataset.root_file, self._run) != self._run:
                paths = [path for job in self.jobs for path in job.paths]
                output.refuse_leftovers(dataset.root_file, paths)
        if overwrite:
            if earlier and not resume:
                output.forget_notes()
            return
        for path, key in earlier.items():
            if key != owners[path]:
                raise UserError(
                    f"{path} is the result of another model, other settings or another image: "
                    "choose another --out, or add --overwrite"
                )
        if earlier and not resume:
            raise UserError(
                f"{next(iter(earlier))} is from an earlier run: add --resume to go on with it, "
                "or --overwrite to start again"
            )

    def recall(self, job: Job) -> Result:
        """The result of a finished job."""
        return _unpack(self._output.read_note(job.note), job.source)

    def write(self, job: Job, result: Result) -> None:
        for ending, path in job.files.items():
            if path not in job.kept:
                self._output.write(path, encode(result, ending), job.key)
        for label_format, slot in job.slots.items():
            if label_format not in self._writers:
                self._writers[label_format] = writer_class(label_format)(result.classes)
            writer, dataset = self._writers[label_format], self.datasets[label_format]
            # Labels first: in some formats an image without them would pass for an empty one.
            dataset.write_labels(writer, slot, result.size, self._shapes(result), job.key, job.kept)
            dataset.write_image(slot, job.key, result.pixel_rule, job.kept)
        if not job.finished:
            self._output.note(job.note, _pack(result))
        if "geojson" in job.files:
            self._count_unmapped(result)
        if self._tables:
            self._results.append(result)

    def finish(self) -> dict[str, Counter[str]]:
        """Write the files of the whole run. Returns, by format, what it could not hold."""
        notes = {"geojson": +self._unmapped}
        for label_format, writer in self._writers.items():
            dataset = self.datasets[label_format]
            dataset.finish(writer, self._run)
            if dataset.root_file:
                self._output.write(dataset.root_file, writer.root_text(["."]).encode(), self._run)
            notes[label_format] = Counter(writer.notes)
        for name, path in self._tables.items():
            from gwd_ssc.inference.tables import TABLES

            with self._output.writing(path, self._run) as temporary:
                notes[name] = Counter(TABLES[name](temporary, self._results))
        return notes

    def _count_unmapped(self, result: Result) -> None:
        if result.georeference is None:
            self._unmapped["images have no position on the map, so they are in pixels"] += 1
            return
        rings = move_polygons(result.polygons, result.georeference.to_lon_lat)
        lost = sum(bool(np.isnan(ring).any()) for ring in rings)
        self._unmapped["detections are off the globe, and were left out"] += lost

    def _shared_files(self) -> list[Path]:
        paths = list(self._tables.values())
        for dataset in self.datasets.values():
            paths += filter(None, [dataset.split_file, dataset.root_file])
        return paths

    def _shapes(self, result: Result) -> list[Shape]:
        found = zip(result.polygons, result.names, result.scores.tolist(), strict=True)
        least = result.sure_score if self._label_score is None else self._label_score
        return [
            Shape(np.asarray(polygon, dtype=np.float64), name, score=score)
            for polygon, name, score in found
            if score >= least
        ]


def _path_of(source: Path | Page) -> Path:
    return source.path if isinstance(source, Page) else source


def _stamp_of(source: Path | Page) -> tuple[int, int] | None:
    try:
        status = _path_of(source).stat()
    except OSError:
        return None  # It is reported when it is read.
    return status.st_size, status.st_mtime_ns


def _pack(result: Result) -> dict[str, Any]:
    """Exactly, so that a resumed run writes what an unbroken one would."""
    points = np.concatenate([np.zeros((0, 2)), *result.polygons], dtype="<f8")
    return {
        "size": result.size,
        "points": base64.b64encode(points.tobytes()).decode(),
        "corners": [len(polygon) for polygon in result.polygons],
        "scores": result.scores.tolist(),
        "names": list(result.names),
        "classes": result.classes,
        "pixels": result.pixel_rule._asdict(),
        "sure_score": result.sure_score,
    }


def _unpack(note: dict[str, Any], source: Path | Page) -> Result:
    points = np.frombuffer(base64.b64decode(note["points"]), "<f8").reshape(-1, 2)
    width, height = note["size"]
    return Result(
        polygons=np.split(points, np.cumsum(note["corners"], dtype=int))[:-1],
        scores=np.array(note["scores"]),
        names=note["names"],
        size=(width, height),
        source=source,
        georeference=locate_file(source, (width, height)),
        classes=tuple(note["classes"]),
        pixel_rule=PixelRule.from_settings(note["pixels"]),
        sure_score=note.get("sure_score", SHOWN_SCORE),
    )
