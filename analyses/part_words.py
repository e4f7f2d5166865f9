"""The parts of a code in plain words, for the headline and the report."""

from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from .causal.words import listed
from .claims.claim import SUPPORTED, UNDETERMINED
from .measures.code_parts import LENGTH, OWN, ROUND
from .measures.local import LOCAL

_CALLED = {
    LOCAL: "a neighbourhood",
    ROUND: "a direction for round numbers",
    LENGTH: "the count of digits",
}
_WORTH_A_DOUBT = 0.05  # of the variance


def parts_in_words(con: DuckDBPyConnection) -> dict[tuple[str, str, int], str]:
    """By model, format and layer. Shares are means over the tasks that they are said of."""
    return {place: _said(rows) for place, rows in _by_place(con).items()}


def parts_found(con: DuckDBPyConnection) -> dict[tuple[str, str, int], str]:
    """Likewise, but only the list of those that are supported."""
    return {
        place: _listed(found, rows["task"].n_unique()) if len(found) else "none"
        for place, rows in _by_place(con).items()
        for found in [rows.filter(pl.col("part") != OWN, verdict=SUPPORTED)]
    }


def _by_place(con: DuckDBPyConnection) -> dict[Any, pl.DataFrame]:
    rows = con.table("code_parts").pl().drop_nulls("share")
    return rows.partition_by("model", "format", "layer", as_dict=True)


def _said(rows: pl.DataFrame) -> str:
    tasks, own = rows["task"].n_unique(), rows.filter(part=OWN)["share"].to_numpy().mean()
    rows = rows.filter(pl.col("part") != OWN)
    found = rows.filter(verdict=SUPPORTED)
    doubtful = rows.filter(verdict=UNDETERMINED).join(found, "part", "anti", maintain_order="left")
    doubtful = doubtful.filter(pl.col("share").mean().over("part") >= _WORTH_A_DOUBT)
    sentences = [
        f"Parts found, with their shares of the variance: {_listed(found, tasks)}."
        if len(found)
        else "No part of a code is clearly found."
    ]
    if len(doubtful):
        sentences.append(f"Not confirmed: {_listed(doubtful, tasks)}.")
    sentences.append(f"Noise, and whatever else no part explains, has {own:.0%}.")
    return " ".join(sentences)


def _listed(rows: pl.DataFrame, tasks: int) -> str:
    means = rows.group_by("part").agg(pl.col("share").mean(), pl.len())
    items = [
        f"{part_in_words(part)} ({share:.0%}{f', in {count} of {tasks} tasks' * (count < tasks)})"
        for part, share, count in means.sort("share", "part", descending=True).rows()
    ]
    return listed(items)


def part_in_words(part: str) -> str:
    return _CALLED.get(part, part if part.startswith("period") else f"the {part}")
