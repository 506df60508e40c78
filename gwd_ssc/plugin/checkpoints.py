"""Model files and training checkpoints. Reading one never runs code that it contains."""

import json
import pickle
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from gwd_ssc.data.files import atomic_write
from gwd_ssc.errors import UserError

FORMAT_VERSION = 1
_KEY = "gwd_ssc"
_PLAIN = {
    "collections.Counter",
    "collections.OrderedDict",
    "torch.Size",
    "torch._utils._rebuild_parameter",
    "torch._utils._rebuild_tensor",
    "torch._utils._rebuild_tensor_v2",
}


def write_model(
    path: Path, model: nn.Module, classes: Sequence[str], settings: Mapping[str, Any]
) -> None:
    """Write the weights with the class names and the settings that testing needs."""
    weights = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    about = {"format_version": FORMAT_VERSION, "classes": list(classes), **settings}
    with atomic_write(path) as temporary:
        # `save_file` would make the file readable by its owner alone.
        temporary.write_bytes(
            safetensors.torch.save(weights, {_KEY: json.dumps(about, default=str)})
        )


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """A .safetensors or .pth file in MMEngine's layout: at least `state_dict` and `meta`."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise UserError(f"{path}: no such checkpoint file")
    read = _read_safetensors if path.suffix.lower() == ".safetensors" else _read_pickle
    try:
        checkpoint = read(path)
    except UserError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise UserError(f"{path}: damaged, or not a checkpoint ({cause})") from None
    return checkpoint


def classes_of(checkpoint: Mapping[str, Any]) -> tuple[str, ...] | None:
    classes = checkpoint["meta"].get("dataset_meta", {}).get("classes")
    return tuple(classes) if classes else None


def unfilled(module: nn.Module, weights: Mapping[str, Tensor]) -> list[str]:
    """The module's tensors that `weights` lacks, or has in another shape."""
    return [
        name
        for name, value in module.state_dict().items()
        if not name.endswith("num_batches_tracked")
        and (name not in weights or weights[name].shape != value.shape)
    ]


def describe(names: Sequence[str]) -> str:
    return f"{len(names)} tensors are missing, extra or of another shape, such as {names[0]}"


def _read_safetensors(path: Path) -> dict[str, Any]:
    with safetensors.safe_open(path, "pt") as file:
        about = json.loads((file.metadata() or {}).get(_KEY, "{}"))
    if about.get("format_version", 0) > FORMAT_VERSION:
        raise UserError(f"{path} has format version {about['format_version']}: upgrade gwd_ssc")
    meta = {"dataset_meta": {"classes": about.get("classes")}}
    return {"state_dict": safetensors.torch.load_file(path), "meta": meta}


def _read_pickle(path: Path) -> dict[str, Any]:
    loaded = torch.load(path, "cpu", pickle_module=_SAFE_PICKLE, weights_only=False)
    checkpoint = loaded if "state_dict" in loaded else {"state_dict": loaded}
    weights = checkpoint["state_dict"]
    if not all(isinstance(value, Tensor) for value in weights.values()):
        raise ValueError("it holds something other than weights")
    checkpoint["state_dict"] = {re.sub(r"^module\.", "", k): v for k, v in weights.items()}
    # MMEngine would execute this entry on resuming.
    checkpoint.setdefault("meta", {}).pop("config", None)
    return checkpoint


class _Inert(dict):
    """Takes the place of any pickled object or function that is not plain data."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    """`weights_only=True` refuses MMEngine's checkpoints whole, for the log objects in them."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(module, name) if f"{module}.{name}" in _PLAIN else _Inert


_SAFE_PICKLE = ModuleType("safe_pickle")
vars(_SAFE_PICKLE).update(
    Unpickler=_Unpickler, load=lambda file, **options: _Unpickler(file, **options).load()
)
