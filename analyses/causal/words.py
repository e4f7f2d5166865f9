"""The answers and the causal claims in plain words, for the headline and the report."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl
from duckdb import CatalogException, DuckDBPyConnection

from ..claims.claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED, in_plain_words
from ..inference.outline import read_models
from .claims import CLAIMS

_SENTENCES = {
    ("number_is_read", SUPPORTED): "It reads the number at {}.",
    ("number_is_read", NOT_SUPPORTED): "It has largely stopped reading the number at {}.",
    ("number_is_read", UNDETERMINED): "Whether it reads the number at {} is undecided.",
    ("tasks_share_it", SUPPORTED): "Other tasks share its subspace at {}.",
    ("tasks_share_it", NOT_SUPPORTED): "Other tasks do not share its subspace at {}.",
    ("tasks_share_it", UNDETERMINED): "Whether other tasks share its subspace at {} is undecided.",
}


@dataclass(frozen=True)
class Account:
    """Of one model on one question in one format."""

    model: str
    question: str
    format: str
    text: str
    layers: list[int]
    # For each claim: its statement, and at each layer its verdict and effect size.
    claims: list[tuple[str, list[tuple[str, str]]]]


def _tables(con: DuckDBPyConnection) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    try:
        return con.table("behaviour").pl(), con.table("causal_claims").pl()
    except CatalogException:  # nothing was asked
        return None


def accounts(con: DuckDBPyConnection) -> list[Account]:
    if (tables := _tables(con)) is None:
        return []
    found, keys = [], ["model", "question", "format"]
    judged = tables[1].partition_by(keys, as_dict=True)
    for row in tables[0].to_dicts():
        place = tuple(row[key] for key in keys)
        claims = judged.get(place, tables[1].clear())
        grid = [
            (claim.statement, list(map(_cell, claims.filter(claim=name).to_dicts())))
            for name, claim in CLAIMS.items()
        ]
        text = " ".join([_ability(row), *(_by_layer(claims) if row["can_do"] else ())])
        layers = claims["layer"].unique().sort().to_list() if row["can_do"] else []
        found.append(Account(row["model"], row["question"], row["format"], text, layers, grid))
    return found


def _cell(row: dict[str, Any]) -> tuple[str, str]:
    size = "" if row["effect_size"] is None else f"{row['effect_size']:z.2f}".replace("-", "−")
    return in_plain_words(row["verdict"], row["applicable"]), size


def _ability(row: dict[str, Any]) -> str:
    score = f"{row['accuracy']:.0%} right"
    if row["accuracy_low"] is not None:
        score += f" [{row['accuracy_low']:.0%}, {row['accuracy_high']:.0%}]"
    opening = {
        True: "It can do this",
        False: "It cannot reliably do this",
        None: "The data cannot tell whether it can do this",
    }[row["can_do"]]
    note = f" Note: {row['note']}." if row["note"] else ""
    luck = max(row["chance"], row["null_accuracy"])
    return f"{opening}: {score}, where {luck:.0%} needs no use of the number.{note}"


def _by_layer(claims: pl.DataFrame) -> Iterable[str]:
    for (claim, verdict), sentence in _SENTENCES.items():
        if layers := claims.filter(claim=claim, verdict=verdict, applicable=True)[
            "layer"
        ].to_list():
            yield sentence.format(_layers(layers))


def _layers(layers: list[int]) -> str:
    *first, last = map(str, layers)
    return f"layers {', '.join(first)} and {last}" if first else f"layer {last}"


def unread_paper_layers(con: DuckDBPyConnection) -> list[str]:
    """A caution for each model that has largely stopped reading the number by its paper layer."""
    if (tables := _tables(con)) is None:
        return []
    texts, read = [], tables[1].filter(claim="number_is_read").drop_nulls("effect_size")
    for model in read_models(con, also_asked=True):
        rows = read.filter(pl.col("layer") <= (model.paper_layer or 0), model=model.name)
        rows = rows.filter(pl.col("layer") == pl.col("layer").max().over("question", "format"))
        if len(unread := rows.filter(verdict=NOT_SUPPORTED)):
            low, high = (f"{size:z.0%}" for size in unread["effect_size"].sort()[[0, -1]])
            questions, formats = (
                ", ".join(unread[key].unique().sort()) for key in ("question", "format")
            )
            layers = _layers(unread["layer"].unique().sort().to_list())
            texts.append(
                f"Caution for {model.name}: by its paper layer, {model.paper_layer}, it has "
                f"largely stopped reading the number in {questions} ({formats}). Replacing the "
                f"number's whole state at {layers} moves the answer "
                f"{low if low == high else f'{low} to {high}'} of the way, so the geometry there "
                "need not be what the model uses."
            )
    return texts
