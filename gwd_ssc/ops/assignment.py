"""What the assigners take and give, for a whole batch."""

from typing import NamedTuple

import torch
from torch import Tensor

BACKGROUND, IGNORED = -1, -2


class BatchObjects(NamedTuple):
    """The boxes of all images in one list: the objects, and from `first_ignored` on the regions."""

    boxes: Tensor
    images: Tensor  # The index of each box's image.
    first_ignored: int
    batch_size: int

    @classmethod
    def of_one_image(cls, objects: Tensor, ignored: Tensor | None = None) -> "BatchObjects":
        has_ignored = ignored is not None and len(ignored)
        boxes = torch.cat([objects, ignored]) if has_ignored else objects  # type: ignore[list-item]
        return cls(boxes, boxes.new_zeros(len(boxes), dtype=torch.long), len(objects), 1)

    @property
    def has_ignored(self) -> bool:
        return self.first_ignored < len(self.boxes)


class Assignment(NamedTuple):
    matched: Tensor  # (B, N): a row of `BatchObjects.boxes`, BACKGROUND or IGNORED.
    overlaps: Tensor  # (B, N)
    most_positives: int  # A limit that the host knows without asking the device.

    @classmethod
    def all_background(cls, anchors: Tensor, batch_size: int, valid: Tensor | None) -> "Assignment":
        overlaps = anchors.new_zeros(batch_size, anchors.shape[1])
        matched = torch.full_like(overlaps, BACKGROUND, dtype=torch.long)
        return cls(matched, overlaps, 0).within(valid)

    def within(self, valid: Tensor | None) -> "Assignment":
        """With the anchors that are not `valid` ignored."""
        if valid is None:
            return self
        return self._replace(matched=self.matched.where(valid, IGNORED))
