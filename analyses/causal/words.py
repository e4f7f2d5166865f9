"""The answers and the causal claims in plain words, for the headline and the report."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from duckdb import CatalogException, DuckDBPyConnection

from ..claims.claim import CANNOT_TELL, DOES_NOT_APPLY, NOT_SUPPORTED, SUPPORTED, in_plain_words
from ..claims.numerals import beside, decimals, with_interval
from ..inference.outline import Model, read_models
from .behaviour import MOSTLY
from .claim import DAMAGE, FEW_PAIRS, LACKS_EDITS, OF_THE_TOKEN, ROUGH, CausalClaim
from .claims import CLAIMS
from .claims.swaps import NUMBER_IS_READ
from .guesses import CHOICES, IN_WORDS, SHUFFLED, accuracy_to_beat

Rows = Sequence[dict[str, Any]]

READ = NUMBER_IS_READ.name
_LITTLE = 0.25  # a recovery that is not supported may still be nearly a half
_OF_LITTLE = " But that is a share of what the edit {} does there, which is itself less than half."
_MOVED_ON = (
    "By layer {}, the number has moved on to other tokens: replacing the state at its own token "
    "there changes the answer little."
)
_CELL_REMARKS = {
    LACKS_EDITS.code: "run numgeom intervene",
    DAMAGE.code: "may be damage",
    FEW_PAIRS.code: "most answers do not follow",
    OF_THE_TOKEN.code: "no clear lead over the token's code",
    ROUGH.code: "only roughly, as a table can",
}


class Cell(NamedTuple):
    """One claim at one layer."""

    verdict: str
    size: str  # the effect size, with its interval
    ratio: str  # the two values that it is made of, if it is a ratio
    of_little: bool  # its divisor is small, so it says little about the model's answers


class ClaimByLayer(NamedTuple):
    statement: str
    measure: str  # what its effect size is, with the divisor
    cells: list[Cell]


class Outcome(NamedTuple):
    """One claim over all edited layers, but those where it is a share of little."""

    verdict: str
    layers: list[int]  # at which it is supported
    codes: list[str]  # that it is supported for or, if it is not supported, that were tried
    lacks_edits: bool = False  # and so cannot be told
    of_the_token: bool = False  # in some layer, it fails only as nonsense text does as well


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
    claims: dict[str, ClaimByLayer]
    outcomes: dict[str, Outcome]  # none unless it can do the question and was edited
    moved_on: int | None  # the first edited layer by which the number has left its token
    behaviour: dict[str, Any]  # its row of that table
    comparison: str = ""  # its effects, if the question compares two numbers

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.ability, self.comparison, self.use]))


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
        own = {name: [r for r in claims if r["claim"] == name] for name in CLAIMS}
        grid = {
            name: ClaimByLayer(c.statement, measure_of(c), [_cell(r, claims) for r in own[name]])
            for name, c in CLAIMS.items()
        }
        found.append(
            Account(
                model,
                question,
                format,
                _ability(row),
                " ".join(_by_layer(claims)),
                bool(edits),
                sorted({r["layer"] for r in claims}),
                grid,
                {name: _outcome(rows, claims) for name, rows in own.items() if rows},
                min(_moved_on(claims), default=None),
                row,
            )
        )
    return found


def measure_of(claim: CausalClaim) -> str:
    """What a claim's effect size is. Edits stand between backticks."""
    if claim.codes:
        return (
            "the best code's share of flipped answers, divided by that of the edit "
            f"`{claim.ceiling}`, after subtracting the null from both"
        )
    divisor = f", divided by that of `{claim.ceiling}`" if claim.ceiling else ""
    return f"the recovery of the edit `{claim.edit}`{divisor}"


def _has_left(layer: int, claims: Rows) -> bool:
    """Whether the whole state at the number's token moves the answer less than halfway."""
    reads = [r for r in claims if (r["claim"], r["layer"]) == (READ, layer)]
    return any(r["effect_size"] is not None and r["effect_size"] < r["threshold"] for r in reads)


def _is_of_little(row: dict[str, Any], claims: Rows) -> bool:
    if not CLAIMS[row["claim"]].ceiling or row["effect_size"] is None:
        return False
    return (row.get("ceiling") or 1) < row["threshold"] or _has_left(row["layer"], claims)


def _outcome(rows: Rows, claims: Rows) -> Outcome:
    applying = [row for row in rows if row["applicable"]]
    telling = [row for row in applying if not _is_of_little(row, claims)]
    if passed := [row for row in telling if row["verdict"] == SUPPORTED]:
        codes = dict.fromkeys(row["code"] for row in passed if row.get("code"))
        return Outcome(SUPPORTED, [row["layer"] for row in passed], list(codes))
    if telling and all(row["verdict"] == NOT_SUPPORTED for row in telling):
        tried = [c for row in telling for c in (row.get("codes_tried") or "").split(", ") if c]
        of_the_token = any(row.get("reason") == OF_THE_TOKEN.code for row in telling)
        return Outcome(NOT_SUPPORTED, [], tried, of_the_token=of_the_token)
    lacking = any(row.get("reason") == LACKS_EDITS.code for row in applying)
    return Outcome(CANNOT_TELL if applying else DOES_NOT_APPLY, [], [], lacking)


def _cell(row: dict[str, Any], claims: Rows) -> Cell:
    size = ratio = ""
    if row["effect_size"] is not None:
        size = with_interval(row, "effect_size", row["threshold"])
        if CLAIMS[row["claim"]].ceiling:
            ratio = f"{decimals(row['statistic'])} against {decimals(row['ceiling'])}"
    if row.get("reason") in _CELL_REMARKS:
        size += f" ({_CELL_REMARKS[row['reason']]})"
    elif row["verdict"] == SUPPORTED and row.get("code"):
        size += f" ({row['code']})"
    word = in_plain_words(row["verdict"], row["applicable"])
    return Cell(word, size.strip(), ratio, _is_of_little(row, claims))


def percent(share: float) -> str:
    """Only all is 100%."""
    return beside(100 * share, 100) + "%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def _ability(row: dict[str, Any]) -> str:
    graded = row.get("graded")  # a stored row may be of a release without it
    score = f"{percent(row['accuracy'])} {'exactly right' if graded else 'right'}"
    if row["accuracy_low"] is not None:
        score += f" [{percent(row['accuracy_low'])}, {percent(row['accuracy_high'])}]"
    opening = {
        True: "It can do this" if row["accuracy"] >= MOSTLY else "It beats chance, but often errs",
        False: "It cannot reliably do this",
        None: "The data cannot tell whether it can do this",
    }[row["can_do"]]
    luck = accuracy_to_beat(row)
    guess = IN_WORDS[row.get("guess") or (SHUFFLED if luck > row["chance"] else CHOICES)]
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
    if not claims:
        return
    yield f"Edits were tried at {layers_in_words(row['layer'] for row in claims)} only."
    lacking = [row for row in claims if row.get("reason") == LACKS_EDITS.code]
    gone = _moved_on(claims)
    for name, claim in CLAIMS.items():
        layers = defaultdict(list)
        for row in claims:
            if row["claim"] != name or not row["applicable"] or row in lacking:
                continue
            # A share of what little is left at the token would pass for a finding.
            if row["layer"] in gone or (claim.ceiling and _has_left(row["layer"], claims)):
                continue
            outcome = row["verdict"]
            if (more_exact := (outcome, row.get("reason", ""))) in claim.sentences:
                outcome = more_exact
            if outcome in claim.sentences:
                text = claim.sentences[outcome].format("{}", **row)
                if outcome == SUPPORTED and _is_of_little(row, claims):
                    text += _OF_LITTLE.format(claim.ceiling)
                layers[list(claim.sentences).index(outcome), text].append(row["layer"])
        yield from (text.format(layers_in_words(own)) for (_, text), own in sorted(layers.items()))
        if name == READ and gone:
            yield _MOVED_ON.format(min(gone))
    if lacking:
        names = ", ".join(dict.fromkeys(row["claim"] for row in lacking))
        where = layers_in_words(row["layer"] for row in lacking)
        yield LACKS_EDITS.sentence.format(claims=names, layers=where)


def _moved_on(claims: Rows) -> list[int]:
    """The last edited layers, at each of which little is left of a number that was read before."""
    reads = sorted((r for r in claims if r["claim"] == READ), key=lambda r: -r["layer"])
    if not any(row["verdict"] == SUPPORTED for row in reads):
        return []
    gone = takewhile(lambda r: r["verdict"] == NOT_SUPPORTED and r["effect_size"] < _LITTLE, reads)
    return [row["layer"] for row in gone]


def layers_in_words(layers: Iterable[int]) -> str:
    """Such as "layers 1, 4 and 7". Only layers that all follow each other become a range."""
    own = sorted(set(layers))
    return f"layer{'s' * (len(own) > 1)} {listed(runs_of(own))}"


def runs_of(layers: Sequence[int]) -> list[str]:
    """Such as "0–3" and "10"."""
    found = []
    for _, run in groupby(enumerate(layers), lambda pair: pair[1] - pair[0]):
        own = [str(layer) for _, layer in run]
        found += own if len(own) < 3 else [f"{own[0]}–{own[-1]}"]
    return found


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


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
    where = layers_in_words(row["layer"] for row in unread)
    how = "little" if sizes[-1] < _LITTLE else "only in part"
    return (
        f"by its paper layer, {model.paper_layer}, the answer depends {how} on the number's own "
        f"token in {questions} ({formats}). Replacing that token's whole state at {where} moves "
        f"the answer {moved} of the way. The model still uses the number, as it can do the "
        "question, but the geometry at that token and layer need not be what it uses."
    )
