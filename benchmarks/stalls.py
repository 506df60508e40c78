"""What a training step asks of the simulated GPU, and what a CPU step spends beside its network.

It needs no data and no compiled mmcv: `python benchmarks/stalls.py` prints it alone.
"""

import statistics
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import Inputs, Row, apart, gains_from_amp
from recipes import runner_for, train_while, write_scenes

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "device"))

BATCHES = (2, 8)
# The counts hardly depend on these sizes, and small ones are quick to simulate.
ORIENTED = {"image_scale": (160, 160)}
TEXT = {
    "sada_scales": [(160, 160)],
    "sada_ranges": [(0, None)],
    "crop_size": 128,
    "model.train_cfg.rcnn.sampler.num": 8,
}
# The config, its settings, and whether the stock stack has the same recipe.
COUNTED = (
    ("retinanet_r50_1024_1x_dota", ORIENTED, True),
    ("r3det_r50_dota", ORIENTED, True),
    ("retinanet_r18_recommended_custom", {**ORIENTED, "view_size": 128}, False),
    ("mask_rcnn_r50_fpn_icdar2015", TEXT, True),
    ("mask_rcnn_r18_recommended_custom", TEXT, False),
)
TIMED_STEPS = 12


def rows(inputs: Inputs) -> Iterator[Row]:
    write_scenes(inputs.scratch / "small", 160, 24)
    for name, options, has_stock in COUNTED:
        for batch, counts in apart(count_steps, inputs.scratch, name, options, has_stock).items():
            yield Row(f"a simulated step of `{name}`, a batch of {batch}", None, None, counts)
    write_scenes(inputs.scratch / "large", 768, 8)
    for amp in [False, True] if apart(gains_from_amp, "cpu") else [False]:
        seconds, share = apart(share_outside_the_network, inputs.scratch, amp)
        title = f"a CPU step of `retinanet_r18_recommended_custom`, amp={amp}"
        yield Row(title, None, seconds, f"{share:.1%} outside the network and the optimiser")


def count_steps(scratch: Path, name: str, options: dict[str, Any], stock: bool) -> dict[int, str]:
    import simulation

    warnings.simplefilter("ignore")
    simulation.install()
    from simulation.steps import count_steps

    def second_step(batch: int, is_stock: bool) -> str:
        settings = {**options, "train_dataloader.batch_size": batch, "workers": 0, "amp": False}
        folder = Path(tempfile.mkdtemp(dir=scratch))
        runner = runner_for(name, is_stock, scratch / "small", folder, settings)
        return str(count_steps(runner, 2)[-1])

    found = {batch: second_step(batch, False) for batch in BATCHES}
    if stock:
        _count_mmcv_ops_as_compiled()
        found = {size: f"{ours} (stock: {second_step(size, True)})" for size, ours in found.items()}
    return found


def _count_mmcv_ops_as_compiled() -> None:
    """One launch each, and one wait for an NMS. Their stand-ins take many more."""
    from simulation.counts import not_counting, record

    from gwd_ssc.plugin.mmcv_ext import SERVED

    def as_compiled(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            record("launches", name)
            if name.startswith("nms"):
                record("waits", name)
            with not_counting():
                return function(*args, **kwargs)

        return call

    SERVED.update({name: as_compiled(name, function) for name, function in SERVED.items()})


def share_outside_the_network(scratch: Path, amp: bool | str) -> tuple[float, float]:
    """A step's median seconds, hooks included, and the share that is not network or optimiser."""
    warnings.simplefilter("ignore")
    folder = Path(tempfile.mkdtemp(dir=scratch))
    options = {"amp": amp, "workers": 0, "image_scale": (768, 768), "view_size": 256}
    runner = runner_for(
        "retinanet_r18_recommended_custom", False, scratch / "large", folder, options
    )
    marks: dict[str, float] = {}
    spent: list[Counter[str]] = []

    def mark(name: str) -> Callable[..., None]:
        def note_first(*_: Any) -> None:
            marks.setdefault(name, _clock())

        return note_first

    def watch_gradients(head: Any, given: Any, outputs: Any) -> None:
        # Autograd finishes the losses before it reaches any output of the network.
        for level in (*outputs[0], *outputs[1]):
            level.register_hook(mark("backward"))

    runner.model.backbone.register_forward_pre_hook(mark("forward"))
    runner.model.bbox_head.register_forward_hook(mark("forward done"))
    runner.model.bbox_head.register_forward_hook(watch_gradients)
    train_step = runner.model.train_step

    def marked_train_step(*args: Any, **kwargs: Any) -> Any:
        logged = train_step(*args, **kwargs)
        mark("optimiser done")()
        return logged

    def around_step(step: Callable[[], None]) -> bool:
        marks.clear()
        start = _clock()
        step()
        inside = marks["forward done"] - marks["forward"]
        inside += marks["optimiser done"] - marks["backward"]
        spent.append(Counter(whole=_clock() - start, inside=inside))
        return len(spent) <= TIMED_STEPS

    runner.model.train_step = marked_train_step
    train_while(runner, around_step)
    total = sum(spent[1:], Counter())
    return statistics.median(step["whole"] for step in spent), 1 - total["inside"] / total["whole"]


def _clock() -> float:
    """On one thread, the process's own time: other work on the machine then does not count."""
    import torch

    return time.process_time() if torch.get_num_threads() == 1 else time.perf_counter()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Inputs(Path(), Path(folder), "cpu", [])):
            print(row, flush=True)
