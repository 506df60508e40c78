"""The device's tensors, and how an operator runs on them."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from simulation.counts import record

GPU = torch.device("cuda", 0)
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_PRODUCTS = {"convolution", "convolution_backward", "mm", "addmm", "bmm"}
_FREE = {"_unsafe_view", "_local_scalar_dense", "lift_fresh", "set_", "resize_"}


class DeviceTensor(torch.Tensor):
    """A tensor on `cuda:0` whose values are those of the CPU tensor `host`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=GPU
        )
        tensor.host = host
        return tensor

    def __repr__(self):
        return f"DeviceTensor({self.host!r})"

    def __reduce_ex__(self, protocol):
        """Saved as its values, since no other process has this class."""
        return self.detach().cpu().__reduce_ex__(protocol)

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        return self.detach().cpu().numpy()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, kwargs or {})


class DeviceMode(TorchDispatchMode):
    """Catches the operators that name the device and have no tensor on it yet."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, kwargs or {})


def pinned_copy(tensor, device=None):
    if tensor.is_cuda:
        raise RuntimeError("only dense CPU tensors can be pinned")
    return tensor if is_pinned(tensor) else _mark_pinned(tensor.clone())


def is_pinned(tensor, device=None):
    return not tensor.is_cuda and getattr(tensor.untyped_storage(), "simulated_pin", False)


def _mark_pinned(tensor):
    tensor.untyped_storage().simulated_pin = True  # On the storage, so that views share it.
    return tensor


def _dispatch(operator, args, kwargs):
    if kwargs.get("pin_memory"):
        return _mark_pinned(_dispatch(operator, args, {**kwargs, "pin_memory": False}))
    tensors = []
    _map_tensors(tensors.append, (args, kwargs))
    reads_device = any(tensor.is_cuda for tensor in tensors)
    target = kwargs.get("device")
    lands_on_device = reads_device if target is None else target.type == "cuda"
    if not reads_device and not lands_on_device:
        return operator(*args, **kwargs)

    name = operator.overloadpacket.__name__
    _check_devices(name, tensors, args, kwargs)
    if stall := _kind_of_stall(operator, args, kwargs, lands_on_device):
        record(stall, name)
    if not (operator.is_view or "empty" in name or name in _FREE):
        record("launches", name)

    result = _run_on_host(operator, args, kwargs)
    written = tensors if operator._schema.is_mutable else []
    return _map_tensors(lambda one: _wrap(one, written, lands_on_device), result)


def _check_devices(name, tensors, args, kwargs):
    """As CUDA does, allow CPU scalars, CPU indices and copies, and no other mixture."""
    indices = args[1] if name in _INDEXING and args[0].is_cuda else []
    operands = [one for one in tensors if not any(one is index for index in indices)]
    on_host = any(one.dim() and not one.is_cuda for one in operands)
    if name != "copy_" and on_host and any(one.is_cuda for one in operands):
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but found cuda:0 and cpu, in {name}"
        )
    if (generator := kwargs.get("generator")) and generator.device.type == "cpu":
        raise RuntimeError(f"Expected a 'cuda' device type for generator, in {name}")


def _kind_of_stall(operator, args, kwargs, lands_on_device):
    """The field of `Counts` that this call adds to, besides `launches`, if any."""
    name = operator.overloadpacket.__name__
    if name == "_to_copy":
        return _kind_of_copy(args[0], lands_on_device, kwargs.get("non_blocking"))
    if name == "copy_":
        return _kind_of_copy(args[1], args[0].is_cuda, any(args[2:]))
    if name in _INDEXING:
        indices = [index for index in args[1] if index is not None]
        values = list(args[2:3])
        if any(index.dtype == torch.bool for index in indices):
            is_masked_fill = len(indices) == 1 and values and not values[0].is_cuda
            return None if is_masked_fill else "waits"
        return None if all(one.is_cuda for one in indices + values) else "blocking_uploads"
    if kwargs.get("output_size") is not None:  # `repeat_interleave` then need not add up.
        return None
    return "waits" if name == "nms" or _READS_VALUES.intersection(operator.tags) else None


def _kind_of_copy(source, lands_on_device, non_blocking):
    if source.is_cuda:
        # One that does not block is a wait too: the host can only use it after one.
        return None if lands_on_device else "waits"
    return "pinned_uploads" if non_blocking and is_pinned(source) else "blocking_uploads"


def _run_on_host(operator, args, kwargs):
    name = operator.overloadpacket.__name__
    args, kwargs = _map_tensors(lambda tensor: getattr(tensor, "host", tensor), (args, kwargs))
    if kwargs.get("device") is not None:
        kwargs["device"] = torch.device("cpu")
    if name in _PRODUCTS and args[0].dtype in (torch.float16, torch.bfloat16):
        return _as_tensor_cores(operator, args, kwargs)
    return operator(*args, **kwargs)


def _as_tensor_cores(operator, args, kwargs):
    """Sum in float32 and round once. Most CPUs are also far faster that way."""
    dtype = args[0].dtype
    if any(isinstance(arg, torch.Tensor) and arg.dtype != dtype for arg in args):
        raise RuntimeError(f"Expected all tensors to be {dtype}, in {operator}")
    result = operator(*_map_tensors(torch.Tensor.float, args), **kwargs)
    return _map_tensors(lambda tensor: tensor.to(dtype), result)


def _wrap(result, written, lands_on_device):
    """An operator that works in place returns the very tensor that it was given."""
    for tensor in written:
        if getattr(tensor, "host", tensor) is result:
            if (tensor.shape, tensor.stride()) != (result.shape, result.stride()):
                tensor.data = DeviceTensor(result)
            return tensor
    return DeviceTensor(result) if lands_on_device else result


def _map_tensors(function, value):
    """torch's own `tree_map` takes longer than most of the operators do."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, dict):
        return {key: _map_tensors(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([_map_tensors(function, item) for item in value])
    return value
