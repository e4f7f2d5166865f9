"""Trying each shortcut of scoring on the loaded model, and keeping those that change no score."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import transformers

from ..messages import InputError, first_line, notice
from ..models.architecture import Architecture
from ..models.heads import refuse_wrong_attention
from ..models.streaming import StreamedHead
from .passes import Runner
from .prompts import Encoded
from .scoring import EditedMarks, Scorer, score
from .shortcuts import choose_shortcuts
from .states import States
from .tokens import Target

# Of a log-probability. A wrong mask, position or state moves the probe's by a tenth or far more.
_TOLERANCES = {torch.float32: 5e-3, torch.float16: 5e-2, torch.bfloat16: 0.25}
_PROBED_SEQUENCES = 3  # of each prompt


def choose_scorer(
    name: str,
    model: Any,
    runner: Runner,
    architecture: Architecture,
    prompts: Sequence[Encoded],
    layers: Sequence[int],
    depth: int,
) -> Scorer:
    """The fastest scorer that is right for edits at `layers`, judged on `depth` blocks."""
    targets = [
        Target(ids, range(len(ids) - 1, len(ids)), [])
        for ids in (max(prompt.sequences, key=len) for prompt in prompts)
    ]
    runner = choose_shortcuts(name, runner, architecture, targets, depth)
    runner = replace(runner, trunk=_trunk(model, runner))
    if len(architecture.unreadable) <= architecture.n_layers:
        refuse_wrong_attention(architecture.head, runner.looks_ahead)
    if not architecture.editable:
        runner = replace(runner, blocks=None)
    scorer = Scorer(model, replace(runner, layout="whole"))
    longest = max(prompts, key=lambda prompt: len(prompt.sequences[0]))
    # Each prompt comes twice, with different edits, to show that they do not mix.
    sample = [_shortened(prompt) for prompt in (prompts[0], longest)] * 2
    with _first_blocks(scorer, sample, depth):
        edits = _probe_edits(scorer, sample, min(max(layers), depth - 1)) if layers else None
        try:
            plain = _plain_scores(scorer, sample, edits)
        except Exception as error:  # the model's own code
            raise InputError(f"{name} does not run on plain text ({first_line(error)}).") from None
        for what, change in _shortcuts(runner, edits):
            if _matches(faster := replace(scorer, **change), sample, edits, plain):
                scorer = faster
            else:
                notice(f"{name}: {what} would change its answers, so that shortcut is dropped.")
        plain_head = type(model.get_output_embeddings()) in (torch.nn.Linear, StreamedHead)
        scorer.narrows = bool(edits and plain_head) and _narrow_head_matches(scorer, sample, edits)
    if not scorer.head_at_blank:  # every token then has a row of logits
        scorer.runner.batch_tokens //= 8
    return scorer


@contextmanager
def _first_blocks(scorer: Scorer, sample: Sequence[Encoded], depth: int) -> Iterator[None]:
    """Take the later blocks out for a while, unless the model insists on all of them."""
    blocks = scorer.runner.blocks or torch.nn.ModuleList()
    rest = list(blocks)[depth:]
    del blocks[depth:]
    try:
        try:
            if rest:
                score(scorer, sample[:1])
        except Exception:  # the model's own code
            blocks.extend(rest)
            rest = []
        yield
    finally:
        blocks.extend(rest)


def _shortcuts(runner: Runner, edits: EditedMarks | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each one's name, and the fields of the scorer that it sets."""
    yield "running the head at the blank alone", {"head_at_blank": True}
    if runner.blocks:
        yield "ending the last block at the blank alone", {"ends_at_blank": True}
    if edits:
        yield "starting from stored states", {"resumes": True}
        yield "sharing the products of equal states", {"shares_first_products": True}
    if runner.layout == "tree":
        yield "sharing prefixes", {"runner": runner}


def _trunk(model: Any, runner: Runner) -> Any:
    """The innermost model round the blocks: some heads call it without its wrapper."""
    inner = [
        module
        for module in runner.body.modules()
        if isinstance(module, transformers.PreTrainedModel)
        and any(part is runner.blocks for part in module.modules())
    ]
    return inner[-1] if inner else model.base_model


def _shortened(prompt: Encoded) -> Encoded:
    return replace(
        prompt,
        sequences=prompt.sequences[:_PROBED_SEQUENCES],
        marks=prompt.marks[:_PROBED_SEQUENCES],
        slots=[slot for slot in prompt.slots if slot.sequence < _PROBED_SEQUENCES],
    )


def _probe_edits(scorer: Scorer, sample: Sequence[Encoded], layer: int) -> EditedMarks | None:
    """Noise as large as the states, where the model has blocks to edit between."""
    if scorer.runner.blocks is None:
        return None
    states = States(scorer.runner, sample, [layer])
    generator = torch.Generator().manual_seed(0)
    marks = [states.of_mark(prompt, layer) for prompt in sample]
    noisy = [mark + mark.std() * torch.randn(mark.shape, generator=generator) for mark in marks]
    return EditedMarks(layer, noisy, states)


def _plain_scores(
    scorer: Scorer, sample: Sequence[Encoded], edits: EditedMarks | None
) -> np.ndarray:
    """The scores with no shortcut. On the way, it notes in the scorer what a block returns."""

    def watch(_: Any, __: Any, output: Any) -> None:
        several = isinstance(output, tuple | list)
        scorer.block_extras = (None,) * (len(output) - 1) if several else None

    blocks = scorer.runner.blocks
    with blocks[0].register_forward_hook(watch) if blocks else nullcontext():
        return np.concatenate(score(scorer, sample, edits))


def _matches(
    scorer: Scorer, sample: Sequence[Encoded], edits: EditedMarks | None, plain: np.ndarray
) -> bool:
    try:
        ours = np.concatenate(score(scorer, sample, edits))
    except Exception:  # the model's own code, which may not allow the shortcut
        return False
    return np.allclose(ours, plain, rtol=0, atol=_TOLERANCES[scorer.runner.dtype], equal_nan=True)


def _narrow_head_matches(
    scorer: Scorer, sample: Sequence[Encoded], edits: EditedMarks | None
) -> bool:
    """On each prompt's slot with the most tokens, as if it were the only one."""
    slots = [max(prompt.slots, key=lambda slot: len(slot.tokens)) for prompt in sample]
    single = [replace(prompt, slots=[slot]) for prompt, slot in zip(sample, slots, strict=True)]
    edits = edits and _probe_edits(scorer, single, edits.layer)
    try:
        ours = score(replace(scorer, narrows=True), single, edits, relative=True)
    except Exception:  # a head that is no plain product
        return False
    errors = [
        np.ptp((own - whole)[slot.choices])
        for own, whole, slot in zip(ours, score(scorer, single, edits), slots, strict=True)
    ]
    return float(max(errors)) <= _TOLERANCES[scorer.runner.dtype]
