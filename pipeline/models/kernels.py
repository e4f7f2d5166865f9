"""Faster kernels for the same float32 formulas, and a guard against inexact ones."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any, cast

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D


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


def use_fast_kernels(body: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    onednn = device.type == "cpu" and dtype == torch.float32 and _onednn_serves()
    for module in body.modules():
        for name, child in module.named_children():
            # GPT-2 spells out its GELU in eight passes over memory; torch has it in one.
            if type(child).__name__ == "NewGELUActivation":
                setattr(module, name, nn.GELU(approximate="tanh"))
        if onednn and type(module) in (nn.Linear, Conv1D):
            weight = module.weight.T if isinstance(module, Conv1D) else module.weight
            module.forward = partial(_onednn_linear, weight=weight, bias=module.bias)


def _onednn_linear(x: torch.Tensor, weight: Any, bias: Any) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


@cache
def _onednn_serves() -> bool:
    """On AMD processors with AVX-512, oneDNN's product is up to twice as fast as torch's usual.

    On Intel's it is the slower, by a third for GPT-2's transposed weights.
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
