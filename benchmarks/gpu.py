"""Run the CUDA tests and both demos, and measure training, in under eight minutes.

It needs no network and no data. Stock configs are measured too wherever mmcv is compiled. With no
GPU it runs on the CPU, in smaller batches.
"""

import argparse
import importlib.util
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from harness import apart
from recipes import runner_for, train_while, write_scenes

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))  # It runs from a checkout that has not been installed.

PARTS = ("tests", "demos", "training")
SIDE, SCENES = 1024, 8
PROFILED_STEPS = 10


class Recipe(NamedTuple):
    config: str
    gpu_batch: int
    cpu_batch: int
    has_stock: bool


RECIPES = (
    Recipe("retinanet_r50_1024_1x_dota", 2, 1, has_stock=True),
    Recipe("mask_rcnn_r50_fpn_icdar2015", 10, 2, has_stock=True),
    Recipe("retinanet_r50_recommended_custom", 8, 2, has_stock=False),
)


class Machine(NamedTuple):
    description: str
    has_gpu: bool
    has_compiled_mmcv: bool


class Speed(NamedTuple):
    images_a_second: float
    gigabytes: float
    idle: float | None  # None if the profiler cannot see the device.


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--configs", nargs="+", choices=[recipe.config for recipe in RECIPES])
    parser.add_argument("--seconds", type=float, default=6, help="measured for each row")
    args = parser.parse_args()
    os.environ["PYTHONWARNINGS"] = "ignore"
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))
    start = time.monotonic()
    machine = apart(describe_machine)
    print(machine.description, flush=True)
    recipes = [one for one in RECIPES if not args.configs or one.config in args.configs]
    with tempfile.TemporaryDirectory() as scratch:
        parts = {
            "tests": run_cuda_tests,
            "demos": lambda: run_python("-m", "gwd_ssc", "demo", "--work-dir", f"{scratch}/demo"),
            "training": lambda: print_speeds(recipes, machine, Path(scratch), args.seconds),
        }
        failed = [part for part in args.only if not parts[part]()]
    outcome = f"Failed: {', '.join(failed)}" if failed else "Done"
    print(f"\n{outcome}, in {time.monotonic() - start:.0f} s")
    return bool(failed)


def describe_machine() -> Machine:
    import torch

    has_gpu = torch.cuda.is_available()
    is_compiled = importlib.util.find_spec("mmcv._ext") is not None
    device = torch.cuda.get_device_name() if has_gpu else "no GPU"
    mmcv = "a compiled mmcv" if is_compiled else "no compiled mmcv, so no stock configs"
    versions = f"Python {sys.version.split()[0]}, torch {torch.__version__}"
    return Machine(f"{versions}, {os.cpu_count()} cores, {device}, {mmcv}", has_gpu, is_compiled)


def run_python(*arguments: str) -> bool:
    return subprocess.run([sys.executable, *arguments], cwd=ROOT).returncode == 0


def run_cuda_tests() -> bool:
    if importlib.util.find_spec("pytest") is None:
        print("The CUDA tests were NOT run: they need pytest", flush=True)
        return True
    return run_python("-m", "pytest", "-q", "-m", "cuda", "-p", "no:cacheprovider")


def print_speeds(recipes: list[Recipe], machine: Machine, scratch: Path, seconds: float) -> bool:
    """A row that fails says why, and the others go on."""
    write_scenes(scratch, SIDE, SCENES, copies=100 if machine.has_gpu else 1)
    print("\n| config | batch | side | images a second | beside stock | memory | device idle |")
    print("|---|---|---|---|---|---|---|", flush=True)
    ours_ran = True
    for recipe in recipes:
        batch = recipe.gpu_batch if machine.has_gpu else recipe.cpu_batch
        stock_rate = None
        for stock, amp in sides_of(recipe, machine):
            side = f"{'stock' if stock else 'ours'}, {'mixed precision' if amp else 'float32'}"
            try:
                speed = apart(measure, recipe.config, batch, stock, amp, scratch, seconds)
            except Exception as error:
                ours_ran = ours_ran and stock
                print(f"| {recipe.config} | {batch} | {side} | failed: {error!r} |", flush=True)
                continue
            rate = speed.images_a_second
            if stock and not amp:
                stock_rate = rate
            ratio = f"{rate / stock_rate:.1f}×" if stock_rate else ""
            idle = "unknown" if speed.idle is None else f"{speed.idle:.0%}"
            figures = f"{rate:.3g} | {ratio} | {speed.gigabytes:.1f} GB | {idle}"
            print(f"| {recipe.config} | {batch} | {side} | {figures} |", flush=True)
    return ours_ran


def sides_of(recipe: Recipe, machine: Machine) -> list[tuple[bool, bool | str]]:
    """Whether each row has the stock parts, and its `amp`."""
    if not recipe.has_stock:
        return [(False, "auto")]
    ours: list[tuple[bool, bool | str]] = [(False, False), (False, "auto")]
    if not machine.has_compiled_mmcv:
        return ours
    # The stock stack has mixed precision on a GPU alone.
    return [(True, False), (True, True), *ours] if machine.has_gpu else [(True, False), *ours]


def measure(
    config: str, batch: int, stock: bool, amp: bool | str, scratch: Path, seconds: float
) -> Speed:
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The stack logs there, amid the table.
    import torch

    has_gpu = torch.cuda.is_available()
    workers = min(8, (os.cpu_count() or 2) - 1) if has_gpu else 0
    options = {"train_dataloader.batch_size": batch, "amp": amp, "workers": workers}
    if config.endswith("recommended_custom"):  # The planner would fit these to the scenes.
        options |= {"image_scale": (SIDE, SIDE), "view_size": 640}
    runner = runner_for(config, stock, scratch, Path(tempfile.mkdtemp(dir=scratch)), options)
    watch = _Stopwatch(has_gpu, seconds)
    train_while(runner, watch.around_step)
    step_seconds = watch.elapsed / watch.steps
    busy = watch.busy_seconds_a_step
    idle = max(0, 1 - busy / step_seconds) if busy else None
    return Speed(batch / step_seconds, watch.peak_bytes / 1e9, idle)


class _Stopwatch:
    """Warms up, then times whole steps with their loading, and then profiles a GPU for a few.

    The CPU counts as idle while it loads a batch.
    """

    def __init__(self, has_gpu: bool, seconds: float) -> None:
        self.has_gpu, self.seconds = has_gpu, seconds
        self.steps, self.elapsed, self.busy_seconds_a_step, self.peak_bytes = 0, 0.0, 0.0, 0
        self._phases = self._run()
        next(self._phases)

    def around_step(self, step: Callable[[], None]) -> bool:
        start = time.perf_counter()
        step()
        try:
            self._phases.send(time.perf_counter() - start)
        except StopIteration:
            return False
        return True

    def _run(self) -> Any:
        """Each `yield` lets one step run, and gives the host's seconds in it."""
        import torch

        for _ in range(10 if self.has_gpu else 1):
            yield
        start, in_steps = self._now(), 0.0
        while not self.steps or time.perf_counter() - start < self.seconds:
            in_steps += yield
            self.steps += 1
            self.peak_bytes = max(self.peak_bytes, self._peak_bytes())
        self.elapsed = self._now() - start
        if not self.has_gpu:
            self.busy_seconds_a_step = in_steps / self.steps
            return
        # The profiler slows the host, so it gives the kernels' time and not the step's.
        with torch.profiler.profile() as profile:
            for _ in range(PROFILED_STEPS):
                yield
            torch.cuda.synchronize()
        on_device = [one for one in profile.events() if one.device_type.name == "CUDA"]
        # A span such as the optimiser's step covers kernels that are listed too.
        work = [one for one in on_device if not getattr(one, "is_user_annotation", False)]
        microseconds = sum(one.time_range.elapsed_us() for one in work)
        self.busy_seconds_a_step = microseconds / 1e6 / PROFILED_STEPS

    def _now(self) -> float:
        import torch

        if self.has_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    def _peak_bytes(self) -> int:
        import torch

        if self.has_gpu:
            return torch.cuda.max_memory_allocated()
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


if __name__ == "__main__":
    sys.exit(main())
