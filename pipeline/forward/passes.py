"""Running batches through a model, and keeping the states of the targets alone."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from ..models.architecture import Architecture, find_blocks
from ..models.layers import without_cache
from ..models.resources import Budget
from .batches import Batch, Layout, make_batches
from .tokens import Target

Visitor = Callable[[int, torch.Tensor], None]  # takes a layer and its hidden states
T = TypeVar("T")


@dataclass
class Runner:
    body: Any
    blocks: nn.ModuleList | None  # None: run the whole model and use its `hidden_states`
    width: int
    device: torch.device
    dtype: torch.dtype
    batch_tokens: int
    layout: Layout = "whole"
    looks_ahead: bool = True


def make_runner(body: Any, architecture: Architecture, budget: Budget) -> Runner:
    hooked = architecture.layers is None or architecture.layers.hooked
    blocks = find_blocks(body, architecture.n_layers) if hooked else None
    device, dtype = torch.device(budget.device), getattr(torch, budget.dtype)
    return Runner(body, blocks, architecture.width, device, dtype, budget.batch_tokens)


class _DeepEnoughError(Exception):
    """Leaves a forward pass before the blocks that nobody asked for, and the final norm."""


def model_inputs(runner: Runner, batch: Batch) -> dict[str, Any]:
    inputs: dict[str, Any] = {"input_ids": torch.from_numpy(batch.ids).to(runner.device)}
    inputs |= without_cache(runner.body)
    if batch.visible is not None and batch.positions is not None:
        # Additive: some attention back ends read a mask of booleans or ones the other way.
        hidden = torch.from_numpy(~batch.visible[:, None]).to(runner.device)
        mask = torch.zeros(hidden.shape, dtype=runner.dtype, device=runner.device)
        inputs["attention_mask"] = mask.masked_fill_(hidden, torch.finfo(runner.dtype).min)
        inputs["position_ids"] = torch.from_numpy(batch.positions).to(runner.device)
    return inputs


@torch.inference_mode()
def visit_layers(runner: Runner, batch: Batch, last: int, visit: Visitor) -> None:
    """Show `visit` the layers from 0 to `last`, holding only one at a time."""
    if runner.blocks is None:
        inputs = model_inputs(runner, batch)
        output = runner.body(**inputs, output_hidden_states=True, return_dict=True)
        for layer, states in enumerate(output.hidden_states[: last + 1]):
            visit(layer, states)
        return

    def watch(layer: int) -> Callable[..., None]:
        def hook(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            visit(layer, args[0] if args else kwargs["hidden_states"])
            if layer == last:
                raise _DeepEnoughError

        return hook

    with ExitStack() as hooks, suppress(_DeepEnoughError):
        for layer, block in enumerate(runner.blocks):
            # First in line, so that a streamed block is not read from disk in vain.
            hooks.enter_context(
                block.register_forward_pre_hook(watch(layer), with_kwargs=True, prepend=True)
            )
        visit(len(runner.blocks), runner.body(**model_inputs(runner, batch))[0])


def read_vectors(
    runner: Runner,
    targets: Sequence[Target],
    layers: Sequence[int],
    report: Callable[[float], None] = lambda share: None,
) -> np.ndarray:
    """float32 [layers, targets, width]. `report` hears which share of the work is done."""
    return retrying_smaller(runner, lambda: _read_vectors(runner, targets, layers, report))


def retrying_smaller(runner: Runner, work: Callable[[], T]) -> T:
    """Do the work, with half the batch each time that the device runs out of memory."""
    while True:
        try:
            return work()
        except RuntimeError as error:
            if runner.batch_tokens <= 1 or not _is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback holds on to the failed batch.
        runner.batch_tokens //= 2
        (torch.mps if runner.device.type == "mps" else torch.cuda).empty_cache()


def _is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA's allocator has an error of its own: MPS, cuBLAS and the processor use words."""
    words = (
        r"out of memory|not enough memory|can't allocate memory|ALLOC_FAILED|Invalid buffer size"
    )
    return isinstance(error, torch.OutOfMemoryError) or bool(re.search(words, str(error)))


def _read_vectors(
    runner: Runner,
    targets: Sequence[Target],
    layers: Sequence[int],
    report: Callable[[float], None],
) -> np.ndarray:
    sums = torch.zeros(len(layers), len(targets), runner.width)
    slots = dict(zip(layers, sums, strict=True))
    batches = list(make_batches(targets, runner.layout, runner.batch_tokens))
    total, done, last = sum(batch.ids.size for batch in batches), 0, max(layers)

    def keep(layer: int, states: torch.Tensor) -> None:
        if layer in slots:
            picked = states.flatten(0, 1)[batch.places].float().cpu()
            slots[layer].index_add_(0, torch.tensor(batch.rows, dtype=torch.long), picked)
        report((done + batch.ids.size * layer / max(last, 1)) / total)

    for batch in batches:
        visit_layers(runner, batch, last, keep)
        done += batch.ids.size
    sums /= torch.tensor([len(target.read) for target in targets])[:, None]
    return sums.numpy()
