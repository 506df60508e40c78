"""Drawing polygons on a picture."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gwd_ssc.data.geometry import Polygons


def draw_polygons(
    image_rgb: np.ndarray,
    polygons: Polygons,
    colour: tuple[int, int, int] | str,
    captions: Sequence[str] | None = None,
) -> np.ndarray:
    """A copy of the (H, W, 3) uint8 image with outlines, and captions above them, in `colour`."""
    image = Image.fromarray(np.ascontiguousarray(image_rgb))
    draw = ImageDraw.Draw(image)
    side = max(image.size)
    width = max(2, round(side / 800))
    # Pillow walks every pixel of a line, however far outside the picture it goes.
    outlines = [np.clip(polygon, -4 * side, 5 * side).tolist() for polygon in polygons]
    for points in outlines:
        draw.line([(x, y) for x, y in [*points, points[0]]], fill=colour, width=width)
    if captions is not None:
        size = 6 * width
        font = ImageFont.load_default(size)
        for points, caption in zip(outlines, captions, strict=True):
            x, y = min(points, key=lambda point: point[1])
            x = max(0, min(x, image.width - font.getlength(caption)))
            corner = (x, max(0, y - size - width))
            draw.text(corner, caption, colour, font, stroke_width=1, stroke_fill="black")
    return np.array(image)
