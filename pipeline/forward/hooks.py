"""Temporary changes to a loaded model. Each is a context manager, and lasts for one pass."""

from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle
from transformers.pytorch_utils import Conv1D

from ..models.precision import float32_linear
from ..models.streaming import StreamedHead

Change = Callable[[torch.Tensor], torch.Tensor]
# What a block returns after its states, such as (None,). None: a block returns bare states.
Extras = tuple[None, ...] | None

# They mix neighbouring tokens between a block's products, at times too faintly for 16 bits to show.
_MIXERS = (nn.Conv1d,)


def changing_input(module: nn.Module, change: Change) -> RemovableHandle:
    """It runs before earlier hooks, so a pass that stops here reads no streamed block in vain."""

    def hook(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if args:
            return (change(args[0]), *args[1:]), kwargs
        return args, {**kwargs, "hidden_states": change(kwargs["hidden_states"])}

    return module.register_forward_pre_hook(hook, with_kwargs=True, prepend=True)


def changing_output(trunk: nn.Module, change: Change) -> RemovableHandle:
    """It too runs before earlier hooks."""

    def hook(_: nn.Module, __: Any, output: Any) -> None:
        if (new := change(output[0])) is not output[0]:
            output.last_hidden_state = new

    return trunk.register_forward_hook(hook, prepend=True)


class _Skipped(nn.Module):
    """Keeps a block's place, since models choose masks and rotations by a block's index."""

    def __init__(self, block: nn.Module, extras: Extras) -> None:
        super().__init__()
        self.__dict__.update(_block=block, _extras=extras)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__["_block"], name)

    def forward(self, hidden_states: torch.Tensor, *_: Any, **__: Any) -> Any:
        return hidden_states if self._extras is None else (hidden_states, *self._extras)


def skipping_blocks(
    blocks: nn.ModuleList, count: int, extras: Extras
) -> AbstractContextManager[None]:
    return running_only(blocks, range(count, len(blocks)), extras)


@contextmanager
def running_only(blocks: nn.ModuleList, kept: Container[int], extras: Extras) -> Iterator[None]:
    """The other blocks pass their states on as they are."""
    skipped = {index: block for index, block in enumerate(blocks) if index not in kept}
    try:
        for index, block in skipped.items():
            blocks[index] = _Skipped(block, extras)
        yield
    finally:
        for index, block in skipped.items():
            blocks[index] = block


class Stretch(NamedTuple):
    """A part of a block that treats each token on its own, from its first products to its last."""

    firsts: list[nn.Module]
    last: nn.Module


class BlockParts(NamedTuple):
    before_attention: list[Stretch]  # queries, keys and values
    after_attention: list[Stretch]  # the attention's output, and the feed-forward part


def find_parts(block: nn.Module, width: int) -> BlockParts:
    """A guess from the order and the shapes of the products, to be tried before it is trusted."""
    shapes = dict(_products(block))
    products: list[nn.Module] = list(shapes)
    downs = [module for module, (out, into) in shapes.items() if out == width < into]
    inner = shapes[downs[-1]][1] if downs else 0
    ups = [m for m, (out, into) in shapes.items() if into == width and out in (inner, 2 * inner)]
    if not ups or any(isinstance(module, _MIXERS) for module in block.modules()):
        return BlockParts([], [])
    attention = [Stretch([module], module) for module in products[: products.index(ups[0])]]
    return BlockParts(attention[:-1], [*attention[-1:], Stretch([*ups], downs[-1])])


def _products(module: nn.Module) -> Iterator[tuple[nn.Module, torch.Size]]:
    """With their outputs and inputs. A product and the adapter round it count as one."""
    plain = getattr(module, "base_layer", module)
    if isinstance(plain, nn.Linear | Conv1D):
        yield module, plain.weight.shape[:: -1 if isinstance(plain, Conv1D) else 1]
    else:
        for child in module.children():
            yield from _products(child)


@contextmanager
def computing_only(
    parts: list[Stretch], places: torch.Tensor, sources: torch.Tensor
) -> Iterator[None]:
    """Compute the parts at these places of the flattened batch alone.

    `sources`, shaped as the batch, says which of the results each token then gets.
    """

    def spread(_: nn.Module, __: Any, output: torch.Tensor) -> torch.Tensor:
        check_tokens(output, len(places))
        whole = nn.functional.embedding(sources, output.flatten(0, -2))
        return whole if output.dim() == 3 else whole.flatten(0, 1)

    with ExitStack() as hooks:
        for part in parts:
            for first in part.firsts:
                hooks.enter_context(changing_input(first, picking(places, sources.numel())))
            hooks.enter_context(part.last.register_forward_hook(spread))
        yield


def picking(places: torch.Tensor, tokens: int) -> Change:
    """From [sequences, length, width] to [1, places, width]. Flattened states stay flat."""

    def pick(states: torch.Tensor) -> torch.Tensor:
        check_tokens(states, tokens)
        return states.flatten(0, 1)[None, places] if states.dim() == 3 else states[places]

    return pick


def check_tokens(states: torch.Tensor, tokens: int) -> None:
    """Comes before any indexing: on CUDA, an index out of range ends all work on the device."""
    if states.dim() not in (2, 3) or states.shape[:-1].numel() != tokens:
        raise ValueError(f"{list(states.shape)} is not one row for each of {tokens} tokens")


@contextmanager
def narrowing_head(head: Any, tokens: list[int]) -> Iterator[None]:
    """Give the logits of these tokens alone."""
    weight = head.rows(tokens) if isinstance(head, StreamedHead) else head.weight[tokens]
    bias = None if head.bias is None else head.bias[tokens]
    forward = vars(head).get("forward")  # a faster or a more exact one
    head.forward = lambda states: float32_linear(states, weight.to(states.device), bias)
    try:
        yield
    finally:
        del head.forward
        if forward:
            head.forward = forward
