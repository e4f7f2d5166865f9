"""The contest of codes in plain words, layer by layer."""

from collections import Counter
from typing import NamedTuple

import polars as pl
from duckdb import DuckDBPyConnection

from ..inference.rows import NOTE_SEPARATOR
from ..measures.contest import MEAN, TIED, WINS


class LayerContest(NamedTuple):
    layer: int
    winners: str
    undecided: str


def contests(con: DuckDBPyConnection) -> dict[tuple[str, str], list[LayerContest]]:
    """By model and format. Tasks are counted: a mean lead over different rivals is no measure."""
    leaders = con.sql(
        """SELECT model, format, layer, code, r2, outcome, rival, lead, note FROM codes
           QUALIFY row_number() OVER (PARTITION BY model, format, layer, task
                                      ORDER BY outcome NULLS LAST, code) = 1
           ORDER BY ALL"""
    ).pl()
    found: dict[tuple[str, str], list[LayerContest]] = {}
    for rows in leaders.partition_by("model", "format", "layer"):
        model, format, layer = rows.row(0)[:3]
        contest = LayerContest(layer, _winners(rows), _undecided(rows))
        found.setdefault((model, format), []).append(contest)
    return found


def _winners(leaders: pl.DataFrame) -> str:
    parts = sorted(leaders.filter(outcome=WINS).partition_by("code"), key=len, reverse=True)
    return " ".join(
        f"{won['code'][0].capitalize()}{_in(len(won), len(leaders))}: R² {_span(won['r2'])}, "
        f"with a lead of {_span(won['lead'])} "
        f"over {' or '.join(map(_called, won['rival'].unique().sort()))}."
        for won in parts
    )


def _undecided(leaders: pl.DataFrame) -> str:
    reasons: Counter[str] = Counter()
    for row in leaders.filter(pl.col("outcome").ne_missing(WINS)).to_dicts():
        reason = row["outcome"] or row["note"].split(NOTE_SEPARATOR)[0]
        if reason == TIED:
            reason = f"{' and '.join(sorted(map(_called, [row['code'], row['rival']])))} are {TIED}"
        reasons[reason] += 1
    return " ".join(
        f"{reason[0].upper()}{reason[1:]}{_in(count, len(leaders))}."
        for reason, count in reasons.most_common()
    )


def _called(code: str) -> str:
    return "the mean" if code == MEAN else code


def _in(count: int, tasks: int) -> str:
    return "" if tasks == 1 else f" in {count} of {tasks} tasks"


def _span(values: pl.Series) -> str:
    """A lead too small for two decimals gets three."""
    ends = [min(values), max(values)]
    return " to ".join(dict.fromkeys(f"{end:.{2 if end >= 0.0095 else 3}f}" for end in ends))
