"""Train and score a config once, however often a study is stopped or started beside itself."""

import json
import resource
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from gwd_ssc.io.files import atomic_write

# The images that the SSDD studies are tuned on.
HELD_OUT = {"train_subset": "0,0.9", "val_split": "train", "val_subset": "0.9,1"}
APS = ("AP50", "AP75", "AP50:95")


class Run(NamedTuple):
    """`options` override the shipped `config`. Everything goes into `folder`."""

    folder: Path
    config: str
    options: Mapping[str, Any]

    def scores(self, split: str) -> dict[str, float]:
        """On 'val' or 'test', with the `minutes` of CPU time that training took."""
        return self.measured(split, lambda: self._test(split))

    def measured(self, name: str, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """What `measure` says of the trained model, kept under `name`, with the `minutes`."""
        path = self.folder / f"{name}.json"
        with self.lock():
            if not path.exists():
                minutes = self._train()
                _write(path, {**measure(), "minutes": minutes})
        return json.loads(path.read_text())

    @property
    def model(self) -> Path:
        return self.folder / "model.safetensors"

    def settings(self, **more: Any) -> list[str]:
        return [f"{key}={value}" for key, value in {**self.options, **more}.items()]

    def lock(self, timeout: float = -1) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock", timeout)

    def _train(self) -> float:
        path = self.folder / "minutes.json"
        minutes = json.loads(path.read_text()) if path.exists() else 0
        if not self.model.exists():
            before = _cpu_minutes()
            try:
                self._call("train", self.config, "--resume", options={"val_split": None})
            finally:
                minutes += _cpu_minutes() - before
                _write(path, minutes)
            for checkpoint in self.folder.glob("epoch_*.pth"):
                checkpoint.unlink()
        return minutes

    def _test(self, split: str) -> dict[str, float]:
        held_out = {"test_split": "$val_split", "test_dataloader.dataset.subset": "$val_subset"}
        self._call("test", self.config, str(self.model), options=held_out if split == "val" else {})
        logged = json.loads(max(self.folder.glob("2*/2*.json")).read_text())
        return {name.removeprefix("official/"): value for name, value in logged.items()}

    def _call(self, *arguments: str, options: Mapping[str, Any]) -> None:
        settings = self.settings(**options)
        command = [sys.executable, "-m", "gwd_ssc", *arguments, "--work-dir", str(self.folder)]
        with (self.folder / "output.log").open("a") as log:
            subprocess.run([*command, "--cfg-options", *settings], stdout=log, check=True)


def finish(runs: Iterable[Run], measure: Callable[[Run], object]) -> None:
    """Make the runs that no other process is making, so that copies of a study share its work."""
    for run in runs:
        try:
            with run.lock(timeout=0):
                pass
        except Timeout:
            continue
        measure(run)


def print_table(arms: dict[str, list[Run]], metrics: Sequence[str] = APS) -> None:
    """Each arm's runs, a seed each, on the test split."""
    by_seed = zip(*arms.values(), strict=True)
    finish([run for runs in by_seed for run in runs], lambda run: run.scores("test"))
    print(f"\n| arm | {' | '.join(metrics)} | CPU minutes |\n|{'---|' * (len(metrics) + 2)}")
    for name, runs in arms.items():
        scores = [run.scores("test") for run in runs]
        cells = [spread([one[metric] for one in scores]) for metric in metrics]
        minutes = sum(one["minutes"] for one in scores) / len(scores)
        print(f"| {name} | {' | '.join(cells)} | {minutes:.1f} |", flush=True)


def spread(values: Sequence[float], digits: int = 3) -> str:
    """The mean and the range."""
    mean, low, high = (f"{pick(values):.{digits}f}" for pick in (statistics.mean, min, max))
    return f"{mean} ({low}–{high})" if len(values) > 1 else mean


def _cpu_minutes() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) / 60


def _write(path: Path, value: object) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(value))
