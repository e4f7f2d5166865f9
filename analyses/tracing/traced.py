"""One model's traces, a question at a time, each swap with what it changed."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from ..causal.asked import Question, load_unedited, put_mean
from ..causal.behaviour import behaviour_of
from ..declaration import Sample
from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..inference.rows import SHARE, UNBOUNDED, Row
from .names import BEST, LENS, RANDOM

_PROMPT = ["item", "number"]


@dataclass(frozen=True, eq=False)
class Traced:
    question: Question
    sites: pl.DataFrame
    circuits: pl.DataFrame
    lens: pl.DataFrame
    _behaviour: list[Row] = field(default_factory=list)

    def behaviour(self, resampling: Resampling) -> dict:
        if not self._behaviour:
            self._behaviour.append(behaviour_of(self.question, resampling))
        return self._behaviour[0].values

    def mean(self, rows: pl.DataFrame, column: str, over: str | None = None) -> Estimate:
        """A sample of the pairs may miss some frames, and those must not narrow the interval."""
        found = self.question.mean(rows, column, over)
        held = np.unique(rows.drop_nulls(column)["group"].to_numpy())
        replicates = found.replicates and {key: own[held] for key, own in found.replicates.items()}
        return Estimate(found.value, replicates)

    def put_effect(self, row: Row, swaps: pl.DataFrame, prefix: str = "") -> None:
        """Recovery is a ratio of means, as it is for edits."""
        put_mean(row, f"{prefix}flipped", self.mean(swaps, "flipped"), SHARE)
        with row.attempt("recovery"):
            recovery = self.mean(swaps, "moved", over="separation")
            put_mean(row, f"{prefix}recovery", recovery, UNBOUNDED)
            separation = self.mean(swaps, "separation")
            if min(separation.value, separation.interval()[0]) <= 0:
                row.note("the unedited answers barely follow the number, so recovery is unsteady")


def _load(con: DuckDBPyConnection, model: str) -> list[Traced]:
    stored = con.sql("FROM traces WHERE model = ? ORDER BY ALL", params=[model]).pl()
    if stored.is_empty():
        return []
    by_question = stored.partition_by("question", "format", as_dict=True)
    return [
        _traced(question, by_question[question.name, question.format])
        for question in load_unedited(con, model)
        if (question.name, question.format) in by_question
    ]


def _traced(question: Question, rows: pl.DataFrame) -> Traced:
    prompts, top, component = question.prompts, pl.col("top_choice"), pl.col("component")
    donors = prompts.select("item", donor="number", donors_correct="correct")
    is_own, is_donors = (pl.col(side).list.contains(top) for side in ("correct", "donors_correct"))
    rows = (
        rows.join(prompts.select(*_PROMPT, "group", "correct"), _PROMPT, maintain_order="left")
        .join(donors, ["item", "donor"], "left", maintain_order="left")
        .with_columns(
            moved=pl.col("margin") - pl.col("base_margin"),
            separation=pl.col("donor_margin") - pl.col("base_margin"),
            flipped=(is_donors & ~is_own).cast(pl.Float64),
            accuracy=is_own.cast(pl.Float64),
        )
        .drop("correct", "donors_correct")
    )
    together = component.is_in([BEST, RANDOM])
    sites = rows.filter(~together, component != LENS)
    lens = _with_null(rows.filter(component == LENS), prompts)
    return Traced(question, sites, rows.filter(together), lens)


def _with_null(lens: pl.DataFrame, prompts: pl.DataFrame) -> pl.DataFrame:
    """How often each top choice is right in its frame, whatever the number.

    An early layer has one favourite, and "a year after n" is right nearly always if that is 99.
    """
    right = prompts.select("item", top_choice="correct", share=1 / pl.len().over("item"))
    shares = (
        right.explode("top_choice")
        .group_by("item", "top_choice")
        .agg(null_accuracy=pl.len() * pl.first("share"))
    )
    lens = lens.join(shares, ["item", "top_choice"], "left", maintain_order="left")
    return lens.with_columns(pl.col("null_accuracy").fill_null(0))


TRACED = Sample(_load, ("answers", "traces"))
