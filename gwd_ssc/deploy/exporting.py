"""Writing a detector as ONNX, and checking the file against PyTorch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from mmdet.models import AnchorHead
from torch import Tensor, nn
from torch.nn.functional import interpolate

from gwd_ssc.deploy.graphs import OrientedGraph, TextGraph
from gwd_ssc.deploy.quantising import choose_samples, compare_scores, write_int8
from gwd_ssc.deploy.torch_backend import load_torch_model
from gwd_ssc.errors import UserError
from gwd_ssc.geometry.scales import Size
from gwd_ssc.inference.backend import Backend, Candidates
from gwd_ssc.inference.description import TEXT
from gwd_ssc.inference.model import Model, load_model
from gwd_ssc.inference.model_file import to_metadata
from gwd_ssc.inference.onnx_backend import OUTPUTS, OnnxBackend
from gwd_ssc.inference.runtimes import OnnxRuntimeNetwork, import_onnxruntime
from gwd_ssc.io.files import atomic_write
from gwd_ssc.plugin.multiscale import MultiScale
from gwd_ssc.plugin.text import RoIAlignExtractor

OPSET = 18
TOLERANCE = 0.01  # In pixels, radians and probabilities alike.
_COMPARED = 100
# The trace is made at the first, and must also suit the others.
_SIZES = ((288, 224), (310, 181), (150, 402))


def export_model(
    path: Path, out: Path, config: Path | None, options: Mapping[str, Any], int8_data: Path | None
) -> list[str]:
    """Write `out` if it gives the candidates that PyTorch does, and say what was measured.

    With `int8_data`, a dataset or a folder of images, the convolutions are then quantised.
    """
    import_onnxruntime()  # Before the exporter can import it with its telemetry on.
    model = load_torch_model(path, config, options, device="cpu")
    samples = int8_data and choose_samples(int8_data, model.description.classes)
    proto = _trace(_graph_of(model), model)
    if custom := sorted({node.op_type for node in proto.graph.node if node.domain}):
        raise UserError(f"{path}: ONNX has no standard operator for {', '.join(custom)}")
    onnx.helper.set_model_props(proto, to_metadata(model.description.to_dict()))
    # With no threshold there are candidates to compare, whatever the image.
    stage = "model.test_cfg.rcnn" if model.description.task == TEXT else "model.test_cfg"
    reference = load_torch_model(path, config, {**options, f"{stage}.score_thr": 0.0}, "cpu")
    with atomic_write(out) as temporary:
        onnx.save(proto, temporary)
        exported = OnnxBackend(OnnxRuntimeNetwork(temporary, providers=[]), score_threshold=0)
        difference = max(_difference(reference.backend, exported, size) for size in _SIZES)
        if not difference <= TOLERANCE:
            raise UserError(f"{path}: onnxruntime differs from PyTorch by {difference:.2g}")
        findings = [f"In float32, onnxruntime is within {difference:.1g} of PyTorch."]
        if samples:
            in_float = load_model(temporary, device="cpu", amp=False)
            write_int8(temporary, temporary, model.description, samples)
            findings.append(compare_scores(in_float, load_model(temporary, device="cpu"), samples))
    return findings


def _graph_of(model: Model) -> nn.Module:
    network = model.backend.network  # type: ignore[attr-defined]
    # The exporter's traced tensors would otherwise have to prove that they are channels-last.
    network.to(memory_format=torch.contiguous_format)
    if model.description.task == TEXT:
        extractors = network.roi_head.bbox_roi_extractor, network.roi_head.mask_roi_extractor
        if all(isinstance(extractor, RoIAlignExtractor) for extractor in extractors):
            return TextGraph(network).eval()
    elif isinstance(network, MultiScale):
        head = network.bbox_head if hasattr(network, "bbox_head") else network.bbox_head_init
        if isinstance(head, AnchorHead) and head.use_sigmoid_cls:
            return OrientedGraph(network).eval()
    raise UserError(
        f"{model.path}: only RotatedRetinaNet, R3Det and the FPN text model can be exported"
    )


def _trace(graph: nn.Module, model: Model) -> onnx.ModelProto:
    width, height = _SIZES[0]
    example = _probe(_SIZES[0]), torch.tensor([height, width]).float(), torch.tensor(0.0)
    outputs = OUTPUTS if model.description.task == TEXT else OUTPUTS[:-1]
    try:
        with torch.no_grad():
            program = torch.onnx.export(
                graph,
                example,
                input_names=["image", "size", "threshold"],
                output_names=outputs,
                dynamic_shapes=({2: torch.export.Dim.AUTO, 3: torch.export.Dim.AUTO}, None, None),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(f"{model.path}: cannot be exported: {cause}") from None
    assert program is not None
    proto = program.model_proto
    # The exporter notes the source line of each node, with the paths of the user's machine.
    for part in proto.graph, *proto.graph.node, *proto.graph.value_info, *proto.graph.initializer:
        del part.metadata_props[:]
    return proto


def _probe(size: Size) -> Tensor:
    """Smooth noise, padded as an image of that size would be."""
    width, height = (side + -side % 32 for side in size)
    noise = torch.randn(1, 3, height // 8, width // 8, generator=torch.Generator().manual_seed(0))
    return interpolate(noise, (height, width), mode="bilinear")


def _difference(ours: Backend, theirs: Backend, size: Size) -> float:
    """How far PyTorch's best candidates lie from the nearest of onnxruntime's.

    Rounding can swap two scores that all but tie, and so change which of them NMS or R3Det's
    refinement takes. Hence the worst twentieth is left out.
    """
    batch = _probe(size).numpy()
    expected = _table(ours(batch, size)[0])
    got = _table(theirs(batch, size)[0])
    gaps = torch.cdist(expected[:_COMPARED], got, p=torch.inf).amin(dim=1)
    return gaps.quantile(0.95).item()


def _table(found: Candidates) -> Tensor:
    """A row of numbers for each candidate, by falling score."""
    ranked = found.take(np.argsort(-found.scores))
    columns = [column.reshape(len(column), -1) for column in ranked if column is not None]
    return torch.from_numpy(np.hstack(columns))
