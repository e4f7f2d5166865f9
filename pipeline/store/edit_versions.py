"""Which edits a stored file holds, at which versions, and what it lacks.

The edits of one question, format and layer share a file (a task's and a user's directions have
their own). The record notes, as that file's `inputs`, a fingerprint of what the edits were made
from and then the version of each:

    54776f57… {"random": 1, "whole": 1}

To add or renew an edit, the file is written again with the rows of the others. So there is never
a second file that could hold the same row.
"""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl
from pydantic import TypeAdapter, ValidationError

from .datasets import INTERVENTIONS, Unit
from .files import fingerprint

if TYPE_CHECKING:
    from ...analyses.edits.declaration import Edit

OWN, TASK = "own", "task"  # groups of edits. A user's directions go by their own names
# Part of the stored format: a fingerprint alone stands for these edits, each at version 1.
_IMPLIED = {
    OWN: (
        *("whole", "own", "complement", "heldout", "magnitude", "input", "random"),
        *("erase", "erase_random", "steer", "steer_random"),
    ),
    TASK: ("task",),
}
# A user's directions may go by the name of any later edit, as they could before it was there.
RESERVED = (*_IMPLIED[OWN], *_IMPLIED[TASK])
_VERSIONS = TypeAdapter(dict[str, int])


def edits_of(group: str) -> "list[Edit]":
    """All that a unit of this group can hold."""
    from ...analyses.edits.declaration import Needs  # a warehouse of vectors opens without these
    from ...analyses.edits.registry import EDITS
    from ...analyses.edits.swaps import along_directions

    if group not in (OWN, TASK):
        return along_directions(group)
    return [edit for edit in EDITS.values() if (Needs.TASK in edit.needs) == (group == TASK)]


def edit_inputs(prompts: str, more: Any) -> str:
    """Of a unit of edits, from the fingerprint of its answers and what else its group rests on."""
    return fingerprint([prompts, more])


def task_fingerprints(stimuli: pl.DataFrame, tasks: Sequence[str]) -> dict[tuple[str, str], str]:
    """By task and format."""
    chosen = stimuli.filter(pl.col("task").is_in(tasks))
    groups = chosen.group_by("task", "format", maintain_order=True)
    return {
        (task, format): fingerprint(sorted(rows["stimulus_id"]))
        for (task, format), rows in groups
        if rows["number"].n_unique() > 1  # one number spans nothing
    }


class Inputs(NamedTuple):
    fingerprint: str
    versions: dict[str, int]  # empty for a unit that holds no edits


def _implied(unit: Unit) -> dict[str, int]:
    if unit.dataset != INTERVENTIONS:
        return {}
    return dict.fromkeys(_IMPLIED.get(unit.group, (unit.group, f"{unit.group}_random")), 1)


def read_inputs(unit: Unit, text: str) -> Inputs:
    made_from, _, versions = text.partition(" ")
    try:
        return Inputs(made_from, _VERSIONS.validate_json(versions) if versions else _implied(unit))
    except ValidationError:  # numgeom did not write this, so it matches no study
        return Inputs(text, {})


def inputs_text(unit: Unit, inputs: Inputs) -> str:
    if inputs.versions == _implied(unit):
        return inputs.fingerprint
    return f"{inputs.fingerprint} {json.dumps(inputs.versions, sort_keys=True)}"


class Renewal(NamedTuple):
    """What makes a stored unit hold the wanted edits. Its other edits stay."""

    missing: list[str]  # to be computed
    outdated: list[str]  # those among them whose stored rows must go
    inputs: str  # of the file that results


def renewal(unit: Unit, stored: str, wanted: str) -> Renewal | None:
    """From the two `inputs`. None if what the unit is made from has changed, so no row can stay."""
    held, asked = read_inputs(unit, stored), read_inputs(unit, wanted)
    if held.fingerprint != asked.fingerprint:
        return None
    missing = [name for name, now in asked.versions.items() if held.versions.get(name) != now]
    both = Inputs(held.fingerprint, held.versions | asked.versions)
    return Renewal(missing, [n for n in missing if n in held.versions], inputs_text(unit, both))


def awaited(unit: Unit) -> Unit:
    """Stands among a record's wanted units until this one's file has its further edits.

    No file has it, so a run that stops before then leaves the layer unfinished.
    """
    return unit._replace(group=f"{unit.group} (further edits)")
