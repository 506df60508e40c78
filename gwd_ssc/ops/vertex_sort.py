"""The step of mmcv's differentiable rotated IoU that it compiles, and only for CUDA."""

import torch
from torch import Tensor

# Of the polygon that two rectangles share.
_MOST_CORNERS = 8


@torch.no_grad()
def sort_vertices(vertices: Tensor, valid: Tensor) -> Tensor:
    """The closed outline of convex polygons around the origin, as (..., 9) indices.

    Args:
        vertices: (..., K, 2), in any order, with K of at least 8.
        valid: (..., K), true for those of the polygon.

    Returns:
        Up to 8 vertices by rising angle, then the first again in every place that is left.
    """
    x, y = vertices.unbind(-1)
    order = torch.atan2(y, x).masked_fill(~valid, torch.inf).argsort(dim=-1)
    x, y, valid = (values.gather(-1, order) for values in (x, y, valid))

    # Boxes that nearly coincide list some corners several times. Those nearest to the last one go.
    steps = torch.hypot(x.diff(), y.diff())
    steps = torch.cat([torch.full_like(x[..., :1], torch.inf), steps], dim=-1)
    kept = steps.masked_fill(~valid, -1).topk(_MOST_CORNERS).indices.sort().values

    first = order[..., :1]
    outline = torch.where(valid.gather(-1, kept), order.gather(-1, kept), first)
    return torch.cat([outline, first], dim=-1)
