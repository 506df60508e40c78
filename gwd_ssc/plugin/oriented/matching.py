"""The part of a step that has no gradient, and whose shapes depend on the labels."""

from collections.abc import Sequence

from torch import Tensor

from gwd_ssc.plugin.oriented.heads import BatchHead, Outputs, Targets
from gwd_ssc.plugin.oriented.truth import BatchTruth


class Matcher:
    """One batch's labels, matched to the outputs of each stage of a detector."""

    def __init__(self, stages: Sequence[BatchHead], truth: BatchTruth) -> None:
        self.stages, self.truth = stages, truth

    def targets(self, stage: int, outputs: Outputs) -> Targets:
        return self.stages[stage].targets(outputs, self.truth)

    def best_boxes(self, stage: int, outputs: Outputs) -> Tensor:
        return self.stages[stage].best_boxes(outputs)
