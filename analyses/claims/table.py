"""The table `claims`: each claim in each format, pooled over the magnitude tasks."""

from collections.abc import Iterator

import polars as pl
from duckdb import DuckDBPyConnection

from ..declaration import (
    LAYER,
    Layer,
    Metric,
)
from ..inference.columns import TEST, real, text, with_interval
from ..inference.outline import place_in
from ..inference.resampling import Resampling
from ..inference.rows import NOTE_SEPARATOR, Row
from ..measures.checks import Undefined
from .claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED, Claim
from .figures import FIGURES
from .paper import CLAIMS


def _compute(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    magnitude = [task for task in layer.tasks if task.is_magnitude]
    for format in layer.formats:
        tasks = [task for task in magnitude if task.format == format]
        others = [task for task in magnitude if task.format != format]
        rows: dict[str, Row] = {}
        for name, claim in CLAIMS.items():
            row = Row(format=format, claim=name, threshold=claim.threshold, verdict=UNDETERMINED)
            with row.attempt():
                if not (groups := list(claim.evidence.groups(tasks, others))):
                    raise Undefined(f"needs {claim.evidence.needs}")
                claim.judge(row, groups, resampling)
            if claim.rests_on:
                _rest_on(row, CLAIMS[claim.rests_on], rows[claim.rests_on].values["verdict"])
            rows[name] = row
        yield from rows.values()
        layer.tidy()


def _rest_on(row: Row, premise: Claim, verdict: str) -> None:
    if verdict != SUPPORTED and row.values["verdict"] != NOT_SUPPORTED and "control" in row.values:
        row.put(verdict=verdict)
        row.note(f"the claim that numbers are {premise.name} is {verdict}")


def _finish(con: DuckDBPyConnection, table: pl.DataFrame) -> pl.DataFrame:
    """The paper's statistics are means over tasks, and so come from `summaries`."""
    wanted = pl.DataFrame(
        [(name, *claim.summary) for name, claim in CLAIMS.items()],
        text("claim", "measure", "among"),
        orient="row",
    )
    means = con.sql("SELECT model, layer, format, measure, among, value FROM summaries").pl()
    rows = table.join(wanted, "claim").join(means, means.columns[:-1], "left")
    column = pl.col("measure").str.strip_prefix("format_")
    gap = pl.format("the paper's statistic ({}) is undefined here", column)
    notes = pl.when(pl.col("value").is_null()).then(gap), "note"
    note = pl.concat_str(*notes, separator=NOTE_SEPARATOR, ignore_nulls=True).replace("", None)
    rows = rows.with_columns(statistic="value", note=note).select(table.columns)
    return rows.sort("model", "layer", "format", place_in(list(CLAIMS), "claim"))


TABLE = Metric(
    "claims",
    LAYER,
    real("statistic")  # the paper's
    | with_interval("control")
    | real("null_control", "ceiling")  # a claim has one or the other
    | TEST
    | with_interval("effect_size")
    | real("threshold")  # the least effect size that counts
    | text("verdict"),
    _compute,
    FIGURES,
    keys=text("format", "claim"),
    finish=_finish,
)
