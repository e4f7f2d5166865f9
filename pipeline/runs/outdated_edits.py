"""Warnings about stored edits that would come out otherwise today."""

from collections.abc import Iterator

import polars as pl

from ..messages import series
from ..store.catalog import Catalog
from ..store.datasets import ANSWERS, INTERVENTIONS
from .edit_versions import read_inputs
from .question_units import edit_inputs, edits_of, task_fingerprints

_REMEDY = "To renew them, repeat the `numgeom intervene` that made them, with --replace."


def outdated_edits(catalog: Catalog, stimuli: pl.DataFrame) -> Iterator[str]:
    """An edit's version may have risen, and `extract --replace` may have renewed its task."""
    tasks = {part.task for part in catalog.parts(INTERVENTIONS, whole_layers=True) if part.task}
    now = task_fingerprints(stimuli, sorted(tasks)) if tasks else {}
    for model in catalog.models:
        prompts = {part.unit: part.inputs for part in model.parts(ANSWERS, whole_layers=True)}
        changed_tasks, changed_edits = set(), set()
        for part in model.parts(INTERVENTIONS, whole_layers=True):
            held, sentences = read_inputs(part.unit, part.inputs), now.get((part.task, part.format))
            answers = prompts.get(part.unit.answers, "")
            if sentences and held.fingerprint != edit_inputs(answers, sentences):
                changed_tasks.add(part.task)
            changed_edits |= {
                edit.name
                for edit in edits_of(part.group)
                if held.versions.get(edit.name, edit.version) != edit.version
            }
        if changed_tasks:
            yield (
                f"{model.record.name}'s edits of these tasks were made from their earlier "
                f"sentences: {series(sorted(changed_tasks))}. {_REMEDY}"
            )
        if changed_edits:
            yield (
                f"{model.record.name} has edits that this numgeom defines otherwise than the one "
                f"that stored them: {series(sorted(changed_edits))}. {_REMEDY}"
            )
