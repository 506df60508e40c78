"""Another package's assigner in our heads. It can only take one image at a time."""

from typing import Any

import torch
from mmengine.structures import InstanceData
from mmrotate.structures import RotatedBoxes
from torch import Tensor

from gwd_ssc.ops.assignment import BACKGROUND, IGNORED, Assignment, BatchObjects
from gwd_ssc.plugin.assigner import BatchPriors


def assign_each_image(
    assigner: Any, priors: BatchPriors, objects: BatchObjects, labels: Tensor
) -> Assignment:
    anchors = priors.anchors.expand(objects.batch_size, -1, -1)
    found = Assignment.all_background(anchors, objects.batch_size, priors.valid)
    for image in range(objects.batch_size):
        (rows,) = torch.where(objects.images == image)
        own, regions = rows[rows < objects.first_ignored], rows[rows >= objects.first_ignored]
        inside = found.matched[image] == BACKGROUND
        result = assigner.assign(
            InstanceData(priors=RotatedBoxes(anchors[image, inside])),
            InstanceData(bboxes=RotatedBoxes(objects.boxes[own]), labels=labels[own]),
            InstanceData(bboxes=RotatedBoxes(objects.boxes[regions])),
        )
        # MMDetection has −1 for ignored and 0 for background, and counts objects from 1.
        meanings = torch.cat([own.new_tensor([IGNORED, BACKGROUND]), own])
        found.matched[image, inside] = meanings[result.gt_inds + 1]
    return found._replace(most_positives=int((found.matched >= 0).sum()))
