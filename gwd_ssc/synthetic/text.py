"""Words bent along arcs, on cluttered backgrounds."""

import json
import string
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gwd_ssc.data.records import TEXT
from gwd_ssc.io.files import atomic_write
from gwd_ssc.synthetic.canvas import has_room, save, smooth_noise

_LETTERS = list(string.ascii_uppercase)
_POINTS_A_SIDE = 7


def write_text(folder: Path, count: int, seed: int, size: int = 192) -> None:
    """Write `count` pictures as a LabelMe split: each with a .json of its polygons beside it."""
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        pixels = _background(rng, size)
        outlines: list[np.ndarray] = []
        for _ in range(rng.integers(4, 9)):
            ink = _word(rng)
            arc = _Arc(rng, ink.shape, size)
            if has_room(outline := arc.outline(), outlines, size):
                outlines.append(outline)
                cover = arc.bend(ink, size)[..., None]
                bright = (pixels * cover).sum() / (3 * cover.sum()) > 128
                colour = rng.uniform(0, 60, 3) if bright else rng.uniform(195, 255, 3)
                pixels = pixels * (1 - cover) + colour * cover
        name = f"words_{seed}_{number:04}"
        save(pixels, folder / f"{name}.jpg", rng)
        shapes = [
            {"label": TEXT, "shape_type": "polygon", "points": outline.round(1).tolist()}
            for outline in outlines
        ]
        with atomic_write(folder / f"{name}.json") as temporary:
            temporary.write_text(json.dumps({"imagePath": f"{name}.jpg", "shapes": shapes}))


def _background(rng: np.random.Generator, size: int) -> np.ndarray:
    base = rng.uniform(50, 205, 3)
    wash = base + 25 * np.stack([smooth_noise(rng, size, 4) for _ in range(3)], axis=2)
    image = Image.fromarray(wash.clip(0, 255).astype(np.uint8))
    draw = ImageDraw.Draw(image)
    for _ in range(8):
        corners = np.sort(rng.uniform(-20, size + 20, (2, 2)), axis=0).ravel().tolist()
        colour = tuple((base + rng.uniform(-50, 50, 3)).astype(int).tolist())
        (draw.ellipse, draw.rectangle)[rng.integers(2)](corners, outline=colour, width=3)
    return np.asarray(image).astype(np.float64)


def _word(rng: np.random.Generator) -> np.ndarray:
    """The ink of a straight word, from 0 to 1, with a margin."""
    font = ImageFont.load_default(int(rng.integers(17, 28)))
    word = "".join(rng.choice(_LETTERS, rng.integers(4, 8)))
    left, top, right, bottom = map(int, font.getbbox(word))
    strip = Image.new("L", (right - left + 4, bottom - top + 6))
    ImageDraw.Draw(strip).text((2 - left, 3 - top), word, 255, font)
    return np.asarray(strip) / 255


class _Arc:
    """Lays a (height, length) strip along a circle. Points are complex numbers x + iy."""

    def __init__(self, rng: np.random.Generator, shape: tuple[int, ...], size: int) -> None:
        self.height, self.length = shape
        self.radius = rng.choice([-1, 1]) * self.length / rng.uniform(0.3, 1.5)
        self.up = -1j * np.exp(1j * rng.uniform(-0.5, 0.5))
        self.centre = complex(*rng.uniform(0.12, 0.88, 2) * size) - self.radius * self.up

    def outline(self) -> np.ndarray:
        along = np.linspace(-0.5, 0.5, _POINTS_A_SIDE) * self.length
        spokes = self.up * np.exp(1j * along / self.radius)
        top, bottom = (self.centre + (self.radius + s * self.height) * spokes for s in (0.5, -0.5))
        points = np.concatenate([top, bottom[::-1]])
        return np.stack([points.real, points.imag], axis=1)

    def bend(self, strip: np.ndarray, size: int) -> np.ndarray:
        from scipy.ndimage import map_coordinates

        y, x = np.mgrid[:size, :size] + 0.5
        polar = (x + 1j * y - self.centre) / (self.up * self.radius)
        row = self.height / 2 - (np.abs(polar) - 1) * self.radius
        column = self.length / 2 + np.angle(polar) * self.radius
        return map_coordinates(strip, [row - 0.5, column - 0.5], order=1)
