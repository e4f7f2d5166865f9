"""What the figures of edits share when they show several models."""

from functools import partial

import polars as pl

from ..charts.curves import lines_by_depth
from ..charts.figure import THIS_MODEL, Lineup, Together
from ..edits.registry import EDITS
from ..inference.outline import place_in
from .panels import BOUNDS

NEEDS_ABILITY = "It needs edits of a question that a model can do."
_CEILINGS = [name for name in EDITS if any(edit.ceiling == name for edit in EDITS.values())]


def recovery_by_depth(column: str) -> Together:
    """A line for each model, in a panel for each question and each value of `column`."""
    return Together(
        partial(_lines, column),
        partial(lines_by_depth, bounds=BOUNDS, shared=True),
        by_depth=True,
        key="Recovery, with 95% intervals. Any large points are at the paper layer. The figure "
        "“depths” has the geometry's effect sizes.",
        needs=NEEDS_ABILITY,
        remarks=without_recovery,
    )


def _lines(column: str, lineup: Lineup, rows: pl.DataFrame) -> pl.DataFrame:
    rows = where_able(lineup, rows.drop_nulls("question"))
    # The ceilings of the other edits come first, and the controls last.
    names = rows[column].unique(maintain_order=True)
    order = sorted(
        (name for name in names if name not in _CEILINGS), key=lambda name: "random" in name
    )
    rows = rows.sort("question", place_in(_CEILINGS + order, column), maintain_order=True)
    return rows.drop("panel", "part", "paper_layer", strict=False).with_columns(
        series=pl.lit(THIS_MODEL), measure=pl.format("{}: {}", "question", column)
    )


def where_able(lineup: Lineup, rows: pl.DataFrame) -> pl.DataFrame:
    """Recovery tells little where the model fails the question, and would hide the other lines."""
    keys = ["model", "question", "format"]
    failed = lineup.tables["behaviour"].filter(can_do=False)
    return rows.join(failed, keys, how="anti", maintain_order="left")


def without_recovery(lineup: Lineup, format: str) -> list[str]:
    """Which models have no line for which questions, and why."""
    behaviour, effects = lineup.own("behaviour"), lineup.own("causal_effects")
    if behaviour is None or effects is None or effects.filter(format=format).is_empty():
        return []
    effects = effects.filter(format=format)
    edited = set(effects.drop_nulls("recovery")["model", "question"].rows())
    asked = behaviour.filter(format=format)["model", "question", "can_do"]
    can_do = {(model, question): able for model, question, able in asked.rows()}
    found: dict[str, dict[str, list[str]]] = {}
    for name in lineup.names:
        for question in effects["question"].unique().sort():
            if (name, question) not in can_do:
                why = "was not asked"
            elif can_do[name, question] is False:
                why = "cannot do"
            elif (name, question) not in edited:
                why = "has no edits of"
            else:
                continue
            found.setdefault(why, {}).setdefault(name, []).append(question)
    return [
        f"No recovery is drawn where a model {why} the question: "
        + "; ".join(f"{name} ({', '.join(questions)})" for name, questions in models.items())
        + "."
        for why, models in found.items()
    ]
