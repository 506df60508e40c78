"""Making torch believe that it has a GPU."""

import ctypes
import sys

import torch
import torch._dynamo
import torchvision  # noqa: F401  These two ask the real driver about itself as they are imported.
from torch.optim.optimizer import _foreach_supported_types as optimizer_types
from torch.utils._foreach_utils import _foreach_supported_types as clipping_types

from simulation import autograd
from simulation.counts import record
from simulation.tensors import DeviceMode, DeviceTensor, is_pinned, pinned_copy

_GUARD_REGISTRY, _CUDA_TYPE = "_ZN3c104impl26device_guard_impl_registryE", 1
_ANSWERS = {
    "_lazy_init": None,
    "current_device": 0,
    "device_count": 1,
    "empty_cache": None,
    "get_device_capability": (8, 0),
    "get_device_name": "a simulated GPU",
    "is_available": True,
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "manual_seed": None,
    "manual_seed_all": None,
    "max_memory_allocated": 0,
    "reset_peak_memory_stats": None,
    "set_device": None,
}


def install():
    """There is no way back, so call it in a process of its own."""
    if "mmengine" in sys.modules:
        raise RuntimeError("install the simulation first: MMEngine picks its device on import")
    sys.modules["mmcv._ext"] = None  # Compiled ops would look for real memory: use the stand-ins.
    for name, answer in _ANSWERS.items():
        setattr(torch.cuda, name, lambda *args, _answer=answer, **kwargs: _answer)
    torch.cuda.synchronize = lambda device=None: record("waits", "synchronize")
    torch.accelerator.is_available = lambda: False
    torch.backends.cudnn.enabled = False
    _set_idle_device_guard()
    # `torch.tensor(..., device="cuda")` then makes a CPU tensor and uploads it, in our sight.
    torch._C._set_only_lift_cpu_tensors(True)
    # A parameter cannot change its class in place, so `model.to` has to replace it.
    torch.__future__.set_overwrite_module_params_on_conversion(True)

    torch.Tensor.pin_memory = pinned_copy
    torch.Tensor.is_pinned = is_pinned
    DeviceTensor.backward = autograd.backward
    on_host = torch.autograd.grad
    torch.autograd.grad = lambda loss, *args, **kwargs: (
        autograd.grad(loss, *args, **kwargs) if loss.is_cuda else on_host(loss, *args, **kwargs)
    )
    # So that optimisers and clipping take many tensors a launch, as they do on a GPU.
    optimizer_types.append(DeviceTensor)
    clipping_types.append(DeviceTensor)
    DeviceMode().__enter__()
    if not torch.zeros(1).to("cuda").is_cuda:  # Every count would be a false zero.
        raise RuntimeError(f"the simulation does not work on torch {torch.__version__}")


def _set_idle_device_guard():
    """torch makes a tensor's device current around many calls. That must do nothing here."""
    if not torch.backends.cuda.is_built():
        # torch only replaces a guard that counts no devices, and this build has no guard at all.
        # So register, for the moment, a C++ object whose every method returns 0.
        zero = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 0)
        methods = (type(zero) * 64)(*[zero] * 64)
        guard = ctypes.pointer(methods)
        guards = (ctypes.c_void_p * 2).in_dll(ctypes.CDLL(torch._C.__file__), _GUARD_REGISTRY)
        guards[_CUDA_TYPE] = ctypes.addressof(guard)
    torch._C._ensureCUDADeviceGuardSet()
