"""The table `claims`: each claim in each format, pooled over the magnitude tasks."""

import json

import polars as pl
from duckdb import DuckDBPyConnection

from ..declaration import LAYER, Layer, Metric, Record
from ..inference.cautions import few
from ..inference.columns import text
from ..inference.outline import place_in
from ..inference.resampling import RESAMPLING, Resampling
from ..inference.rows import NOTE_SEPARATOR, Row
from ..inference.variables import MIXED
from ..measures.checks import Inapplicable, Undefined
from ..settings import Settings
from .claim import (
    COLUMNS,
    LATER_COLUMNS,
    NO_STATISTIC,
    NOT_SUPPORTED,
    SUPPORTED,
    UNDETERMINED,
    Claim,
    Judgement,
)
from .figures import FIGURES
from .geometry.paper import CLAIMS
from .samples import distinct_tasks


def judgements(layer: Layer, format: str, resampling: Resampling) -> list[Judgement]:
    key = "claims", format, repr(resampling.inputs)
    if key in layer.shared:
        return layer.shared[key]
    magnitude = [task for task in layer.tasks if task.is_magnitude and not task.is_mixed]
    mixed = [task.name for task in layer.formats[format] if task.is_magnitude and task.is_mixed]
    tasks = distinct_tasks([task for task in magnitude if task.format == format])
    others = [task for task in magnitude if task.format != format]
    rows: dict[str, Judgement] = {}
    for name, claim in CLAIMS.items():
        row = rows[name] = Judgement(format=format, claim=name, threshold=claim.threshold)
        row.put(verdict=UNDETERMINED, applicable=True)
        if mixed:
            row.note(f"{few(mixed)} left out, as {MIXED}")
        try:
            if not (groups := list(claim.evidence.groups(tasks, others))):
                raise Inapplicable(f"needs {claim.evidence.needs}")
            claim.judge(row, groups, resampling)
        except Undefined as reason:
            row.put(applicable=not isinstance(reason, Inapplicable))
            row.note(str(reason))
        if claim.rests_on:
            _rest_on(row, CLAIMS[claim.rests_on], rows[claim.rests_on].values["verdict"])
    layer.tidy()
    return layer.shared.setdefault(key, list(rows.values()))


def _compute(_: Row, resampling: Resampling, layer: Layer) -> list[Judgement]:
    return [row for format in layer.formats for row in judgements(layer, format, resampling)]


def _effects(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    """For contrasts: each effect size with each group of frames left out."""
    rows = []
    for row in _compute(Row(), resampling, layer):
        found = row.effect and row.effect.replicates
        replicates = json.dumps({k: v.tolist() for k, v in found.items()}) if found else None
        rows.append((row.values["format"], row.values["claim"], replicates))
    return pl.DataFrame(rows, text("format", "claim", "replicates"), orient="row")


def _rest_on(row: Row, premise: Claim, verdict: str) -> None:
    if verdict != SUPPORTED and row.values["verdict"] != NOT_SUPPORTED and "control" in row.values:
        row.put(verdict=verdict)
        row.note(f"the claim that numbers are {premise.name} is {verdict}")


def _finish(con: DuckDBPyConnection, table: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The paper's statistics are means over tasks, and so come from `summaries`."""
    wanted = pl.DataFrame(
        [(name, *claim.summary) for name, claim in CLAIMS.items()],
        text("claim", "measure", "among"),
        orient="row",
    )
    means = con.sql("SELECT model, layer, format, measure, among, value FROM summaries").pl()
    rows = table.join(wanted, "claim").join(means, means.columns[:-1], "left")
    column = pl.col("measure").str.strip_prefix("format_")
    gap = pl.format(NO_STATISTIC, column)
    notes = pl.when(pl.col("value").is_null()).then(gap), "note"
    note = pl.concat_str(*notes, separator=NOTE_SEPARATOR, ignore_nulls=True).replace("", None)
    rows = rows.with_columns(statistic="value", note=note).select(table.columns)
    return rows.sort("model", "layer", "format", place_in(list(CLAIMS), "claim"))


TABLE = Metric(
    "claims",
    LAYER,
    COLUMNS,
    _compute,
    FIGURES,
    keys=text("format", "claim"),
    added=LATER_COLUMNS,
    finish=_finish,
)
EFFECTS = Record("claim_effects", _effects, version=TABLE.version, settings=RESAMPLING)
