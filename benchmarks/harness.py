"""What every benchmark shares: its inputs, its clock and its row of the table."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Inputs(NamedTuple):
    """`data` holds `dota/` and `icdar2015/`; `scratch` is an empty folder; `models` are trained."""

    data: Path
    scratch: Path
    device: str
    models: list[Path]


class Row(NamedTuple):
    """Seconds on each side. `stock` is None where the stock stack has no such work."""

    work: str
    stock: float | None
    ours: float
    note: str = ""

    def __str__(self) -> str:
        ratio = f"{self.stock / self.ours:,.1f}×" if self.stock else ""
        cells = self.work, _duration(self.stock), _duration(self.ours), ratio, self.note
        return f"| {' | '.join(cells)} |"


def timed(work: Callable[[], object], device: str = "cpu", budget: float = 1.5) -> float:
    """The median seconds of the calls that fit `budget`, after one to warm up.

    Work that takes over ten times the budget is called once, since warming up is lost in it.
    """

    def once() -> float:
        start = time.perf_counter()
        work()
        if device == "cuda":
            import torch

            torch.cuda.synchronize()
        return time.perf_counter() - start

    if (first := once()) > 10 * budget:
        return first
    times = [once()]
    while sum(times) < budget:
        times.append(once())
    return statistics.median(times)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
