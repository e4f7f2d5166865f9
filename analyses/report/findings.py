"""The `claims` table in plain words."""

from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from ..projections.outline import Model
from ..projections.queries import fetch
from ..tables.verdicts import CLAIMS, NOT_SUPPORTED, SUPPORTED, UNDETERMINED, Claim


@dataclass(frozen=True)
class Finding:
    statement: str
    verdict: str
    evidence: str
    statistic: str  # the paper's own measure of the claim


def findings(con: DuckDBPyConnection, model: Model, format: str) -> list[Finding]:
    """One for each claim, at the layer that the model's figures show."""
    query = "SELECT * FROM claims WHERE model = ? AND layer = ? AND format = ?"
    rows = fetch(con, query, [model.name, model.layer, format]).fill_nan(None)
    by_claim = {row["claim"]: row for row in rows.iter_rows(named=True)}
    return [_finding(claim, by_claim.get(key)) for key, claim in CLAIMS.items()]


def tally(found: list[Finding]) -> str:
    """Such as "4 supported, 3 not supported"."""
    verdicts = [finding.verdict for finding in found]
    kinds = (SUPPORTED, NOT_SUPPORTED, UNDETERMINED)
    return ", ".join(f"{verdicts.count(kind)} {kind}" for kind in kinds if kind in verdicts)


def number_text(value: float | None) -> str:
    """Two decimals, or as many as it takes to show two digits of a small value."""
    if value is None:
        return "–"
    text = f"{value:.2f}" if abs(value) >= 0.095 or abs(value) < 5e-5 else f"{value:#.2g}"
    return "0.00" if float(text) == 0 else text.replace("-", "−")


def _finding(claim: Claim, row: dict[str, Any] | None) -> Finding:
    if row is None:
        return Finding(claim.statement, UNDETERMINED, "It was not judged for this design.", "")
    sentences = []
    if row["control"] is not None:
        sentence = f"The {claim.control} is {_with_interval(row, 'control')}"
        baseline = row["ceiling"] if row["null_control"] is None else row["null_control"]
        if baseline is not None:
            sentence += f", against {number_text(baseline)} {claim.baseline}"
        sentences.append(sentence + ("." if row["p"] is None else f" (p = {row['p']:.2g})."))
    if row["effect_size"] is not None:
        if row["effect_size"] != row["control"]:
            sentences.append(f"The {claim.effect_size} is {_with_interval(row, 'effect_size')}.")
        sentences.append(f"The claim needs {row['threshold']:g} or more.")
    if row["note"]:
        sentences.append(sentence_of(row["note"]))
    statistic = f"The paper's measure, the {claim.statistic}, is {number_text(row['statistic'])}."
    return Finding(
        claim.statement,
        row["verdict"],
        " ".join(sentences),
        "" if row["statistic"] is None else statistic,
    )


def sentence_of(note: str) -> str:
    return note[0].upper() + note[1:].removesuffix(".") + "."


def _with_interval(row: dict[str, Any], column: str) -> str:
    value, low, high = (number_text(row[f"{column}{end}"]) for end in ("", "_low", "_high"))
    return value if row[f"{column}_low"] is None else f"{value} [{low}, {high}]"
