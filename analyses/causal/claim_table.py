"""The table `causal_claims`: five claims on each question and edited layer."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
from duckdb import DuckDBPyConnection

from ..claims.claim import COLUMNS, LATER_COLUMNS, SUPPORTED, UNDETERMINED, Judgement
from ..claims.judging import LEAST_CEILING, judge
from ..declaration import ANSWERS, Metric
from ..inference.columns import count, text
from ..inference.jackknife import Estimate, constant, mean_of, ratio_of
from ..inference.outline import place_in
from ..inference.resampling import Resampling
from ..inference.rows import UNBOUNDED, Row
from ..measures.checks import Inapplicable, Undefined
from ..settings import Settings
from .asked import Asked, Question
from .behaviour import BEHAVIOUR, behaviour_of
from .effects import recovery

THRESHOLD = 0.5


@dataclass(frozen=True)
class CausalClaim:
    statement: str
    edit: str  # whose recovery is the control
    divisor: str | None  # the edit whose recovery is its ceiling


CLAIMS = {
    "number_is_read": CausalClaim("The model still reads the number", "whole", None),
    "subspace_carries_it": CausalClaim("A small subspace carries it", "own", "whole"),
    "tasks_share_it": CausalClaim("Other tasks share that subspace", "task", "own"),
    "line_carries_it": CausalClaim("One number line carries it", "magnitude", "whole"),
    "generalises": CausalClaim("The subspace holds for unseen numbers", "heldout", "own"),
}


def _compute(_: Row, resampling: Resampling, asked: Asked) -> Iterator[Row]:
    for question in asked.questions:
        can_do = behaviour_of(question, resampling).values.get("can_do")
        serves = pl.col("task").is_null() | pl.col("task").is_in(asked.magnitude_tasks)
        for layer in question.edits["layer"].unique().sort():
            edits = question.edits.filter(serves, pl.col("donor").is_not_null(), layer=layer)
            for name, claim in CLAIMS.items():
                row = Judgement(question=question.name, format=question.format, layer=layer)
                row.put(claim=name, threshold=THRESHOLD, verdict=UNDETERMINED, applicable=True)
                try:
                    _judge(row, claim, question, edits, can_do)
                except Undefined as reason:
                    row.put(applicable=not isinstance(reason, Inapplicable))
                    row.note(str(reason))
                row.note(*question.row().notes)
                yield row


def _judge(
    row: Judgement, claim: CausalClaim, question: Question, edits: pl.DataFrame, can_do: bool | None
) -> None:
    def recoveries(edit: str) -> list[Estimate]:
        return [recovery(question, rows) for rows in edits.filter(edit=edit).partition_by("task")]

    def require(edit: str) -> list[Estimate]:
        if found := recoveries(edit):
            return found
        if edit == "task" and recoveries("own"):
            raise Inapplicable("needs a magnitude task in this format")
        if edits.is_empty():
            raise Undefined("no prompt has a donor")
        raise Undefined("needs two frames" + " and four numbers" * (claim.edit == "heldout"))

    if can_do is False:
        raise Inapplicable("the model cannot do this question")
    parts = require(claim.edit)
    control, ceiling = mean_of(parts), require(claim.divisor)[0] if claim.divisor else constant(1)
    row.put_estimate("control", control, UNBOUNDED)
    row.put(statistic=control.value, ceiling=ceiling.value)
    chance = [estimate.value for estimate in recoveries("random")]
    row.put(null_control=chance[0] if chance else None)
    if can_do is None:
        raise Undefined("the data cannot tell whether the model can do this question")
    if ceiling.value < LEAST_CEILING:
        raise Inapplicable(f"the edit {claim.divisor} recovers less than {LEAST_CEILING}")
    shares = [ratio_of(part, ceiling) for part in parts] if claim.edit == "task" else []
    judge(row, ratio_of(control, ceiling), shares, UNBOUNDED, None)
    # Destroying the number moves the margin halfway, whatever is put in its place.
    damage = chance[0] / ceiling.value if chance else 0
    if claim.divisor and row.values["verdict"] == SUPPORTED and damage >= THRESHOLD:
        row.put(verdict=UNDETERMINED)
        row.note("a random edit of the same size passes too")


def _in_order(con: DuckDBPyConnection, table: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    return table.sort("model", "question", "format", "layer", place_in(list(CLAIMS), "claim"))


TABLE = Metric(
    "causal_claims",
    ANSWERS,
    COLUMNS,
    _compute,
    keys=text("question", "format") | count("layer") | text("claim"),
    added=LATER_COLUMNS,
    version=f"1.{BEHAVIOUR.version}",
    settings=BEHAVIOUR.settings,
    finish=_in_order,
)
