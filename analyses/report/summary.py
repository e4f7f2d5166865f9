"""The account with which the report opens: all models, in plain words.

It judges nothing. Each sentence repeats a verdict, for just the models that have it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..causal.behaviour import MOSTLY
from ..causal.claims import CLAIMS as CAUSAL_CLAIMS
from ..causal.guesses import accuracy_to_beat
from ..causal.words import READ, Account, layers_in_words, listed, runs_of
from ..claims.claim import CANNOT_TELL, DOES_NOT_APPLY, NOT_SUPPORTED, SUPPORTED
from ..claims.geometry import CLAIMS
from ..claims.geometry.shapes import ORDERED
from ..claims.training import ABOVE
from ..comparison.lineup import one_for_each_series
from ..glossary import names_of
from ..inference.cautions import few
from ..measures.contest import NO_CODE
from ..part_words import part_in_words
from .differences import differences
from .findings import sentence
from .lines import (
    Asked,
    Cast,
    Line,
    Said,
    at_some_layer,
    finding_of,
    meaning_of,
    outcomes_of,
    said_once,
    span,
)
from .sheets import UNLEARNED, Sheet, Support

_VERDICTS = SUPPORTED, NOT_SUPPORTED, CANNOT_TELL, DOES_NOT_APPLY
_MOST_WITH_LAYERS = 4  # models in a sentence
_NO_CODE = "none predicts a held-out number clearly better than the mean of the others does"

Examples = Mapping[tuple[str, str], str]  # a prompt, by question and format


class Summary(NamedTuple):
    format: str
    represents: list[Line]
    code: list[Line]
    use: list[Line]
    where: list[Line]
    differences: list[Line]  # none for one model
    trust: list[Line]


def summaries(by_model: Sequence[Sequence[Sheet]], examples: Examples) -> list[Summary]:
    """One for each format, from each model's sheets and a prompt of each question.

    A series stands by its last checkpoint.
    """
    shown, remarks = one_for_each_series([own[0].model for own in by_model], False)
    kept = [own for own in by_model if own[0].model in shown] or by_model
    casts = [Cast(sheets) for sheets in zip(*kept, strict=True)]
    return [
        Summary(
            cast.format,
            list(_represents(cast)),
            list(_code(cast)),
            list(_use(cast, casts, examples)),
            list(_where(cast)),
            list(differences(cast)) if len(kept) > 1 else [],
            [*_trust(cast, casts), *map(Line, remarks)],
        )
        for cast in casts
    ]


def _represents(cast: Cast) -> Iterator[Line]:
    if lacking := [s for s in cast.sheets if not s.findings]:
        yield Line(f"Not measured in {cast.who(lacking)}: no vectors are stored in this format.")
    if not (judged := [s for s in cast.sheets if s.findings]):
        return
    cast = cast.among(judged)
    words = {
        SUPPORTED: "Yes, in {}: near numbers have nearer vectors than far ones.",
        NOT_SUPPORTED: "Not by their order, in {}: near numbers have hardly nearer vectors than "
        "far ones, if at all.",
        CANNOT_TELL: "These data cannot tell whether numbers lie in order in {}.",
        DOES_NOT_APPLY: "This study cannot test whether numbers lie in order in {}.",
    }
    order = _by_verdict(judged, ORDERED.name)
    said = [words[verdict].format(cast.who(own)) for verdict, own in order.items()]
    said += _doubts_on(ORDERED.name, order.get(SUPPORTED, []), cast, with_twins=False)
    yield Line(" ".join([*said, *_learned(cast, order.get(SUPPORTED, []))]), is_answer=True)
    for name, claim in CLAIMS.items():
        found = _by_verdict(judged, name)
        if name != ORDERED.name and set(found) != {DOES_NOT_APPLY}:
            doubts = {SUPPORTED: " ".join(_doubts_on(name, found.get(SUPPORTED, []), cast))}
            verdicts = [
                Said(v, cast.who(own), doubts.get(v, _at_other_layers(name, own, cast)))
                for v, own in found.items()
            ]
            yield Line(meaning_of(claim), verdicts)


def _at_other_layers(claim: str, unsupported: Sequence[Sheet], cast: Cast) -> str:
    """One layer's verdict must not pass for the whole model's."""
    found = [(s, at) for s in unsupported for at in s.supported_at if at.claim == claim]

    def places(own: list[tuple[Sheet, Support]]) -> str:
        layers: dict[str, list[int]] = {}
        for sheet, support in own:
            layers.setdefault(sheet.model.name, []).append(support.layer)
        if len(layers) > _MOST_WITH_LAYERS:
            return f"{cast.who([sheet for sheet, _ in own])}, at one layer or more"
        return listed([f"{name} ({layers_in_words(at)})" for name, at in layers.items()])

    said = [f"At other layers, it is supported in {places(found)}."] if found else []
    for text in dict.fromkeys(text for _, support in found for text in support.doubts):
        own = [(sheet, support) for sheet, support in found if text in support.doubts]
        said.append(text if len(own) == len(found) else f"{text[:-1]}, in {places(own)}.")
    return " ".join(said)


def _by_verdict(sheets: Sequence[Sheet], claim: str) -> dict[str, list[Sheet]]:
    found = {v: [s for s in sheets if finding_of(s, claim).verdict == v] for v in _VERDICTS}
    return {verdict: own for verdict, own in found.items() if own}


def _learned(cast: Cast, ordered: list[Sheet]) -> Iterator[str]:
    def words(sheet: Sheet) -> str:
        if sheet.model.twin_of:
            return "The weights of {} are random, so this was not learned."
        if not sheet.n_twins:
            return "Whether it is learned is untested in {}: that takes a twin."
        training = finding_of(sheet, ORDERED.name).training
        if not training or training["outcome"] != ABOVE:
            return "In {}, it is not shown to be stronger than with random weights."
        if ORDERED.name in sheet.passed_by_twins:
            return "Training strengthens it in {}, but random weights give it too."
        return "It is learned: in {}, it is clearly stronger than with random weights."

    # What twins show comes before what is untested without one.
    for text in dict.fromkeys(map(words, sorted(ordered, key=lambda sheet: not sheet.n_twins))):
        yield text.format(cast.who([sheet for sheet in ordered if words(sheet) == text]))


def _doubts_on(
    claim: str, supported: list[Sheet], cast: Cast, with_twins: bool = True
) -> Iterator[str]:
    """What must go with a claim's support."""
    twinned = cast.among([sheet for sheet in cast.sheets if sheet.n_twins], "models with a twin")
    doubts: dict[str, list[Sheet]] = {}
    for sheet in supported:
        for text in finding_of(sheet, claim).doubts:
            doubts.setdefault(text, []).append(sheet)
        if with_twins and claim in sheet.passed_by_twins:
            doubts.setdefault(UNLEARNED, []).append(sheet)
    for text, own in doubts.items():
        who = (twinned if text == UNLEARNED else cast).who(own)
        yield text if own == supported else f"{text.removesuffix('.')} ({who})."


def _code(cast: Cast) -> Iterator[Line]:
    def words(sheet: Sheet) -> str:
        assert sheet.code
        winner, some_win, parts, also_in, before_context, why_none = sheet.code
        why = f" ({_NO_CODE if why_none == NO_CODE else why_none})" if why_none else ""
        text = f"no code is a clear winner{' in most tasks' * bool(some_win or why)}{why}."
        if winner:
            meaning = names_of("code")[winner].removesuffix(".")
            text = f"the code `{winner}` wins in most tasks ({meaning[0].lower()}{meaning[1:]})."
        if also_in:
            text += f" It also wins {listed(also_in)}."
        if parts:
            text += f" Parts found in most tasks: {listed([*map(part_in_words, parts)])}."
        if before_context:
            text += f" At layer 0, before any context, `{before_context}` wins."
        return text

    if not (tried := [sheet for sheet in cast.sheets if sheet.code]):
        yield Line("Not measured, as no vectors are stored in this format.")
    yield from said_once(cast.among(tried), [(sheet, words(sheet)) for sheet in tried])
    if untried := [*dict.fromkeys(code for sheet in tried for code in sheet.untried_codes)]:
        yield Line(f"There are too few numbers to try {listed([f'`{c}`' for c in untried])}.")


def _use(cast: Cast, casts: Sequence[Cast], examples: Examples) -> Iterator[Line]:
    if not cast.asked:
        elsewhere = [other.format for other in casts if other.asked]
        yield Line(
            f"Questions were asked only in the format {few(elsewhere)}: choose it in the bar."
            if elsewhere
            else "Not tested: no question was asked. A model can hold a code and never use it."
        )
        return
    able = [(sheet, account) for sheet, account in cast.asked if account.behaviour["can_do"]]
    tested = cast.among([sheet for sheet, account in able if account.outcomes])
    yield Line(" ".join(_is_used(cast, tested, able)), is_answer=True)
    for question in dict.fromkeys(account.question for _, account in cast.asked):
        own = [(sheet, account) for sheet, account in cast.asked if account.question == question]
        prompt = examples.get((question, cast.format))
        example = f", as in “{prompt}”" if prompt else ""
        yield Line(f"The question “{question}”{example}: {'; '.join(_abilities(cast, own))}.")
    yield from said_once(cast, [(s, a.comparison, a) for s, a in cast.asked if a.comparison])
    if unasked := [sheet for sheet in cast.sheets if not sheet.accounts]:
        yield Line(f"No question was put to {cast.who(unasked)}.")
    for name, claim in CAUSAL_CLAIMS.items():
        found = outcomes_of(able, name)
        if name != READ and set(found) - {DOES_NOT_APPLY}:
            verdicts = [
                Said(v, tested.who_in(found[v]), _remark(name, found[v], tested))
                for v in _VERDICTS
                if v in found
            ]
            yield Line(at_some_layer(claim), verdicts)


def _is_used(cast: Cast, tested: Cast, able: list[Asked]) -> Iterator[str]:
    words = {
        SUPPORTED: "Yes, in {}: at some layer, replace the number's state by that of another "
        "number, the donor, and the answer follows the donor. That alone does not show that the "
        "order is used.",
        NOT_SUPPORTED: "In {}, replacing the number's state moves the answer less than halfway at "
        "every layer tried.",
        CANNOT_TELL: "In {}, these data cannot tell whether the answer follows the number's state.",
        DOES_NOT_APPLY: "In {}, the edits cannot test it.",
    }
    found = outcomes_of(able, READ)
    yield from (words[v].format(tested.who_in(found[v])) for v in _VERDICTS if v in found)
    if unedited := [(sheet, account) for sheet, account in able if not account.edited]:
        yield f"The answers of {cast.who_in(unedited)} beat guessing, but no edits show how."
    if unable := [s for s in cast.sheets if s.accounts and all(s is not of for of, _ in able)]:
        yield f"Not shown in {cast.who(unable)}: that takes a question on which guessing is beaten."


def _remark(claim: str, alike: list[Asked], cast: Cast) -> str:
    """On models that have the same verdict."""
    outcomes = [account.outcomes[claim] for _, account in alike]
    if any(outcome.lacks_edits for outcome in outcomes):
        return "Some edits that it needs are not stored."
    if own := [asked for asked in alike if asked[1].outcomes[claim].of_the_token]:
        who = f" ({cast.who_in(own)})" * (len(own) < len(alike))
        return f"At some layer, those from nonsense text do move it, about as well or better{who}."
    if not (codes := [*dict.fromkeys(f"`{c}`" for outcome in outcomes for c in outcome.codes)]):
        return ""
    if outcomes[0].verdict == NOT_SUPPORTED:
        return f"Only {listed(codes)} were tried, and another code might pass."
    return f"The code is {' or '.join(codes)}."


def _abilities(cast: Cast, asked: list[Asked]) -> Iterator[str]:
    cast = cast.among([sheet for sheet, _ in asked])

    def words(account: Account) -> str:
        row = account.behaviour
        if row["can_do"] is None:
            return "the data cannot tell whether {} can do it"
        if not row["can_do"]:
            return "{} cannot reliably do it"
        if row.get("graded"):
            return "{} can do it only roughly"
        if row["accuracy"] < MOSTLY:
            return "{} can beat guessing, but with many errors"
        return "{} can get most answers right"

    for text in dict.fromkeys(words(account) for _, account in asked):
        sheets, accounts = zip(*((s, a) for s, a in asked if words(a) == text), strict=True)
        right = span([account.behaviour["accuracy"] for account in accounts])
        guess = span([accuracy_to_beat(account.behaviour) for account in accounts])
        yield f"{text.format(cast.who(sheets))} ({right} right, against {guess} for the best guess)"


def _where(cast: Cast) -> Iterator[Line]:
    def words(sheet: Sheet, account: Account) -> str:
        model, read = sheet.model, account.outcomes[READ].layers
        tried = f"tried: {listed(runs_of(account.layers))}"
        if not read:
            return f"the answer is not shown to follow the number's token at any layer ({tried})."
        text = f"the answer follows the number's own token at {layers_in_words(read)} "
        text += "(no other was tried)." if read == account.layers else f"({tried})."
        unused = f"the geometry above (layer {model.layer}) need not be what the model uses"
        if (gone := account.moved_on) is not None:
            text += f" By layer {gone}, replacing it does little: the number has moved on to "
            text += "other tokens"
            return text + f", so {unused}" * bool(sheet.findings and gone <= model.layer) + "."
        if sheet.findings and model.layer in {*account.layers} - {*read}:
            text += f" It does not clearly follow at layer {model.layer}, so {unused}."
        return text

    edited = [(s, words(s, a), a) for s, a in cast.asked if READ in a.outcomes]
    traced = [
        (sheet, story.text[0].lower() + story.text[1:], account)
        for sheet, account in cast.asked
        for story in sheet.stories
        if story.question == account.question
    ]
    yield from said_once(cast.among([sheet for sheet, *_ in edited]), edited)
    yield from said_once(cast, traced)
    if not (edited or traced):
        yield Line("Not tested: that takes edits or a trace, of a question that a model can do.")


def _trust(cast: Cast, casts: Sequence[Cast]) -> Iterator[Line]:
    for doubt in dict.fromkeys(doubt for sheet in cast.sheets for doubt in sheet.doubts):
        who = cast.who([sheet for sheet in cast.sheets if doubt in sheet.doubts])
        yield Line(sentence(f"Caution for {who}: {doubt}"), is_caution=True)
    judged = [sheet for sheet in cast.sheets if sheet.findings]
    if bare := [sheet for sheet in judged if sheet.without_interval]:
        text = (
            f"Some verdicts on {cast.who(bare)} have no interval, and may hold for one frame only."
        )
        yield Line(text, is_caution=True)
    text = "Results are for this study's numbers and frames, and for no other training run."
    if any(account.outcomes for _, account in cast.asked):
        text += " A claim on edits counts as supported if it is so at one of the layers tried."
    if judged:
        layers = {sheet.model.layer for sheet in judged}
        text += (
            f" The geometry is that of layer {min(layers)}"
            if len(layers) == 1
            else " The geometry is that of one layer in each model"
        )
        others = [sheet for sheet in judged if sheet.model.stand_in]
        text += (
            f", which is not the paper layer in {cast.who(others)}."
            if others
            else ", the paper layer: about three quarters deep, where Hu, Niu and Varma (2026) "
            "measured."
        )
    yield Line(text)
    for other in casts:
        changed = [
            one
            for one, two in zip(cast.sheets, other.sheets, strict=True)
            if _verdicts(one, two) != _verdicts(two, one)
        ]
        if changed:
            yield Line(
                f"In the format {other.format}, some verdicts differ for {cast.who(changed)}."
            )


def _verdicts(sheet: Sheet, other: Sheet) -> list:
    """Those of its verdicts that the other sheet has a counterpart of."""
    questions = {account.question for account in other.accounts}
    return [finding.verdict for finding in sheet.findings if other.findings] + [
        (account.behaviour["can_do"], [outcome.verdict for outcome in account.outcomes.values()])
        for account in sheet.accounts
        if account.question in questions
    ]
