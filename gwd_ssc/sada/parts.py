"""Text parts: Algorithm 1 of the paper."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gwd_ssc.ops.box_index import BoxIndex
from gwd_ssc.ops.boxes import areas, iou_from_areas, upright_intersection

MIN_IOU, MIN_WIDTH = 0.7, 1 / 3
# Pairs × edges worked on at once.
_BUDGET = 1 << 20


@torch.no_grad()
def text_parts(
    anchors: Tensor,
    texts: Sequence[Sequence[np.ndarray]],
    min_iou: float = MIN_IOU,
    min_width: float = MIN_WIDTH,
) -> tuple[Tensor, Tensor, Tensor]:
    """The anchors that fit a part of a text: (anchor indices, text indices, (K, 4) parts).

    A part is the box around the stretch of a text's outline that lies in the anchor's x-range. It
    counts if its IoU with the anchor is above `min_iou` (τo) and it is wider than `min_width` (τw)
    of the text. Anchors come out in rising order, and one that fits several texts takes the last.

    Args:
        anchors: (A, 4) upright boxes.
        texts: for each text, its one or more polygons as (K, 2) or flat arrays.
    """
    none = anchors.new_empty(0, dtype=torch.long)
    found = [(none, none, anchors[:0])]
    if not len(texts):
        return found[0]
    edges = anchors.new_tensor(_edges(texts))
    boxes = torch.cat([edges[..., :2].amin(dim=1), edges[..., :2].amax(dim=1)], dim=1)
    least_width = min_width * (boxes[:, 2] - boxes[:, 0])
    for text, anchor in BoxIndex(anchors).pairs(boxes):
        # A part lies within its text's box, so the box must cover enough of the anchor.
        own = anchors.index_select(0, anchor)
        near = upright_intersection(own, boxes.index_select(0, text)) > 0.999 * min_iou * areas(own)
        pairs = torch.stack([text, anchor])[:, near]
        for text, anchor in pairs.split(max(1, _BUDGET // edges.shape[1]), dim=1):
            own = anchors[anchor]
            part = _within_x_range(edges[text], own[:, :1], own[:, 2:3])
            iou = iou_from_areas(upright_intersection(own, part), areas(own), areas(part))
            good = (iou > min_iou) & (part[:, 2] - part[:, 0] > least_width[text])
            rows = good.nonzero()[:, 0]  # Indexing by the mask would stall a GPU three times.
            found.append((anchor[rows], text[rows], part[rows]))
    anchor, text, part = (torch.cat(column) for column in zip(*found, strict=True))
    order = (anchor * len(texts) + text).argsort()
    last = order[anchor[order].unique_consecutive(return_counts=True)[1].cumsum(0) - 1]
    return anchor[last], text[last], part[last]


def _edges(texts: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """(N, E, 4) edges (x0, y0, x1, y1). A text with fewer than E repeats its own."""
    outlines = []
    for text in texts:
        rings = [np.reshape(piece, (-1, 2)) for piece in text]
        outlines.append(np.concatenate([np.hstack([r, np.roll(r, -1, axis=0)]) for r in rings]))
    longest = max(map(len, outlines))
    return np.stack([np.resize(outline, (longest, 4)) for outline in outlines])


def _within_x_range(edges: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """The box around what each row of edges has between `left` and `right`."""
    x0, y0, x1, y1 = edges.unbind(dim=2)
    xs = torch.stack([x0.clamp(left, right), x1.clamp(left, right)], dim=2)
    # Each end slides along its edge. On an upright edge that is 0 / 0, and it stays.
    slide = ((xs - edges[..., ::2]) / (x1 - x0)[..., None]).nan_to_num(0, 0, 0)
    points = torch.stack([xs, edges[..., 1::2] + slide * (y1 - y0)[..., None]], dim=3)
    outside = ((x0.maximum(x1) < left) | (x0.minimum(x1) > right))[..., None, None]
    low = points.masked_fill(outside, torch.inf).amin(dim=(1, 2))
    high = points.masked_fill(outside, -torch.inf).amax(dim=(1, 2))
    return torch.cat([low, high], dim=1)
