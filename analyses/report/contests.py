"""The contest of codes in plain words, layer by layer."""

from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from ..inference.cautions import KINDS
from ..inference.rows import NOTE_SEPARATOR
from ..measures.contest import MEAN, TIED, UNCONFIRMED, WINS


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
    places = itemgetter("model", "format", "layer")
    for (model, format, layer), group in groupby(leaders.to_dicts(), places):
        rows = list(group)
        contest = LayerContest(layer, _winners(rows), _undecided(rows))
        found.setdefault((model, format), []).append(contest)
    return found


def _winners(leaders: list[dict[str, Any]]) -> str:
    won = [row for row in leaders if row["outcome"] == WINS]
    sentences = []
    for code, count in Counter(row["code"] for row in won).most_common():
        r2, lead, rivals = (
            [row[column] for row in won if row["code"] == code]
            for column in ("r2", "lead", "rival")
        )
        sentences.append(
            f"{code.capitalize()} wins{_in(count, len(leaders))}: R² {_span(r2)}, with a lead of "
            f"{_span(lead)} over {' or '.join(map(_called, sorted(set(rivals))))}."
        )
    return " ".join(sentences)


def _undecided(leaders: list[dict[str, Any]]) -> str:
    reasons: Counter[str] = Counter()
    for row in (row for row in leaders if row["outcome"] != WINS):
        reason = row["outcome"] or _without_cautions(row["note"])
        if reason == TIED:
            reason = f"{' and '.join(sorted(map(_called, [row['code'], row['rival']])))} are {TIED}"
        elif reason == UNCONFIRMED:
            reason = f"{row['rival']} fits best, but its own parts are not confirmed"
        reasons[reason] += 1
    return " ".join(
        f"{reason[0].upper()}{reason[1:]}{_in(count, len(leaders))}."
        for reason, count in reasons.most_common()
    )


def _without_cautions(note: str) -> str:
    """The page gives those once, above all findings."""
    for kind in KINDS.values():
        note = note.replace(NOTE_SEPARATOR + kind.note, "")
    return note


def _called(code: str) -> str:
    return "the mean" if code == MEAN else code


def _in(count: int, tasks: int) -> str:
    return "" if tasks == 1 else f" in {count} of {tasks} tasks"


def _span(values: list[float]) -> str:
    """A lead too small for two decimals gets three."""
    ends = [min(values), max(values)]
    return " to ".join(dict.fromkeys(f"{end:.{2 if end >= 0.0095 else 3}f}" for end in ends))
