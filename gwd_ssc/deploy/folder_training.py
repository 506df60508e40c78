"""From a dataset's folder to a trained model, by way of a planned config."""

import copy
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config

from gwd_ssc import data
from gwd_ssc.engine import work_folder
from gwd_ssc.engine.building import build_runner
from gwd_ssc.engine.checkpoints import read_checkpoint
from gwd_ssc.engine.config import load_config
from gwd_ssc.engine.data_settings import resolve_config
from gwd_ssc.engine.named_backbone import fit_pyramid
from gwd_ssc.engine.planned_settings import planned_values, this_machine
from gwd_ssc.errors import UserError
from gwd_ssc.inference.description import ORIENTED, TEXT, Description
from gwd_ssc.inference.detector import Detector
from gwd_ssc.inference.model_file import blaming_file, to_description
from gwd_ssc.io.files import atomic_write
from gwd_ssc.planning import SIZES, default_size, task_of
from gwd_ssc.settings import AUTO, flatten, is_within
from gwd_ssc.shipped import find_config

PLAN_FILE = "config.py"
# Two lines, which are those in which Python would take a path's "coding:" for the file's.
_HEADING = "# This run's plan and its reasons. To change it, edit the settings below.\n#\n"
_DETECTORS = {ORIENTED: "retinanet", TEXT: "mask_rcnn"}
_NETWORKS = dict(zip(SIZES, ("mobile", "r18", "r50"), strict=True))
# The recommended configs keep these fixed, so that any of their models fits them.
_LAYERS = {
    ORIENTED: "model.bbox_head.anchor_generator.strides",
    TEXT: "model.rpn_head.anchor_generator.ratios",
}

StrPath = str | os.PathLike[str]


def train(
    path: StrPath,
    *,
    minutes: float | None = None,
    size: str | None = None,
    task: str | None = None,
    start_from: StrPath | None = None,
    work_dir: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Detector:
    """Plan a run for a dataset in any format that we read, print the plan, and train.

    Args:
        minutes: for the whole call. By default the run is as long as the data needs.
        size: 'small', 'medium' or 'large'. By default it follows from the machine and the time.
        task: 'oriented' or 'text'. By default it is 'text' if that is the only class.
        start_from: a model file to fine-tune, which then decides the task and the size.
        work_dir: by default `work_dirs/` and the dataset's name.
        options: settings under dotted keys. The planner keeps them, and fits the rest to them.
        resume: go on with the run in `work_dir`, by the config that it saved.
        overwrite: replace an earlier run in `work_dir`.
    """
    run = FolderRun(Path(path), minutes, size, task, start_from, work_dir, options or {})
    return Detector(run.train(resume, overwrite, started=time.monotonic()))


class FolderRun:
    """The arguments are those of `train`."""

    def __init__(
        self,
        root: Path,
        minutes: float | None,
        size: str | None,
        task: str | None,
        start_from: StrPath | None,
        work_dir: StrPath | None,
        options: Mapping[str, Any],
    ) -> None:
        for name, value, choices in ("task", task, _DETECTORS), ("size", size, SIZES):
            if value is not None and value not in choices:
                raise UserError(f"the {name} must be {' or '.join(choices)}, got {value!r}")
        if minutes is not None and not 0 < minutes < float("inf"):
            raise UserError(f"minutes must be a number above 0, got {minutes}")
        self.root = root.expanduser().resolve()
        self.minutes, self.size, self.task, self.options = minutes, size, task, dict(options)
        self.start_from = Path(start_from).expanduser().resolve() if start_from else None
        name = (self.root if self.root.is_dir() else self.root.parent).name
        self.folder = Path(work_dir or Path("work_dirs", name)).expanduser()

    def plan(self) -> tuple[Config, list[str]]:
        """The run's config, and the lines that explain it."""
        source = _description_of(self.start_from) if self.start_from else None
        task = self._task(source)
        size, why = self._size(task, source)
        tiles = {"tiling.cache_dir": str(self.folder.resolve() / "tiles")}
        settings = {"data_root": str(self.root), "minutes": self.minutes, **tiles, **self.options}
        cfg = load_config(_recipe(task, size), settings)
        cfg.work_dir = str(self.folder)
        if "log_level" not in self.options:
            cfg.log_level = "WARNING"
            cfg.default_hooks.progress_bar = {"type": "ProgressBarHook"}
        if source:
            _take_layers(cfg, source)
            cfg.load_from = str(self.start_from)
        elif not is_within(_LAYERS[task], self.options):
            cfg.merge_from_dict({_LAYERS[task]: AUTO})

        planned = copy.deepcopy(cfg)
        notes = resolve_config(planned)
        cfg.merge_from_dict(planned_values(cfg, planned.to_dict()))
        if task == ORIENTED and not source:
            fit_pyramid(cfg)
        return cfg, [f"Training the {size} {task} detector{why}.", *notes]

    def train(self, resume: bool, overwrite: bool, started: float) -> Path:
        """Gives the model file. `started` is when the time began to count."""
        saved = self.folder / PLAN_FILE
        if resume and saved.exists():
            minutes = {"minutes": self.minutes} if self.minutes else {}
            cfg = load_config(saved, {"data_root": str(self.root), **minutes, **self.options})
            if work_folder.checkpoints_in(self.folder):
                cfg.resume, cfg.load_from = True, None
        else:
            self._save_plan(saved, overwrite)
            cfg = load_config(saved)
        cfg.work_dir, cfg.overwrite = str(self.folder), overwrite
        runner = build_runner(cfg)
        runner.started = started
        runner.train()
        return self.folder / work_folder.MODEL_FILE

    def _save_plan(self, path: Path, overwrite: bool) -> None:
        if not overwrite:
            work_folder.check_is_free(self.folder, resumed=None)
            if path.exists():  # The user may have edited it.
                raise UserError(f"{path} exists: add --resume to run it, or --overwrite")
        cfg, lines = self.plan()
        print("\n".join(lines), flush=True)
        # A line may hold a path, and a path anything.
        comments = "".join(f"# {part}\n" for line in lines for part in line.splitlines())
        self.folder.mkdir(parents=True, exist_ok=True)
        with work_folder.holding(self.folder), atomic_write(path) as temporary:
            text = f"{_HEADING}{comments}\n{cfg.pretty_text}"
            temporary.write_text(text, encoding="utf-8", errors="backslashreplace")
        print(f"The plan is saved as {path}.", flush=True)

    def _task(self, source: Description | None) -> str:
        if source and self.task not in (None, source.task):
            raise UserError(f"{self.start_from} is for the task {source.task}, not {self.task}")
        if source or self.task:
            return source.task if source else str(self.task)
        label_format = self.options.get("dataset_type") or data.detect_format(self.root)
        keys = {row.registered: name for name, row in data.LABEL_FORMATS.items()}
        label_format = keys.get(label_format, label_format)
        first_split = [*data.split_names(label_format, self.root), "train"][0]
        return task_of(data.load_split(label_format, self.root, first_split))

    def _size(self, task: str, source: Description | None) -> tuple[str, str]:
        """And why, unless the user chose it."""
        if source:
            size = _size_of(source)
            if self.size not in (None, size):
                raise UserError(f"{self.start_from} has the size {size}, not {self.size}")
            return size, f", from {self.start_from}"
        if self.size:
            return self.size, ""
        machine = this_machine(Config({"amp": self.options.get("amp", AUTO)}))
        return default_size(task, machine, self.minutes), ", which suits this machine and the time"


def _recipe(task: str, size: str) -> Path:
    return find_config(f"{_DETECTORS[task]}_{_NETWORKS[size]}_recommended_custom")


def _description_of(path: Path) -> Description:
    with blaming_file(path):
        description = to_description(read_checkpoint(path)["stored"], path)
    if description is None:
        raise UserError(f"{path} does not describe its model: train from it with a config")
    return description


def _size_of(source: Description) -> str:
    """By its neck, since the backbone may have been chosen by name."""
    width = (source.model.get("neck") or {}).get("out_channels")
    for size in SIZES:
        recipe = Config.fromfile(_recipe(source.task, size)).model
        if (recipe.type, recipe.neck.out_channels) == (source.model["type"], width):
            return size
    raise UserError("--from takes a model of a recommended size: train from another with a config")


def _take_layers(cfg: Config, source: Description) -> None:
    """The backbone, levels and anchors that the model's weights were trained with."""
    stored = flatten({"model": source.model})
    key = _LAYERS[source.task]
    cfg.merge_from_dict({key: [_number(value) for value in stored[key]]})
    if source.task == ORIENTED:
        fit_pyramid(cfg)
    name = stored.get("model.backbone.name")
    if name and name != cfg.model.backbone.get("name"):
        cfg.backbone = str(name)
    cfg.model.backbone.init_cfg = None
    cfg.model.data_preprocessor.update(mean=source.normalisation.mean, std=source.normalisation.std)


def _number(value: Any) -> float:
    if not isinstance(value, int | float):
        raise UserError(f"the model's anchors must be numbers, got {value!r}")
    return value
