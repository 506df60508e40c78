"""What a model states about itself. Testing, predicting and exporting all read this.

A description comes from a file that a stranger may have written, so each part checks its values.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from gwd_ssc.errors import UserError
from gwd_ssc.geometry.scales import Scale, check_scales
from gwd_ssc.geometry.windows import tile_windows
from gwd_ssc.io.levels import DEFAULT_RULE, PixelRule

ORIENTED, TEXT = "oriented", "text"
SMALLEST_TILE, _LARGEST_TILE = 32, 16384
_LARGEST_MULTIPLE = 1024
_USUAL_SCALE = (1024, 1024)


@dataclass(frozen=True)
class Resize:
    """The first change of size, made on the image's bytes.

    Attributes:
        scale: the limits on its sides or, without `keep_ratio`, its width and height.
        pad_to: the width and height to which it is then padded, with `pad_colour` (RGB).
    """

    scale: Scale | None = None
    keep_ratio: bool = True
    pad_to: Sequence[int] | None = None
    pad_colour: Sequence[int] = (0, 0, 0)

    def __post_init__(self) -> None:
        check_scales([size for size in (self.scale, self.pad_to) if size is not None])
        _check_numbers("the padding's colour", self.pad_colour, 0, 255, count=3)


@dataclass(frozen=True)
class Normalisation:
    """The network takes (pixel − mean) / std, padded with `pad_value` to a multiple of a side."""

    mean: Sequence[float]
    std: Sequence[float]
    channels: str = "rgb"
    pad_multiple: int = 32
    pad_value: float = 0

    def __post_init__(self) -> None:
        _check_numbers("the mean", self.mean, -1e6, 1e6, count=3)
        _check_numbers("the standard deviation", self.std, 1e-6, 1e6, count=3)
        _check_numbers("the padding's multiple", [self.pad_multiple], 1, _LARGEST_MULTIPLE)
        _check_numbers("the padding's value", [self.pad_value], -1e6, 1e6)
        _check_word("the order of channels", self.channels, ("rgb", "bgr"))


@dataclass(frozen=True)
class Thresholds:
    """What turns candidates into detections.

    Attributes:
        score: a candidate must exceed it.
        overlap: a candidate goes if it overlaps a better one by more.
        overlap_of: the IoU of 'boxes', or masks' shared pixels over the 'smaller' or the 'union'.
        mask: the probability from which a pixel is text.
        max_detections: in one cutout. None is no limit.
    """

    score: float
    overlap: float
    overlap_of: str = "boxes"
    mask: float = 0.5
    max_detections: int | None = None

    def __post_init__(self) -> None:
        _check_numbers("a threshold", [self.score, self.overlap, self.mask], -1, 1)
        _check_numbers("the limit on detections", [self.max_detections or 0], 0, math.inf)
        _check_word("the kind of overlap", self.overlap_of, ("boxes", "smaller", "union"))


@dataclass(frozen=True)
class Tiling:
    """How large images are cut. What is None follows from the size of the training images.

    Attributes:
        sizes, overlap: as for `gwd_ssc.data.tile_split`.
        above: the longest side of an image that is left whole.
    """

    sizes: Sequence[int] | None = None
    overlap: int | Sequence[int] | None = None
    above: float | None = None

    def __post_init__(self) -> None:
        if self.sizes is not None:
            _check_numbers("tiling.sizes", self.sizes, SMALLEST_TILE, _LARGEST_TILE)
            tile_windows((1, 1), self.sizes, self.overlap)
        _check_numbers("tiling.above", [self.above or 0], 0, math.inf)


@dataclass(frozen=True)
class Description:
    """Everything about a model but its weights.

    Attributes:
        classes: the names, in the order of their ids.
        scales: the network sees the resized image at each of these, or else as it is.
        image_sizes: the `median` (width, height) and the `longest` side of the training images.
        default_scope, model: the config from which PyTorch builds the network.
        config_settings: the test settings in the config file itself, before any override.
        losses: the loss curves, for the report.
        class_scores: by class, the lowest score that prediction keeps. Scoring keeps all.
        validation: the `step` and the `quality` of the validation that chose these weights.
    """

    task: str
    classes: Sequence[str]
    resize: Resize
    scales: Sequence[Scale]
    normalisation: Normalisation
    thresholds: Thresholds
    tiling: Tiling = field(default_factory=Tiling)
    pixels: PixelRule = DEFAULT_RULE
    image_sizes: Mapping[str, Any] | None = None
    default_scope: str | None = None
    model: Mapping[str, Any] = field(default_factory=dict)
    config_settings: Mapping[str, Any] | None = None
    losses: Sequence[Mapping[str, float]] = ()
    class_scores: Mapping[str, float] | None = None
    validation: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        _check_word("the task", self.task, (ORIENTED, TEXT))
        check_scales(self.scales)
        if self.image_sizes:
            sides = [*self.image_sizes["median"], self.image_sizes["longest"]]
            _check_numbers("the training images' size", sides, 1, math.inf, count=3)
        object.__setattr__(self, "classes", tuple(map(str, self.classes)))
        if self.class_scores is not None:
            scores = [self.class_scores.get(name) for name in self.classes]
            _check_numbers("each class's threshold", scores, 0, 1)

    @property
    def largest_scale(self) -> Scale:
        """The largest scale at which the network sees an image."""
        return max(self.scales or [self.resize.scale or _USUAL_SCALE], key=min)

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "pixels": self.pixels._asdict()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Description":
        parts = {
            "resize": Resize(**stored["resize"]),
            "normalisation": Normalisation(**stored["normalisation"]),
            "thresholds": Thresholds(**stored["thresholds"]),
            "tiling": Tiling(**stored["tiling"]),
            "pixels": PixelRule.from_settings(stored["pixels"]),
        }
        return cls(**{**stored, **parts})


def _check_numbers(name: str, values: Any, low: float, high: float, count: int = 0) -> None:
    is_list = isinstance(values, list | tuple) and len(values) == (count or len(values) or 1)
    if not (is_list and all(isinstance(n, int | float) and low <= n <= high for n in values)):
        raise UserError(f"{name} must be from {low:g} to {high:g}, got {values}")


def _check_word(name: str, word: Any, choices: Sequence[str]) -> None:
    if word not in choices:
        raise UserError(f"{name} must be {' or '.join(choices)}, got {word!r}")
