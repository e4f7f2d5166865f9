"""The stored datasets, each declared once. All else in the store loops over them.

A *unit* is the least that is computed, stored and redone as one. Vectors are finished when the
digests of their stimuli add up (`stimulus_set.digest`). A unit of any other dataset is one
file, which carries its writer's fingerprint of all that decides its rows.

Edits that run together share a `group`. A task's edits get a unit of their own, so that
`export --task` can pick them. The model's identity needs no place in a fingerprint, as the plan
checks it. `runs/driver.py` shows the order in which a writer plans and commits.
"""

from dataclasses import dataclass
from typing import NamedTuple

EMBEDDINGS, ANSWERS, INTERVENTIONS, TRACES = "embeddings", "answers", "interventions", "traces"
NO_LAYER = -1


class Unit(NamedTuple):
    """Within one model. A dataset leaves out the fields that it does not have."""

    dataset: str
    question: str = ""
    format: str = ""
    layer: int = NO_LAYER
    task: str = ""
    group: str = ""

    @property
    def whole(self) -> "Unit":
        """The units that share this are analysed together or not at all."""
        return self._replace(task="", group="")

    @property
    def answers(self) -> "Unit":
        """The unedited run that a question's edits are measured against."""
        return Unit(ANSWERS, self.question, self.format)


@dataclass(frozen=True)
class Dataset:
    name: str  # of its folder and its view
    row: str  # what a row is
    partition_by: tuple[str, ...]
    columns: dict[str, str]  # with DuckDB's types, in the order of the view. New ones go last
    sort_by: tuple[str, ...]
    added: tuple[str, ...] = ()  # columns that the files of an earlier format lack: NULL there


_QUESTION = {"model": "VARCHAR", "question": "VARCHAR", "format": "VARCHAR"}
_DECLARED = (
    Dataset(
        EMBEDDINGS,
        row="one sentence in one layer of one model",
        partition_by=("model", "layer", "task"),
        columns={
            "model": "VARCHAR",
            "layer": "INTEGER",
            "task": "VARCHAR",
            "format": "VARCHAR",
            "number": "DOUBLE",
            "item": "BIGINT",
            "category": "VARCHAR",
            "label": "VARCHAR",
            "text": "VARCHAR",
            "span_start": "INTEGER",
            "span_stop": "INTEGER",
            "tokens": "VARCHAR[]",
            "position": "INTEGER",
            "stimulus_id": "VARCHAR",
            "vector": "FLOAT[]",  # of no fixed size, so that models may differ in width
        },
        sort_by=("format", "number", "item"),
    ),
    Dataset(
        ANSWERS,
        row="one choice of one prompt, as one model scores it",
        partition_by=("model", "question"),
        columns={
            **_QUESTION,
            "number": "DOUBLE",
            "item": "BIGINT",
            "choice": "VARCHAR",
            "text": "VARCHAR",
            "log_probability": "DOUBLE",
            "is_correct": "BOOLEAN",
            "choice_number": "DOUBLE",
            "donor": "DOUBLE",
            "position": "INTEGER",
            "variables": "MAP(VARCHAR, VARCHAR)",
            "number_name": "VARCHAR",
            "reply": "VARCHAR",
            "label": "VARCHAR",
        },
        sort_by=("number", "item"),
        added=("reply", "label"),
    ),
    Dataset(
        INTERVENTIONS,
        row="one prompt under one edit of one layer",
        partition_by=("model", "question"),
        columns={
            **_QUESTION,
            "layer": "INTEGER",
            "edit": "VARCHAR",
            "task": "VARCHAR",
            "item": "BIGINT",
            "number": "DOUBLE",
            "donor": "DOUBLE",
            "margin": "DOUBLE",
            "top_choice": "VARCHAR",
            "dose": "DOUBLE",
            "expected": "DOUBLE",
            # The unedited runs, where they have more choices than `answers` holds. Otherwise NULL.
            "base_margin": "DOUBLE",
            "donor_margin": "DOUBLE",
            "base_expected": "DOUBLE",
            "donor_top_choice": "VARCHAR",
        },
        sort_by=("edit", "item", "number"),
        added=("base_margin", "donor_margin", "base_expected", "donor_top_choice"),
    ),
    Dataset(
        TRACES,
        row="one prompt with the values at some sites swapped for its donor's, or under the lens",
        partition_by=("model", "question"),
        columns={
            **_QUESTION,
            "component": "VARCHAR",
            "layer": "INTEGER",
            "unit": "INTEGER",
            "position": "VARCHAR",
            "item": "BIGINT",
            "number": "DOUBLE",
            "donor": "DOUBLE",
            "margin": "DOUBLE",
            "top_choice": "VARCHAR",
            "base_margin": "DOUBLE",
            "donor_margin": "DOUBLE",
            "gain": "DOUBLE",
            "size": "INTEGER",
            "heads": "VARCHAR[]",
        },
        sort_by=("component", "position", "unit", "size", "item", "number"),
    ),
)
DATASETS = {dataset.name: dataset for dataset in _DECLARED}
