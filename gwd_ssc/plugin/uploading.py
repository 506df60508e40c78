"""Taking a training batch to the device in a few copies that the host does not wait for."""

from typing import Any

import torch
from mmdet.models import DetDataPreprocessor
from torch import Tensor


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy from pageable memory would wait for all that the device has been asked to do."""
    if device.type == "cuda" and not tensor.is_cuda:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class BatchPreprocessor(DetDataPreprocessor):
    """In training it uploads and normalises all images at once, and leaves the labels on the host.

    The stock one makes six blocking copies an image. The detector uploads the labels it needs.
    """

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        if not training or self.batch_augments is not None:
            return super().forward(data, training)
        images, samples = data["inputs"], data["data_samples"]
        sizes = [tuple(image.shape[1:]) for image in images]
        pad_shapes = self._get_pad_shape(data)
        height = max(shape[0] for shape in pad_shapes)
        width = max(shape[1] for shape in pad_shapes)
        for sample, pad_shape in zip(samples, pad_shapes, strict=True):
            sample.set_metainfo({"batch_input_shape": (height, width), "pad_shape": pad_shape})

        batch = upload(self._stacked(images, height, width), self.device)
        if self._channel_conversion:
            batch = batch.flip(1)
        batch = batch.float()
        if self._enable_normalize:
            batch = batch.sub_(self.mean).div_(self.std)
        if set(sizes) != {(height, width)}:
            batch.masked_fill_(self._padding(sizes, height, width), self.pad_value)
        return {"inputs": batch, "data_samples": samples}

    def _stacked(self, images: list[Tensor], height: int, width: int) -> Tensor:
        """In the pixels' own type, which is a quarter of float32's size. Padding is left unset."""
        first = images[0]
        pinned = self.device.type == "cuda" and not first.is_cuda
        shape = len(images), len(first), height, width
        batch = torch.empty(shape, dtype=first.dtype, device=first.device, pin_memory=pinned)
        for place, image in zip(batch, images, strict=True):
            place[:, : image.shape[1], : image.shape[2]] = image
        return batch

    def _padding(self, sizes: list[tuple[int, ...]], height: int, width: int) -> Tensor:
        """(B, 1, H, W): which pixels lie outside their image."""
        heights, widths = upload(torch.tensor(sizes), self.device).T[:, :, None, None, None]
        below = torch.arange(height, device=self.device)[:, None] >= heights
        beside = torch.arange(width, device=self.device) >= widths
        return below | beside
