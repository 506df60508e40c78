"""The suppression of a batch's region proposals."""

import torch
from torch import Tensor
from torchvision.ops import nms

# NMS is quadratic, and a box is only suppressed by a better one. So it runs on the best few boxes
# for each that is wanted, and on all of an image's only if too few of those survive.
_TRIED_FOR_EACH = 4


def best_proposals(
    boxes: Tensor, scores: Tensor, levels: Tensor, threshold: float, count: int
) -> tuple[Tensor, Tensor]:
    """Each image's `count` best survivors of NMS within each level, as if all had been tried.

    Args:
        boxes: (B, N, 4).
        scores: (B, N). A box that scores minus infinity takes no part.
        levels: (N,).

    Returns:
        (B, min(count, N), 4) boxes by falling score, and which of them are not mere padding.
    """
    scores, order = scores.sort(dim=1, descending=True, stable=True)
    boxes = boxes.gather(1, order[..., None].expand(-1, -1, 4))
    levels, present = levels[order], scores > -torch.inf

    tried = _TRIED_FOR_EACH * count
    kept = torch.zeros_like(present)
    kept[:, :tried] = _survivors(boxes[:, :tried], levels[:, :tried], threshold)
    if tried < boxes.shape[1]:
        short = ((kept.sum(dim=1) < count) & present[:, tried]).nonzero()[:, 0]
        if len(short):
            kept[short] = _survivors(boxes[short], levels[short], threshold)

    kept, order = (kept & present).to(torch.uint8).sort(dim=1, descending=True, stable=True)
    return boxes.gather(1, order[:, :count, None].expand(-1, -1, 4)), kept[:, :count].bool()


def _survivors(boxes: Tensor, levels: Tensor, threshold: float) -> Tensor:
    """Which of (B, N, 4) boxes, each image's best first, no better one of their level overlaps."""
    # Boxes of different levels are moved apart along x, and those of different images along y.
    boxes = boxes.nan_to_num(0, 0, 0)
    span = boxes.max() - boxes.min() + 1
    images = torch.arange(len(boxes), device=boxes.device)[:, None].expand_as(levels)
    apart = boxes + torch.stack([levels, images, levels, images], dim=2) * span

    kept = torch.zeros_like(levels, dtype=torch.bool)
    # A GPU stalls at each call, while a CPU would compare the images with each other in vain.
    images_a_call = len(boxes) if boxes.is_cuda else 1
    for group, flags in zip(apart.split(images_a_call), kept.split(images_a_call), strict=True):
        ranks = torch.arange(flags.numel(), 0, -1, dtype=boxes.dtype, device=boxes.device)
        flags.view(-1).index_fill_(0, nms(group.flatten(0, 1), ranks, threshold), True)
    return kept
