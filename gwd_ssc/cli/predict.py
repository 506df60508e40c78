"""Find objects or text in images of any size, and write results, tables or labels.

Give a model file, or a config and a checkpoint. Several models are an ensemble.
"""

import argparse
import importlib
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gwd_ssc.cli.running import add_options_argument, hide_stack_warnings, split_models
from gwd_ssc.errors import UserError
from gwd_ssc.inference.formats import COMMAND_FORMATS

if TYPE_CHECKING:
    from gwd_ssc.inference.outputs import Outputs
    from gwd_ssc.inference.result import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .safetensors or .onnx file, or a config")
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="any further models, then images or folders"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--format",
        nargs="+",
        action="extend",
        type=str.lower,
        choices=COMMAND_FORMATS,
        metavar="F",
        help=f"any of {', '.join(COMMAND_FORMATS)} (default: json)",
    )
    parser.add_argument(
        "--min-score",
        type=float,
        help="drop detections under this (default: the model's own thresholds)",
    )
    parser.add_argument("--resume", action="store_true", help="go on with an interrupted run")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace earlier results in DIR, if unchanged"
    )
    parser.add_argument(
        "--amp",
        action=argparse.BooleanOptionalAction,
        help="bfloat16 or float16; default: only under OpenVINO",
    )
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU, if there is one)")
    add_options_argument(parser, "tiling.sizes=[1024] or pixels.bands=4,3,2")


def run(args: argparse.Namespace) -> int:
    config, models, inputs = split_models([args.model, *args.inputs])
    if not inputs:
        raise UserError("give an image or a folder after the model")
    outputs = _plan(args, config, models, inputs)
    waiting = [job.source for job in outputs.jobs if not job.finished]

    tally = _Tally(args.min_score)
    with closing(_Progress(len(waiting))) as progress:
        outcomes = _detect(args, config, models, waiting, progress) if waiting else iter([])
        try:
            for job in outputs.jobs:
                outcome = None if job.finished else next(outcomes)
                try:
                    if isinstance(outcome, UserError):
                        raise outcome
                    result = outputs.recall(job) if outcome is None else outcome
                    outputs.write(job, result)
                except UserError as error:
                    tally.failed += 1
                    progress.say(f"gwd-ssc predict: {error}")
                else:
                    tally.add(result)
        except KeyboardInterrupt:
            progress.say("gwd-ssc predict: the same command with --resume goes on from here")
            raise
    notes = outputs.finish()

    print(tally.headline(args.out, len(outputs.jobs) - len(waiting)))
    for name, dataset in outputs.datasets.items():
        limit = f"a score of {tally.sure_score:g}"
        if args.min_score is None and not tally.sure_score:
            limit = "the model's thresholds"
        print(f"{name}: model-labelled from {limit}, in {dataset.folder}")
    for name, counts in notes.items():
        for what, count in counts.items():
            print(f"{name}: {count} {what}")
    print(tally.table(), end="")
    return 1 if tally.failed else 0


def _plan(
    args: argparse.Namespace,
    config: str | None,
    models: list[str],
    inputs: list[str],
) -> "Outputs":
    from gwd_ssc.inference.naming import find_images
    from gwd_ssc.inference.outputs import Outputs
    from gwd_ssc.inference.scenes import split_file
    from gwd_ssc.io.journal import OutputFolder, digest_of

    formats = list(dict.fromkeys(args.format or ["json"]))
    if "gpkg" in formats:
        importlib.import_module("pyogrio")  # If it is missing, say so before the work.
    output = OutputFolder(args.out.expanduser())
    images = find_images([Path(word).expanduser() for word in inputs], output)
    sources = [page for image in images for page in split_file(image)]
    files = [Path(word).expanduser() for word in (config or "", *models)]
    contents = [digest_of(file) if file.is_file() else file.name for file in files]
    settings = contents, args.cfg_options, args.min_score
    outputs = Outputs(output, sources, formats, settings, args.min_score)
    outputs.protect(args.overwrite, args.resume)
    return outputs


def _detect(
    args: argparse.Namespace,
    config: str | None,
    models: list[str],
    sources: Sequence[Any],
    progress: "_Progress",
) -> "Iterator[Result | UserError]":
    hide_stack_warnings()
    from gwd_ssc.cli.options import parse_options
    from gwd_ssc.inference.detector import Detector
    from gwd_ssc.io.memory import reuse_freed_memory

    reuse_freed_memory()
    flags = {"min_score": args.min_score, "device": args.device, "amp": args.amp}
    given = {name: value for name, value in flags.items() if value is not None}
    detector = Detector(models, config, options=parse_options(args.cfg_options), **given)
    progress.start()
    return detector.stream(sources, progress.advance)


class _Progress:
    """A bar, once the work has taken a second. A shorter run does not wait for tqdm to load."""

    _BAR_FORMAT = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} images [{elapsed}<{remaining}]"

    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0.0
        self._bar: Any = None
        self.start()

    def start(self) -> None:
        self._started = time.monotonic()

    def advance(self, images: float) -> None:
        self._done = min(self._done + images, self._total)
        if self._bar is not None:
            self._bar.update(self._done - self._bar.n)
        elif time.monotonic() - self._started > 1:
            from tqdm import tqdm

            interval = 0.2 if sys.stderr.isatty() else 20  # A log keeps every redraw.
            self._bar = tqdm(
                total=self._total,
                initial=self._done,
                bar_format=self._BAR_FORMAT,
                mininterval=interval,
            )

    def say(self, message: str) -> None:
        if self._bar is None:
            print(message, file=sys.stderr)
        else:
            self._bar.write(message, sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class _Tally:
    """Counts by class: of all detections, and of those that score at least `sure_score`."""

    def __init__(self, min_score: float | None) -> None:
        self.failed = 0
        self._images = 0
        self._min_score = min_score
        self.sure_score = min_score or 0.0
        self._all: Counter[str] = Counter()
        self._sure: Counter[str] = Counter()

    def add(self, result: "Result") -> None:
        self._images += 1
        if self._min_score is None:
            self.sure_score = result.sure_score
        self._all.update(dict.fromkeys(result.classes, 0))
        self._all.update(result.names)
        self._sure.update(result.names[: (result.scores >= self.sure_score).sum()])

    def headline(self, out: Path, resumed: int) -> str:
        line = f"{self._all.total()} detections in {self._images} images, written to {out}"
        line += f"; {resumed} were already done" if resumed else ""
        return line + (f"; {self.failed} failed" if self.failed else "")

    def table(self) -> str:
        width = max(map(len, self._all), default=0)
        lines = [f"  {name:{width}} {count:7}" for name, count in self._all.items()]
        if self._sure.total() < self._all.total():
            for number, name in enumerate(self._all):
                lines[number] += f", {self._sure[name]} of them from a score of {self.sure_score:g}"
        return "".join(f"{line}\n" for line in lines)
