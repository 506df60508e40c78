"""A stand-in for mmcv's compiled ops, used only where they are missing.

Each function has the signature of the compiled one, so it fills the output tensors it is given.
"""

import importlib.util
from collections.abc import Callable
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor

from gwd_ssc import ops, stand_in
from gwd_ssc.errors import UserError
from gwd_ssc.ops.boxes import at_least_float32
from gwd_ssc.ops.rotated_filter import active_rotated_filter_gradient
from gwd_ssc.ops.rotated_iou import paired_rotated_iou

SERVED: dict[str, Callable[..., Any]] = {}


def install() -> None:
    """Call before `mmcv.ops` is first imported. A compiled mmcv is left as it is."""
    if importlib.util.find_spec(stand_in.NAME) is None:
        stand_in.install_stand_in()


def is_compiled() -> bool:
    return not isinstance(importlib.import_module(stand_in.NAME), stand_in.StandIn)


def served(op: str) -> Callable[..., Any]:
    return SERVED.get(op) or _unavailable(op)


def _unavailable(op: str) -> NoReturn:
    raise UserError(f"mmcv's op {op} needs a compiled mmcv; gwd_ssc does not stand in for it")


def _serve(function: Callable[..., Any]) -> Callable[..., Any]:
    SERVED[function.__name__] = function
    return function


@_serve
def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    boxes = boxes.float() + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(boxes, scores.float(), iou_threshold)


@_serve
def nms_rotated(
    boxes: Tensor,
    scores: Tensor,
    order: Tensor,
    sorted_boxes: Tensor,
    labels: Tensor,
    iou_threshold: float,
    multi_label: bool,
) -> Tensor:
    return ops.rotated_nms(boxes[:, :5], scores, iou_threshold, labels if multi_label else None)


@_serve
def box_iou_rotated(a: Tensor, b: Tensor, out: Tensor, mode_flag: int, aligned: bool) -> None:
    a, b = a[:, :5], b[:, :5]  # DOTAMetric leaves the scores on.
    iou = paired_rotated_iou(a, b) if aligned else ops.rotated_iou(a, b)
    if mode_flag == 1:  # Intersection over a's area.
        area_a, area_b = a[:, 2] * a[:, 3], b[:, 2] * b[:, 3]
        area_a = area_a if aligned else area_a[:, None]
        iou = torch.where(iou > 0, iou / (1 + iou) * (area_a + area_b) / area_a, 0.0)
    out.copy_(iou.view_as(out))


def _roi_align_settings(options: dict[str, Any]) -> tuple[float, int, int]:
    if options["pool_mode"] != 1:
        _unavailable("roi_align with pool_mode='max'")
    return options["spatial_scale"], options["aligned_height"], options["aligned_width"]


@_serve
def roi_align_forward(x: Tensor, rois: Tensor, out: Tensor, *argmax: Tensor, **opts: Any) -> None:
    scale, height, width = _roi_align_settings(opts)
    x = at_least_float32(x)
    out.copy_(
        torchvision.ops.roi_align(
            x, rois.to(x), (height, width), scale, opts["sampling_ratio"], opts["aligned"]
        )
    )


@_serve
def roi_align_backward(
    grad: Tensor, rois: Tensor, argmax_y: Tensor, argmax_x: Tensor, out: Tensor, **opts: Any
) -> None:
    grad = at_least_float32(grad)
    settings = (*_roi_align_settings(opts), *out.shape, opts["sampling_ratio"], opts["aligned"])
    out.copy_(torch.ops.torchvision._roi_align_backward(grad, rois.to(grad), *settings))


def _deform_conv_settings(options: dict[str, Any]) -> list[tuple[int, int]]:
    return [(options[f"{name}H"], options[f"{name}W"]) for name in ("d", "pad", "dilation")]


@_serve
def deform_conv_forward(
    x: Tensor, weight: Tensor, offset: Tensor, out: Tensor, *buffers: Tensor, **opts: Any
) -> None:
    x, offset, weight = map(at_least_float32, (x, offset, weight))
    out.copy_(torchvision.ops.deform_conv2d(x, offset, weight, None, *_deform_conv_settings(opts)))


def _deform_conv_gradients(tensors: tuple[Tensor, ...], opts: dict[str, Any]) -> list[Tensor]:
    """From (output gradient, input, weight, offset), the gradients of the last three."""
    grad, x, weight, offset = map(at_least_float32, tensors)
    sizes = [size for pair in _deform_conv_settings(opts) for size in pair]
    mask, bias = x.new_zeros(len(x), 1), x.new_zeros(len(weight))
    return torch.ops.torchvision._deform_conv2d_backward(
        grad, x, weight, offset, mask, bias, *sizes, opts["group"], opts["deformable_group"], False
    )[:3]


@_serve
def deform_conv_backward_input(
    x: Tensor,
    offset: Tensor,
    grad: Tensor,
    grad_x: Tensor,
    grad_offset: Tensor,
    weight: Tensor,
    buffer: Tensor,
    **opts: Any,
) -> None:
    for_x, for_weight, for_offset = _deform_conv_gradients((grad, x, weight, offset), opts)
    grad_x.copy_(for_x)
    grad_offset.copy_(for_offset)
    # mmcv asks for the weight's gradient next, with the same buffer: do not compute it twice.
    buffer.resize_as_(weight).copy_(for_weight)


@_serve
def deform_conv_backward_parameters(
    x: Tensor, offset: Tensor, grad: Tensor, out: Tensor, buffer: Tensor, ones: Tensor, **opts: Any
) -> None:
    if not buffer.numel():
        # This gradient does not depend on the weight, so `out` serves for its shape.
        buffer = _deform_conv_gradients((grad, x, out, offset), opts)[1]
    out.copy_(buffer)


def _focal_loss(
    logits: Tensor, target: Tensor, weight: Tensor, gamma: float, alpha: float
) -> Tensor:
    if weight.numel():
        _unavailable("sigmoid_focal_loss with class weights")
    one_hot = target[:, None] == torch.arange(logits.shape[1], device=logits.device)
    logits = at_least_float32(logits)
    return torchvision.ops.sigmoid_focal_loss(logits, one_hot.to(logits), alpha, gamma)


@_serve
def sigmoid_focal_loss_forward(
    logits: Tensor, target: Tensor, weight: Tensor, out: Tensor, gamma: float, alpha: float
) -> None:
    out.copy_(_focal_loss(logits, target, weight, gamma, alpha))


@_serve
def sigmoid_focal_loss_backward(
    logits: Tensor, target: Tensor, weight: Tensor, out: Tensor, gamma: float, alpha: float
) -> None:
    with torch.enable_grad():
        logits = logits.detach().requires_grad_()
        loss = _focal_loss(logits, target, weight, gamma, alpha).sum()
    out.copy_(torch.autograd.grad(loss, logits)[0])


def _linear_gradient(op: Callable[[Tensor], Tensor], like: Tensor, grad: Tensor) -> Tensor:
    """That of a linear op's input, which does not depend on the input's values."""
    zeros = torch.zeros_like(like, memory_format=torch.channels_last, requires_grad=True)
    with torch.enable_grad():
        result = op(zeros)
    if not result.requires_grad:  # No RoI has an area.
        return zeros.detach()
    grad = grad.to(result.dtype).contiguous(memory_format=torch.channels_last)
    return torch.autograd.grad(result, zeros, grad)[0]


def _rotated_roi_align(x: Tensor, rois: Tensor, opts: dict[str, Any]) -> Tensor:
    if not opts["clockwise"]:
        rois = torch.cat([rois[:, :5], -rois[:, 5:]], dim=1)
    size = opts["pooled_height"], opts["pooled_width"]
    return ops.rotated_roi_align(
        x, rois, size, opts["spatial_scale"], opts["sampling_ratio"], opts["aligned"]
    )


@_serve
def roi_align_rotated_forward(x: Tensor, rois: Tensor, out: Tensor, **opts: Any) -> None:
    out.copy_(_rotated_roi_align(x, rois, opts))


@_serve
def roi_align_rotated_backward(grad: Tensor, rois: Tensor, out: Tensor, **opts: Any) -> None:
    # Taking the result's memory spares a transposed copy of a whole feature map.
    out.data = _linear_gradient(lambda x: _rotated_roi_align(x, rois, opts), out, grad)


@_serve
def rotated_feature_align_forward(x: Tensor, boxes: Tensor, out: Tensor, **opts: Any) -> None:
    out.copy_(ops.rotated_feature_align(x, boxes, **opts))


@_serve
def rotated_feature_align_backward(grad: Tensor, boxes: Tensor, out: Tensor, **opts: Any) -> None:
    out.copy_(_linear_gradient(lambda x: ops.rotated_feature_align(x, boxes, **opts), out, grad))


@_serve
def active_rotated_filter_forward(weight: Tensor, places: Tensor, out: Tensor) -> None:
    out.data = ops.active_rotated_filter(weight, places)


@_serve
def active_rotated_filter_backward(grad: Tensor, places: Tensor, out: Tensor) -> None:
    out.copy_(active_rotated_filter_gradient(grad, places))


@_serve
def diff_iou_rotated_sort_vertices_forward(
    vertices: Tensor, valid: Tensor, counts: Tensor
) -> Tensor:
    return ops.sort_vertices(vertices, valid)
