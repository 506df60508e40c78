"""A detector's network and losses as one compiled graph.

The `Matcher` stands in that graph as two operators that the compiler does not look into. The labels
are then no input of the graph, so a batch with other numbers of objects compiles nothing again.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gwd_ssc.errors import UserError
from gwd_ssc.plugin.oriented.heads import Outputs, Targets
from gwd_ssc.plugin.oriented.matching import Matcher

BatchLoss = Callable[[Tensor, Any], dict[str, Tensor]]
# The compiler makes a special case of sizes 0 and 1, so it must know that there are more rows.
_FEWEST_ROWS = 2
_running: list[Matcher] = []


def compile_loss(batch_loss: BatchLoss, **options: Any) -> BatchLoss:
    if not hasattr(torch.library, "custom_op"):
        raise UserError(f"compile=True needs torch 2.4 or later, and this is {torch.__version__}")
    _define_operators()
    compiled = torch.compile(batch_loss, **{"fullgraph": True, **options})
    stand_in = _MatcherInGraph()

    def run(images: Tensor, matcher: Matcher) -> dict[str, Tensor]:
        _running.append(matcher)
        try:
            return compiled(images, stand_in)
        finally:
            _running.pop()

    return run


class _MatcherInGraph:
    def targets(self, stage: int, outputs: Outputs) -> Targets:
        return Targets(*torch.ops.gwd_ssc.targets(stage, *_arguments(outputs)))

    def best_boxes(self, stage: int, outputs: Outputs) -> Tensor:
        return torch.ops.gwd_ssc.best_boxes(stage, *_arguments(outputs))


def _arguments(outputs: Outputs) -> tuple[Any, ...]:
    sides = [side for size in outputs.sizes for side in size]
    return sides, outputs.logits.detach(), outputs.deltas.detach(), outputs.rois


def _outputs(sides: list[int], logits: Tensor, deltas: Tensor, rois: Tensor | None) -> Outputs:
    return Outputs(list(zip(sides[::2], sides[1::2], strict=True)), logits, deltas, rois)


def _targets(stage: int, *arguments: Any) -> list[Tensor]:
    found = _running[-1].targets(stage, _outputs(*arguments))
    box = found.anchors.new_ones(_FEWEST_ROWS, 5)
    padded = found._replace(
        rows=torch.cat([found.rows, found.rows.new_zeros(_FEWEST_ROWS)]),
        anchors=torch.cat([found.anchors, box]),
        boxes=torch.cat([found.boxes, box]),
        box_weights=torch.cat([found.box_weights, box.new_zeros(_FEWEST_ROWS)]),
    )
    return list(padded)


def _shapes_of_targets(stage: int, sides: list[int], logits: Tensor, *rest: Any) -> list[Tensor]:
    anchors = logits.shape[0] * logits.shape[1]
    rows = torch.library.get_ctx().new_dynamic_size(min=_FEWEST_ROWS)
    empty = functools.partial(logits.new_empty, dtype=torch.float32)
    shapes = Targets(
        labels=empty(anchors, dtype=torch.long),
        label_weights=empty(anchors),
        quality=empty(anchors),
        rows=empty(rows, dtype=torch.long),
        anchors=empty(rows, 5),
        boxes=empty(rows, 5),
        box_weights=empty(rows),
        divisor=empty(()),
    )
    return list(shapes)


def _best_boxes(stage: int, *arguments: Any) -> Tensor:
    return _running[-1].best_boxes(stage, _outputs(*arguments)).contiguous()


def _shape_of_best_boxes(stage: int, sides: list[int], logits: Tensor, *rest: Any) -> Tensor:
    cells = sum(height * width for height, width in zip(sides[::2], sides[1::2], strict=True))
    return logits.new_empty(logits.shape[0], cells, 5, dtype=torch.float32)


@functools.cache
def _define_operators() -> None:
    takes = "(int stage, SymInt[] sides, Tensor logits, Tensor deltas, Tensor? rois)"
    for name, gives, function, shapes in (
        ("targets", "Tensor[]", _targets, _shapes_of_targets),
        ("best_boxes", "Tensor", _best_boxes, _shape_of_best_boxes),
    ):
        schema = f"{takes} -> {gives}"
        operator = torch.library.custom_op(
            f"gwd_ssc::{name}", function, mutates_args=(), schema=schema
        )
        operator.register_fake(shapes)
