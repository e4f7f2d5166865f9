"""Where each block keeps its attention and its MLP, found by watching it run.

No architecture is named here. Attention is where a softmax weighs tokens against tokens, and an
MLP is a pair of products between which no token hears of another.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from transformers.pytorch_utils import Conv1D

from ..messages import InputError, series
from ..study.models import ModelSpec
from .architecture import Architecture, body_of, build_empty, find_blocks, quietly
from .inspection import for_rehearsal
from .layers import TOKENS, block_kinds, observe
from .rehearsal import rehearse

_SEQUENCES, _LENGTH = len(TOKENS), len(TOKENS[0])
_EXPERTS = re.compile(r"(\w+)\.(\w+\.)*?experts(\.|$)")


class Components(NamedTuple):
    """Of one block: the names of two of its modules. What it lacks is None, or 0 heads."""

    attention: str | None = None  # the output projection
    heads: int = 0  # each has an equal slice of what enters that
    mlp: str | None = None  # the last projection, or a whole mixture of experts

    def has(self, component: str) -> bool:
        """Such as "mlp", "head" or "head 3"."""
        name, _, head = component.partition(" ")
        found = {"attention": self.attention, "head": self.heads > int(head or 0), "mlp": self.mlp}
        return bool(found.get(name, True))


class _Product(NamedTuple):
    name: str
    inputs: int
    outputs: int
    is_tokenwise: bool


def rehearsed_components(spec: ModelSpec, architecture: Architecture) -> list[Components] | None:
    """Before any download. None where only the loaded model can show."""
    if architecture.layers is None:
        return None
    model = build_empty(spec, for_rehearsal(architecture.config), architecture.top)
    body = body_of(model, architecture.top)
    blocks = list(find_blocks(body, architecture.n_layers) or [])
    if not (blocks and architecture.editable):
        return [Components()] * architecture.n_layers
    with quietly():
        return _found(
            blocks,
            architecture.width,
            lambda: rehearse(body, blocks, [body.get_input_embeddings()]),
        )


def with_site(spec: ModelSpec, architecture: Architecture) -> Architecture:
    """Notes which layers lack the model's `site`, and refuses one that no block has."""
    if not (site := spec.settings.site):
        return architecture
    found, last = rehearsed_components(spec, architecture), architecture.n_layers
    lacking = [block for block, own in enumerate(found or []) if not own.has(site)]
    if found and len(lacking) == last:
        heads = max(own.heads for own in found)
        known = [
            f"'{name}'" for name in ("mlp", "attention") if any(own.has(name) for own in found)
        ]
        known += [f"'head 0' to 'head {heads - 1}'"] * bool(heads)
        remedy = (
            f"Its sites are {series(known)}." if known else "Remove `site`, to read its states."
        )
        raise InputError(f"site: {spec.name} has no site '{site}'. {remedy}")
    return replace(architecture, without_site=(*lacking, last))


def loaded_components(
    body: Any, blocks: nn.ModuleList | None, architecture: Architecture, device: torch.device
) -> list[Components]:
    if blocks is None:
        return [Components()] * architecture.n_layers
    run = partial(observe, body, [*blocks], device, architecture.embedded_tokens)
    return _found([*blocks], architecture.width, run)


class _SeenEnoughError(BaseException):
    """Ends the pass. It is no Exception, which a rehearsal would take for the model's fault."""


def _found(blocks: list[nn.Module], width: int, run: Callable[[], Any]) -> list[Components]:
    """One block of each kind is watched, and stands for the others."""
    kinds = block_kinds(blocks)
    watchers = {kind: _Watcher(blocks[kind], width) for kind in set(kinds)}

    def stop(*_: Any) -> None:
        raise _SeenEnoughError

    with ExitStack() as stack, suppress(_SeenEnoughError):
        for watcher in watchers.values():
            watcher.watch(stack)
        stack.enter_context(blocks[max(kinds)].register_forward_hook(stop))
        run()
    return [watchers[kind].components() for kind in kinds]


class _Watcher(TorchFunctionMode):
    """Follows one block through one pass, and spoils that pass in two telling ways.

    Every second head is silenced, to show whether each has its own slice of the projection's
    input. And every product that reads the state gets the same input for all tokens, so that what
    still differs between them afterwards has been mixed.
    """

    def __init__(self, block: nn.Module, width: int) -> None:
        super().__init__()
        self.block, self.width = block, width
        self.running: list[str] = []
        self.attending: tuple[str, int] | None = None  # the module's name, and its heads
        self.found = Components()
        self.products: list[_Product] = []
        matches = (_EXPERTS.match(name) for name, _ in block.named_parameters())
        self.mixture = next((match[1] for match in matches if match), None)

    def watch(self, stack: ExitStack) -> None:
        wrapped = {m.base_layer for m in self.block.modules() if hasattr(m, "base_layer")}
        adapters = tuple(f"{n}." for n, m in self.block.named_modules() if hasattr(m, "base_layer"))
        for name, module in self.block.named_modules():
            if module not in wrapped and not name.startswith(adapters):
                stack.enter_context(module.register_forward_pre_hook(partial(self._enter, name)))
                stack.enter_context(module.register_forward_hook(partial(self._leave, name)))
        stack.enter_context(self)

    def _enter(self, name: str, module: nn.Module, args: tuple[Any, ...]) -> Any:
        self.running.append(name)
        plain = getattr(module, "base_layer", module)
        if not (isinstance(plain, nn.Linear | Conv1D) and args):
            return None
        given, outputs = args[0], plain.weight.shape[isinstance(plain, Conv1D)]
        if given.numel() != _SEQUENCES * _LENGTH * (inputs := given.shape[-1]):
            return None
        rows = given.reshape(-1, inputs).float()
        if outputs == self.width and self.attending and not self.found.attention:
            owner, heads = self.attending
            # BERT and its kin keep the projection beside the module that attends, not within it.
            is_silenced = heads == 1 or bool(rows.eq(0).all(0).any())
            if is_silenced and name.startswith(f"{owner.partition('.')[0]}."):
                self.found = self.found._replace(
                    attention=name, heads=heads * _has_slices(rows, heads)
                )
        alike = bool((rows - rows[0]).norm() <= 1e-2 * rows.norm())
        self.products.append(_Product(name, inputs, outputs, alike))
        if inputs != self.width:
            return None
        same = torch.arange(1.0, 1 + inputs).sin().to(given)
        return (same.expand_as(given).contiguous(), *args[1:])

    def _leave(self, name: str, _: nn.Module, __: Any, output: Any) -> None:
        self.running.pop()
        if name == self.mixture:
            first = output[0] if isinstance(output, tuple) else output
            if first.numel() == _SEQUENCES * _LENGTH * self.width:
                self.found = self.found._replace(mlp=name)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result, name = func(*args, **(kwargs or {})), getattr(func, "__name__", "")
        if self.running and not self.attending and _attends(name, result):
            by_head = result.reshape(_SEQUENCES, -1, *result.shape[-2:]).clone()
            by_head[:, 1::2] = 0
            self.attending = self.running[-1], by_head.shape[1]
            return by_head.reshape(result.shape)
        return result

    def components(self) -> Components:
        if self.mixture:
            return self.found
        widened = {up.outputs for up in self.products if up.inputs == self.width}
        downs = [
            down
            for down in self.products
            if down.outputs == self.width
            and down.is_tokenwise
            and down.name != self.found.attention
            if widened & {down.inputs, 2 * down.inputs}
        ]
        widest = max(reversed(downs), key=lambda down: down.inputs, default=None)
        return self.found._replace(mlp=widest.name if widest else None)


def _attends(function: str, result: Any) -> bool:
    """A softmax may have one column more than there are tokens, for a head's sink."""
    if function not in ("softmax", "scaled_dot_product_attention") or result.dim() < 3:
        return False
    over_tokens = function != "softmax" or result.shape[-1] - _LENGTH in (0, 1)
    return result.shape[-2] == _LENGTH and over_tokens and len(result) % _SEQUENCES == 0


def _has_slices(rows: torch.Tensor, heads: int) -> bool:
    """Whether the silence lies just where the silenced heads' slices would."""
    return not (rows.shape[1] % heads or rows.view(len(rows), heads, -1)[:, 1::2].any())
