"""Drawing polygons and labels on pictures."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from gwd_ssc.geometry.polygons import Polygons
from gwd_ssc.io.fonts import fit_caption

_SMALLEST_PICTURE = 640  # Smaller images are enlarged, or the captions would hide the objects.
_MOST_CAPTIONS = 60
SHOWN_SCORE = 0.3


def hue_of(index: int) -> int:
    return (120 + 137 * index) % 360  # The golden angle parts the hues.


def colour_of(name: str | None, classes: Sequence[str]) -> str:
    index = classes.index(name) if name in classes else len(classes)
    return f"hsl({hue_of(index)}, 100%, 62%)"


def draw_polygons(
    image_rgb: np.ndarray,
    polygons: Polygons,
    colour: tuple[int, int, int] | str,
    captions: Sequence[str] | None = None,
) -> np.ndarray:
    """A copy of the (H, W, 3) uint8 image with outlines, and captions above them, in `colour`."""
    image = Image.fromarray(np.ascontiguousarray(image_rgb))
    _draw(image, polygons, colour, captions or [])
    return np.array(image)


def _draw(
    image: Image.Image,
    polygons: Polygons,
    colour: tuple[int, int, int] | str,
    captions: Sequence[str],
) -> None:
    draw = ImageDraw.Draw(image)
    side = max(image.size)
    width = max(2, round(side / 800))
    # Pillow walks every pixel of a line, however far outside the picture it goes.
    outlines = [np.clip(polygon, -4 * side, 5 * side).tolist() for polygon in polygons]
    rings = [[(x, y) for x, y in [*points, points[0]]] for points in outlines]
    # A dark edge keeps an outline clear on a ground of its own colour.
    for fill, thickness in ("black", width + 2), (colour, width):
        for ring in rings:
            draw.line(ring, fill=fill, width=thickness)
    size = 8 * width
    for points, wanted in zip(outlines, captions, strict=False):
        caption, font = fit_caption(wanted, size)
        x, y = min(points, key=lambda point: point[1])
        x = max(0, min(x, image.width - font.getlength(caption)))
        corner = (x, max(0, y - size - width))
        draw.text(corner, caption, colour, font, stroke_width=1, stroke_fill="black")


def draw_detections(
    image_rgb: np.ndarray,
    polygons: Polygons,
    scores: np.ndarray,
    names: Sequence[str],
    classes: Sequence[str],
) -> Image.Image:
    """A colour for each of `classes`. In a crowd, only the first of each class has a caption."""
    zoom = max(1, _SMALLEST_PICTURE // max(image_rgb.shape))
    image = Image.fromarray(image_rgb)
    image = image.resize((image.width * zoom, image.height * zoom), Image.Resampling.BICUBIC)
    for name in sorted(set(names)):
        own = [number for number, other in enumerate(names) if other == name]
        captioned = own if len(names) <= _MOST_CAPTIONS else own[:1]
        prefix = "" if tuple(classes) == ("text",) else f"{name} "
        captions = [f"{prefix}{scores[number]:.2f}" for number in captioned]
        _draw(image, [polygons[i] * zoom for i in own], colour_of(name, classes), captions)
    return image
