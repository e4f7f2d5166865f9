"""The answers and the causal claims in plain words, for the headline and the report."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import CatalogException, DuckDBPyConnection

from ..claims.claim import NOT_SUPPORTED, SUPPORTED, in_plain_words
from ..claims.numerals import beside, with_interval
from ..inference.outline import Model, read_models
from .behaviour import MOSTLY
from .claim import DAMAGE, FEW_PAIRS, LACKS_EDITS, OF_THE_TOKEN, ROUGH
from .claims import CLAIMS
from .claims.swaps import NUMBER_IS_READ, STOPPED
from .guesses import IN_WORDS, accuracy_to_beat

Rows = Sequence[dict[str, Any]]

READ = NUMBER_IS_READ.name
_LITTLE = 0.25  # a recovery that is not supported may still be nearly a half
_OF_LITTLE = " But that is a share of what the edit {} does there, which is itself less than half."
_CELL_REMARKS = {
    LACKS_EDITS.code: "run numgeom intervene",
    DAMAGE.code: "may be damage",
    FEW_PAIRS.code: "most answers do not follow",
    OF_THE_TOKEN.code: "no clear lead over the token's code",
    ROUGH.code: "only roughly, as a table can",
}


@dataclass(frozen=True)
class Account:
    """Of one model on one question in one format."""

    model: str
    question: str
    format: str
    ability: str
    use: str  # what the edits show, if the model can do it
    edited: bool
    layers: list[int]
    # For each claim: its statement, and at each layer its verdict and effect, with interval.
    claims: list[tuple[str, list[tuple[str, str]]]]

    @property
    def text(self) -> str:
        return f"{self.ability} {self.use}".strip()


def rows_by(con: DuckDBPyConnection, table: str, *keys: str) -> dict[tuple, list[dict[str, Any]]]:
    """A table's rows under their keys. Those of answers are missing where nothing was asked."""
    found = defaultdict(list)
    try:
        rows = con.table(table).pl().fill_nan(None).to_dicts()
    except CatalogException:
        rows = []
    for row in rows:
        found[tuple(row[key] for key in keys)].append(row)
    return found


def accounts(con: DuckDBPyConnection) -> list[Account]:
    found, keys = [], ("model", "question", "format")
    judged = rows_by(con, "causal_claims", *keys)
    for (model, question, format), (row,) in rows_by(con, "behaviour", *keys).items():
        edits = judged[model, question, format]
        claims = edits if row["can_do"] else []
        grid = [
            (claim.statement, [_cell(row) for row in claims if row["claim"] == name])
            for name, claim in CLAIMS.items()
        ]
        use, layers = " ".join(_by_layer(claims)), sorted({row["layer"] for row in claims})
        found.append(
            Account(model, question, format, _ability(row), use, bool(edits), layers, grid)
        )
    return found


def _cell(row: dict[str, Any]) -> tuple[str, str]:
    size = "" if row["effect_size"] is None else with_interval(row, "effect_size", row["threshold"])
    if row.get("reason") in _CELL_REMARKS:
        size += f" ({_CELL_REMARKS[row['reason']]})"
    elif row["verdict"] == SUPPORTED and row.get("code"):
        size += f" ({row['code']})"
    return in_plain_words(row["verdict"], row["applicable"]), size.strip()


def _percent(share: float) -> str:
    """Only all is 100%."""
    return beside(100 * share, 100) + "%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def _ability(row: dict[str, Any]) -> str:
    graded = row.get("graded")  # a stored row may be of a release without it
    score = f"{_percent(row['accuracy'])} {'exactly right' if graded else 'right'}"
    if row["accuracy_low"] is not None:
        score += f" [{_percent(row['accuracy_low'])}, {_percent(row['accuracy_high'])}]"
    opening = {
        True: "It can do this" if row["accuracy"] >= MOSTLY else "It beats chance, but often errs",
        False: "It cannot reliably do this",
        None: "The data cannot tell whether it can do this",
    }[row["can_do"]]
    luck, guess = accuracy_to_beat(row), IN_WORDS.get(row.get("guess", ""), "guessing")
    text = f"{opening}: {score}, against {luck:.0%} for {guess}."
    if graded:
        is_near = row["error"] <= row["baseline_error"] / 2
        opening = "It can do this roughly" if is_near else "It beats guessing, but is often far off"
        text = (
            f"{opening}: {score}, and its expected answer is off by "
            f"{_amount(row['error'])} on average, against {_amount(row['baseline_error'])} for "
            f"{IN_WORDS[row['error_guess']]} (correlation with the right answer: "
            f"{row['correlation']:.2f})."
        )
    if (
        row["can_do"] is False
        and row["accuracy"] - 0.05 > luck >= (row["accuracy_low"] or 0) - 1e-9
    ):
        text += " The interval reaches down to that."
    return text + (f" Note: {row['note']}." if row["note"] else "")


def _amount(error: float) -> str:
    return f"{error:,.0f}" if error >= 10 else f"{error:.2g}"


def _by_layer(claims: Rows) -> Iterable[str]:
    lacking = [row for row in claims if row.get("reason") == LACKS_EDITS.code]
    for name, claim in CLAIMS.items():
        layers = defaultdict(list)
        for row in claims:
            if row["claim"] == name and row["applicable"] and row not in lacking:
                outcome = STOPPED if _has_stopped(row, claims) else row["verdict"]
                if (more_exact := (outcome, row.get("reason", ""))) in claim.sentences:
                    outcome = more_exact
                if outcome in claim.sentences:
                    place = list(claim.sentences).index(outcome)
                    text = claim.sentences[outcome].format("{}", **row)
                    if outcome == SUPPORTED and (row.get("ceiling") or 1) < claim.threshold:
                        text += _OF_LITTLE.format(claim.ceiling)
                    layers[place, text].append(row["layer"])
        yield from (text.format(_layers(own)) for (_, text), own in sorted(layers.items()))
    if lacking:
        names = ", ".join(dict.fromkeys(row["claim"] for row in lacking))
        yield LACKS_EDITS.sentence.format(claims=names, layers=_layers(r["layer"] for r in lacking))


def _has_stopped(row: dict[str, Any], claims: Rows) -> bool:
    """Only a model that read the number before, and does not later, has stopped."""
    read = [r["layer"] for r in claims if (r["claim"], r["verdict"]) == (READ, SUPPORTED)]
    unread = (row["claim"], row["verdict"]) == (READ, NOT_SUPPORTED)
    return unread and row["effect_size"] < _LITTLE and bool(read) and row["layer"] > max(read)


def _layers(layers: Iterable[int]) -> str:
    *first, last = map(str, sorted(set(layers)))
    return f"layers {', '.join(first)} and {last}" if first else f"layer {last}"


def unread_paper_layers(con: DuckDBPyConnection) -> list[str]:
    claims = rows_by(con, "causal_claims", "model")
    return [
        f"Caution for {model.name}: {text}"
        for model in read_models(con, also_asked=True)
        if (text := unread_paper_layer(model, claims[model.name,]))
    ]


def unread_paper_layer(model: Model, claims: Rows) -> str | None:
    """A caution, if the model's answers no longer follow the number's state by its paper layer."""
    nearest = {
        (row["question"], row["format"]): row
        for row in sorted(claims, key=lambda row: row["layer"])
        if row["claim"] == READ and row["effect_size"] is not None
        if row["layer"] <= (model.paper_layer or 0)
    }
    if not (unread := [row for row in nearest.values() if row["verdict"] == NOT_SUPPORTED]):
        return None
    sizes = sorted(row["effect_size"] for row in unread)
    moved = " to ".join(dict.fromkeys(f"{size:z.0%}" for size in (sizes[0], sizes[-1])))
    questions, formats = (
        ", ".join(sorted({row[key] for row in unread})) for key in ("question", "format")
    )
    how = "has largely stopped reading" if sizes[-1] < _LITTLE else "at most partly reads"
    return (
        f"by its paper layer, {model.paper_layer}, it {how} the number in {questions} "
        f"({formats}). Replacing the number's whole state at "
        f"{_layers(row['layer'] for row in unread)} moves the answer {moved} of the way, so the "
        "geometry there need not be what the model uses."
    )
