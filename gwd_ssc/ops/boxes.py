"""Conversions between the ways to write a box."""

import torch
from torch import Tensor


def at_least_float32(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def check_rotated(name: str, boxes: Tensor) -> None:
    if boxes.ndim != 2 or boxes.shape[1] != 5:
        raise ValueError(f"{name} must have shape (N, 5), got {tuple(boxes.shape)}")


def rotated_to_corners(boxes: Tensor) -> Tensor:
    """(N, 5) rotated boxes to (N, 4, 2) corners, clockwise on screen."""
    cx, cy, w, h, angle = boxes[:, :, None].unbind(1)
    u = w * boxes.new_tensor([-0.5, 0.5, 0.5, -0.5])
    v = h * boxes.new_tensor([-0.5, -0.5, 0.5, 0.5])
    cos, sin = angle.cos(), angle.sin()
    return torch.stack([cx + u * cos - v * sin, cy + u * sin + v * cos], dim=-1)


def rotated_to_upright(boxes: Tensor) -> Tensor:
    """(N, 5) rotated boxes to the (N, 4) upright boxes around them."""
    cx, cy, w, h, angle = boxes.T.contiguous()
    cos, sin = angle.cos(), angle.sin()
    dx = ((w * cos).abs() + (h * sin).abs()) / 2
    dy = ((w * sin).abs() + (h * cos).abs()) / 2
    return torch.stack([cx - dx, cy - dy, cx + dx, cy + dy], dim=1)


def areas(boxes: Tensor) -> Tensor:
    """Areas of (N, 4) upright or (N, 5) rotated boxes."""
    if boxes.shape[1] == 5:
        return (boxes[:, 2] * boxes[:, 3]).abs()
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def upright_intersection(a: Tensor, b: Tensor) -> Tensor:
    """The area that each of (..., 4) upright boxes shares with its partner."""
    width, height = upright_overlap(a, b)
    return width * height


def upright_overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The width and height of what each of (..., 4) upright boxes shares with its partner."""
    width = torch.minimum(a[..., 2], b[..., 2]) - torch.maximum(a[..., 0], b[..., 0])
    height = torch.minimum(a[..., 3], b[..., 3]) - torch.maximum(a[..., 1], b[..., 1])
    return width.clamp_(min=0), height.clamp_(min=0)


def iou_from_areas(shared: Tensor, area_a: Tensor, area_b: Tensor) -> Tensor:
    """Intersection over union, and 0 where both areas are 0."""
    return shared / (area_a + area_b - shared).clamp(min=torch.finfo(shared.dtype).tiny)
