"""Trying each shortcut of scoring on the loaded model, and keeping those that change no score.

A trial runs few blocks: those that a shortcut alters, and one of each kind before and after them.
So it reads little of a streamed model. It computes in float32, as rounding would hide a fault.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
import transformers

from ..messages import InputError, first_line, notice, series
from ..models.architecture import Architecture
from ..models.heads import refuse_wrong_attention
from ..models.layers import block_kinds
from ..models.precision import in_float32
from ..models.streaming import StreamedHead
from .hooks import running_only
from .passes import Runner
from .prompts import Encoded
from .scoring import EditedMarks, Scorer, score
from .shortcuts import block_extras, choose_shortcuts
from .states import States
from .tokens import Target

# Of a log-probability. A wrong mask, position or state moves the probe's by a tenth or far more.
# Those of 16 bits are for a model whose code cannot be made to compute in float32.
_TOLERANCES = {torch.float32: 5e-3, torch.float16: 5e-2, torch.bfloat16: 0.25}
_PROBED_SEQUENCES = 3  # of each prompt

T = TypeVar("T")


class Setting(NamedTuple):
    """How the model runs in a trial."""

    kept: Collection[int] | None  # the blocks that run, if not all
    widened: bool

    def tolerance(self, runner: Runner) -> float:
        return _TOLERANCES[torch.float32 if self.widened else runner.dtype]

    @contextmanager
    def applied(self, scorer: Scorer) -> Iterator[Scorer]:
        runner = scorer.runner.afresh()  # whose batch shrinks, if the trial runs out of memory
        with ExitStack() as stack:
            if runner.blocks and self.kept:
                stack.enter_context(running_only(runner.blocks, self.kept, scorer.block_extras))
            if self.widened:
                stack.enter_context(in_float32(runner.dtype))
            yield replace(scorer, runner=runner)


class _Trial:
    """Some prompts and their scores with no shortcut. It stands for edits at all of `layers`."""

    def __init__(
        self, scorer: Scorer, sample: list[Encoded], layers: list[int], setting: Setting
    ) -> None:
        self.sample, self.layers, self.setting = sample, layers, setting
        self.tolerance = setting.tolerance(scorer.runner)
        with setting.applied(scorer) as plain:
            self.edits = _probe_edits(plain, sample, layers[0]) if layers else None
            self.plain = np.concatenate(score(plain, sample, self.edits))

    def passes(self, scorer: Scorer) -> bool:
        try:
            with self.setting.applied(scorer) as faster:
                ours = np.concatenate(score(faster, self.sample, self.edits))
        except Exception:  # the model's own code, which may not allow the shortcut
            return False
        return np.allclose(ours, self.plain, rtol=0, atol=self.tolerance, equal_nan=True)


def choose_scorer(
    name: str,
    model: Any,
    runner: Runner,
    architecture: Architecture,
    prompts: Sequence[Encoded],
    layers: Sequence[int],
    depth: int,
) -> Scorer:
    """The fastest scorer that is right for edits at `layers`. `depth` is `choose_shortcuts`'s."""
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
    try:
        if runner.blocks:
            scorer.block_extras = block_extras(runner, targets[0].ids)
        trials = list(_trials(scorer, _sample(prompts), layers))
    except Exception as error:  # the model's own code
        raise InputError(f"{name} does not run on plain text ({first_line(error)}).") from None
    for what, change in _shortcuts(runner, edited=bool(trials[0].edits)):
        faster = replace(scorer, **change)
        if all(trial.passes(faster) for trial in trials):
            scorer = faster
        else:
            notice(f"{name}: {what} would change its answers, so that shortcut is dropped.")
    if scorer.resumes:
        scorer.shares_first_products = _sharing_layers(name, scorer, trials)
    if trials[0].edits and type(model.get_output_embeddings()) in (torch.nn.Linear, StreamedHead):
        scorer.narrows = _narrow_head_matches(scorer, trials[0])
    if not scorer.head_at_blank:  # every token then has a row of logits
        scorer.runner.batch_tokens //= 8
    return scorer


def _shortcuts(runner: Runner, *, edited: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each one's name, and the fields of the scorer that it sets."""
    yield "running the head at the blank alone", {"head_at_blank": True}
    if runner.blocks:
        yield "ending the last block at the blank alone", {"ends_at_blank": True}
    if edited:
        yield "starting from stored states", {"resumes": True}
    if runner.layout == "tree":
        yield "sharing prefixes", {"runner": runner}


def _sharing_layers(name: str, scorer: Scorer, trials: Sequence[_Trial]) -> frozenset[int]:
    """This shortcut alters the edited block alone, so each kind of block has its own verdict."""
    layers = frozenset(layer for trial in trials for layer in trial.layers)
    sharing = replace(scorer, shares_first_products=layers)
    wrong = [layer for trial in trials if not trial.passes(sharing) for layer in trial.layers]
    if wrong:
        notice(
            f"{name}: sharing the products of equal states would change its answers, so that "
            f"shortcut is dropped at these layers: {series(sorted(wrong))}."
        )
    return layers.difference(wrong)


def _trunk(model: Any, runner: Runner) -> Any:
    """The innermost model round the blocks: some heads call it without its wrapper."""
    inner = [
        module
        for module in runner.body.modules()
        if isinstance(module, transformers.PreTrainedModel)
        and any(part is runner.blocks for part in module.modules())
    ]
    return inner[-1] if inner else model.base_model


def _sample(prompts: Sequence[Encoded]) -> list[Encoded]:
    """Each comes twice, to get different edits, which shows that they do not mix."""
    longest = max(prompts, key=lambda prompt: len(prompt.sequences[0]))
    furthest = max(prompts, key=lambda p: abs(p.slots[0].position - p.marks[0].stop + 1))
    return [shortened(prompt) for prompt in dict.fromkeys((prompts[0], longest, furthest))] * 2


def shortened(prompt: Encoded) -> Encoded:
    return replace(
        prompt,
        sequences=prompt.sequences[:_PROBED_SEQUENCES],
        marks=prompt.marks[:_PROBED_SEQUENCES],
        fills=prompt.fills and prompt.fills[:_PROBED_SEQUENCES],
        slots=[slot for slot in prompt.slots if slot.sequence < _PROBED_SEQUENCES],
    )


def _trials(scorer: Scorer, sample: list[Encoded], layers: Sequence[int]) -> Iterator[_Trial]:
    """Layers share a trial if they have the same kinds of block before, at and after them."""
    if scorer.runner.blocks is None:
        yield _best_trial(scorer, sample, [], None)
        return
    kinds = block_kinds([*scorer.runner.blocks])
    alike: dict[tuple[frozenset[int], ...], list[int]] = {}
    for layer in layers:
        round_it = kinds[:layer], kinds[layer : layer + 1], kinds[layer + 1 :]
        alike.setdefault(tuple(map(frozenset, round_it)), []).append(layer)
    for group in alike.values() or [[]]:
        layer = group[0] if group else 0
        last_of_kind = {kind: index for index, kind in enumerate(kinds) if index > layer}
        yield _best_trial(scorer, sample, group, {*kinds[:layer], layer, *last_of_kind.values()})


def _best_trial(
    scorer: Scorer, sample: list[Encoded], layers: list[int], kept: Collection[int] | None
) -> _Trial:
    return first_usable(kept, partial(_Trial, scorer, sample, layers), lambda trial: trial.plain)


def first_usable(
    kept: Collection[int] | None,
    run_plainly: Callable[[Setting], T],
    scores_of: Callable[[T], np.ndarray],
) -> T:
    """In the best setting that gives scores: a model may insist on all its blocks, or its dtype."""
    for setting in (Setting(kept, widened=True), Setting(None, widened=True)):
        with suppress(Exception):  # the model's own code
            if np.isfinite(scores_of(result := run_plainly(setting))).all():
                return result
    return run_plainly(Setting(None, widened=False))


def _probe_edits(scorer: Scorer, sample: Sequence[Encoded], layer: int) -> EditedMarks:
    """Noise as large as the states."""
    states = States(scorer.runner, sample, [layer])
    generator = torch.Generator().manual_seed(0)
    marks = [states.of_mark(prompt, layer) for prompt in sample]
    noisy = [mark + mark.std() * torch.randn(mark.shape, generator=generator) for mark in marks]
    return EditedMarks(layer, noisy, states)


def _narrow_head_matches(scorer: Scorer, trial: _Trial) -> bool:
    """On each prompt's slot with the most tokens, as if it were the only one."""
    slots = [max(prompt.slots, key=lambda slot: len(slot.tokens)) for prompt in trial.sample]
    single = [replace(p, slots=[slot]) for p, slot in zip(trial.sample, slots, strict=True)]
    with trial.setting.applied(scorer) as whole:
        plain = score(whole, single)
        try:
            ours = score(replace(whole, narrows=True), single, relative=True)
        except Exception:  # a head that is no plain product
            return False
    errors = [np.ptp((a - b)[slot.choices]) for a, b, slot in zip(ours, plain, slots, strict=True)]
    # Both read the same states, and the head computes in float32 whatever the model does.
    return bool(np.max(errors) <= _TOLERANCES[torch.float32])
