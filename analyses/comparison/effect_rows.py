"""The rows that several figures take from the tables of claims and of edits."""

import polars as pl

from ..charts.figure import THIS_MODEL
from ..claims.claim import CANNOT_TELL, DOES_NOT_APPLY, UNDETERMINED
from ..claims.paper import CLAIMS
from ..inference.cautions import few
from ..inference.outline import place_in
from .lineup import Lineup

EFFECT_BOUNDS = (-1, 1.5)


def plain_verdict(claims: pl.DataFrame) -> pl.Expr:
    applies = pl.col("applicable") if "applicable" in claims else pl.lit(True)  # 0.1.0 lacks it
    undetermined = pl.when(applies).then(pl.lit(CANNOT_TELL)).otherwise(pl.lit(DOES_NOT_APPLY))
    return pl.when(verdict=UNDETERMINED).then(undetermined).otherwise("verdict")


def effect_sizes(claims: pl.DataFrame) -> pl.DataFrame:
    """Claim by claim. `measure` is its statement, and `remark` the table's note."""
    return claims.sort(place_in(list(CLAIMS), "claim"), maintain_order=True).select(
        "model",
        "layer",
        "format",
        "claim",
        measure=pl.col("claim").replace({name: c.statement for name, c in CLAIMS.items()}),
        series=pl.lit(THIS_MODEL),
        value="effect_size",
        low="effect_size_low",
        high="effect_size_high",
        threshold="threshold",
        verdict=plain_verdict(claims),
        remark="note",
    )


def in_use(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the panels in which no model has a value."""
    own = pl.col("value").is_not_null() & (pl.col("series") == THIS_MODEL)
    return rows.filter(own.any().over("format", "measure"))


def gaps(rows: pl.DataFrame, about: str, what: str) -> list[str]:
    """For the rows of one format: which models have no line in which panels."""
    none = rows.group_by(about, "model", maintain_order=True).agg(pl.col("value").count() == 0)
    missing = none.filter("value").group_by(about, maintain_order=True).agg("model")
    grouped = missing.group_by("model", maintain_order=True).agg(about)
    return [
        f"{few(models, 6)}: no {what} for {', '.join(names)}." for models, names in grouped.rows()
    ]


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
    effects = effects.filter(format=format, edit="whole")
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


def without_vectors(lineup: Lineup) -> list[str]:
    names = [model.name for model in lineup.models if not model.layers]
    if not names or len(names) == len(lineup.models):
        return []
    return [f"No vectors are stored, and so no effect sizes, for {few(names, 6)}."]
