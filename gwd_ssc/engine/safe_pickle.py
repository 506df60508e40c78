"""Reading a .pth file without running anything that it contains, on every release of torch."""

import pickle
import tarfile
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

_ZIP_SIGNATURE = b"PK\x03\x04"
_PLAIN = {
    "collections.Counter",
    "collections.OrderedDict",
    "torch.Size",
    "torch._utils._rebuild_parameter",
    "torch._utils._rebuild_tensor",
    "torch._utils._rebuild_tensor_v2",
}


def load_plain_data(path: Path) -> Any:
    """Tensors and plain data. Any other pickled object becomes an empty dict."""
    # `torch.load` reads these two kinds by other means than the unpickler that it is given.
    if _is_torchscript(path):
        raise ValueError("it is a TorchScript program")
    if _is_tar(path):
        raise ValueError("it is a tar archive")
    return torch.load(path, "cpu", pickle_module=_SAFE_PICKLE, weights_only=False)


def _is_torchscript(path: Path) -> bool:
    """Asked of torch's own reader, since two zip readers can see different files in one archive."""
    with path.open("rb") as file:
        if file.read(len(_ZIP_SIGNATURE)) != _ZIP_SIGNATURE:
            return False
        file.seek(0)
        return "constants.pkl" in torch.PyTorchFileReader(file).get_all_records()


def _is_tar(path: Path) -> bool:
    try:
        with tarfile.open(path, "r:"):
            return True
    except tarfile.TarError:
        return False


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
