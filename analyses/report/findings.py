"""The `claims` table in plain words."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from ..claims.claim import (
    CANNOT_TELL,
    DOES_NOT_APPLY,
    NOT_SUPPORTED,
    SUPPORTED,
    Claim,
    in_plain_words,
)
from ..claims.paper import CLAIMS
from ..inference.outline import Model
from ..measures.permutation import ALPHA


@dataclass(frozen=True)
class Finding:
    statement: str
    verdict: str
    evidence: str
    statistic: str  # the paper's own measure of the claim


def findings(con: DuckDBPyConnection, model: Model, format: str) -> list[Finding]:
    """One for each claim, at the layer that the model's figures show."""
    query = "SELECT * FROM claims WHERE model = ? AND layer = ? AND format = ?"
    rows = con.sql(query, params=[model.name, model.layer, format]).pl().fill_nan(None)
    by_claim = {row["claim"]: row for row in rows.iter_rows(named=True)}
    query = """SELECT claim FROM claims WHERE list_contains(?::VARCHAR[], model)
               AND layer = ? AND format = ? AND verdict = ?"""
    untrained = con.sql(query, params=[model.twins, model.layer, format, SUPPORTED]).pl()["claim"]
    return [_finding(claim, by_claim.get(key), key in untrained) for key, claim in CLAIMS.items()]


def training_rows(training: pl.DataFrame, model: Model, format: str) -> list[list[str]]:
    """The claim, the outcome, both effect sizes, and their difference with its interval."""
    return [
        [CLAIMS[row["claim"]].statement, row["outcome"]]
        + [
            "–" if row[column] is None else text(row, column)
            for column, text in (
                ("effect_size", _plain),
                ("baseline_effect_size", _plain),
                ("difference", _with_interval),
            )
        ]
        for row in training.filter(model=model.name, format=format).to_dicts()
    ]


def _plain(row: dict[str, Any], column: str) -> str:
    return _two_decimals(row[column])


def tally(found: list[Finding]) -> str:
    """Such as "4 supported, 3 not supported"."""
    verdicts = [finding.verdict for finding in found]
    kinds = (SUPPORTED, NOT_SUPPORTED, CANNOT_TELL, DOES_NOT_APPLY)
    counts = [f"{verdicts.count(kind)} {kind}" for kind in kinds if kind in verdicts]
    said = ", ".join(counts)
    return said.replace("does not", "do not") if verdicts.count(DOES_NOT_APPLY) > 1 else said


def _two_decimals(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def _statistic(claim: Claim, value: float | None) -> str:
    if value is None:
        return ""
    # Disparities are too small for two decimals.
    text = f"{value:#.2g}" if 0 < value < 0.095 else _two_decimals(value)
    if claim.statistic.startswith("angle"):
        text = f"{value:.1f}°"
    return f"The paper's measure, the {claim.statistic}, is {text} here."


def _finding(claim: Claim, row: dict[str, Any] | None, holds_in_twin: bool) -> Finding:
    if row is None:
        return Finding(claim.statement, CANNOT_TELL, "It was not judged for this design.", "")
    sentences = []
    if row["control"] is not None:
        sentence = f"The {claim.control} is {_with_interval(row, 'control')}"
        baseline = row["ceiling"] if row["null_control"] is None else row["null_control"]
        if baseline is not None:
            sentence += f", against {_two_decimals(baseline)} {claim.baseline}"
        sentences.append(sentence + ("." if row["p"] is None else f" (p = {row['p']:.2g})."))
    if row["effect_size"] is not None:
        if row["effect_size"] != row["control"]:
            sentences.append(f"The {claim.effect_size} is {_with_interval(row, 'effect_size')}.")
        if row["effect_size_min"] != row["effect_size_max"] and not row["tasks_disagree"]:
            low, high = (_two_decimals(row[f"effect_size_{end}"]) for end in ("min", "max"))
            sentences.append(f"Over tasks it runs from {low} to {high}.")
        test = "" if row["p"] is None else f", with p\u00a0≤\u00a0{ALPHA}"
        sentences.append(f"The claim needs {row['threshold']:g} or more{test}.")
    if row["note"]:
        sentences.append(row["note"][0].upper() + row["note"][1:] + ".")
    if holds_in_twin and row["verdict"] == SUPPORTED:
        sentences.append("A twin with random weights passes too, so passing needs no training.")
    statistic = _statistic(claim, row["statistic"])
    return Finding(
        claim.statement,
        in_plain_words(row["verdict"], row["applicable"]),
        " ".join(sentences),
        statistic,
    )


def _with_interval(row: dict[str, Any], column: str) -> str:
    value, low, high = (row[f"{column}{end}"] for end in ("", "_low", "_high"))
    interval = "" if None in (low, high) else f" [{_two_decimals(low)},\u00a0{_two_decimals(high)}]"
    return _two_decimals(value) + interval
