"""The stored answers and edits that can stay when their file must be written again.

Say that one of a question's four templates changes. The other three frames keep their answers,
and their swaps of the whole state. Their edit `own` is fitted to the other frames, the changed
one among them, so it is computed again. So is any swap whose donor is now another number, as
happens when a frame is added.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from ...analyses.edits.declaration import Needs
from ..forward.edits import choose_donors
from ..forward.frames import on_frame_choices
from ..forward.prompts import Encoded
from ..messages import InputError
from ..stimuli.choices import Choice
from ..stimuli.marks import unmark
from ..stimuli.questions import Prompt, make_prompt
from ..stimuli.schema import Stimulus
from ..store.catalog import damage
from ..store.datasets import ANSWERS, Unit
from ..store.edit_versions import edits_of, renewal
from ..store.parts import read_part
from ..store.records import Part
from .plan import Plan
from .question_preparation import PreparedQuestions
from .request import Request

_PAIR = pl.Schema({"item": pl.Int64, "number": pl.Float64, "donor": pl.Float64})
_PAIR_ALONE = Needs.DONOR | Needs.TASK  # an edit that needs no more rests on no other prompt


def read_intact(root: Path, part: Part) -> pl.DataFrame:
    """For rows that go into a new file, where damage would get a sound checksum."""
    if fault := damage(root, part, thorough=True):
        raise InputError(f"{part.path} is {fault}. Run the same command again, with --replace.")
    return read_part(root, part)


def of_renewed_units(root: Path, plan: Plan) -> dict[Unit, pl.DataFrame]:
    """Where a file only lacks some edits, or holds outdated ones, all of its other rows."""
    return {
        unit: read_intact(root, part).filter(~pl.col("edit").is_in(needed.outdated))
        for unit, (part, needed) in plan.renewed.items()
    }


def of_changed_questions(
    request: Request, prepared: PreparedQuestions, plan: Plan
) -> dict[Unit, pl.DataFrame]:
    """Where some of a question's prompts changed, the rows that rest on the others alone."""
    parts = {
        part.unit: part
        for part in plan.outdated
        if part.unit in prepared.wanted and not damage(request.root, part, thorough=True)
    }
    kept = {}
    for answers in (unit for unit in parts if unit.dataset == ANSWERS):
        rows, encoded = read_part(request.root, parts[answers]), prepared.encoded[answers]
        before = _prompts_of(answers, rows)
        # A file is trusted only if this study would make that very file from the earlier prompts.
        # Then nothing but prompts has changed: no seed, task, direction or way of scoring.
        earlier = replace(prepared.asked, prompts=before)
        inputs = earlier.units(request.spec, prepared.architecture.depth)
        if inputs.pop(answers) != parts[answers].inputs:
            continue
        pairs = _unchanged_pairs(set(before), encoded)
        kept[answers] = rows.join(pairs, ["item", "number"], "semi", maintain_order="left")
        # An edit scores all the choices of its frame, so those must be unchanged too.
        edited = set(on_frame_choices(before).values())
        same = {prompt for prompt, asked in on_frame_choices(encoded).items() if asked in edited}
        pairs = _unchanged_pairs(same.intersection(before), encoded)
        for unit in inputs.keys() & parts.keys():
            if needed := renewal(unit, parts[unit].inputs, inputs[unit]):
                alone = {e.name for e in edits_of(unit.group) if e.needs in _PAIR_ALONE}
                names = alone.intersection(prepared.edits(unit)).difference(needed.missing)
                rows = read_part(request.root, parts[unit]).filter(pl.col("edit").is_in(names))
                kept[unit] = rows.join(
                    pairs, _PAIR.names(), "semi", nulls_equal=True, maintain_order="left"
                )
    return {unit: rows for unit, rows in kept.items() if rows.height}


def _unchanged_pairs(before: set[Prompt], encoded: Mapping[Prompt, Encoded]) -> pl.DataFrame:
    """Each unchanged prompt with no donor, and with today's donor if that is unchanged too."""
    pairs = [(prompt.item, prompt.number, None) for prompt in encoded if prompt in before]
    with_donors = [
        (prompt.item, prompt.number, donor.number)
        for prompt, donor in choose_donors(encoded).items()
        if prompt in before and donor in before
    ]
    return pl.DataFrame([*pairs, *with_donors], _PAIR, orient="row")


def _prompts_of(unit: Unit, answers: pl.DataFrame) -> list[Prompt]:
    """Read back from their rows, which hold the choices in order."""
    prompts = []
    for rows in answers.partition_by("item", "number"):
        first = rows.row(0, named=True)
        text, span = unmark(first["text"])
        assert span is not None
        keys = (unit.question, None, unit.format, first["number"], first["item"], None)
        sentence = Stimulus(*keys, text, *span)._replace(
            variables=first["variables"], number_name=first["number_name"]
        )
        choices = tuple(Choice(*choice) for choice in rows["choice", "choice_number"].rows())
        prompt = make_prompt(sentence, choices, rows["is_correct"].arg_true())
        prompts.append(prompt._replace(reply=first["reply"], label=first["label"]))
    return prompts
