"""Where models clearly differ. A verdict beside "cannot tell" is no difference."""

import math
from collections.abc import Iterator

from ..causal.claims import CLAIMS as CAUSAL_CLAIMS
from ..causal.words import READ, percent
from ..claims.claim import NOT_SUPPORTED, SUPPORTED
from ..claims.geometry import CLAIMS
from .lines import Asked, Cast, Line, Said, at_some_layer, finding_of, meaning_of, outcomes_of
from .sheets import Sheet

_SIDES = SUPPORTED, NOT_SUPPORTED
_MOST_CONTRASTS = 2


def differences(cast: Cast) -> Iterator[Line]:
    found = [*_of_verdicts(cast), *_of_codes(cast), *_of_answers(cast), *_of_sizes(cast)]
    yield from found or [
        Line("No clear difference was found, which does not show that none exists.")
    ]
    yield from _uncompared(cast)


def _of_verdicts(cast: Cast) -> Iterator[Line]:
    judged = _judged(cast).values()
    for name, claim in CLAIMS.items():
        found = {v: [s for s in judged if finding_of(s, name).verdict == v] for v in _SIDES}
        if all(found.values()):
            yield Line(meaning_of(claim), [Said(v, cast.who(own)) for v, own in found.items()])
    for name, causal in CAUSAL_CLAIMS.items():
        yield from _if_split(cast, at_some_layer(causal), outcomes_of(cast.asked, name))
    late: dict[str, list[Asked]] = {}
    for sheet, account in cast.asked:
        for layer, cell in zip(account.layers, account.claims[READ].cells, strict=True):
            if layer == sheet.model.paper_layer:
                late.setdefault(cell.verdict, []).append((sheet, account))
    yield from _if_split(
        cast, "At the paper layer, the answer follows the number's own token?", late
    )


def _if_split(cast: Cast, text: str, by_verdict: dict[str, list[Asked]]) -> Iterator[Line]:
    """For the questions on which the claim is supported in one model, and not in another."""
    sides = {verdict: by_verdict.get(verdict, []) for verdict in _SIDES}
    if split := set.intersection(*({a.question for _, a in own} for own in sides.values())):
        sides = {v: [(s, a) for s, a in own if a.question in split] for v, own in sides.items()}
        yield Line(text, [Said(verdict, cast.who_in(own)) for verdict, own in sides.items()])


def _of_codes(cast: Cast) -> Iterator[Line]:
    winners: dict[str, list] = {}
    for sheet in cast.sheets:
        if sheet.code and sheet.code.winner:
            winners.setdefault(sheet.code.winner, []).append(sheet)
    if len(winners) > 1:
        said = "; ".join(f"`{code}` in {cast.who(own)}" for code, own in winners.items())
        yield Line(f"Different codes win: {said}.")


def _of_answers(cast: Cast) -> Iterator[Line]:
    for question in dict.fromkeys(account.question for _, account in cast.asked):
        rows = [a.behaviour for _, a in cast.asked if a.question == question]
        rows = sorted(
            (r for r in rows if r["accuracy_low"] is not None), key=lambda r: r["accuracy"]
        )
        if rows and rows[-1]["accuracy_low"] > rows[0]["accuracy_high"]:
            best, worst = (f"{r['model']} ({percent(r['accuracy'])})" for r in (rows[-1], rows[0]))
            yield Line(f"In “{question}”, {best} is right clearly more often than {worst}.")


def _of_sizes(cast: Cast) -> Iterator[Line]:
    """For each claim, the largest contrast whose interval leaves out 0."""
    sheets, said = _judged(cast), []
    for name in CLAIMS:
        clear = [
            (difference, sheet.model.name, rival.name)
            for sheet in sheets.values()
            for rival in sheet.rivals
            if rival.name in sheets and (difference := rival.differences[name])
            if difference.is_clear and difference.value > 0
        ]
        said += [(*max(clear), name)] if clear else []
    for difference, larger, smaller, name in sorted(said, reverse=True)[:_MOST_CONTRASTS]:
        verdicts = {finding_of(sheets[model], name).verdict for model in (larger, smaller)}
        yield Line(
            f"For “{CLAIMS[name].statement.lower()}”, the effect size is larger in {larger} than "
            f"in {smaller}, by {difference.text}."
            + " The claim is supported in neither."
            * (SUPPORTED not in verdicts)
        )
    if said:
        yield Line("Only the largest contrasts are named, and are not corrected for their count.")


def _judged(cast: Cast) -> dict[str, Sheet]:
    return {sheet.model.name: sheet for sheet in cast.sheets if sheet.findings}


def _uncompared(cast: Cast) -> Iterator[Line]:
    """Silence on two models must not pass for their being alike."""
    sheets = _judged(cast)
    pairs = {
        frozenset((name, rival.name))
        for name, sheet in sheets.items()
        for rival in sheet.rivals
        if rival.name in sheets
    }
    if len(pairs) < (every := math.comb(len(sheets), 2)):
        in_all = frozenset.intersection(*pairs) if len(pairs) > 1 else ()
        each = "".join(f", each with {name}" for name in in_all)
        yield Line(f"Effect sizes were compared in only {len(pairs)} of {every} pairs{each}.")
