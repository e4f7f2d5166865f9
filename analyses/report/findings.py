"""The tables `claims` and `contrasts` in plain words."""

import re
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
    in_plain_words,
    verdict,
)
from ..claims.geometry.paper import CLAIMS
from ..claims.numerals import beside, decimals, p_value, with_interval
from ..inference.cautions import KINDS
from ..inference.rows import NOTE_SEPARATOR
from ..measures.permutation import ALPHA

Row = dict[str, Any]

OVERVIEW_FIGURE = "claims"  # shows every claim, also one that has no effect size
_SHIFT = "a plain shift"  # begins a note
_CAUTIONS = {kind.note for kind in KINDS.values()}


@dataclass(frozen=True)
class Finding:
    name: str
    statement: str
    verdict: str
    plain: str
    figure: str = OVERVIEW_FIGURE
    size: str = ""  # the effect size against its threshold
    training: Row | None = None  # its contrast with the twins, in words
    evidence: str = ""
    statistic: str = ""  # the paper's own measure of the claim


def findings(
    claims: Sequence[Row], twins: Sequence[Row] = (), training: Sequence[Row] = ()
) -> list[Finding]:
    """One for each claim, from the rows of one model, layer and format, and of its twins."""
    rows, contrasts = ({row["claim"]: row for row in table} for table in (claims, training))
    return [
        _finding(claim, rows, [r for r in twins if r["claim"] == name], contrasts.get(name))
        if name in rows
        else Finding(name, claim.statement, CANNOT_TELL, "It was not judged for this design.")
        for name, claim in CLAIMS.items()
    ]


def tally(found: list[Finding]) -> str:
    """Such as "4 supported, 3 not supported"."""
    verdicts = [finding.verdict for finding in found]
    kinds = (SUPPORTED, NOT_SUPPORTED, CANNOT_TELL, DOES_NOT_APPLY)
    counts = [f"{verdicts.count(kind)} {kind}" for kind in kinds if kind in verdicts]
    said = ", ".join(counts)
    return said.replace("does not", "do not") if verdicts.count(DOES_NOT_APPLY) > 1 else said


def sentence(text: str) -> str:
    return text[0].upper() + text[1:] + "." * (not text.endswith("."))


def _finding(claim: Claim, rows: dict[str, Row], twins: list[Row], contrast: Row | None) -> Finding:
    row, size = rows[claim.name], ""
    if row["effect_size"] is not None:
        effect = with_interval(row, "effect_size", row["threshold"])
        size = f"Effect {effect}, needs {row['threshold']:g}."
    plain = [_meaning(claim, row, rows.get(claim.rests_on or ""))]
    if row["tasks_disagree"]:
        plain.append("That is a mean, and the tasks disagree.")
    if row["verdict"] == SUPPORTED and _SHIFT in (row["note"] or ""):
        plain.append("But so does a plain shift, with no map.")
    passing = sum(twin["verdict"] == SUPPORTED for twin in twins)
    if passing and row["verdict"] == SUPPORTED:
        who = "Its twin" if len(twins) == 1 else f"{passing} of its {len(twins)} twins"
        plain.append(f"{who} with random weights pass{'es' * (passing == 1)} too.")
    return Finding(
        claim.name,
        claim.statement,
        in_plain_words(row["verdict"], row["applicable"]),
        " ".join(plain),
        OVERVIEW_FIGURE if row["control"] is None else claim.figure,
        size,
        contrast and _training(contrast),
        _evidence(claim, row),
        _statistic(claim, row["statistic"]),
    )


def _meaning(claim: Claim, row: Row, premise: Row | None) -> str:
    """The stock sentences speak of the effect size, so they serve only where that decided."""
    if row["effect_size"] is None:
        if row["verdict"] == NOT_SUPPORTED:
            return sentence(_reason(row))
        opening = "It could not be measured" if row["applicable"] else "This design cannot test it"
        return f"{opening}: {re.sub('^needs', 'it needs', _reason(row))}."
    low, high = (
        row["effect_size"] if row[end] is None else row[end]
        for end in ("effect_size_low", "effect_size_high")
    )
    by_size = verdict(row["effect_size"], (low, high), row["threshold"], None)
    if by_size == row["verdict"]:
        unsure = "The effect may lie on either side of the threshold, depending on the wording."
        return {SUPPORTED: claim.holds, NOT_SUPPORTED: claim.fails, UNDETERMINED: unsure}[by_size]
    if premise and by_size != NOT_SUPPORTED and premise["verdict"] != SUPPORTED:
        return "Only a line can be compressed, and the numbers are not shown to lie in order."
    if by_size == SUPPORTED and row["verdict"] == UNDETERMINED:
        if row["p"] is None:
            return "The effect is large enough, but it was not tested against shuffled numbers."
        return f"The effect is large enough, but it may be luck ({p_value(row['p'])})."
    return sentence(_reason(row))


def _reason(row: Row) -> str:
    """A rule that decides, or stops the measuring, leaves the last note before the cautions."""
    notes = (row["note"] or "no reason is recorded").split(NOTE_SEPARATOR)
    return ([note for note in notes if note not in _CAUTIONS] or notes)[-1]


def _training(row: Row) -> Row:
    return {
        "outcome": row["outcome"],
        "trained": decimals(row["effect_size"]),
        "twins": "undefined" if (size := row["baseline_effect_size"]) is None else decimals(size),
        "difference": with_interval(row, "difference", 0),
    }


def _statistic(claim: Claim, value: float | None) -> str:
    if value is None:
        return ""
    # Disparities are too small for two decimals.
    text = f"{value:#.2g}" if 0 < value < 0.095 else decimals(value)
    if claim.statistic.startswith("angle"):
        text = f"{value:.1f}°"
    return f"The paper's measure, the {claim.statistic}, is {text} here."


def _evidence(claim: Claim, row: Row) -> str:
    sentences, threshold = [], row["threshold"]
    own_size = row["effect_size"] == row["control"]
    if row["control"] is not None:
        control = with_interval(row, "control", threshold if own_size else None)
        text = f"The {claim.control} is {control}"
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
            over = "pairs of tasks" if claim.evidence.needs.startswith("two") else "tasks"
            sentences.append(f"Over {over} it runs from {low} to {high}")
        test = "" if row["p"] is None else f", with p\u00a0≤\u00a0{ALPHA}"
        sentences.append(f"The claim needs {threshold:g} or more{test}")
    if row["note"]:
        sentences.append(f"Note: {row['note']}")
    return " ".join(map(sentence, sentences))
