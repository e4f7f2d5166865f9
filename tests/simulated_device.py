"""A second device, simulated on the processor with real numbers.

A tensor is on the device if its storage is marked, so views follow their base. The rules are those
of CUDA and MPS: an operation does not mix devices, NumPy reads no device tensor, MPS has no
float64, and on CUDA an index out of range ends all further work. It shows nothing of real kernels.
"""

import re
import traceback
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

from numgeom.pipeline.models import resources

KINDS = ("cuda", "mps")
# They take only a shape from their other tensor, or are made to cross devices.
_MAY_MIX = {"copy_", "expand_as", "view_as", "reshape_as", "__set__", "is_set_to"}
_MAY_MIX |= {"_has_compatible_shallow_copy_type", "_parse_to"}
_PLACES = {torch.Tensor.device, torch.Tensor.is_cpu, torch.Tensor.is_cuda, torch.Tensor.is_mps}


def on_device(tensor):
    return hasattr(tensor.untyped_storage(), "on_device")


def _tensors(values):
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += _tensors(value)
    return found


class SimulatedDevice(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.kind, self.device = kind, torch.device(kind, 0)
        self.free, self.capability = 80e9, (8, 0)
        self.faults = []  # also those that the code under test caught
        self.products = 0  # with a weight, that ran on the device
        self._dead = False

    def _fail(self, text, error=RuntimeError):
        self.faults.append(f"{text}\n{''.join(traceback.format_stack(limit=10))}")
        raise error(text)

    def _place(self, result):
        for tensor in _tensors([result]):
            if self.kind == "mps" and tensor.dtype == torch.float64:
                self._fail("MPS has no float64", TypeError)
            tensor.untyped_storage().on_device = True
        return result

    def _move(self, tensor, target, dtype=None, copy=False):
        there = on_device(tensor) if target is None else target.type == self.kind
        if tensor.is_meta and there:
            self._fail("a meta tensor has no values to move", NotImplementedError)
        if tensor.is_meta or (target and target.type == "meta"):
            return tensor.to(target, dtype)
        moved = tensor.to(dtype or tensor.dtype, copy=copy or there != on_device(tensor))
        return self._place(moved) if there else moved

    def _where(self, tensor):
        return self.device if on_device(tensor) else tensor.device

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "__get__" and func.__self__ in _PLACES:
            place, asked = self._where(args[0]), func.__self__.__name__
            return place if asked == "device" else asked == f"is_{place.type}"
        if name in ("__get__", "size", "dim"):
            return func(*args, **kwargs)
        tensors = _tensors([*args, *kwargs.values()])
        there = [on_device(tensor) for tensor in tensors]
        if self._dead and any(there):
            self._fail("the device is dead, after an index out of range")
        if name in ("cpu", "cuda"):
            return self._move(args[0], torch.device(name))
        if name in ("to", "type_as"):
            copy = kwargs.pop("copy", False)
            if len(tensors) > 1:
                return self._move(args[0], self._where(tensors[1]), tensors[1].dtype, copy)
            return self._move(args[0], *torch._C._nn._parse_to(*args[1:], **kwargs)[:2], copy)
        if name in _MAY_MIX:
            return func(*args, **kwargs)
        if kwargs.get("device") is not None:
            target = torch.device(kwargs["device"])
            made = func(*args, **kwargs | {"device": "cpu" if target.type == self.kind else target})
            return self._move(made, target)
        return self._run(func, name, args, kwargs, tensors) if any(there) else func(*args, **kwargs)

    def _run(self, func, name, args, kwargs, tensors):
        if name in ("numpy", "__array__"):
            self._fail("NumPy cannot read a tensor on the device", TypeError)
        if name == "histc" and self.kind == "cuda":  # which alone counts integers
            return self._place(func(args[0].float(), *args[1:], **kwargs).to(args[0].dtype))
        by_tensor = True
        if name in ("__getitem__", "__setitem__"):
            by_tensor = bool(_tensors([args[1]])) or isinstance(args[1], list)
            if on_device(args[0]):  # an index may be the host's, as may what is copied to a slice
                tensors = _tensors(args[2:]) if by_tensor else []
        if any(tensor.dim() and not on_device(tensor) for tensor in tensors):
            self._fail(f"{name} was given tensors on two devices")
        self.products += name in ("linear", "addmm", "matmul")
        try:
            return self._place(func(*args, **kwargs))
        except (IndexError, RuntimeError) as error:
            beyond = re.search(r"index .*out of (range|bounds)", str(error))
            if beyond and by_tensor and self.kind == "cuda":
                self._dead = True
                self._fail(f"device-side assert in {name}: {error}")
            raise


@contextmanager
def simulated_device(kind):
    """numgeom takes this device for every model. Any breach of its rules fails the test.

    Run an oracle outside it, where it is faster.
    """
    device = SimulatedDevice(kind)
    unknown_speed = SimpleNamespace(memory_clock_rate=0, memory_bus_width=0)
    stand_ins = [
        (resources, "pick_device", lambda _: kind),
        (resources, "_product_rate", lambda *_: 1e13),
        (getattr(torch, kind), "empty_cache", lambda: None),
        (torch.cuda, "mem_get_info", lambda _: (device.free, device.free)),
        (torch.cuda, "get_device_capability", lambda _=None: device.capability),
        (torch.cuda, "get_device_properties", lambda _=None: unknown_speed),
        (torch.mps, "recommended_max_memory", lambda: device.free),
        (torch.mps, "driver_allocated_memory", lambda: 0),
    ]
    with ExitStack() as stack:
        for stand_in in stand_ins:
            stack.enter_context(patch.object(*stand_in))
        yield stack.enter_context(device)
    assert not device.faults, device.faults[0]
