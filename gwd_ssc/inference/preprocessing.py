"""From RGB bytes to what a network takes, with the values of the test pipeline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from gwd_ssc.geometry.scales import Size, scale_factor, scaled_size
from gwd_ssc.inference.description import Description, Normalisation, Resize


class NetworkInput(NamedTuple):
    """Images at one scale.

    Attributes:
        batch: (B, 3, H, W) float32, normalised and padded.
        size: of each image within the batch.
        factors: by which x and y were scaled.
    """

    batch: np.ndarray
    size: Size
    factors: tuple[float, float]


def network_inputs(
    images: Sequence[np.ndarray], description: Description
) -> Iterator[NetworkInput]:
    """(H, W, 3) images of one shape, at each of the model's scales."""
    height, width = images[0].shape[:2]
    resized_size = _resized_size((width, height), description.resize)
    resized = [_resized(image, resized_size, description.resize) for image in images]
    planes = [_normalised_planes(image, description.normalisation) for image in resized]
    full_size = resized[0].shape[1], resized[0].shape[0]
    sizes = [scaled_size(full_size, scale_factor(full_size, s)) for s in description.scales]
    for size in sizes or [full_size]:
        factor_x = resized_size[0] / width * size[0] / full_size[0]
        factor_y = resized_size[1] / height * size[1] / full_size[1]
        batch = _padded_batch(planes, size, description.normalisation)
        yield NetworkInput(batch, size, (factor_x, factor_y))


def _resized_size(size: Size, resize: Resize) -> Size:
    if resize.scale is None:
        return size
    if not resize.keep_ratio:
        return int(resize.scale[0]), int(resize.scale[1])
    factor = scale_factor(size, resize.scale)
    # Halves round up, as in mmcv.
    return max(1, int(size[0] * factor + 0.5)), max(1, int(size[1] * factor + 0.5))


def _resized(image: np.ndarray, size: Size, resize: Resize) -> np.ndarray:
    if size != (image.shape[1], image.shape[0]):
        image = cv2.resize(image, size)
    if resize.pad_to is None:
        return image
    right, bottom = (max(0, int(to) - side) for to, side in zip(resize.pad_to, size, strict=True))
    return cv2.copyMakeBorder(
        image, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=resize.pad_colour
    )


def _normalised_planes(image: np.ndarray, normalisation: Normalisation) -> list[np.ndarray]:
    """An (H, W) float32 array for each of the network's channels."""
    channels = cv2.split(image)
    if normalisation.channels == "bgr":
        channels = channels[::-1]
    levels = np.arange(256, dtype=np.float32)
    return [
        cv2.LUT(channel, (levels - mean) / std)
        for channel, mean, std in zip(channels, normalisation.mean, normalisation.std, strict=True)
    ]


def _padded_batch(
    images: Sequence[Sequence[np.ndarray]], size: Size, normalisation: Normalisation
) -> np.ndarray:
    width, height = size
    padded_width, padded_height = (side + -side % int(normalisation.pad_multiple) for side in size)
    batch = np.empty((len(images), 3, padded_height, padded_width), np.float32)
    batch[:, :, height:] = normalisation.pad_value
    batch[:, :, :, width:] = normalisation.pad_value
    for slot, planes in zip(batch, images, strict=True):
        for channel, plane in zip(slot, planes, strict=True):
            cv2.resize(plane, size, dst=channel[:height, :width])
    return batch
