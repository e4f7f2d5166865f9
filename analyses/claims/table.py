"""The table `claims`: each claim in each format, pooled over the magnitude tasks."""

import json

import polars as pl
from duckdb import DuckDBPyConnection

from ...sql.summaries import SUMMARIES
from ..declaration import LAYER, Layer, Metric, Record
from ..inference.cautions import KINDS, few
from ..inference.columns import real, text
from ..inference.outline import place_in, read_models
from ..inference.resampling import RESAMPLING, Resampling
from ..inference.rows import NOTE_SEPARATOR, Row
from ..inference.variables import MIXED
from ..measures.checks import Undefined
from ..settings import Settings
from .claim import (
    COLUMNS,
    LATER_COLUMNS,
    NOT_SUPPORTED,
    SUPPORTED,
    UNDETERMINED,
    Claim,
    Group,
    Judgement,
    Premise,
    version_of,
)
from .figures import FIGURES
from .geometry import CLAIMS
from .layers import over_layers
from .reasons import LACKS_TASKS
from .samples import distinct_tasks

_CAUTION_CODES = {kind.note: code for code, kind in KINDS.items()}
_MOST_STORED_DRAWS = 999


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
        _judge(row, claim, list(claim.evidence.groups(tasks, others)), resampling)
        if premise := claim.rests_on:
            _rest_on(row, premise, rows[premise.claim].values["verdict"])
    layer.tidy()
    return layer.shared.setdefault(key, list(rows.values()))


def _compute(_: Row, resampling: Resampling, layer: Layer) -> list[Judgement]:
    return [row for format in layer.formats for row in judgements(layer, format, resampling)]


def _judge(row: Judgement, claim: Claim, groups: list[Group], resampling: Resampling) -> None:
    if not groups:
        row.put(applicable=False)
        row.decide(UNDETERMINED, LACKS_TASKS, what=claim.evidence.needs)
        return
    try:
        claim.judge(row, groups, resampling)
    except Undefined as error:
        row.give_up(error)


def _rest_on(row: Judgement, premise: Premise, verdict: str) -> None:
    if verdict != SUPPORTED and row.values["verdict"] != NOT_SUPPORTED and "control" in row.values:
        row.decide(verdict, premise.reason, of_premise=verdict)


def _effects(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    """What the public table has no columns for.

    `replicates` is the effect size with each group of frames left out, for the contrasts.
    `reason` and `caveat` are a code with its details, and `remarks` a list of such, for the
    report. All four are JSON.
    """
    rows = []
    for row in _compute(Row(), resampling, layer):
        found = row.effect and row.effect.replicates
        replicates = {key: values.tolist() for key, values in (found or {}).items()}
        parts = replicates, row.reason, row.caveat, row.remarks
        stored = [json.dumps(part) if part else None for part in parts]
        notes = dict.fromkeys([*row.notes, *layer.notes_on(TABLE.name, row.values)])
        cautions = [_CAUTION_CODES[note] for note in notes if note in _CAUTION_CODES]
        rows.append((row.values["format"], row.values["claim"], *stored, cautions))
    schema = text("format", "claim", "replicates", "reason", "caveat", "remarks")
    return pl.DataFrame(rows, schema | {"cautions": pl.List(pl.String)}, orient="row")


def _tests(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    """Each test's value and draws, which the correction over layers needs."""
    rows = [
        (row.values["format"], row.values["claim"], name, test.value, draws.tolist())
        for row in _compute(Row(), resampling, layer)
        for name, test in row.tests.items()
        for draws in [test.null[:_MOST_STORED_DRAWS]]
    ]
    schema = text("format", "claim", "test") | real("value") | {"null": pl.List(pl.Float64)}
    return pl.DataFrame(rows, schema, orient="row")


def _finish(con: DuckDBPyConnection, table: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The paper's statistics are means over tasks, and so come from `summaries`."""
    papers = {name: claim.paper for name, claim in CLAIMS.items() if claim.paper}
    wanted = pl.DataFrame(
        [(name, of.measure, of.among, of.note_if_undefined) for name, of in papers.items()],
        text("claim", "measure", "among", "gap"),
        orient="row",
    )
    means = con.sql("SELECT model, layer, format, measure, among, value FROM summaries").pl()
    rows = table.join(wanted, "claim", "left").join(means, means.columns[:-1], "left")
    notes = pl.when(pl.col("value").is_null()).then("gap"), "note"
    note = pl.concat_str(*notes, separator=NOTE_SEPARATOR, ignore_nulls=True).replace("", None)
    rows = rows.with_columns(statistic="value", note=note).select(table.columns)
    fixed = {model.name: model.layer for model in read_models(con)}
    rows = over_layers(rows, con.table(TESTS.name).pl(), fixed)
    return rows.sort("model", "layer", "format", place_in(list(CLAIMS), "claim"))


TABLE = Metric(
    "claims",
    LAYER,
    COLUMNS,
    _compute,
    FIGURES,
    keys=text("format", "claim"),
    added=LATER_COLUMNS | real("p_layers"),
    version=version_of(CLAIMS.values()),
    finish=_finish,
    needs=(SUMMARIES, "claim_tests"),
)
EFFECTS = Record("claim_effects", _effects, version=f"2.{TABLE.version}", settings=RESAMPLING)
TESTS = Record("claim_tests", _tests, version=TABLE.version, settings=RESAMPLING)
