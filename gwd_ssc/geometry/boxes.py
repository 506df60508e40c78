"""Upright boxes (x1, y1, x2, y2) and rotated boxes (cx, cy, w, h, radians clockwise on screen)."""

import numpy as np


def box_corners(boxes: np.ndarray) -> np.ndarray:
    """(N, 5) rotated boxes as (N, 4, 2) float64 corners, clockwise on screen."""
    cx, cy, w, h, angle = boxes.astype(np.float64).T[:, :, None]
    along = w * np.array([-0.5, 0.5, 0.5, -0.5])
    across = h * np.array([-0.5, -0.5, 0.5, 0.5])
    cos, sin = np.cos(angle), np.sin(angle)
    x = cx + along * cos - across * sin
    y = cy + along * sin + across * cos
    return np.stack([x, y], axis=-1)


def rescale_boxes(boxes: np.ndarray, scale_x: float, scale_y: float) -> np.ndarray:
    """Scale (N, 4) upright or (N, 5) rotated boxes along the image's axes.

    Unequal scales turn a rotated rectangle into a parallelogram. The result keeps its centre, its
    area, and the length and direction of its longer side.
    """
    if boxes.shape[1] == 4:
        return boxes * np.array([scale_x, scale_y, scale_x, scale_y], boxes.dtype)
    cx, cy, w, h, angle = boxes.T
    wide = w >= h
    direction = np.where(wide, angle, angle + np.pi / 2)
    cos, sin = np.cos(direction), np.sin(direction)
    dx, dy = scale_x * cos, scale_y * sin
    long_factor = np.hypot(dx, dy)
    short_factor = scale_x * scale_y / long_factor
    turn = np.arctan2(dy * cos - dx * sin, dx * cos + dy * sin)
    new_w = w * np.where(wide, long_factor, short_factor)
    new_h = h * np.where(wide, short_factor, long_factor)
    return np.column_stack([cx * scale_x, cy * scale_y, new_w, new_h, angle + turn])
