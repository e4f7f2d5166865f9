"""A trace in three sentences: where the number is, what moves it, and where the answer appears."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from ..causal.words import rows_by
from ..claims.numerals import decimals
from .names import head_name

Rows = Sequence[dict[str, Any]]

_HALF = 0.5
_MOST_NAMED = 8


class Story(NamedTuple):
    model: str
    question: str
    format: str
    text: str


def stories(con: DuckDBPyConnection) -> list[Story]:
    keys, found = ("model", "question", "format"), []
    sites, circuits, lens, behaviour = (
        rows_by(con, table, *keys) for table in ("site_effects", "circuits", "lens", "behaviour")
    )
    for key in sorted(lens):
        (asked,) = behaviour[key]
        if asked["can_do"]:
            said = [
                _at_its_token(sites[key]),
                _heads(sites[key], circuits[key]),
                _answer(lens[key], asked),
            ]
            found.append(Story(*key, " ".join(filter(None, said))))
        else:
            why = "cannot" if asked["can_do"] is False else "may not be able to"
            found.append(Story(*key, f"The model {why} do this question, so no path is named."))
    return found


def _of(sites: Rows, component: str, position: str) -> list[dict[str, Any]]:
    own = (row for row in sites if (row["component"], row["position"]) == (component, position))
    return sorted((row for row in own if row["recovery"] is not None), key=lambda r: r["layer"])


def _at_its_token(sites: Rows) -> str:
    if not (marks := _of(sites, "state", "mark")):
        return ""
    held = list(takewhile(lambda row: row["recovery"] >= _HALF, marks))
    last, after = (held or [None])[-1], marks[len(held) :]
    traced = (
        ""
        if [row["layer"] for row in marks] == list(range(len(marks)))
        else "Of the layers traced, "
    )
    if last is None:
        text = f"the number is not mainly at its own token at layer {_place(marks[0])}"
    elif not after:
        text = f"the number is still at its own token at layer {_place(last)}"
    else:
        text = f"the number is mainly at its own token until layer {_place(last)}"
        others = [
            (row["recovery"], where)
            for position, where in (("blank", "the blank"), ("rest", "other words"))
            for row in _of(sites, "state", position)
            if row["layer"] == after[0]["layer"]
        ]
        if others and max(others)[0] >= after[0]["recovery"]:
            recovery, where = max(others)
            text += f", and at layer {after[0]['layer']} more of it is at {where}"
            text += f" ({decimals(recovery)})"
    text = traced + text
    return f"{text[0].upper()}{text[1:]}."


def _place(row: dict[str, Any]) -> str:
    return f"{row['layer']} (recovery {decimals(row['recovery'])})"


def _heads(sites: Rows, circuits: Rows) -> str:
    if not (heads := _of(sites, "head", "blank")):
        return ""
    if all(row["stands_out"] is None for row in heads):
        return f"These pairs cannot tell which of the {len(heads)} heads move it."
    named = sorted((row for row in heads if row["stands_out"]), key=lambda row: -row["recovery"])
    names = [f"{head_name(r['layer'], r['unit'])} ({decimals(r['recovery'])})" for r in named]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
    if not names:
        text = f"None of the {len(heads)} heads stands out as moving it to the blank"
    else:
        listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        verb = "stands" if len(names) == 1 else "stand"
        text = f"Of {len(heads)} heads, {listed} {verb} out as moving it to the blank"
    enough = [row for row in circuits if (row["recovery"] or 0) >= _HALF and row["size"] > 1]
    if enough:
        row = min(enough, key=lambda row: row["size"])
        text += (
            f"; the best {row['size']} together recover {decimals(row['recovery'])}, and as many "
            f"random ones {decimals(row['random_recovery'])}"
        )
    return f"{text}."


def _answer(lens: Rows, asked: dict[str, Any]) -> str:
    """From where the lens stays at least halfway from guessing to the model's own accuracy."""
    rows = sorted(lens, key=lambda row: -row["layer"])
    final, guess = rows[0]["accuracy"], asked["baseline_accuracy"]
    if asked["graded"] or final <= guess:
        return "Too few answers are exactly right to tell where the answer appears."
    *_, first = takewhile(lambda row: row["accuracy"] >= (guess + final) / 2, rows)
    traced = " of those traced" * (len(rows) <= rows[0]["layer"])
    if first is rows[0]:
        return f"The answer appears only at the last layer{traced}, {first['layer']}."
    return (
        f"The answer appears at layer {first['layer']}{traced}: read there, it is right in "
        f"{first['accuracy']:.0%} of the prompts, against {final:.0%} at the end."
    )
