"""The lines of the report's opening account, and how they name models and questions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..causal.words import Account, listed, percent
from ..claims.claim import BaseClaim
from ..glossary import names_of
from .findings import ClaimInWords
from .sheets import Sheet

Asked = tuple[Sheet, Account]

MOST_NAMED = 6  # models in a sentence, and sentences of one kind


class Said(NamedTuple):
    """A verdict, and whom it is for."""

    verdict: str
    who: str
    remark: str = ""


class Line(NamedTuple):
    text: str  # stored names stand between backticks
    verdicts: Sequence[Said] = ()  # on that text
    is_answer: bool = False
    is_caution: bool = False


@dataclass(frozen=True)
class Cast:
    """The models that the account speaks of, in one format."""

    sheets: Sequence[Sheet]
    noun: str = "models"

    def among(self, tested: Sequence[Sheet], noun: str = "tested models") -> "Cast":
        """So that "all but one" never makes an untested model seem to have failed."""
        kept = [sheet for sheet in self.sheets if any(sheet is own for own in tested)]
        return self if len(kept) == len(self.sheets) else Cast(kept, noun)

    @property
    def format(self) -> str:
        return self.sheets[0].format

    @cached_property
    def asked(self) -> list[Asked]:
        return [(sheet, account) for sheet in self.sheets for account in sheet.accounts]

    def who(self, sheets: Sequence[Sheet]) -> str:
        names = [*dict.fromkeys(sheet.model.name for sheet in sheets)]
        others = [sheet.model.name for sheet in self.sheets if sheet.model.name not in names]
        if not others and len(names) > 1:
            return f"both {self.noun}" if len(names) == 2 else f"all {len(names)} {self.noun}"
        if len(names) > 2 * len(others) + 1 and 0 < len(others) <= MOST_NAMED:
            return f"all {self.noun} but {listed(others)}"
        if len(names) > MOST_NAMED:
            names[MOST_NAMED - 1 :] = [f"{len(names) - MOST_NAMED + 1} more"]
        return listed(names)

    def who_in(self, some: Sequence[Asked]) -> str:
        """The models, each with its questions unless those are all that it was asked."""
        groups: dict[tuple[str, ...], list[Sheet]] = {}
        for sheet in self.sheets:
            if own := tuple(account.question for of, account in some if of is sheet):
                groups.setdefault(own if len(own) < len(sheet.accounts) else (), []).append(sheet)
        return "; ".join(
            self.who(sheets) + (f" ({', '.join(questions)})" if questions else "")
            for questions, sheets in groups.items()
        )


def said_once(cast: Cast, texts: Sequence[tuple]) -> Iterator[Line]:
    """Each text once, after its models. `texts` has a sheet, a text and maybe an account each."""
    groups: dict[str, list[tuple]] = {}
    for sheet, text, *account in texts:
        groups.setdefault(text, []).append((sheet, *account))
    most = MOST_NAMED + (len(groups) == MOST_NAMED + 1)  # a pointer to one more saves no line
    for text, own in list(groups.items())[:most]:
        who = cast.who_in(own) if len(own[0]) > 1 else cast.who([sheet for (sheet,) in own])
        yield Line(f"In {who}: {text[0].lower()}{text[1:]}")
    if rest := [row[0] for own in list(groups.values())[most:] for row in own]:
        yield Line(f"The findings below have more, for {cast.who(rest)}.")


def finding_of(sheet: Sheet, claim: str) -> ClaimInWords:
    return next(finding for finding in sheet.findings if finding.name == claim)


def outcomes_of(asked: Sequence[Asked], claim: str) -> dict[str, list[Asked]]:
    """By their verdict on a causal claim."""
    found: dict[str, list[Asked]] = {}
    for sheet, account in asked:
        if claim in account.outcomes:
            found.setdefault(account.outcomes[claim].verdict, []).append((sheet, account))
    return found


def meaning_of(claim: BaseClaim) -> str:
    """As a question, since it stands before its verdicts."""
    return names_of("claim").get(claim.name, claim.statement).removesuffix(".") + "?"


def at_some_layer(claim: BaseClaim) -> str:
    """A causal claim's question, with its rule: the atlas shows one layer, and may differ."""
    meaning = meaning_of(claim)
    return f"At some edited layer, {meaning[0].lower()}{meaning[1:]}"


def span(shares: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(map(percent, (min(shares), max(shares)))))
