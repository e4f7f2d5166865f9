"""The table `causal_claims`: each claim on each question and edited layer."""

from collections.abc import Iterator

import polars as pl
from duckdb import DuckDBPyConnection

from ..claims.claim import COLUMNS, LATER_COLUMNS, SUPPORTED, UNDETERMINED, Judgement, version_of
from ..claims.judging import LEAST_CEILING, judge
from ..declaration import ANSWERS, Metric
from ..edits.declaration import Needs
from ..edits.registry import EDITS
from ..inference.columns import count, text
from ..inference.jackknife import Estimate, constant, mean_of, ratio_of
from ..inference.outline import place_in
from ..inference.resampling import Resampling
from ..inference.rows import UNBOUNDED, Row
from ..measures.checks import Inapplicable, Undefined
from ..settings import Settings
from .asked import ModelAnswers, Question
from .behaviour import BEHAVIOUR, behaviour_of
from .claim import CausalClaim
from .claims import CLAIMS
from .effects import recovery


def _compute(_: Row, resampling: Resampling, asked: ModelAnswers) -> Iterator[Row]:
    for question in asked.questions:
        can_do = behaviour_of(question, resampling).values.get("can_do")
        serves = pl.col("task").is_null() | pl.col("task").is_in(asked.magnitude_tasks)
        for layer in question.edits["layer"].unique().sort():
            edits = question.edits.filter(serves, pl.col("donor").is_not_null(), layer=layer)
            for name, claim in CLAIMS.items():
                row = Judgement(question=question.name, format=question.format, layer=layer)
                row.put(
                    claim=name, threshold=claim.threshold, verdict=UNDETERMINED, applicable=True
                )
                try:
                    _judge(row, claim, question, edits, can_do)
                except Undefined as error:
                    row.give_up(error)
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
        raise _why_missing(edit, claim, question)

    if can_do is False:
        raise Inapplicable("the model cannot do this question")
    parts = require(claim.edit)
    recovered, ceiling = mean_of(parts), require(claim.ceiling)[0] if claim.ceiling else constant(1)
    row.put_estimate("control", recovered, UNBOUNDED)
    row.put(statistic=recovered.value, ceiling=ceiling.value)
    chance = [estimate.value for estimate in recoveries(claim.control)]
    row.put(null_control=chance[0] if chance else None)
    if can_do is None:
        raise Undefined("the data cannot tell whether the model can do this question")
    if ceiling.value < LEAST_CEILING:
        raise Inapplicable(f"the edit {claim.ceiling} recovers less than {LEAST_CEILING}")
    shares = (
        [ratio_of(part, ceiling) for part in parts] if Needs.TASK in EDITS[claim.edit].needs else []
    )
    if claim.ceiling and EDITS[claim.edit].control:
        require(claim.control)  # without it, damage could pass for support
    judge(row, ratio_of(recovered, ceiling), shares, UNBOUNDED, None)
    # Destroying the number moves the margin halfway, whatever is put in its place.
    damage = chance[0] / ceiling.value if chance else 0
    if claim.ceiling and row.values["verdict"] == SUPPORTED and damage >= claim.threshold:
        row.put(verdict=UNDETERMINED)
        row.note("a random edit of the same size passes too")


def _why_missing(edit: str, claim: CausalClaim, question: Question) -> Undefined:
    """Either the question does not allow the edit, or the study did not choose it."""
    needs = EDITS[edit].needs
    if not question.prompts["donor"].count():
        return Undefined("no prompt has a donor")
    if needs & (Needs.OTHER_FRAMES | Needs.TASK) and not _is_large_enough(question, claim):
        return Undefined(f"needs {claim.needs}")
    if Needs.TASK in needs and _lacks_a_task(question):
        return Inapplicable("needs a magnitude task in this format")
    return Undefined(f"the edit {edit} is not stored: choose it in the study, and run `intervene`")


def _is_large_enough(question: Question, claim: CausalClaim) -> bool:
    frames, numbers = (question.prompts[column].n_unique() for column in ("item", "number"))
    return frames >= 2 and numbers >= claim.least_numbers


def _lacks_a_task(question: Question) -> bool:
    """A study that leaves edits out may have tasks that `intervene` had no need to store."""
    others = (claim for claim in CLAIMS.values() if Needs.TASK not in EDITS[claim.edit].needs)
    expected = {claim.edit for claim in others if _is_large_enough(question, claim)}
    has_all = expected <= set(question.edits["edit"])
    return question.edits["task"].count() > 0 or (has_all and not question.has_magnitude_task)


def _in_order(con: DuckDBPyConnection, table: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    return table.sort("model", "question", "format", "layer", place_in(list(CLAIMS), "claim"))


TABLE = Metric(
    "causal_claims",
    ANSWERS,
    COLUMNS,
    _compute,
    keys=text("question", "format") | count("layer") | text("claim"),
    added=LATER_COLUMNS,
    version=f"{version_of(CLAIMS.values())}.{BEHAVIOUR.version}",
    settings=BEHAVIOUR.settings,
    finish=_in_order,
)
