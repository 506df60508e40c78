"""The labels of a batch, taken to the device in one copy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.ops.assignment import BatchObjects
from gwd_ssc.plugin.uploading import upload


class BatchTruth(NamedTuple):
    objects: BatchObjects
    labels: Tensor  # One for each of `objects.boxes`, and 0 for an ignored region.
    pad_shapes: Tensor | None  # (B, 2) heights and widths, unless every image fills the batch.


def gather_truth(
    objects: Sequence[InstanceData],
    ignored: Sequence[InstanceData | None] | None,
    metas: Sequence[dict[str, Any]],
    device: torch.device,
) -> BatchTruth:
    """From each image's instances, which may be on the host or on `device`."""
    rows = [_rows(own, image, own.labels) for image, own in enumerate(objects)]
    first_ignored = sum(map(len, rows))
    rows += [_rows(own, image) for image, own in enumerate(ignored or []) if own]
    table = upload(torch.cat(rows), device)
    boxes, images, labels = table[:, :5], table[:, 5].long(), table[:, 6].long()

    shapes = [tuple(meta["pad_shape"][:2]) for meta in metas]
    is_padded = set(shapes) != {tuple(metas[0]["batch_input_shape"])}
    pad_shapes = upload(torch.tensor(shapes), device) if is_padded else None
    return BatchTruth(BatchObjects(boxes, images, first_ignored, len(objects)), labels, pad_shapes)


def _rows(instances: InstanceData, image: int, labels: Tensor | None = None) -> Tensor:
    """A box, its image and its label in each row. float32 holds such whole numbers exactly."""
    boxes = get_box_tensor(instances.bboxes).float()
    images = boxes.new_full((len(boxes),), image)
    return torch.column_stack([boxes, images, images * 0 if labels is None else labels])
