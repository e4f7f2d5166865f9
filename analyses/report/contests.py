"""The contest of codes in plain words, layer by layer."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from ..causal.words import rows_by
from ..claims.claim import SUPPORTED
from ..inference.cautions import KINDS
from ..inference.outline import Model
from ..inference.rows import NOTE_SEPARATOR
from ..measures.code_parts import OWN
from ..measures.contest import MEAN, TIED, UNCONFIRMED, WINS


class LayerContest(NamedTuple):
    layer: int
    winners: str
    undecided: str


class Code(NamedTuple):
    """What holds in most tasks, at the layer that a model is shown at."""

    winner: str | None
    some_win: bool  # a code wins in any task at all
    parts: tuple[str, ...]
    also_in: tuple[str, ...]  # where the winner wins too, without context or without training
    before_context: str | None = None  # the winner at layer 0, if that is another
    why_none: str | None = None  # the reason that most tasks have no winner, if they share one


def codes(con: DuckDBPyConnection, models: Sequence[Model]) -> dict[tuple[str, str], Code]:
    """By model and format."""
    fits, parts = (rows_by(con, t, "model", "layer", "format") for t in ("codes", "code_parts"))

    def in_most(rows: list[dict[str, Any]], found: Iterable[str]) -> list[str]:
        tasks = len({row["task"] for row in rows})
        return [name for name, count in Counter(found).items() if 2 * count > tasks]

    def winner(*place: Any) -> str | None:
        rows = fits.get(place, [])
        return next(iter(in_most(rows, (r["code"] for r in rows if r["outcome"] == WINS))), None)

    shown, found = {model.name: model for model in models}, {}
    for (name, layer, format), rows in fits.items():
        if name not in shown or layer != shown[name].layer:
            continue
        best, own = winner(name, layer, format), parts[name, layer, format]
        first = winner(name, 0, format) if layer > 0 and not shown[name].site else None
        of_twins = [winner(twin, layer, format) for twin in shown[name].twins]
        places = {"at layer 0, before any context": [first], "with random weights": of_twins}
        supported = (r["part"] for r in own if r["verdict"] == SUPPORTED and r["part"] != OWN)
        reasons = (_why_none(row) for row in rows if row["outcome"] not in (None, WINS))
        found[name, format] = Code(
            best,
            any(row["outcome"] == WINS for row in rows),
            tuple(in_most(own, supported)),
            tuple(place for place, winners in places.items() if best and best in winners),
            None if first == best else first,
            next(iter(in_most(rows, reasons)), None),
        )
    return found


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


def _why_none(leader: dict[str, Any]) -> str:
    if leader["outcome"] == TIED:
        return f"{' and '.join(sorted(map(_called, [leader['code'], leader['rival']])))} are {TIED}"
    if leader["outcome"] == UNCONFIRMED:
        return f"{leader['rival']} fits best, but its own parts are not confirmed"
    return leader["outcome"] or _without_cautions(leader["note"])


def _undecided(leaders: list[dict[str, Any]]) -> str:
    reasons = Counter(_why_none(row) for row in leaders if row["outcome"] != WINS)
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
