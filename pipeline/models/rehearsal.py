"""Running a model without its weights, to learn before a download how it would behave.

Every weight is one number, stretched to its shape, and every product with a weight is replaced by
a cheap function of each token's state. Attention, masks and the order of the blocks are real.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from .kernels import exact_arithmetic
from .layers import Observed, block_kinds, observe, varied_depth

_PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "grouped_mm", "_grouped_mm"}


class Rehearsal(NamedTuple):
    observed: Observed | None  # None: a block cannot run so, as with kernels made for a GPU
    borrowed: set[int]  # the ids of weights that are also used while their module is not running


def rehearse(model: Any, blocks: Sequence[nn.Module], tables: Sequence[nn.Module]) -> Rehearsal:
    """`model` is on the meta device, and is used up. `tables` are its embedding and its head."""
    _stretch_weights(model)
    _replay_later_blocks(blocks)
    mode = _StandIns([*blocks, *tables])
    try:
        with exact_arithmetic(), mode.watching(), mode:
            observed = observe(model.eval(), blocks, torch.device("cpu"))
    except Exception:  # the model's own code
        if not any(module in blocks for module in mode.running):
            raise
        observed = None
    return Rehearsal(observed, mode.borrowed)


def _replay_later_blocks(blocks: Sequence[nn.Module]) -> None:
    """Once each kind of block has run, the others repeat its output, which saves seconds."""
    outputs: dict[Any, Any] = {}

    def replace_forward(block: nn.Module, kind: int, replays: bool) -> None:
        forward = block.forward

        def run(*args: Any, **kwargs: Any) -> Any:
            key = (kind, getattr(args[0] if args else None, "shape", None))
            if not (replays and key in outputs):
                outputs[key] = forward(*args, **kwargs)
            return outputs[key]

        block.forward = run

    depth = varied_depth(blocks)
    for index, kind in enumerate(block_kinds(blocks)):
        replace_forward(blocks[index], kind, index >= depth)


def _stretch_weights(model: nn.Module) -> None:
    made: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}  # tied weights stay tied
    for module in model.modules():
        for name, old in [
            *module.named_parameters(recurse=False, remove_duplicate=False),
            *module.named_buffers(recurse=False, remove_duplicate=False),
            *vars(module).items(),
        ]:
            # Some models make weights with `torch.FloatTensor`, which ignores the meta device.
            unset = isinstance(old, nn.Parameter) and any(old.stride())
            if isinstance(old, torch.Tensor) and (old.is_meta or unset):
                value = int(old.is_floating_point() or old.dtype == torch.bool)
                new = torch.full((), value, dtype=old.dtype, device="cpu").expand(old.shape)
                if isinstance(old, nn.Parameter):
                    new = nn.Parameter(new, requires_grad=False)
                setattr(module, name, made.setdefault(id(old), (old, new))[1])


def _is_stretched(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dim() > 1 and value.stride()[-2:] == (0, 0)


class _StandIns(TorchFunctionMode):
    def __init__(self, owners: Sequence[nn.Module]) -> None:
        super().__init__()
        self.owned = {owner: {id(p) for p in owner.parameters()} for owner in owners}
        self.watched = set().union(*self.owned.values())
        self.running: list[nn.Module] = []
        self.borrowed: set[int] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        def leave(*_: Any) -> None:
            self.running.pop()

        with ExitStack() as hooks:
            for owner in self.owned:
                hooks.enter_context(
                    owner.register_forward_pre_hook(lambda module, _: self.running.append(module))
                )
                hooks.enter_context(owner.register_forward_hook(leave))
            yield

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = _stand_in(getattr(func, "__name__", ""), args)
        if result is None:
            result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor | tuple) and not isinstance(result, torch.Size):
            given = [*args, *(kwargs or {}).values()]
            given += [item for value in given if isinstance(value, list | tuple) for item in value]
            for key in self.watched.intersection(map(id, given)):
                if not any(key in self.owned[owner] for owner in self.running):
                    self.borrowed.add(key)
        return result


def _stand_in(name: str, args: Sequence[Any]) -> torch.Tensor | None:
    if name == "einsum" and any(map(_is_stretched, args)):
        return torch.einsum(args[0], *(_varied(a) if _is_stretched(a) else a for a in args[1:]))
    if name == "addmm":
        name, args = "mm", args[1:]
    if args and name.endswith("_") and not name.endswith("__") and _is_stretched(args[0]):
        return args[0]  # a model that rescales its own weights
    if len(args) < 2 or not _is_stretched(args[1]):
        return None
    given, weight = args[:2]
    if name == "embedding":
        return torch.sin((given[..., None] + 1) * torch.arange(weight.shape[1]))
    if name == "linear" or name in _PRODUCTS:
        outputs = torch.arange(weight.shape[0 if name == "linear" else -1])
        return torch.sin(given[..., (outputs + 1) % given.shape[-1]] + outputs) / 2
    return None


def _varied(weight: torch.Tensor) -> torch.Tensor:
    """Equal values would sum a normed state to the same number for every token."""
    ramps = torch.meshgrid(*map(torch.arange, weight.shape), indexing="ij")
    return torch.sin(ramps[0] * (1.0 + ramps[-1])) / weight.shape[0] ** 0.5
