"""The tables `claims` and `contrasts` in plain words."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..claims.claim import (
    CANNOT_TELL,
    DOES_NOT_APPLY,
    NOT_SUPPORTED,
    SUPPORTED,
    UNDETERMINED,
    Claim,
    PaperStatistic,
    in_plain_words,
    verdict,
)
from ..claims.geometry import CLAIMS
from ..claims.numerals import beside, decimals, p_value, with_interval
from ..measures.permutation import ALPHA

Values = dict[str, Any]  # of one row, by column

OVERVIEW_FIGURE = "claims"  # shows every claim, also one that has no effect size


@dataclass(frozen=True)
class ClaimInWords:
    name: str
    statement: str
    verdict: str
    plain: str
    figure: str = OVERVIEW_FIGURE
    size: str = ""  # the effect size against its threshold
    training: Values | None = None  # its contrast with the twins, in words
    evidence: str = ""
    statistic: str = ""  # the paper's own measure of the claim
    doubts: Sequence[str] = ()  # those of its sentences that qualify the verdict


def findings(
    claims: Sequence[Values], twins: Sequence[Values] = (), training: Sequence[Values] = ()
) -> list[ClaimInWords]:
    """One for each claim, from the rows of one model, layer and format, and of its twins.

    The rows in `claims` also have the columns of the record `claim_effects`.
    """
    rows, contrasts = ({row["claim"]: row for row in table} for table in (claims, training))
    return [
        _finding(claim, rows[name], [r for r in twins if r["claim"] == name], contrasts.get(name))
        if name in rows
        else ClaimInWords(name, claim.statement, CANNOT_TELL, "It was not judged for this study.")
        for name, claim in CLAIMS.items()
    ]


def tally(found: list[ClaimInWords]) -> str:
    """Such as "4 supported, 3 not supported"."""
    verdicts = [finding.verdict for finding in found]
    kinds = (SUPPORTED, NOT_SUPPORTED, CANNOT_TELL, DOES_NOT_APPLY)
    counts = [f"{verdicts.count(kind)} {kind}" for kind in kinds if kind in verdicts]
    said = ", ".join(counts)
    return said.replace("does not", "do not") if verdicts.count(DOES_NOT_APPLY) > 1 else said


def sentence(text: str) -> str:
    return text[0].upper() + text[1:] + "." * (not text.endswith("."))


def doubts_on(claim: Claim, row: Values) -> list[str]:
    """The sentences that qualify its verdict."""
    doubts = ["The effect is a mean, and the tasks disagree."] * bool(row["tasks_disagree"])
    if row["verdict"] == SUPPORTED and row.get("caveat"):
        doubts.append(_worded(claim, row["caveat"]))
    return doubts


def _finding(
    claim: Claim, row: Values, twins: list[Values], contrast: Values | None
) -> ClaimInWords:
    size = ""
    if row["effect_size"] is not None:
        effect = with_interval(row, "effect_size", row["threshold"])
        size = f"Effect size {effect}, needs {row['threshold']:g}."
    doubts = doubts_on(claim, row)
    plain = [_meaning(claim, row), *doubts]
    plain += [claim.sentence(*remark) for remark in json.loads(row.get("remarks") or "[]")]
    passing = sum(twin["verdict"] == SUPPORTED for twin in twins)
    if passing and row["verdict"] == SUPPORTED:
        who = "Its twin" if len(twins) == 1 else f"{passing} of its {len(twins)} twins"
        plain.append(f"{who} with random weights pass{'es' * (passing == 1)} too.")
    return ClaimInWords(
        claim.name,
        claim.statement,
        in_plain_words(row["verdict"], row["applicable"]),
        " ".join(plain),
        OVERVIEW_FIGURE if row["control"] is None else claim.figure,
        size,
        contrast and _training(contrast),
        _evidence(claim, row),
        _statistic(claim.paper, row["statistic"]),
        doubts,
    )


def _meaning(claim: Claim, row: Values) -> str:
    """The stock sentences speak of the effect size, so they serve only where that decided."""
    if row["effect_size"] is None:
        return _worded(claim, row.get("reason"))
    low, high = (
        row["effect_size"] if row[end] is None else row[end]
        for end in ("effect_size_low", "effect_size_high")
    )
    by_size = verdict(row["effect_size"], (low, high), row["threshold"], None)
    if by_size == row["verdict"]:
        unsure = "The effect size may lie on either side of the threshold, depending on the frames."
        return {SUPPORTED: claim.holds, NOT_SUPPORTED: claim.fails, UNDETERMINED: unsure}[by_size]
    if row.get("reason") or (by_size, row["verdict"]) != (SUPPORTED, UNDETERMINED):
        return _worded(claim, row.get("reason"))
    if row["p"] is None:
        return "The effect is large enough, but it was not tested against shuffled numbers."
    return f"The effect is large enough, but it may be luck ({p_value(row['p'])})."


def _worded(claim: Claim, stored: str | None) -> str:
    """The sentence for a reason, which is stored as its code and its details."""
    if stored is None:
        return "No reason is recorded."
    return claim.sentence(*json.loads(stored))


def _training(row: Values) -> Values:
    return {
        "outcome": row["outcome"],
        "trained": decimals(row["effect_size"]),
        "twins": "undefined" if (size := row["baseline_effect_size"]) is None else decimals(size),
        "difference": with_interval(row, "difference", 0),
    }


def _statistic(paper: PaperStatistic | None, value: float | None) -> str:
    if paper is None or value is None:
        return ""
    # Disparities are too small for two decimals.
    text = f"{value:#.2g}" if 0 < value < 0.095 else decimals(value)
    if paper.in_degrees:
        text = f"{value:.1f}°"
    return f"The paper's measure, the {paper.words}, is {text} here."


def _evidence(claim: Claim, row: Values) -> str:
    sentences, threshold = [], row["threshold"]
    sizes = row["effect_size"], row["control"]
    own_size = None not in sizes and math.isclose(*sizes, abs_tol=1e-12)
    if row["control"] is not None:
        measured = with_interval(row, "control", threshold if own_size else None)
        text = f"The {claim.measure} is {measured}"
        baseline = row["ceiling"] if row["null_control"] is None else row["null_control"]
        if baseline is not None:
            text += f", against {decimals(baseline)} {claim.baseline}"
        sentences.append(text + ("" if row["p"] is None else f" ({p_value(row['p'])})"))
    if row["effect_size"] is not None:
        if not own_size:
            effect = with_interval(row, "effect_size", threshold)
            sentences.append(f"The {claim.effect_size} is {effect}")
        if row["effect_size_min"] != row["effect_size_max"] and not row["tasks_disagree"]:
            low, high = (beside(row[f"effect_size_{end}"], threshold) for end in ("min", "max"))
            sentences.append(f"Over {claim.evidence.plural} it runs from {low} to {high}")
        if row["without_one_low"] is not None:
            low, high = (beside(row[f"without_one_{end}"], threshold) for end in ("low", "high"))
            sentences.append(f"With one number left out, it runs from {low} to {high}")
        test = "" if row["p"] is None else f", with p\u00a0≤\u00a0{ALPHA}"
        sentences.append(f"The claim needs {threshold:g} or more{test}")
    if row["note"]:
        sentences.append(f"Note: {row['note']}")
    return " ".join(map(sentence, sentences))
