"""Computing in float32 with weights that stay in 16 bits: for the head, and for trials.

In bfloat16 a logit between 16 and 32 moves in steps of 0.125, which is as large as many margins.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

PIECE_VALUES = 1 << 24  # of a matrix, in float32 at once
_SHORT = (torch.bfloat16, torch.float16)
# Sums and the like take float32 from either operand, but these refuse to mix dtypes.
_UNMIXED = {"layer_norm", "rms_norm", "group_norm", "conv1d", "scaled_dot_product_attention"}
_UNMIXED |= {"matmul", "__matmul__", "mm", "bmm", "addmm", "baddbmm", "einsum"}
_UNMIXED |= {"_grouped_mm", "grouped_mm_fallback"}  # of experts


def float32_linear(
    states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    states, step = states.float(), max(1, PIECE_VALUES // weight.shape[1])
    result = states.new_empty(*states.shape[:-1], len(weight))
    for start in range(0, len(weight), step):
        result[..., start : start + step] = states @ weight[start : start + step].float().T
    return result if bias is None else result.add_(bias)


def in_float32(dtype: torch.dtype) -> AbstractContextManager[Any]:
    """Within it, a model whose weights have this dtype computes in float32."""
    return _Widening() if dtype in _SHORT else nullcontext()


def widen_head(model: Any, body: nn.Module) -> None:
    """All that follows the body: a masked model's transform too, and any adapter on the head."""
    parts = [] if body is model else [part for part in model.children() if part is not body]
    for part in {*parts, model.get_output_embeddings()} - {None}:
        part.forward = partial(_widened, part.forward)


def _widened(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with _Widening():
        return forward(*_wide(args), **_wide(kwargs))


def _wide(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _wide(item) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_wide, value))
    return value.float() if isinstance(value, torch.Tensor) and value.dtype in _SHORT else value


class _Widening(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "linear":
            return float32_linear(*args, **kwargs)
        if name in ("matmul", "__matmul__") and args[1].dim() == 2:
            return float32_linear(args[0], args[1].T)
        if name in _UNMIXED:
            return func(*_wide(args), **_wide(kwargs))
        result = func(*args, **kwargs)
        if name in ("to", "type_as") and result.dtype in _SHORT and args[0].dtype == torch.float32:
            return args[0].to(result.device)  # models cast their states to their weights' dtype
        return _wide(result) if name == "embedding" else result
