"""A trace in three sentences: where the number is, what moves it, and where the answer appears."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from ..causal.words import listed, rows_by
from ..claims.numerals import decimals
from .lens import LIKING
from .names import head_name
from .site_effects import LEAST_RECOVERY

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
    blocks = dict(con.sql("SELECT model, n_layers FROM models").fetchall())
    for model, question, format in sorted(lens):
        key = model, question, format
        for asked in behaviour[key]:
            text = story_of(sites[key], circuits[key], lens[key], asked, blocks[model])
            found.append(Story(*key, text))
    return found


def story_of(sites: Rows, circuits: Rows, lens: Rows, asked: dict[str, Any], blocks: int) -> str:
    """From one question's rows of the tables, for a model with so many `blocks`."""
    if not asked["can_do"]:
        why = "cannot" if asked["can_do"] is False else "may not be able to"
        return f"The model {why} do this question, so no path is named."
    if all(row["layer"] < blocks for row in lens):  # the last layer comes after every block
        return "Its trace is unfinished. Repeat the `numgeom trace` that began it."
    said = _at_its_token(sites), _heads(sites, circuits, blocks), _answer(lens, asked)
    return " ".join(filter(None, said))


def _of(sites: Rows, component: str, position: str) -> list[dict[str, Any]]:
    own = (row for row in sites if (row["component"], row["position"]) == (component, position))
    return sorted((row for row in own if row["recovery"] is not None), key=lambda r: r["layer"])


def _already_at_blank(sites: Rows, layer: int) -> dict[str, Any] | None:
    """The state at the blank, if it holds most of the number at that layer."""
    rows = (row for row in _of(sites, "state", "blank") if row["layer"] == layer)
    return next((row for row in rows if row["recovery"] >= _HALF), None)


def _at_its_token(sites: Rows) -> str:
    if start := _already_at_blank(sites, 0):
        return (
            f"The number is at the blank already at layer {_place(start, sites)}, as when it is "
            "the last token before the blank."
        )
    if not (marks := _of(sites, "state", "mark")):
        return ""
    held = [row for row in marks if row["recovery"] >= _HALF]
    after = marks[marks.index(held[-1]) + 1 :] if held else marks
    if not held:
        text = f"the number is not mainly at its own token at layer {_place(marks[0], sites)}"
    else:
        text = "mainly at its own token until" if after else "still at its own token at"
        text = f"the number is {text} layer {_place(held[-1], sites)}"
        if dips := [str(row["layer"]) for row in marks if row not in [*held, *after]]:
            text += f", though not at layer{'s' * (len(dips) > 1)} {listed(dips)}"
    if after:
        text += _elsewhere(sites, after[0])
    is_partial = [row["layer"] for row in marks] != list(range(len(marks)))
    text = "of the layers traced, " * is_partial + text
    return f"{text[0].upper()}{text[1:]}."


def _elsewhere(sites: Rows, mark: dict[str, Any]) -> str:
    others = [
        (row["recovery"], where)
        for position, where in (("blank", "the blank"), ("rest", "other words"))
        for row in _of(sites, "state", position)
        if row["layer"] == mark["layer"] and row["recovery"] > max(mark["recovery"], LEAST_RECOVERY)
    ]
    if not others:
        return ""
    recovery, where = max(others)
    much = "as much" if decimals(recovery) == decimals(mark["recovery"]) else "more"
    return f", and at layer {mark['layer']} {much} of it is at {where} ({decimals(recovery)})"


def _place(row: dict[str, Any], sites: Rows) -> str:
    own, every = row["n_pairs"], max(site["n_pairs"] for site in sites)
    some = f", in the {own:,} of {every:,} pairs whose numbers have equally many tokens"
    return f"{row['layer']} (recovery {decimals(row['recovery'])}{some * (own < every)})"


def _heads(sites: Rows, circuits: Rows, blocks: int) -> str:
    if not (heads := _of(sites, "head", "blank")):
        return ""
    traced = len({row["layer"] for row in heads})
    among = f"{len(heads)} heads" + f" in {traced} of the {blocks} blocks" * (traced < blocks)
    if all(row["stands_out"] is None for row in heads):
        return f"These pairs cannot tell which of the {among} move it."
    is_there = _already_at_blank(sites, heads[0]["layer"])
    doing = "passing it on at the blank" if is_there else "moving it to the blank"
    heads.sort(key=lambda row: -row["recovery"])
    named = [row for row in heads if row["stands_out"]]
    names = [f"{head_name(r['layer'], r['unit'])} ({decimals(r['recovery'])})" for r in named]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
    if not names:
        text = f"None of the {among} stands out as {doing}"
    else:
        text = f"Of {among}, {listed(names)} stand{'s' * (len(names) == 1)} out as {doing}"
    # Few frames or numbers can keep out the very head that does the work.
    unnamed = max((row["recovery"] for row in heads if not row["stands_out"]), default=0)
    if unnamed >= max(LEAST_RECOVERY, heads[0]["recovery"] / 2):
        text += (
            f", though {'another' if names else 'one'} recovers {decimals(unnamed)}, "
            "which these prompts cannot tell from luck or damage"
        )
    enough = [row for row in circuits if (row["recovery"] or 0) >= _HALF and row["size"] > 1]
    if enough:
        row = min(enough, key=lambda row: row["size"])
        text += (
            f"; the best {row['size']} together recover {decimals(row['recovery'])}, and as many "
            f"random ones {decimals(row['random_recovery'])}"
        )
    return f"{text}."


def _answer(lens: Rows, asked: dict[str, Any]) -> str:
    """From where the lens keeps at least half of the model's own lead over guessing."""

    def lead(row: dict[str, Any]) -> float:
        return row["accuracy"] - max(asked["baseline_accuracy"], row["null_accuracy"])

    final, *earlier = sorted(lens, key=lambda row: -row["layer"])
    if asked["graded"] or lead(final) <= 1e-9:
        return "Too few answers are exactly right to tell where the answer appears."
    held = list(takewhile(lambda row: lead(row) >= lead(final) / 2, earlier))
    first = (held or [final])[-1]
    if first["layer"] and all(row["layer"] != first["layer"] - 1 for row in earlier):
        where = f"by layer {first['layer']} (layer {first['layer'] - 1} was not traced)"
    elif held:
        where = f"at layer {first['layer']}"
    else:
        where = f"only at the last layer, {first['layer']}"
    if not held:
        return f"The answer appears {where}."
    return (
        f"The answer appears {where}: read there, it is right in {first['accuracy']:.0%} of the "
        f"{first['n_prompts']:,} prompts, against {final['accuracy']:.0%} at the end."
        + f" But {LIKING}."
        * (LIKING in (first["note"] or ""))
    )
