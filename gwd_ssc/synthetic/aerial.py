"""Coasts seen from above: ships on the water, trucks and sheds on the land."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from gwd_ssc.io.files import atomic_write
from gwd_ssc.synthetic.canvas import has_room, save, smooth_noise

_OVERSAMPLING = 3
_BOX = [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]
_HULL = [(-0.5, -0.4), (-0.3, -0.5), (0.25, -0.5), (0.5, 0), (0.25, 0.5), (-0.3, 0.5), (-0.5, 0.4)]
_PAINTS = np.array([(205, 60, 45), (235, 185, 50), (55, 115, 205), (235, 120, 40)])


def write_aerial(folder: Path, count: int, seed: int, size: int = 160) -> None:
    """Write `count` scenes as a DOTA-style split: images/ and labelTxt/."""
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        pixels, objects = aerial_scene(rng, size)
        name = f"scene_{seed}_{number:04}"
        save(pixels, folder / "images" / f"{name}.jpg", rng)
        lines = [
            " ".join(f"{v:.1f}" for v in quad.ravel()) + f" {kind} 0\n" for kind, quad in objects
        ]
        with atomic_write(folder / "labelTxt" / f"{name}.txt") as temporary:
            temporary.write_text("".join(lines))


def aerial_scene(
    rng: np.random.Generator, size: int
) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
    land = smooth_noise(rng, size, 3) + 0.12 * smooth_noise(rng, size, 10)
    shore = (land * 12 + 0.5).clip(0, 1)[..., None]
    water = rng.normal((25, 65, 95), 6) + 7 * smooth_noise(rng, size, 30)[..., None]
    ground = rng.normal((105, 112, 78), 9) + 16 * smooth_noise(rng, size, 12)[..., None]
    background = (shore * ground + (1 - shore) * water).clip(0, 255).astype(np.uint8)
    image = Image.fromarray(background).resize((size * _OVERSAMPLING,) * 2)
    draw = ImageDraw.Draw(image)

    objects: list[tuple[str, np.ndarray]] = []
    for _ in range(rng.integers(6, 14)):
        centre = rng.uniform(0, size, 2)
        on_land = land[int(centre[1]), int(centre[0])] > 0
        kind = ("truck" if rng.random() < 0.65 else "shed") if on_land else "ship"
        length = rng.uniform(*{"ship": (34, 66), "truck": (24, 38), "shed": (26, 44)}[kind])
        width = length / rng.uniform(
            *{"ship": (3, 4), "truck": (2.3, 2.9), "shed": (1.3, 1.8)}[kind]
        )
        angle = rng.uniform(0, 2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        axes = np.array([[length * cos, length * sin], [-width * sin, width * cos]])
        quad = _BOX @ axes + centre
        if has_room(quad, [other for _, other in objects], size):
            objects.append((kind, quad))
            for points, colour in _looks(kind, rng):
                corners = ((points @ axes + centre) * _OVERSAMPLING - 0.5).ravel().tolist()
                draw.polygon(corners, tuple(colour.clip(0, 255).astype(int).tolist()))
    return np.asarray(image.reduce(_OVERSAMPLING)), objects


def _looks(kind: str, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """The coloured shapes of one object, in a unit box whose x axis points ahead."""
    box, hull = np.array(_BOX), np.array(_HULL)
    white, paint = rng.normal(222, 10) * np.ones(3), rng.normal(rng.choice(_PAINTS), 12)
    if kind == "ship":
        deck = rng.normal((130, 125, 120), 12)
        return [(hull, white), (hull * (0.85, 0.6), deck), (box * (0.16, 0.7) - (0.25, 0), white)]
    if kind == "truck":
        return [(box, white), (box * (0.72, 1) - (0.14, 0), paint)]
    roof = rng.normal((165, 150, 160), 10)
    return [(box, roof), (box * (1, 0.5) + (0, 0.25), roof * 0.78 + 5)]
