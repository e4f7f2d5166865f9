"""One model's responses, a question at a time, and the states that they are set beside."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl
from duckdb import DuckDBPyConnection

from ..causal.asked import Question, load_unedited
from ..declaration import Sample
from ..inference.layer import load_layer
from ..inference.rows import Row
from ..inference.tasks import Task, split_tasks
from ..measures.checks import Undefined
from .margins import PairMargins, pair_margins
from .operands import Comparison, comparison_in

LITTLE_MASS = 0.1  # of the median prompt
FAINT = "the choices together hold little of the model's probability"


@dataclass(frozen=True, eq=False)
class Responses:
    """To one question in one format."""

    question: Question  # its prompts have the columns of the view `responses` too

    def row(self, **keys: object) -> Row:
        row = Row(question=self.question.name, format=self.question.format, **keys)
        row.note(*[FAINT] * self._is_faint)
        return row

    @cached_property
    def _is_faint(self) -> bool:
        return self.question.prompts.select(pl.median("mass") < LITTLE_MASS).item()

    @cached_property
    def _found(self) -> Comparison | Undefined:
        try:
            return comparison_in(self.question.prompts)
        except Undefined as reason:
            return reason

    @property
    def is_comparison(self) -> bool:
        return isinstance(self._found, Comparison)

    @property
    def comparison(self) -> Comparison:
        """Raises `Undefined`, with the reason, if the question is none."""
        if isinstance(self._found, Undefined):
            raise self._found
        return self._found

    @cached_property
    def pairs(self) -> PairMargins:
        return pair_margins(self.comparison.prompts)


@dataclass(frozen=True)
class ModelResponses:
    con: DuckDBPyConnection
    model: str
    questions: list[Responses]

    @property
    def comparisons(self) -> list[Responses]:
        return [responses for responses in self.questions if responses.is_comparison]

    def magnitude_tasks(self) -> Iterator[tuple[int, Task]]:
        """With their layer. One layer is in memory at a time."""
        query = "SELECT unnest(list_sort(layers)) FROM models WHERE model = ?"
        for (layer,) in self.con.execute(query, [self.model]).fetchall():
            sentences = load_layer(self.con, self.model, layer).compared().distinct()
            for tasks in split_tasks(sentences).values():
                yield from ((layer, t) for t in tasks if t.is_magnitude and not t.is_mixed)


def load_responses(con: DuckDBPyConnection, model: str) -> ModelResponses:
    stored = con.sql(
        """SELECT question, format, item, number, margin, mass, variables, label
           FROM responses WHERE model = ?""",
        params=[model],
    ).pl()
    keys, questions = stored.columns[:4], []
    for question in load_unedited(con, model):
        prompts = question.prompts.drop(stored.columns[4:], strict=False)
        prompts = prompts.join(stored, keys, maintain_order="left")
        questions.append(Responses(replace(question, prompts=prompts)))
    return ModelResponses(con, model, questions)


RESPONSES = Sample(load_responses, ("answers",))
WITH_STATES = Sample(load_responses, ("answers", "embeddings"))
