"""Writing a detector as ONNX, and checking the file against PyTorch."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
import torch
from mmdet.models import AnchorHead
from mmdet.structures import DetDataSample
from mmengine import Config
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.functional import interpolate

from gwd_ssc.deploy.graphs import OrientedGraph, TextGraph
from gwd_ssc.deploy.loading import StrPath, load_model
from gwd_ssc.engine.checkpoints import to_metadata
from gwd_ssc.errors import UserError
from gwd_ssc.io.files import atomic_write
from gwd_ssc.plugin.multiscale import MultiScale
from gwd_ssc.plugin.text import RoIAlignExtractor

OPSET = 17
TOLERANCE = 0.01  # In pixels, radians and probabilities alike.
_COMPARED = 100
# (height, width). The trace is made at the first, and must also suit the others.
_SIZES = ((256, 256), (181, 310), (402, 150))


def export(
    path: StrPath, out: Path, cfg: Config | None = None, options: Mapping[str, Any] | None = None
) -> float:
    """Write `out` if it gives the candidates that PyTorch does, and return the difference."""
    trained = load_model(path, cfg, options)
    graph = _graph_of(trained.model, trained.path)
    proto = onnx.load_from_string(_trace(graph, trained.path))
    if custom := sorted({node.op_type for node in proto.graph.node if node.domain}):
        raise UserError(f"{path}: ONNX has no standard operator for {', '.join(custom)}")
    onnx.helper.set_model_props(proto, to_metadata(trained.settings))
    # With no threshold there are candidates to compare, whatever the image.
    stage = "model.test_cfg.rcnn" if isinstance(graph, TextGraph) else "model.test_cfg"
    everything = {f"{stage}.score_thr": 0.0}
    with atomic_write(out) as temporary:
        onnx.save(proto, temporary)
        ours = load_model(path, cfg, {**(options or {}), **everything}).model
        theirs = load_model(temporary, options=everything).model
        difference = max(_difference(ours, theirs, size) for size in _SIZES)
        if not difference <= TOLERANCE:
            raise UserError(f"{path}: onnxruntime differs from PyTorch by {difference:.2g}")
    return difference


def _graph_of(model: Any, path: Path) -> OrientedGraph | TextGraph:
    if isinstance(model, MultiScale) and not hasattr(model, "roi_head"):
        head = model.bbox_head if hasattr(model, "bbox_head") else model.bbox_head_init
        if isinstance(head, AnchorHead) and head.use_sigmoid_cls:
            return OrientedGraph(model).eval()
    elif isinstance(model, MultiScale):
        extractors = model.roi_head.bbox_roi_extractor, model.roi_head.mask_roi_extractor
        if all(isinstance(extractor, RoIAlignExtractor) for extractor in extractors):
            return TextGraph(model).eval()
    raise UserError(f"{path}: only RotatedRetinaNet, R3Det and the FPN text model can be exported")


def _trace(graph: OrientedGraph | TextGraph, path: Path) -> bytes:
    file = io.BytesIO()
    axes = {name: {0: "candidates"} for name in graph.outputs}
    with warnings.catch_warnings(), torch.no_grad():
        # The tracer warns of each assertion in the stock code. The check is what counts.
        warnings.simplefilter("ignore")
        try:
            torch.onnx.export(
                graph,
                (_probe(_SIZES[0]), torch.tensor(_SIZES[0]).float(), torch.tensor(0.0)),
                file,  # type: ignore[arg-type]
                input_names=["image", "size", "threshold"],
                output_names=list(graph.outputs),
                dynamic_axes={"image": {2: "height", 3: "width"}, **axes},
                opset_version=OPSET,
                dynamo=False,
            )
        except RuntimeError as error:
            raise UserError(f"{path}: cannot be exported: {str(error).splitlines()[0]}") from None
    return file.getvalue()


def _probe(size: tuple[int, int]) -> Tensor:
    """Smooth noise, padded as an image of that size would be."""
    height, width = (side + -side % 32 for side in size)
    noise = torch.randn(1, 3, height // 8, width // 8, generator=torch.Generator().manual_seed(0))
    return interpolate(noise, (height, width), mode="bilinear")


@torch.no_grad()
def _difference(ours: Any, theirs: Any, size: tuple[int, int]) -> float:
    """How far PyTorch's best candidates lie from the nearest of onnxruntime's.

    Rounding can swap two scores that all but tie, and so change which of them NMS or R3Det's
    refinement takes. Hence the worst twentieth is left out.
    """
    given = _probe(size), [DetDataSample(metainfo={"img_shape": size})]
    expected, got = (_table(model.propose(*given)[0]) for model in (ours, theirs))
    gaps = torch.cdist(expected[:_COMPARED], got, p=torch.inf).amin(dim=1)
    return gaps.quantile(0.95).item()


def _table(found: InstanceData) -> Tensor:
    found = found[found.scores.argsort(descending=True)]
    return torch.cat([found[key].reshape(len(found), -1) for key in sorted(found.keys())], dim=1)
