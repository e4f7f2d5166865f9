"""Faster kernels for the same float32 formulas, and a guard against inexact ones."""

import math
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any, cast

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

_GELU_SCALE, _GELU_CUBIC = 2 * math.sqrt(2 / math.pi), 0.044715
_CACHED_VALUES = 1 << 18  # few enough to stay in the processor's cache


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Keep float32 in float32, whatever a notebook has set for its own work."""
    with ExitStack() as stack:
        for device in ("cpu", "cuda", "mps"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        cudnn, onednn = cast(Any, torch.backends.cudnn), cast(Any, torch.backends.mkldnn)
        products = (torch.backends.cuda.matmul, onednn.matmul)
        for operation in (*products, cudnn.conv, cudnn.rnn, onednn.conv, onednn.rnn):
            stack.callback(_restore_precision, operation, operation.fp32_precision)
            operation.fp32_precision = "ieee"
        # torch's older setting can be read only now that the newer ones cannot contradict it.
        stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
        yield


def _restore_precision(operation: Any, precision: Any) -> None:
    """A precision that was inherited from the back end's is inherited again."""
    operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision


class _SigmoidGelu(nn.Module):
    """GPT-2's GELU, x (1 + tanh u) / 2, as x sigmoid(2u): on a processor, tanh is much slower."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result, scale = x.new_empty(x.shape), x.new_tensor(_GELU_SCALE)
        pieces = (whole.flatten().split(_CACHED_VALUES) for whole in (x, result))
        for piece, out in zip(*pieces, strict=True):
            torch.addcmul(scale, piece, piece, value=_GELU_SCALE * _GELU_CUBIC, out=out)
            out.mul_(piece).sigmoid_().mul_(piece)
        return result


def use_fast_kernels(
    body: nn.Module, device: torch.device, dtype: torch.dtype, *, streamed: bool = False
) -> None:
    float32_on_cpu = device.type == "cpu" and dtype == torch.float32
    onednn = float32_on_cpu and _onednn_serves()
    for module in body.modules():
        for name, child in module.named_children():
            # GPT-2 spells out its GELU in eight passes over memory; these take one.
            if type(child).__name__ == "NewGELUActivation":
                gelu = _SigmoidGelu() if float32_on_cpu else nn.GELU(approximate="tanh")
                setattr(module, name, gelu)
        if onednn and type(module) is Conv1D and not streamed:
            _store_as_linear(module.weight)
        if onednn and type(module) in (nn.Linear, Conv1D):
            # A strong reference would keep the weights until the next collection of cycles.
            module.forward = partial(_onednn_forward, weakref.proxy(module))


def _store_as_linear(weight: torch.Tensor) -> None:
    """Give a Conv1D's weight, in place, the order in memory of a Linear's. Its values stay.

    oneDNN takes up to half as long again for the transposed order.
    """
    if weight.is_contiguous():
        weight.data = weight.data.view(weight.T.shape).copy_(weight.T.contiguous()).T


def _onednn_forward(module: Any, x: torch.Tensor) -> torch.Tensor:
    """The weight is looked up for each pass: an adapter or a model's own code may swap it."""
    weight = module.weight.T if isinstance(module, Conv1D) else module.weight
    return _onednn_linear(x, weight, module.bias)


def _onednn_linear(x: torch.Tensor, weight: Any, bias: Any) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


@cache
def _onednn_serves() -> bool:
    """On AMD processors with AVX-512, oneDNN's product is up to twice as fast as torch's usual.

    On Intel's it is the slower.
    torch does not promise to keep this operator, so it is tried before it is trusted.
    """
    on_intel = "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")
    if on_intel or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    inputs, weight = torch.randn(2, 2, 64, 64, generator=torch.Generator().manual_seed(0))
    try:
        result = _onednn_linear(inputs, weight[0].T, weight[1, 0])
        return torch.allclose(result, inputs @ weight[0] + weight[1, 0], atol=1e-4)
    except (AttributeError, RuntimeError):
        return False
