"""All that can be known and refused about asking a model before its weights are loaded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from ...analyses.edits.declaration import UNLIKE_DONORS
from ...analyses.edits.swaps import CONTEXT_FREE
from ..forward.edits import unlike_pairs
from ..forward.neutral import NeutralFrame, neutral_frames
from ..forward.pairing import CannotPairError, Pairing, pair_up
from ..forward.prompts import Encoded, encode_prompts
from ..messages import CannotAnswerError, counted, series
from ..models.architecture import Architecture
from ..models.resources import expected_seconds, plan_budget
from ..stimuli.questions import Prompt
from ..store.datasets import ANSWERS, Unit
from ..store.edit_versions import OWN, read_inputs
from ..study.models import ModelSpec
from .job import Cost, Inspected
from .plan import Plan
from .question_rows import edit_count
from .question_units import Questionnaire
from .request import Request

NOT_EDITABLE = "its layers are not the inputs of separate blocks"
_ROW_BYTES, _FILE_BYTES = 20.0, 3000.0
# What matrix products leave out, which decides in a small model with many choices: arranging the
# batches around a token that is scored, and writing and summing one logit on a processor.
_SLOT_SECONDS, _LOGIT_SECONDS = 4e-5, 5e-9
_USUAL_EDITS = 26  # of one prompt at one layer: the question's own, and a few tasks'


@dataclass(frozen=True)
class PreparedQuestions:
    architecture: Architecture
    asked: Questionnaire
    encoded: dict[Unit, dict[Prompt, Encoded]]  # by their unit of answers
    wanted: dict[Unit, str]
    neutral: list[NeutralFrame]
    paired: dict[Unit, Pairing] = field(default_factory=dict)  # as `encoded`, for the edits

    def prompts(self, unit: Unit) -> Mapping[Prompt, Encoded]:
        """As that unit's rows score them."""
        return self.encoded[unit] if unit.dataset == ANSWERS else self.paired[unit.answers].encoded

    def tokens(self, units: Iterable[Unit]) -> list[Encoded]:
        """Of every prompt that those units score, once."""
        groups = {id(prompts): prompts for prompts in map(self.prompts, units)}
        return [tokens for prompts in groups.values() for tokens in prompts.values()]

    def edits(self, unit: Unit) -> list[str]:
        """The names of those that are wanted in a unit."""
        return list(read_inputs(unit, self.wanted[unit]).versions)

    def without_edits(self) -> "PreparedQuestions":
        answers = {unit: self.wanted[unit] for unit in self.wanted if unit.dataset == ANSWERS}
        return replace(self, wanted=answers)


def encode_questions(
    spec: ModelSpec, model: Inspected, asked: Questionnaire
) -> tuple[PreparedQuestions, list[str]]:
    """Also gives notices of what the model is not asked."""
    architecture, splitter = model
    causal = architecture.head == "causal"
    found, notices = encode_prompts(spec.name, splitter, asked.prompts, causal=causal)
    encoded = {
        unit: {prompt: found[prompt] for prompt in prompts}
        for unit, prompts in asked.by_answers.items()
        if prompts[0] in found
    }
    if not encoded:
        raise CannotAnswerError(" ".join(["it can be asked none of the questions.", *notices])[:-1])
    if asked.editing and not architecture.editable:
        asked = replace(asked, editing=None)
        notices.append(f"{spec.name}: its edits are left out, as {NOT_EDITABLE}.")
    neutral, paired = neutral_frames(splitter), {}
    if asked.editing:
        if not neutral and CONTEXT_FREE.name in asked.editing.versions(OWN):
            notices.append(
                f"{spec.name}: its tokenizer cannot write the frames of `context_free`, so that "
                "edit is left out, and `tasks_share_it` cannot be supported."
            )
        asked.editing.check_directions(spec, architecture.depth, architecture.width)
        for unit, own in encoded.items():
            try:
                paired[unit] = pair_up(spec.name, splitter, own)
            except CannotPairError as reason:
                notices.append(
                    f"{spec.name}: the edits of question {unit.question} ({unit.format}) are left "
                    f"out, as {reason}."
                )
        notices += _edit_notices(spec.name, paired)
    wanted = asked.units(spec, architecture.depth, {unit.question for unit in encoded})
    wanted = {u: wanted[u] for u in wanted if u.dataset == ANSWERS or u.answers in paired}
    return PreparedQuestions(architecture, asked, encoded, wanted, neutral, paired), notices


def _edit_notices(name: str, paired: dict[Unit, Pairing]) -> list[str]:
    notices, encoded = [], {unit: own.encoded for unit, own in paired.items()}
    alone = {u.question: None for u, own in encoded.items() if len({p.item for p in own}) == 1}
    if alone:
        notices.append(
            f"{name}: a question's own subspace is fitted to its other frames, and there are "
            f"none in {series(alone)}. Add sentences to get the edits that use it."
        )
    unpaired = {unit: len(own.encoded) - len(own.donors) for unit, own in paired.items()}
    if total := sum(unpaired.values()):
        questions = {unit.question: None for unit, count in unpaired.items() if count}
        notices.append(
            f"{name}: {total:,} of {counted(sum(map(len, encoded.values())), 'pair')} left out "
            f"({series(questions)}): prompt and donor need one frame and text, different answers, "
            "and marks of equally many tokens."
        )
    if unlike := [p for own in paired.values() for p in unlike_pairs(own.encoded, own.donors)]:
        base, donor = (repr(prompt.marked[:100]) for prompt in unlike[0])
        notices.append(
            f"Caution for {name}: in {counted(len(unlike), 'pair')} "
            f"({series({base.question: None for base, _ in unlike})}), {UNLIKE_DONORS}, as with "
            f"{base} and {donor}. Give each text at least two numbers, in one frame."
        )
    return notices


def edited_layers(units: Iterable[Unit]) -> list[int]:
    return sorted({unit.layer for unit in units if unit.dataset != ANSWERS})


def _row_count(prepared: PreparedQuestions, unit: Unit) -> int:
    """At most."""
    prompts = prepared.prompts(unit)
    if unit.dataset == ANSWERS:
        return sum(len(prompt.choices) for prompt in prompts)
    return len(prompts) * edit_count(unit, prepared.edits(unit))


def _missing_share(prepared: PreparedQuestions, plan: Plan, unit: Unit) -> float:
    if (kept := plan.kept.get(unit)) is None:
        return 1
    if unit.dataset != ANSWERS:
        kept = kept.filter(pl.col("edit").is_in(prepared.edits(unit)))
    return 1 - kept.height / _row_count(prepared, unit)


def _passes(prepared: PreparedQuestions, plan: Plan, unit: Unit) -> float:
    """For each prompt."""
    return edit_count(unit, prepared.edits(unit)) * _missing_share(prepared, plan, unit)


def _logits(prepared: PreparedQuestions, unit: Unit) -> int:
    """Of one pass of each prompt. An edit that is read at one place needs only its choices'."""
    prompts = prepared.prompts(unit).values()
    if unit.dataset != ANSWERS and all(len(prompt.slots) == 1 for prompt in prompts):
        return sum(prompt.n_choices for prompt in prompts)
    return prepared.architecture.vocabulary * sum(len(prompt.slots) for prompt in prompts)


def _other_seconds(prepared: PreparedQuestions, plan: Plan, unit: Unit, device: str) -> float:
    slots = sum(len(prompt.slots) for prompt in prepared.prompts(unit).values())
    logits = _logits(prepared, unit) if device == "cpu" else 0
    return _passes(prepared, plan, unit) * (_SLOT_SECONDS * slots + _LOGIT_SECONDS * logits)


def unit_work(prepared: PreparedQuestions, plan: Plan, unit: Unit) -> float:
    """What a unit's missing rows cost, in tokens that pass through all blocks."""
    architecture, prompts = prepared.architecture, prepared.prompts(unit).values()
    blocks = 1 - max(0, unit.layer) / architecture.n_layers
    head = _logits(prepared, unit) * architecture.width / architecture.block_parameters
    tokens = sum(prompt.computed_tokens() for prompt in prompts)
    return _passes(prepared, plan, unit) * (blocks * tokens + head)


def cost_of(request: Request, prepared: PreparedQuestions, plan: Plan, dtype: str | None) -> Cost:
    architecture, units = prepared.architecture, plan.units
    groups = {unit.answers: prepared.encoded[unit.answers] for unit in units}
    layers, largest = edited_layers(units), {unit.answers: unit for unit in units}.values()
    held = max(sum(t.held_states(_USUAL_EDITS) for t in prepared.tokens([u])) for u in largest)
    budget = plan_budget(
        request.spec,
        architecture,
        dtype=dtype,
        rows=held * (len(layers) + 1) if layers else 0,
        layers=1,
        max_memory=request.max_memory,
        scored_share=max(len(t.slots) / t.computed_tokens() for t in prepared.tokens(units)),
    )
    tokens = round(sum(unit_work(prepared, plan, unit) for unit in units))
    seconds = expected_seconds(architecture, budget, tokens, architecture.n_layers)
    seconds += sum(_other_seconds(prepared, plan, unit, budget.device) for unit in units)
    stored = sum(_ROW_BYTES * _row_count(prepared, unit) + _FILE_BYTES for unit in units)
    asked = sum(len(groups[u.answers]) * _missing_share(prepared, plan, u) for u in units)
    work = counted(sum(map(len, groups.values())) if layers else round(asked), "prompt")
    work += f", edited at {counted(len(layers), 'layer')}" if layers else ""
    return Cost(budget, work, seconds, stored, "answers")
