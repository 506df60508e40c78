"""What every benchmark shares: its inputs, its clock and its row of the table."""

import multiprocessing
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Inputs(NamedTuple):
    """`data` holds the datasets; `scratch` is an empty folder; `models` are trained."""

    data: Path
    scratch: Path
    device: str
    models: list[Path]


class Row(NamedTuple):
    """Seconds on each side. `stock` is None where the stock stack has no such work."""

    work: str
    stock: float | None
    ours: float | None
    note: str = ""

    def __str__(self) -> str:
        ratio = f"{self.stock / self.ours:,.1f}×" if self.stock and self.ours else ""
        cells = self.work, duration(self.stock), duration(self.ours), ratio, self.note
        return f"| {' | '.join(cells)} |"


def gains_from_amp(device: str) -> bool:
    """A CPU without the instructions emulates bfloat16, many times more slowly."""
    from gwd_ssc.engine.precision import cpu_has_bfloat16

    return device == "cuda" or cpu_has_bfloat16()


def once(work: Callable[[], T], device: str = "cpu") -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    if device == "cuda":
        import torch

        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def timed(work: Callable[[], T], device: str = "cpu", budget: float = 1.0) -> tuple[float, T]:
    """The median seconds of the calls that fit `budget`, after one to warm up; and the result.

    Work that takes over five times the budget is called once, since warming up is lost in it.
    """
    first, result = once(work, device)
    times = [first] if first > 5 * budget else []
    while sum(times) < budget:
        times.append(once(work, device)[0])
    return statistics.median(times), result


def apart(work: Callable[..., T], *arguments: Any) -> T:
    """In a new process, so that neither side gains from the other's memory settings or caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def python(*arguments: object) -> str:
    """What a whole Python process prints."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def extra_megabytes(work: Callable[[], object]) -> float:
    """How far the process's peak memory rises above what it holds now. Linux only."""

    def held(field: str) -> float:
        return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3

    Path("/proc/self/clear_refs").write_text("5")
    before = held("VmRSS")
    work()
    return held("VmHWM") - before


def check(same: object, what: str) -> None:
    if not same:
        raise AssertionError(f"the two sides differ: {what}")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 999.5:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
