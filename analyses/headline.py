"""The few numbers by which a model is quoted."""

import json
from dataclasses import dataclass

import polars as pl
from duckdb import DuckDBPyConnection

from ..sql.summaries import ALL_BUT_CORPUS, MAGNITUDE
from .behaviour.words import faint_choices_by_model, full_accounts
from .causal.words import Account, rows_by, unread_paper_layers
from .claims.geometry import CLAIMS
from .claims.reasons import RESTS_ON_ONE
from .claims.training import training_effects
from .inference.cautions import Caution, for_models
from .inference.outline import read_models
from .part_words import parts_found
from .tracing.words import Story, stories

# Column -> its measure, its `among` and its column in `summaries`.
_MEANS = {
    **{
        name: (name, MAGNITUDE, "value")
        for name in ("distance_r", "size_r", "ratio_r", "disparity")
    },
    "null_disparity": ("disparity", MAGNITUDE, "null_value"),
    **{name: (name, ALL_BUT_CORPUS, "value") for name in ("overlap", "svcca")},
}


@dataclass(frozen=True)
class Headline:
    rows: pl.DataFrame
    inapplicable: set[tuple[str, int, str, str]]  # model, layer, format, claim
    remarks: list[str]  # what the verdicts leave unsaid
    training: pl.DataFrame
    accounts: list[Account]
    cautions: list[str]
    parts: list[tuple[str, str, str]]  # each model and format, with the parts of its code
    stories: list[Story]


def headline(con: DuckDBPyConnection) -> Headline:
    query = "SELECT model, layer, format, claim FROM claims WHERE NOT applicable"
    inapplicable = set(con.execute(query).fetchall())
    rows, said = _rows(con), parts_found(con)
    parts = [
        (model, format, said[model, format, layer])
        for model, format, layer in rows["model", "format", "layer"].rows()
        if (model, format, layer) in said
    ]
    return Headline(
        rows,
        inapplicable,
        _remarks(con),
        training_effects(con),
        full_accounts(con),
        faint_choices_by_model(con) + cautions_in_words(con),
        parts,
        stories(con),
    )


def _remarks(con: DuckDBPyConnection) -> list[str]:
    """A private part of the code, and a verdict that turns on one number."""
    stored, found = rows_by(con, "claim_effects", "model", "layer"), []
    for model in read_models(con):
        for row in stored[model.name, model.layer]:
            said = json.loads(row.get("remarks") or "[]")
            if row.get("reason") and (reason := json.loads(row["reason"]))[0] == RESTS_ON_ONE.code:
                said.insert(0, reason)
            if text := " ".join(CLAIMS[row["claim"]].sentence(*remark) for remark in said):
                found.append(f"{model.name}, {row['claim']} ({row['format']}). {text}")
    return found


def cautions_in_words(con: DuckDBPyConnection) -> list[str]:
    """Of the edits, and of the design at the layer that each model is shown at."""
    rows, columns = con.table("cautions").pl(), ["format", "task", "caution", "detail"]
    return unread_paper_layers(con) + for_models(
        (m.name, map(Caution._make, rows.filter(model=m.name, layer=m.layer)[columns].rows()))
        for m in read_models(con)
    )


def _rows(con: DuckDBPyConnection) -> pl.DataFrame:
    """A row for each model and format, at the layer of its figures, with each claim's verdict."""
    keys, formats = (
        ["model", "layer", "format"],
        con.table("stimuli").pl()["format"].unique(maintain_order=True),
    )
    means, claims = con.table("summaries").pl(), con.table("claims").pl()
    parts = [
        means.filter(measure=measure, among=among).select(*keys, pl.col(column).alias(name))
        for name, (measure, among, column) in _MEANS.items()
    ]
    parts += [claims.filter(claim=c).select(*keys, pl.col("verdict").alias(c)) for c in CLAIMS]
    rows = pl.DataFrame(
        [(model.name, model.layer, format) for model in read_models(con) for format in formats],
        claims.select(keys).schema,
        orient="row",
    )
    for part in parts:
        rows = rows.join(part, on=keys, how="left", maintain_order="left")
    return rows
