"""Model files and training checkpoints. Reading one never runs code that it contains."""

import ast
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from mmengine.runner import CheckpointLoader
from torch import Tensor

from gwd_ssc.engine.safe_pickle import load_plain_data
from gwd_ssc.inference.model_file import blaming_file, stored_fields, to_metadata
from gwd_ssc.io.files import atomic_write

# Early releases of MMEngine saved these, which the config gives.
_NOT_WEIGHTS = ("data_preprocessor.mean", "data_preprocessor.std")


def write_model(path: Path, state: Mapping[str, Tensor], stored: Mapping[str, Any]) -> None:
    """Write the weights, with a description as a dict."""
    # Copies, since the format has no place for layers that share a tensor, as RTMDet's do.
    weights = {
        name: value.to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, value in state.items()
    }
    with atomic_write(path) as temporary:
        # `save_file` would make the file readable by its owner alone.
        temporary.write_bytes(safetensors.torch.save(weights, to_metadata(stored)))


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """A .safetensors or .pth file in MMEngine's form: at least `state_dict` and `meta`.

    `stored` is what the file says of its model, for `to_description`. It may be empty.
    """
    path = Path(path).expanduser()
    read = _read_safetensors if path.suffix.lower() == ".safetensors" else _read_pth
    with blaming_file(path):
        return read(path)


@CheckpointLoader.register_scheme(prefixes=r".*\.safetensors$")
def _read_for_stock_tools(filename: str, map_location: Any = None) -> dict[str, Any]:
    """Lets `init_detector` take a model file."""
    return read_checkpoint(filename)


def classes_of(checkpoint: Mapping[str, Any]) -> tuple[str, ...] | None:
    meta = checkpoint["meta"].get("dataset_meta") or checkpoint["meta"]
    classes = meta.get("classes") or meta.get("CLASSES")  # As older releases wrote it.
    return tuple(classes) if classes else None


def _read_safetensors(path: Path) -> dict[str, Any]:
    with safetensors.safe_open(path, "pt") as file:
        stored = stored_fields(file.metadata(), path)
    return {
        "state_dict": safetensors.torch.load_file(path),
        "meta": {"dataset_meta": {"classes": stored.get("classes")}},
        "stored": stored,
        "losses": stored.get("losses", []),
    }


def _read_pth(path: Path) -> dict[str, Any]:
    loaded = load_plain_data(path)
    checkpoint = loaded if "state_dict" in loaded else {"state_dict": loaded}
    weights = checkpoint["state_dict"]
    if not all(isinstance(value, Tensor) for value in weights.values()):
        raise ValueError("it holds something other than weights")
    weights = {re.sub(r"^module\.", "", name): value for name, value in weights.items()}
    checkpoint["state_dict"] = {k: v for k, v in weights.items() if k not in _NOT_WEIGHTS}
    # MMEngine would execute this entry on resuming.
    checkpoint.setdefault("meta", {}).pop("config", None)
    checkpoint["stored"] = stored_fields(checkpoint.get("metadata"), path) or _from_config_text(
        checkpoint
    )
    return checkpoint


def stored_config(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """The resolved config of a run of ours, which a checkpoint has as text. It may be empty."""
    text = checkpoint["meta"].get("cfg", "")
    if "runner_type = 'DetectorRunner'" not in text:
        return {}
    try:
        return {line.targets[0].id: _literal(line.value) for line in ast.parse(text).body}
    except (SyntaxError, ValueError):  # It holds more than plain data.
        return {}


def _from_config_text(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint of version 1 has only its config. This is its model file's object."""
    cfg = stored_config(checkpoint)
    if not cfg:
        return {}
    dataset = (cfg.get("test_dataloader") or {}).get("dataset", {})
    return {
        "format_version": 1,
        "classes": classes_of(checkpoint),
        "default_scope": cfg.get("default_scope"),
        "model": cfg["model"],
        "test_pipeline": dataset.get("pipeline"),
        "tiling": dataset.get("tiling"),
    }


def _literal(node: ast.expr) -> Any:
    """`ast.literal_eval`, which also reads the `dict(key=value)` that MMEngine writes."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "dict":
        positional = _literal(node.args[0]) if node.args else {}
        return {**positional, **{word.arg: _literal(word.value) for word in node.keywords}}
    if isinstance(node, ast.List | ast.Tuple):
        items = [_literal(item) for item in node.elts]
        return items if isinstance(node, ast.List) else tuple(items)
    return ast.literal_eval(node)
