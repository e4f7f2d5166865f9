"""The tokens of each choice in the finished text: the prompt, with the choice in its blank."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from .tokens import Pieces, Splitter

Ids = tuple[int, ...]

# Tokens before the blank that are split again for each choice; more only if these do not suffice.
_WINDOWS = (3, 24)
_WINDOW_AFTER = 4
_REMEMBERED_CHOICES = 100_000


class Gap(NamedTuple):
    """A text with a blank."""

    head: str
    tail: str
    choices: tuple[str, ...]
    mark_stop: int  # in the head; 0 if the mark is not there
    mark_start: int | None  # in the tail


class Filled(NamedTuple):
    context: Pieces  # what all choices share before the blank
    choices: list[Ids]  # the tokens that are scored
    endings: list[Pieces]  # those after them, with their places in the tail
    apart: list[str]  # choices whose tokens are not those of their finished text
    corrected: bool  # whether numgeom 0.2.0 scored other tokens


class Filler:
    """Its time goes with the tokens that are scored, and not with the prompt times its choices."""

    def __init__(self, splitter: Splitter) -> None:
        self.splitter = splitter
        self._known: dict[Gap, tuple[Filled, Pieces]] = {}

    def whole(self, gap: Gap) -> Filled:
        return _fill(self.splitter, gap)[0]

    def up_to_ending(self, gap: Gap) -> Filled:
        """For a causal model: only the first token of each ending is sure to be there.

        The choices are put in a window of the text. That serves if the window gives the first
        choice the whole text's tokens, from one that no choice changes.
        """
        head, first = gap.head, gap.head + gap.choices[0]
        [full] = self.splitter.split([first + gap.tail])
        blank = _tokens_before(full, head)
        after = _first_from(full, len(first)) + _WINDOW_AFTER
        tail = (
            gap.tail[: full.offsets[after][1] - len(first)] if after < len(full.ids) else gap.tail
        )
        for width in (width for width in _WINDOWS if width < blank):
            left, anchor = full.offsets[blank - width - 1][1], blank - width * 2 // 3
            window = Gap(head[left:], tail, gap.choices, max(0, gap.mark_stop - left), None)
            if window not in self._known:
                if len(self._known) * len(gap.choices) > _REMEMBERED_CHOICES:
                    self._known.clear()
                self._known[window] = _fill(self.splitter, window)
            filled, own = self._known[window]
            context, wanted = filled.context.shifted(left), full.ids[anchor : after - 1]
            if full.offsets[anchor] in context.offsets:
                place = context.offsets.index(full.offsets[anchor])
                if own.ids[place : place + len(wanted)] == wanted:
                    return filled._replace(context=full.cut(0, anchor).then(context.cut(place)))
        return self.whole(gap._replace(tail=tail))


def _fill(splitter: Splitter, gap: Gap) -> tuple[Filled, Pieces]:
    """Also gives the first choice's own tokens."""
    head, tail = gap.head, gap.tail
    bare = head.rstrip(" ")  # the space before the blank belongs to the choice
    before, *own = splitter.split([bare, *(head + choice + tail for choice in gap.choices)])
    stops = [len(head) + len(choice) for choice in gap.choices]
    shared, reach = _shared(own, head), _reach(own, stops)
    keeps = [pieces.ids[: len(before.ids)] == before.ids for pieces in own]
    # In "17___" the 17 is given. Where some choices leave its token as it is, all must follow it.
    continues = head[-1:].isdigit() and any(keeps) and not all(keeps)
    takes_mark = any(start < gap.mark_stop for p in own for start, _ in p.offsets[shared:][:1])
    cut_before = continues or takes_mark
    cut_after = gap.mark_start is not None and reach > gap.mark_start
    used, corrected = list(own), False
    for index, (choice, stop) in enumerate(zip(gap.choices, stops, strict=True)):
        if cut_after or (cut_before and not keeps[index]):
            text = head + choice + tail
            used[index] = _apart(splitter, text, own[index], before, len(bare), stop, cut_before)
            corrected |= used[index].ids != _as_in_0_2(splitter, text, before, len(bare), stop)
    if cut_before or cut_after:
        shared, reach = len(before.ids) if cut_before else _shared(used, head), _reach(used, stops)
    ends = [_first_from(pieces, stop + reach) for pieces, stop in zip(used, stops, strict=True)]
    context = used[0].cut(0, shared)
    filled = Filled(
        context,
        [tuple(pieces.ids[shared:end]) for pieces, end in zip(used, ends, strict=True)],
        [p.cut(end).shifted(-stop) for p, end, stop in zip(used, ends, stops, strict=True)],
        [choice for choice, a, b in zip(gap.choices, own, used, strict=True) if a.ids != b.ids],
        corrected or reach > 0 or context.ids != before.ids,
    )
    return filled, own[0]


def _apart(
    splitter: Splitter, text: str, own: Pieces, before: Pieces, start: int, stop: int, cut: bool
) -> Pieces:
    """The text's tokens, with one ending after the choice. If `cut`, they begin with `before`."""
    [front] = splitter.split([text[:stop]])
    if cut and front.ids[: len(before.ids)] != before.ids:
        front = before.then(splitter.continuation(text, start, stop))
    later = _first_from(own, stop)
    rest = splitter.continuation(text, stop, max(stop, own.offsets[later - 1][1]))
    return front.then(rest).then(own.cut(later))


def _as_in_0_2(splitter: Splitter, text: str, before: Pieces, start: int, stop: int) -> list[int]:
    """There, a choice or a tail that changed the earlier tokens was split as a text of its own."""
    ids = before.ids
    for begin, end in ((start, stop), (stop, len(text))):
        together, alone = (pieces.ids for pieces in splitter.split([text[:end], text[begin:end]]))
        ids = together if together[: len(ids)] == ids else ids + alone
    return ids


def _tokens_before(pieces: Pieces, head: str) -> int:
    """How many hold nothing of the choice, to which the space before the blank belongs."""
    bare = len(head.rstrip(" "))
    return len([*takewhile(lambda span: span[0] < bare and span[1] <= len(head), pieces.offsets)])


def _shared(texts: Sequence[Pieces], head: str) -> int:
    """How many tokens before the blank all the texts have in common."""
    pairs = zip(min(p.ids for p in texts), max(p.ids for p in texts), strict=False)
    common = len([*takewhile(lambda pair: pair[0] == pair[1], pairs)])
    return min(common, _tokens_before(texts[0], head))


def _reach(texts: Sequence[Pieces], stops: Sequence[int]) -> int:
    """The first place in the tail where a token ends in every text. All are scored up to there."""
    reach = 0
    while further := max(
        max(0, pieces.offsets[later - 1][1] - stop - reach) if later else 0
        for pieces, stop in zip(texts, stops, strict=True)
        for later in [_first_from(pieces, stop + reach)]
    ):
        reach += further
    return reach


def _first_from(pieces: Pieces, place: int) -> int:
    """The index of the first token that begins at a place in the text, or after it."""
    return bisect_left(pieces.offsets, place, key=lambda span: span[0])
