"""Train and score a config once, however often a study is stopped or started beside itself."""

import json
import resource
import statistics
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from gwd_ssc.data.files import atomic_write

METRICS = ("AP50", "AP75", "AP50:95")


class Run(NamedTuple):
    """`options` override the shipped `config`. Everything goes into `folder`."""

    folder: Path
    config: str
    options: Mapping[str, Any]

    def scores(self, split: str) -> dict[str, float]:
        """On 'val' or 'test', with the `minutes` of CPU time that training took."""
        path = self.folder / f"{split}.json"
        with self.lock():
            if not path.exists():
                minutes = self._train()
                _write(path, {**self._test(split), "minutes": minutes})
        return json.loads(path.read_text())

    def lock(self, timeout: float = -1) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock", timeout)

    def _train(self) -> float:
        path = self.folder / "minutes.json"
        minutes = json.loads(path.read_text()) if path.exists() else 0
        if not (self.folder / "model.safetensors").exists():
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
        model = str(self.folder / "model.safetensors")
        self._call("test", self.config, model, options=held_out if split == "val" else {})
        logged = json.loads(max(self.folder.glob("2*/2*.json")).read_text())
        return {name.removeprefix("official/"): value for name, value in logged.items()}

    def _call(self, *arguments: str, options: Mapping[str, Any]) -> None:
        settings = [f"{key}={value}" for key, value in {**self.options, **options}.items()]
        command = [sys.executable, "-m", "gwd_ssc", *arguments, "--work-dir", str(self.folder)]
        with (self.folder / "output.log").open("a") as log:
            subprocess.run([*command, "--cfg-options", *settings], stdout=log, check=True)


def finish(runs: Iterable[Run], split: str) -> None:
    """Make the runs that no other process is making, so that copies of a study share its work."""
    for run in runs:
        try:
            with run.lock(timeout=0):
                pass
        except Timeout:
            continue
        run.scores(split)


def print_table(arms: dict[str, list[Run]]) -> None:
    """Each arm's runs, a seed each, on the test split."""
    by_seed = zip(*arms.values(), strict=True)
    finish([run for runs in by_seed for run in runs], "test")
    print(f"\n| arm | {' | '.join(METRICS)} | CPU minutes |\n|{'---|' * 5}")
    for name, runs in arms.items():
        scores = [run.scores("test") for run in runs]
        cells = [spread([one[metric] for one in scores]) for metric in METRICS]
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
