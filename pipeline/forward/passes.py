"""The one pass through a model, which reads and edits sites, and reading vectors with it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from ..models.architecture import Architecture, find_blocks
from ..models.components import Components
from ..models.layers import takes, without_cache
from ..models.resources import Budget
from .batches import Batch, Layout, make_batches
from .past import Past, Recalling, Recording
from .sites import Site, Visit, visited, visiting
from .tokens import Target

T = TypeVar("T")


@dataclass
class Opening:
    """Tokens that begin nearly every sequence, such as a system prompt. They are run once."""

    ids: tuple[int, ...]
    past: Past = field(default_factory=dict)
    depth: int = 0  # the blocks that they have passed so far


@dataclass
class Runner:
    body: Any
    trunk: nn.Module  # the body, or the part of it whose output a head reads
    blocks: nn.ModuleList | None  # None: run the whole model and use its `hidden_states`
    width: int
    device: torch.device
    dtype: torch.dtype
    batch_tokens: int
    layout: Layout = "whole"
    looks_ahead: bool = True
    opening: Opening | None = None  # for trees
    components: Sequence[Components] = ()  # of each block, where a pass needs more than states
    site: str | None = None  # the component whose output `read_vectors` gives in place of the state

    def afresh(self) -> "Runner":
        """A copy that will run its opening again: a trial runs other blocks, in another dtype."""
        return replace(self, opening=self.opening and Opening(self.opening.ids))

    def skipped(self, ids: Sequence[int], first_read: int) -> int:
        """How many tokens of a sequence need not be run, as they are the opening."""
        count = len(self.opening.ids) if self.opening and self.layout == "tree" else 0
        return (
            count if self.opening and first_read >= count and ids[:count] == self.opening.ids else 0
        )


def make_runner(body: Any, architecture: Architecture, budget: Budget) -> Runner:
    hooked = architecture.layers is None or architecture.layers.hooked
    blocks = find_blocks(body, architecture.n_layers) if hooked else None
    device, dtype = torch.device(budget.device), getattr(torch, budget.dtype)
    return Runner(body, body, blocks, architecture.width, device, dtype, budget.batch_tokens)


class _DeepEnoughError(Exception):
    """Leaves a forward pass before the blocks that nobody asked for, and the final norm."""


def _model_inputs(runner: Runner, batch: Batch) -> dict[str, Any]:
    inputs: dict[str, Any] = {"input_ids": torch.from_numpy(batch.ids).to(runner.device)}
    inputs |= without_cache(runner.body)
    if batch.visible is not None and batch.positions is not None:
        # Additive: some attention back ends read a mask of booleans or ones the other way.
        hidden = torch.from_numpy(~batch.visible[:, None]).to(runner.device)
        mask = torch.zeros(hidden.shape, dtype=runner.dtype, device=runner.device)
        inputs["attention_mask"] = mask.masked_fill_(hidden, torch.finfo(runner.dtype).min)
        inputs["position_ids"] = torch.from_numpy(batch.positions).to(runner.device)
    if batch.cache is not None:  # the library has renamed it
        inputs["cache" if takes(runner.body, "cache") else "past_key_values"] = batch.cache
    return inputs


def batches_of(runner: Runner, targets: Sequence[Target], depth: int) -> Iterator[Batch]:
    """For a pass through `depth` blocks. Ask for all of them before any hook is set."""
    groups: dict[int, list[int]] = {}
    for row, target in enumerate(targets):
        groups.setdefault(runner.skipped(target.ids, target.read.start), []).append(row)
    for skip, rows in groups.items():
        rest = [
            Target(ids[skip:], range(read.start - skip, read.stop - skip), tokens)
            for ids, read, tokens in (targets[row] for row in rows)
        ]
        for batch in make_batches(rest, runner.layout, runner.batch_tokens):
            batch.rows = [rows[row] for row in batch.rows]
            yield _after_opening(runner, batch, depth) if skip else batch


def _after_opening(runner: Runner, batch: Batch, depth: int) -> Batch:
    opening = runner.opening
    assert opening and batch.positions is not None and batch.visible is not None
    tokens = np.arange(len(opening.ids))
    if opening.depth < depth:
        cache = Recording(opening.past, len(tokens), tokens, tokens)
        visits = [(Site("state", depth), lambda _: None)]
        run_pass(runner, Batch(np.array([opening.ids]), cache=cache), visits)
        opening.depth = depth
    visible = np.pad(batch.visible, ((0, 0), (0, 0), (len(tokens), 0)), constant_values=True)
    cache = Recalling(opening.past, np.tile(tokens, (len(batch.ids), 1)))
    return replace(batch, positions=batch.positions + len(tokens), visible=visible, cache=cache)


@torch.inference_mode()
def run_pass(
    runner: Runner, batch: Batch, visits: Sequence[tuple[Site, Visit]], model: Any = None
) -> Any:
    """Run a batch, and make the visits, which come in the order that the pass reaches them.

    Given the `model` with its head, it returns the logits. Otherwise it ends at the last site.
    """
    inputs = _model_inputs(runner, batch)
    if runner.blocks is None and visits:  # such a model can be read, but not edited
        layers = runner.body(**inputs, output_hidden_states=True, return_dict=True).hidden_states
        for site, visit in visits:
            visited(site, visit, layers[site.block])
        return None

    def stop(_: torch.Tensor) -> None:
        raise _DeepEnoughError

    if model is None:
        visits = [*visits, (visits[-1][0], stop)]
    with ExitStack() as hooks:
        for site, visit in reversed(visits):  # as each hook goes to the front
            assert runner.blocks is not None
            hooks.enter_context(
                visiting(runner.blocks, runner.trunk, runner.components, site, visit)
            )
        if model is not None:
            return model(**inputs, return_dict=True).logits
        try:
            runner.body(**inputs)
        except _DeepEnoughError:
            return None
    raise RuntimeError(f"the pass never reached layer {visits[-1][0].block}")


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


def read_vectors(
    runner: Runner,
    targets: Sequence[Target],
    layers: Sequence[int],
    report: Callable[[float], None] = lambda share: None,
) -> np.ndarray:
    """float32 [layers, targets, width]. `report` hears which share of the work is done."""
    last = max(layers)
    read_at = {None: "state", "mlp": "mlp"}.get(runner.site, "attention")

    def read() -> torch.Tensor:
        sums = torch.zeros(len(layers), len(targets), runner.width)
        slots = dict(zip(layers, sums, strict=True))
        batches = list(batches_of(runner, targets, last + bool(runner.site)))
        total, done = sum(batch.ids.size for batch in batches), 0

        def keep(layer: int, states: torch.Tensor) -> None:
            if layer in slots:
                states = _written(runner, layer, states)
                slots[layer].index_add_(0, torch.tensor(batch.rows).long(), states.float().cpu())
            report((done + batch.ids.size * layer / max(last, 1)) / total)

        for batch in batches:
            # The other layers are visited for the progress alone, and may have any shape.
            places = dict.fromkeys(layers, torch.tensor(batch.places).long())
            sites = [
                Site(read_at if layer in places else "state", layer, places.get(layer))
                for layer in range(last + 1)
            ]
            run_pass(runner, batch, [(site, partial(keep, site.block)) for site in sites])
            done += batch.ids.size
        return sums

    counts = torch.tensor([len(target.read) for target in targets])
    return retrying_smaller(runner, read).div_(counts[:, None]).numpy()


def _written(runner: Runner, block: int, values: torch.Tensor) -> torch.Tensor:
    """What the runner's site adds to the state, from the values that its hook is shown."""
    if runner.site in (None, "mlp"):
        return values
    assert runner.blocks is not None
    name, heads, _ = runner.components[block]
    project = runner.blocks[block].get_submodule(name or "").forward  # past its hooks
    if runner.site == "attention":
        return project(values)
    own = torch.arange(values.shape[1]) * heads // values.shape[1] == int(runner.site.split()[1])
    bias = project(torch.zeros_like(values[:1]))  # it belongs to no head
    return project(values * own.to(values)).float() - bias.float()
