"""Model files and training checkpoints. Reading one never runs code that it contains."""

import json
import pickle
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from gwd_ssc.errors import UserError
from gwd_ssc.io.files import atomic_write

FORMAT_VERSION = 1
METADATA_KEY = "gwd_ssc"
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
    metadata = to_metadata({"classes": list(classes), **settings})
    with atomic_write(path) as temporary:
        # `save_file` would make the file readable by its owner alone.
        temporary.write_bytes(safetensors.torch.save(weights, metadata))


def to_metadata(settings: Mapping[str, Any]) -> dict[str, str]:
    return {METADATA_KEY: json.dumps({**settings, "format_version": FORMAT_VERSION}, default=str)}


def from_metadata(metadata: Mapping[str, str] | None, path: Path) -> dict[str, Any]:
    """The settings in a .safetensors or .onnx file; none if another program wrote it."""
    settings = json.loads((metadata or {}).get(METADATA_KEY, "{}"))
    if settings.get("format_version", 0) > FORMAT_VERSION:
        raise UserError(f"{path} has format version {settings['format_version']}: upgrade gwd_ssc")
    return settings


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """A .safetensors or .pth file in MMEngine's layout: at least `state_dict` and `meta`.

    A .safetensors file also gives the `settings` that it stores.
    """
    path = Path(path).expanduser()
    read = _read_safetensors if path.suffix.lower() == ".safetensors" else _read_pickle
    with reading(path):
        return read(path)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blame the file for whatever goes wrong: a damaged one can raise nearly anything."""
    if not path.is_file():
        raise UserError(f"{path}: no such checkpoint file")
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise UserError(f"{path}: damaged, or not a checkpoint ({cause})") from None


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
        settings = from_metadata(file.metadata(), path)
    meta = {"dataset_meta": {"classes": settings.get("classes")}}
    return {"state_dict": safetensors.torch.load_file(path), "meta": meta, "settings": settings}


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
