"""What the comparisons show, in plain words, for the headline and the report."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from duckdb import DuckDBPyConnection

from ..causal.words import Account, accounts, rows_by
from ..inference.cautions import few
from .effects import AT_DISTANCE, NONE
from .people import of_one_person
from .responses import LITTLE_MASS

_KEYS = "model", "question", "format"


def full_accounts(con: DuckDBPyConnection) -> list[Account]:
    """Each question's account, with its effects if it is a comparison."""
    effects, states, people = (
        rows_by(con, f"behaviour_{name}", *_KEYS) for name in ("effects", "states", "predictors")
    )
    found = []
    for account in accounts(con):
        key = account.model, account.question, account.format
        said = [text for row in effects[key] for text in _effects(row)]
        said += [*_states(states[key]), *(text for row in people[key] for text in _people(row))]
        found.append(replace(account, comparison=" ".join(said)))
    return found


def _value(row: dict[str, Any], column: str) -> str:
    text = f"{row[column]:z.2f} [{row[f'{column}_low']:z.2f}, {row[f'{column}_high']:z.2f}]"
    return text.replace("-", "−")


def _effect(row: dict[str, Any], column: str) -> str:
    """Of one that is found, although its interval may reach 0."""
    varies = row[f"{column}_low"] <= 0 <= row[f"{column}_high"]
    return _value(row, column) + ", in every frame but to different degrees" * varies


def _effects(row: dict[str, Any]) -> Iterator[str]:
    if row["found"] is None:
        return
    found = row["found"].split(", ")
    if found == [NONE]:
        yield "Its margins show no clear effect of distance or size, and no clear bias."
    elif "distance" in found:
        way = "grows" if row["distance_rho"] > 0 else "falls"
        yield f"Its margin {way} with the numbers' distance (ρ = {_effect(row, 'distance_rho')})."
    else:
        yield "Its margins show no clear effect of distance."
    if "size" in found:
        way = "less" if row[f"{AT_DISTANCE}_rho"] < 0 else "more"
        yield (
            f"At equal distance it is {way} sure of larger numbers "
            f"(ρ = {_effect(row, f'{AT_DISTANCE}_rho')})"
            f"{', as in a ratio effect' * ('ratio' in found)}."
        )
    elif "distance" in found and row[f"{AT_DISTANCE}_slope"] is None:
        yield "This study cannot tell that from a ratio effect."
    elif "distance" in found:
        yield "At equal distance size has no clear effect, so no ratio effect is shown."
    if "bias" in found:
        way = "for" if row["first_bias"] > 0 else "against"
        yield f"It has a bias {way} {row['bias_for']} (log odds {_effect(row, 'first_bias')})."


def _states(rows: list[dict[str, Any]]) -> Iterator[str]:
    beyond = "its margins beyond numerical distance and ratio"
    if layers := sorted({row["layer"] for row in rows if row["found"]}):
        where = f"layer{'s' * (len(layers) > 1)} {few(list(map(str, layers)), 8)}"
        yield f"At {where}, the distance between two numbers' states predicts {beyond}."
    elif rows and all(row["found"] is False for row in rows):
        yield f"In no layer does the distance between two numbers' states predict much of {beyond}."
    elif rows:
        yield f"These data cannot tell whether the states predict {beyond}."


def _people(row: dict[str, Any]) -> Iterator[str]:
    if row["rho"] is not None:
        text = f"Its margins correlate with {row['predictor']} at ρ = {_value(row, 'rho')}"
        yield f"{text}." if row["person_rho"] is None else f"{text} ({of_one_person(row)})."


def faint_choices(con: DuckDBPyConnection) -> dict[tuple[str, str], str]:
    """By model and format, a caution if it would mostly say something that is no choice.

    Twins get none: random weights favour no choice, whatever the words.
    """
    query = """SELECT model, format, question, median(mass) AS usual FROM responses
               WHERE model NOT IN (SELECT model FROM models WHERE twin_of IS NOT NULL)
               GROUP BY ALL HAVING usual < ? ORDER BY ALL"""
    faint = defaultdict(list)
    for model, format, question, mass in con.execute(query, [LITTLE_MASS]).fetchall():
        share = "under 0.1%" if mass < 0.001 else f"{mass:.1%}"
        faint[model, format].append(f"{question} ({share})")
    return {
        key: f"the choices together hold little of the model's probability in {few(questions)}. It "
        "would rather say something else there, so accuracy and margin only rank what it was "
        "offered. Let the words before the blank call for a choice."
        for key, questions in faint.items()
    }


def faint_choices_by_model(con: DuckDBPyConnection) -> list[str]:
    cautions = faint_choices(con).items()
    return [f"Caution for {model} ({format}): {text}" for (model, format), text in cautions]
