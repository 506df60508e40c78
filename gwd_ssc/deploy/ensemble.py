"""Several models in the place of one."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.structures import SampleList
from mmengine.structures import InstanceData
from torch import nn

from gwd_ssc.deploy.loading import Trained
from gwd_ssc.errors import UserError
from gwd_ssc.plugin.metric import detections_of
from gwd_ssc.scoring import merge_models


def common_classes(members: Sequence[Trained]) -> tuple[str, ...]:
    first = members[0]
    for other in members:
        if other.classes != first.classes:
            raise UserError(
                f"an ensemble needs one list of classes, but {first.path} has "
                f"{', '.join(first.classes)} and {other.path} has {', '.join(other.classes)}"
            )
    return first.classes


class Ensemble(nn.Module):
    """Stands in for the model of a test run."""

    def __init__(self, members: Sequence[Trained]) -> None:
        super().__init__()
        self.classes = common_classes(members)
        self.max_iou = max(member.max_iou for member in members)
        self.models: Any = nn.ModuleList(member.model for member in members)

    def test_step(self, data: dict[str, Any]) -> SampleList:
        opinions = [
            [detections_of(s.pred_instances.to_dict(), self.classes) for s in model.test_step(data)]
            for model in self.models
        ]
        samples = [sample.new() for sample in data["data_samples"]]
        for sample, parts in zip(samples, zip(*opinions, strict=True), strict=True):
            found = merge_models(parts, self.max_iou)
            sample.pred_instances = InstanceData(
                polygons=list(found.polygons),
                scores=torch.from_numpy(found.scores_or_ones()),
                labels=torch.tensor(list(map(self.classes.index, found.labels)), dtype=torch.long),
            )
        return samples
