"""onnxruntime and OpenVINO behind one interface, with the telemetry of both turned off."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

import numpy as np

from gwd_ssc.errors import UserError

_GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")
# OpenVINO's converter reports each import to its maker. Running a model does not need it.
_REPORTING_MODULE = "openvino.tools.ovc"
# Their second input holds coordinates.
_SAMPLING_OPERATORS = ("ROIAlign", "GridSample")


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read once, as the library loads.
    onnxruntime = importlib.import_module("onnxruntime")
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def import_openvino() -> ModuleType:
    if "openvino" in sys.modules:
        return sys.modules["openvino"]
    sys.modules[_REPORTING_MODULE] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("openvino")
    finally:
        del sys.modules[_REPORTING_MODULE]


def gpu_providers(device: str | None) -> list[tuple[str, dict[str, int]]]:
    """onnxruntime's provider for `device` with its options, or nothing for the CPU."""
    kind, _, index = (device or "").partition(":")
    if kind not in ("", "cpu", "cuda") or not (index or "0").isdigit():
        raise UserError(f"the device must be cpu, cuda or cuda:N, got {device!r}")
    if kind == "cpu" or not importlib.util.find_spec("onnxruntime"):
        return []
    available = import_onnxruntime().get_available_providers()
    usable = [name for name in _GPU_PROVIDERS if name in available]
    return [(name, {"device_id": int(index or 0)}) for name in usable[:1]]


class OnnxRuntimeNetwork:
    def __init__(self, path: Path, providers: list[tuple[str, dict[str, int]]]) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = _thread_limit()
        # Its idle threads would take the cores from the pre- and post-processing.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            path, options, [*providers, "CPUExecutionProvider"]
        )
        self._output_names = [output.name for output in self._session.get_outputs()]
        self.metadata: Mapping[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        values = self._session.run(self._output_names, dict(inputs))
        return dict(zip(self._output_names, values, strict=True))


class OpenVinoNetwork:
    """With `bfloat16`, convolutions run in that type on a CPU that has the instructions."""

    def __init__(self, path: Path, bfloat16: bool) -> None:
        core = import_openvino().Core()
        model = core.read_model(path)
        self.metadata: Mapping[str, str] = _metadata_of(model)
        self._output_names = [output.any_name for output in model.outputs]
        bfloat16 = bfloat16 and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        if bfloat16:
            _keep_coordinates_in_float32(model)
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",
            "INFERENCE_NUM_THREADS": _thread_limit(),
            # Several processes would all be pinned to the first cores.
            "ENABLE_CPU_PINNING": False,
        }
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        self._in_use = Lock()

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        with self._in_use:
            outputs = self._request.infer(dict(inputs), share_inputs=True)
        return {name: outputs[index] for index, name in enumerate(self._output_names)}


def _metadata_of(model: Any) -> dict[str, str]:
    if not model.has_rt_info("framework"):
        return {}
    entries = model.get_rt_info("framework").astype(dict)
    return {key: value.astype(str) for key, value in entries.items()}


def _keep_coordinates_in_float32(model: Any) -> None:
    """In bfloat16, a coordinate past 512 is a multiple of 4.

    OpenVINO leaves in float32 whatever reaches an output without passing through a convolution.
    """
    for operator in model.get_ordered_ops():
        if operator.get_type_name() in _SAMPLING_OPERATORS:
            model.add_outputs(operator.input_value(1))


def _thread_limit() -> int:
    """What OMP_NUM_THREADS gives PyTorch. With 0, a runtime takes one thread a core."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdigit() else 0
