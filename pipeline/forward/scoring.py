"""Scoring the choices of prompts, with or without an edit of their marked tokens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from .batches import Batch
from .hooks import (
    Extras,
    changing_output,
    check_tokens,
    computing_only,
    find_parts,
    narrowing_head,
    picking,
    skipping_blocks,
)
from .passes import Runner, batches_of, retrying_smaller, run_pass
from .prompts import Encoded, Slot
from .sites import Site, Visit
from .states import States
from .tokens import Target

# The high bits of a token's id name the row of the table that holds its state, if it is given one.
# Batching shares only equal ids, so it never shares an edited token, or any that follows one.
_TOKEN_BITS = 24
_LOGIT_ROWS = 32  # normalised at once, while they are in the cache


@dataclass
class Scorer:
    """A model with its head. With the defaults, it runs the plain path."""

    model: Any
    runner: Runner
    head_at_blank: bool = False
    block_extras: Extras = None
    resumes: bool = False  # an edited pass skips the blocks before its layer
    ends_at_blank: bool = False  # what follows the last block's attention runs only there
    # The layers at which equal states enter a resumed pass's attention once.
    shares_first_products: frozenset[int] = frozenset()
    narrows: bool = False  # where only differences count, the head scores the choices alone


class EditedMarks(NamedTuple):
    """For each prompt of a pass, the states that its marked tokens get at one layer."""

    layer: int
    marks: Sequence[torch.Tensor]  # each shaped as `States.of_mark` gives it
    unedited: States  # of every token, if the scorer resumes


def score(
    scorer: Scorer,
    prompts: Sequence[Encoded],
    edits: EditedMarks | None = None,
    report: Callable[[float], None] = lambda share: None,
    *,
    relative: bool = False,
) -> list[np.ndarray]:
    """The log-probability of each choice of each prompt.

    If `relative`, a prompt's scores may all be off by one constant: choices that are read at one
    place share the sum over the vocabulary, which then need not be computed.
    """
    narrow = relative and scorer.narrows and all(len(prompt.slots) == 1 for prompt in prompts)
    sequences, table = _with_rows(scorer, prompts, edits)
    slots = [slot for prompt in prompts for slot in prompt.slots]
    targets = [
        Target(own[slot.sequence], range(slot.position, slot.position + 1), [])
        for prompt, own in zip(prompts, sequences, strict=True)
        for slot in prompt.slots
    ]

    starts = np.cumsum([0, *(prompt.n_choices for prompt in prompts)])
    offsets = np.repeat(starts[:-1], [len(prompt.slots) for prompt in prompts])

    def run() -> np.ndarray:
        batches = list(batches_of(scorer.runner, targets, len(scorer.runner.blocks or ())))
        scores = np.zeros(starts[-1])
        for done, batch in enumerate(batches, start=1):
            wanted = [slots[row] for row in batch.rows]
            values = _read_batch(
                scorer, batch, wanted, edits.layer if edits else None, table, narrow
            )
            choices = [slot.choices for slot in wanted]
            firsts = offsets[batch.rows].repeat(list(map(len, choices)))
            np.add.at(scores, firsts + np.concatenate(choices), values)
            report(done / len(batches))
        return scores

    return np.split(retrying_smaller(scorer.runner, run), starts[1:-1])


def _with_rows(
    scorer: Scorer, prompts: Sequence[Encoded], edits: EditedMarks | None
) -> tuple[list[list[tuple[int, ...]]], torch.Tensor]:
    """Each prompt's sequences, whose tokens name rows of the table. Row 0 stands for none."""
    width = scorer.runner.width
    if edits is None:
        return [prompt.sequences for prompt in prompts], torch.zeros(1, width)
    pieces = [torch.zeros(1, width)]
    unedited = {prompt: prompt.sequences for prompt in prompts}
    if scorer.resumes:
        pieces.append(edits.unedited.layers[edits.layer])
        for prompt in unedited:
            # The opening is not run, and needs no states.
            skip = scorer.runner.skipped(prompt.sequences[0], prompt.marks[0].start)
            unedited[prompt] = [
                (
                    *ids[:skip],
                    *(ids[i] | (rows[i] + 1) << _TOKEN_BITS for i in range(skip, len(ids))),
                )
                for ids, rows in zip(prompt.sequences, edits.unedited.rows[prompt], strict=True)
            ]
    sequences, size = [], sum(map(len, pieces))
    for prompt, states in zip(prompts, edits.marks, strict=True):
        sequences.append([])
        count, head = len(states), ()  # a causal model's sequences agree up to the mark's end
        for index, (ids, mark) in enumerate(zip(unedited[prompt], prompt.marks, strict=True)):
            if index < count:
                first = size + index * len(mark)
                tokens = prompt.sequences[index][mark.start : mark.stop]
                edited = (token | (first + i) << _TOKEN_BITS for i, token in enumerate(tokens))
                head = (*ids[: mark.start], *edited)
            sequences[-1].append(head + ids[mark.stop :])
        pieces.append(states.flatten(0, 1))
        size += len(pieces[-1])
    return sequences, torch.cat(pieces)


def _read_batch(
    scorer: Scorer,
    batch: Batch,
    slots: Sequence[Slot],
    layer: int | None,
    table: torch.Tensor,
    narrow: bool,
) -> np.ndarray:
    rows = torch.from_numpy(batch.ids >> _TOKEN_BITS)
    plain = replace(batch, ids=batch.ids & (1 << _TOKEN_BITS) - 1)
    if layer is None:
        return read_slots(scorer, plain, slots, [], narrow)
    with starting_at(scorer, layer, rows) if scorer.resumes else nullcontext():
        return read_slots(scorer, plain, slots, [_edit(layer, table, rows)], narrow)


@torch.inference_mode()
def read_slots(
    scorer: Scorer,
    batch: Batch,
    slots: Sequence[Slot],
    visits: Sequence[tuple[Site, Visit]],
    narrow: bool,
) -> np.ndarray:
    """For each place's slot in turn, its tokens' log-probabilities, or if `narrow` logits."""
    runner = scorer.runner
    places, place_of_slot = np.unique(batch.places, return_inverse=True)
    read = torch.from_numpy(places).to(runner.device)
    columns = np.concatenate([slot.tokens for slot in slots])
    with ExitStack() as hooks:
        if scorer.ends_at_blank:
            hooks.enter_context(_ending_at(scorer, read, batch.ids.shape))
        if scorer.head_at_blank:
            hooks.enter_context(changing_output(runner.trunk, picking(read, batch.ids.size)))
        if narrow:
            tokens, columns = np.unique(columns, return_inverse=True)
            hooks.enter_context(
                narrowing_head(scorer.model.get_output_embeddings(), tokens.tolist())
            )
        logits = run_pass(runner, batch, visits, scorer.model).flatten(0, 1)
    check_tokens(logits, len(read) if scorer.head_at_blank else batch.ids.size)
    logits = logits if scorer.head_at_blank else logits[read]
    counts = [len(slot.tokens) for slot in slots]
    where = torch.from_numpy(np.repeat(place_of_slot, counts))
    values = logits[where, torch.from_numpy(columns)].float()
    if not narrow:
        totals = torch.cat([part.float().logsumexp(-1) for part in logits.split(_LOGIT_ROWS)])
        values -= totals[where]
    return values.cpu().numpy()


def _edit(layer: int, table: torch.Tensor, rows: torch.Tensor) -> tuple[Site, Visit]:
    """Each token that names a row of the table gets that state."""
    places = rows.flatten().nonzero()[:, 0]
    return Site("state", layer, position=places), lambda _: table[rows.flatten()[places]]


def _ending_at(scorer: Scorer, read: torch.Tensor, shape: tuple[int, ...]) -> Any:
    """Only the blanks' rows are computed; the other rows are filler that nothing reads."""
    assert scorer.runner.blocks is not None
    sources = read.new_zeros(shape)
    sources.view(-1)[read] = torch.arange(len(read), device=read.device)
    parts = find_parts(scorer.runner.blocks[-1], scorer.runner.width).after_attention
    return computing_only(parts, read, sources)


@contextmanager
def starting_at(scorer: Scorer, layer: int, rows: torch.Tensor) -> Iterator[None]:
    """Skip the blocks before a layer at which every token is given its state.

    Tokens with equal `rows` have equal states there.
    """
    blocks, device = scorer.runner.blocks, scorer.runner.device
    assert blocks is not None
    with skipping_blocks(blocks, layer, scorer.block_extras), ExitStack() as hooks:
        if layer in scorer.shares_first_products and layer < len(blocks):
            _, *indices = np.unique(rows.numpy(), return_index=True, return_inverse=True)
            firsts, sources = (torch.from_numpy(index).to(device) for index in indices)
            parts = find_parts(blocks[layer], scorer.runner.width).before_attention
            hooks.enter_context(computing_only(parts, firsts, sources.view(rows.shape)))
        yield
