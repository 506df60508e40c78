"""A batch's texts as a few tensors on the device."""

from typing import NamedTuple

import numpy as np
import torch
from mmdet.structures import SampleList
from mmdet.structures.bbox import get_box_tensor
from mmdet.structures.mask import PolygonMasks
from mmengine.structures import InstanceData
from torch import Tensor

from gwd_ssc.ops.assignment import BatchObjects
from gwd_ssc.ops.outlines import outline_edges
from gwd_ssc.plugin.uploading import upload


class Texts(NamedTuple):
    """The T texts of B images, in the order of `objects`: those that count, then the ignored.

    Attributes:
        labels: (T,).
        by_image: (B, the most in an image) the texts that count, padded with -1.
        edges, pieces, most_pieces: their outlines, as `fill_outlines` takes them.
        bounds: (T, 4) the boxes around the outlines, on the host.
        sizes, padded_sizes: (B, 2) each image's width and height, without and with its padding.
    """

    objects: BatchObjects
    labels: Tensor
    by_image: Tensor
    edges: Tensor
    pieces: Tensor
    most_pieces: int
    bounds: np.ndarray
    sizes: Tensor
    padded_sizes: Tensor


def has_polygons(samples: SampleList) -> bool:
    return all(isinstance(own.get("masks"), PolygonMasks) for _, own in _groups(samples))


def gather_texts(samples: SampleList, device: torch.device) -> Texts:
    """In two uploads: one of coordinates, and one of whole numbers."""
    groups = _groups(samples) or [(0, _ignored_point())]
    boxes = torch.cat([get_box_tensor(own.bboxes).cpu() for _, own in groups])
    labels = torch.cat([own.labels.cpu() for _, own in groups])
    images = torch.tensor([image for image, own in groups for _ in range(len(own))])
    sizes = torch.tensor([(sample.img_shape[1::-1], sample.pad_shape[1::-1]) for sample in samples])

    outlines = outline_edges([text for _, own in groups for text in own.masks.masks])
    edges, pieces = map(torch.from_numpy, outlines)
    bounds = torch.cat([edges[..., :2].amin(dim=1), edges[..., :2].amax(dim=1)], dim=1).numpy()
    most_pieces = int(pieces.max()) + 1

    counts = torch.tensor([len(sample.gt_instances) for sample in samples])[:, None]
    places = torch.arange(int(counts.max()))
    by_image = (counts.cumsum(0) - counts + places).where(places < counts, -1)

    boxes, edges, sizes = _upload_together([boxes, edges, sizes], torch.float, device)
    numbers = [images, labels, by_image, pieces]
    images, labels, by_image, pieces = _upload_together(numbers, torch.long, device)
    objects = BatchObjects(boxes, images, int(counts.sum()), len(samples))
    return Texts(objects, labels, by_image, edges, pieces, most_pieces, bounds, *sizes.unbind(1))


def _groups(samples: SampleList) -> list[tuple[int, InstanceData]]:
    """(image, its instances), for those that count and then for the ignored. None is empty."""
    return [
        (image, sample.get(kind))
        for kind in ("gt_instances", "ignored_instances")
        for image, sample in enumerate(samples)
        if sample.get(kind)
    ]


def _ignored_point() -> InstanceData:
    """It changes nothing, and gives a batch with no text a row for padding to point at."""
    masks = PolygonMasks([[np.zeros(6)]], height=1, width=1)
    return InstanceData(bboxes=torch.zeros(1, 4), labels=torch.zeros(1).long(), masks=masks)


def _upload_together(
    tensors: list[Tensor], dtype: torch.dtype, device: torch.device
) -> list[Tensor]:
    together = upload(torch.cat([tensor.flatten().to(dtype) for tensor in tensors]), device)
    parts = together.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]
