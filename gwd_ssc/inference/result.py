"""What a detector found in one image."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from gwd_ssc.errors import UserError
from gwd_ssc.geometry.polygons import rotated_boxes
from gwd_ssc.inference.formats import FORMATS, encode
from gwd_ssc.inference.scenes import Source, open_scene
from gwd_ssc.io.drawing import SHOWN_SCORE, draw_detections
from gwd_ssc.io.files import atomic_write
from gwd_ssc.io.georeference import Georeference
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule
from gwd_ssc.io.pages import Page

_LARGEST_PICTURE = 8192


@dataclass(frozen=True, eq=False)
class Result:
    """Detections by falling score, in the pixels of the upright image, with y down.

    Attributes:
        polygons: a (K, 2) array each: a box's four corners, or a text's outline.
        scores: (N,).
        names: a class name each.
        size: the image's (width, height).
        source: the path, array or PIL image that was given, or one page of that file.
        georeference: set for an image that is placed on the earth.
        classes: all that the model knows, so that each has one colour in every picture.
        pixel_rule: how the image was read, so that it is drawn as the model saw it.
        sure_score: from which a detection is drawn or becomes a label. It is 0 if the model's
            thresholds were chosen by validation, since they have left only such detections.
    """

    polygons: list[np.ndarray] = field(repr=False)
    scores: np.ndarray
    names: list[str]
    size: tuple[int, int]
    source: Source = field(repr=False)
    georeference: Georeference | None = field(default=None, repr=False)
    classes: tuple[str, ...] = field(default=(), repr=False)
    pixel_rule: PixelRule = field(default=DEFAULT_RULE, repr=False)
    sure_score: float = field(default=SHOWN_SCORE, repr=False)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def path(self) -> Path | None:
        if isinstance(self.source, Page):
            return self.source.path
        return Path(self.source) if isinstance(self.source, str | os.PathLike) else None

    @property
    def page(self) -> int | None:
        """Its number from 1, if the image is one page of a TIFF of several."""
        return self.source.number if isinstance(self.source, Page) else None

    @cached_property
    def boxes(self) -> np.ndarray:
        """(N, 5): cx, cy, w ≥ h, and the angle within ±π/2, clockwise on screen."""
        return rotated_boxes(self.polygons)

    def draw(self, min_score: float | None = None) -> Image.Image:
        """The image with the detections from `min_score` up, reduced if over 8,192 pixels."""
        scale = min(1, _LARGEST_PICTURE / max(self.size))
        width, height = (max(1, round(side * scale)) for side in self.size)
        pixels = open_scene(self.source, self.pixel_rule).reduced(width, height)
        min_score = self.sure_score if min_score is None else min_score
        count = np.count_nonzero(self.scores >= min_score)
        polygons = [polygon * scale for polygon in self.polygons[:count]]
        scores, names = self.scores[:count], self.names[:count]
        return draw_detections(pixels, polygons, scores, names, self.classes)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write json, geojson, dota, icdar, jpg or png: by default, what `path` ends with."""
        path = Path(path).expanduser()
        format = (format or path.suffix[1:]).lower()
        if format not in FORMATS:
            raise UserError(f"{path}: the format must be one of {', '.join(FORMATS)}")
        if self.path and path.resolve() == self.path.expanduser().resolve():
            raise UserError(f"{path}: is the image itself")
        with atomic_write(path) as temporary:
            temporary.write_bytes(encode(self, format))
