"""The share of a text detector's training step that is neither the network nor the optimiser."""

import copy
import itertools
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from harness import Inputs, Row, apart, gains_from_amp
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

CONFIG, STEPS = "mask_rcnn_r18_recommended_custom", 10


def rows(inputs: Inputs) -> Iterator[Row]:
    if inputs.device != "cpu":  # A GPU works while the host goes on, so the parts overlap.
        return
    for precision, amp in ("float32", False), ("bfloat16", True):
        if amp and not apart(gains_from_amp, "cpu"):
            continue
        spent = apart(step_seconds, inputs, amp)
        step, outside = sum(spent.values()), spent["outside"]
        note = f"{outside / step:.1%} of the step; RoI pooling is a further "
        note += f"{spent['pooling'] / step:.1%}"
        yield Row(
            f"outside the network and optimiser, `{CONFIG}`, {precision}", None, outside, note
        )


class StepTimer:
    """Times the parts of real steps. The graph is cut after each module, to time its backward."""

    def __init__(self, modules: dict[nn.Module, str]) -> None:
        self.spent: Counter[str] = Counter()
        self.cuts: list[tuple[str, list[Tensor], list[Tensor]]] = []
        self.kinds, self.started = modules, 0.0
        for module in modules:
            module.register_forward_pre_hook(self._enter)
            module.register_forward_hook(self._leave)

    @contextmanager
    def timing(self, kind: str) -> Iterator[None]:
        """What the modules take in the meantime is not counted twice."""
        start, before = time.process_time(), self.spent.total()
        yield
        self.spent[kind] += time.process_time() - start - (self.spent.total() - before)

    def backward(self, loss: Tensor) -> None:
        with self.timing("outside"):
            loss.backward()
        while self.cuts:
            kind, outputs, leaves = self.cuts.pop()
            reached = [n for n, leaf in enumerate(leaves) if leaf.grad is not None]
            with self.timing(kind):
                gradients = [leaves[n].grad for n in reached]
                torch.autograd.backward([outputs[n] for n in reached], gradients)

    def _enter(self, module: nn.Module, given: Any) -> None:
        self.started = time.process_time()

    def _leave(self, module: nn.Module, given: Any, result: Any) -> Any:
        self.spent[self.kinds[module]] += time.process_time() - self.started
        outputs, layout = tree_flatten(result)
        leaves = [output.detach().requires_grad_(output.requires_grad) for output in outputs]
        self.cuts.append((self.kinds[module], outputs, leaves))
        return tree_unflatten(leaves, layout)


def step_seconds(inputs: Inputs, amp: bool) -> dict[str, float]:
    from gwd_ssc.cli.running import read_config

    options = [f"data_root={inputs.data / 'icdar2015'}", "dataset_type=ICDAR2015", f"amp={amp}"]
    options += [f"work_dir={inputs.scratch}", "workers=0", "log_level=ERROR"]
    cfg = read_config(CONFIG, [*options, "train_dataloader.dataset.negatives_per_positive=0"])
    from gwd_ssc.engine.building import build_runner

    runner = build_runner(cfg)
    model, head = runner.model.train(), runner.model.roi_head
    model.init_weights()
    wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    batches = list(itertools.islice(runner.train_dataloader, STEPS))
    model.train_step(copy.deepcopy(batches[0]), wrapper)

    network = model.backbone, model.neck, model.rpn_head, head.bbox_head, head.mask_head
    pooling = head.bbox_roi_extractor, head.mask_roi_extractor
    timer = StepTimer(dict.fromkeys(network, "network") | dict.fromkeys(pooling, "pooling"))
    for batch in batches:
        with timer.timing("outside"), wrapper.optim_context(model):
            losses = model(**model.data_preprocessor(batch, training=True), mode="loss")
            loss, _ = model.parse_losses(losses)
        timer.backward(loss)
        with timer.timing("optimiser"):
            wrapper.step()
            wrapper.zero_grad()
    return {kind: seconds / STEPS for kind, seconds in timer.spent.items()}
