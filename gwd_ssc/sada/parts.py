"""Text parts: Algorithm 1 of the paper.

A part is the box around the stretch of a text's outline that lies in an anchor's x-range. It counts
if its IoU with the anchor is above τo and it is wider than τw of the text.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gwd_ssc.ops.box_index import BoxIndex
from gwd_ssc.ops.boxes import areas, iou_from_areas, upright_intersection
from gwd_ssc.ops.outlines import outline_edges

MIN_IOU, MIN_WIDTH = 0.7, 1 / 3  # τo and τw.
# Parts × edges worked on at once.
_BUDGET = 1 << 21


def cut_parts(anchors: Tensor, edges: Tensor, texts: Tensor) -> tuple[Tensor, Tensor]:
    """For each of (K, 4) anchors, the part of its text, and that part's share of the text's width.

    Args:
        edges: (N, E, 4), as from `outline_edges`.
        texts: (K,) indices of `edges`.
    """
    step = max(1, _BUDGET // edges.shape[1])
    chunks = zip(anchors.split(step), texts.split(step), strict=True)
    parts = torch.cat([_within_x_range(edges[text], own) for own, text in chunks])
    widths = edges[..., 0].amax(dim=1) - edges[..., 0].amin(dim=1)
    return parts, (parts[:, 2] - parts[:, 0]) / widths[texts]


def fits_part(
    anchors: Tensor,
    parts: Tensor,
    shares: Tensor,
    min_iou: Tensor | float,
    min_width: Tensor | float,
) -> Tensor:
    """Whether each of the parts from `cut_parts` counts for its anchor."""
    iou = iou_from_areas(upright_intersection(anchors, parts), areas(anchors), areas(parts))
    return (iou > min_iou) & (shares > min_width)


@torch.no_grad()
def text_parts(
    anchors: Tensor,
    texts: Sequence[Sequence[np.ndarray]],
    min_iou: float = MIN_IOU,
    min_width: float = MIN_WIDTH,
) -> tuple[Tensor, Tensor, Tensor]:
    """The anchors that fit a part of a text: (anchor indices, text indices, (K, 4) parts).

    Anchors come out in rising order, and one that fits several texts takes the last.

    Args:
        anchors: (A, 4) upright boxes, on a grid or not.
        texts: for each text, its one or more polygons as (K, 2) or flat arrays.
    """
    none = anchors.new_empty(0, dtype=torch.long)
    found = [(none, none, anchors[:0])]
    if not len(texts):
        return found[0]
    edges = anchors.new_tensor(outline_edges(texts)[0])
    boxes = torch.cat([edges[..., :2].amin(dim=1), edges[..., :2].amax(dim=1)], dim=1)
    for text, anchor in BoxIndex(anchors).pairs(boxes):
        # A part lies within its text's box, so the box must cover enough of the anchor.
        own = anchors.index_select(0, anchor)
        near = upright_intersection(own, boxes.index_select(0, text)) > 0.999 * min_iou * areas(own)
        text, anchor = torch.stack([text, anchor])[:, near]
        parts, shares = cut_parts(anchors[anchor], edges, text)
        rows = fits_part(anchors[anchor], parts, shares, min_iou, min_width).nonzero()[:, 0]
        found.append((anchor[rows], text[rows], parts[rows]))
    anchor, text, part = (torch.cat(column) for column in zip(*found, strict=True))
    order = (anchor * len(texts) + text).argsort()
    last = order[anchor[order].unique_consecutive(return_counts=True)[1].cumsum(0) - 1]
    return anchor[last], text[last], part[last]


def _within_x_range(edges: Tensor, anchors: Tensor) -> Tensor:
    """The box around what each row of edges has in its anchor's x-range."""
    left, right = anchors[:, :1], anchors[:, 2:3]
    x0, y0, x1, y1 = edges.permute(2, 0, 1).contiguous()
    xs = torch.stack([x0, x1]).clamp(left, right)
    # Each end slides along its edge. On an upright edge that is 0 / 0, and it stays.
    slides = ((xs - torch.stack([x0, x1])) / (x1 - x0)).nan_to_num(0, 0, 0)
    ys = torch.stack([y0, y1]) + slides * (y1 - y0)
    points = torch.stack([xs, ys])  # With axes (x or y, end, row, edge).
    outside = (x0.maximum(x1) < left) | (x0.minimum(x1) > right)
    low = points.amin(dim=1).masked_fill(outside, torch.inf).amin(dim=2)
    high = points.amax(dim=1).masked_fill(outside, -torch.inf).amax(dim=2)
    return torch.cat([low, high]).T.contiguous()
