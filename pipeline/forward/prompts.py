"""The token sequences that score a prompt's choices, in a causal or a masked model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...analyses.inference.cautions import KINDS
from ..messages import counted, refuse_if_any, series
from ..stimuli.questions import Prompt
from .blanks import Filled, Filler, Gap, Ids
from .tokens import Splitter, target_tokens

_APART = (
    "some choices are split from the text that they touch, so their tokens are not those of the "
    "finished text. The blank continues a number there, or touches the mark."
)


class Slot(NamedTuple):
    """A place where the model predicts a token of some choices."""

    sequence: int
    position: int
    tokens: np.ndarray
    choices: np.ndarray  # whose score each token's log-probability adds to


@dataclass(frozen=True, eq=False)
class Encoded:
    sequences: list[Ids]
    marks: list[range]  # in each sequence
    slots: list[Slot]
    n_choices: int
    # What stands in the blank of each sequence of a masked model, whose mark sees it. None in a
    # causal model, where the mark has the same state in every sequence.
    fills: list[Ids] | None
    corrected: bool = False  # whether numgeom 0.2.0 scored other tokens

    def lines_up_with(self, other: "Encoded") -> bool:
        """Whether each marked token has its counterpart in the other."""
        return len(self.marks[0]) == len(other.marks[0]) and self.fills == other.fills

    def computed_tokens(self) -> int:
        """Those that an edit can reach."""
        if self.fills is not None:
            return sum(map(len, self.sequences))
        return self.slots[0].position - self.marks[0].start + len(self.slots)

    def held_states(self, edits: int) -> int:
        """At most, in one layer: those of its tokens, and one for each token under each edit."""
        before = self.marks[0].start if self.fills is None else 0
        return before + (1 + edits) * self.computed_tokens()


class _CannotAskError(Exception):
    """The prompt is sound, but not for this kind of model."""


def encode_prompts(
    model: str, splitter: Splitter, prompts: Sequence[Prompt], *, causal: bool
) -> tuple[dict[Prompt, Encoded], list[str]]:
    """The prompts of the questions that the model can be asked, and notices.

    Refuses with every prompt that cannot be read.
    """
    encoded: dict[Prompt, Encoded] = {}
    left_out: dict[str, str] = {}
    faults: dict[tuple[str, str, str], str] = {}  # the first of each kind in a question
    cautions: dict[str, list[str]] = {}
    filler = Filler(splitter)
    for prompt in prompts:
        if prompt.question in left_out:
            continue
        try:
            blank = _Blank(filler, prompt, causal)
            tokens = _causal(blank) if causal else _masked(blank)
            splitter.check_length(max(map(len, tokens.sequences)))
            splitter.check_embedded(
                [*map(max, tokens.sequences), *(s.tokens.max() for s in tokens.slots)]
            )
            encoded[prompt] = tokens
            for caution, detail in blank.cautions.items():
                cautions.setdefault(caution, []).append(repr(prompt.marked[:100]) + detail)
        except _CannotAskError as error:
            left_out[prompt.question] = f"{prompt.marked!r} {error}"
        except ValueError as error:
            key = (prompt.question, prompt.format, str(error))
            faults.setdefault(key, f"{prompt}: {prompt.marked[:100]!r} {error}")
    refuse_if_any(f"{model} cannot read these questions:", list(faults.values()))
    notices = [f"{model}: question {name} is left out, as {why}." for name, why in left_out.items()]
    notices += [
        f"{model}: in {counted(len(texts), 'prompt')}, such as {texts[0]}, {caution}"
        for caution, texts in cautions.items()
    ]
    notices += splitter.system_notices()
    if splitter.has_template and not splitter.chat and any(prompt.reply for prompt in prompts):
        notices.append(
            f"{model} has a chat template, which is not used: each reply follows its prompt as "
            'plain text. To use it, write models = [{ source = "...", chat = true }] in a study.'
        )
    return {p: tokens for p, tokens in encoded.items() if p.question not in left_out}, notices


class Placed(NamedTuple):
    """A prompt as the model gets it."""

    text: str
    span: tuple[int, int]
    blank: tuple[int, int]


def place(splitter: Splitter, prompt: Prompt) -> Placed:
    if not splitter.chat:
        return Placed(prompt.text, prompt.span, prompt.blank)
    if prompt.reply is None:
        raise _CannotAskError(
            "has its blank in the user's turn, where a chat model writes nothing; give the "
            'question a `reply` that holds the blank, such as "The answer is ___."'
        )
    reply = len(prompt.text) - len(prompt.reply)
    text, (user, model) = splitter.wrap(prompt.text[: reply - 1], prompt.reply)

    def moved(span: tuple[int, int]) -> tuple[int, int]:
        by = user if span[0] < reply else model - reply
        return span[0] + by, span[1] + by

    return Placed(text, moved(prompt.span), moved(prompt.blank))


class _Blank:
    """The tokens before a prompt's blank, those of each choice in it, and what to say of them."""

    def __init__(self, filler: Filler, prompt: Prompt, causal: bool) -> None:
        self.splitter, self.prompt = filler.splitter, prompt
        text, self.span, (start, self.stop) = place(self.splitter, prompt)
        self.is_mark_after = after = self.span[0] > start
        if after and causal:
            raise _CannotAskError(
                "has its mark after the blank, where a causal model cannot see it"
            )
        texts = tuple(choice.text for choice in prompt.choices)
        mark = (0, self.span[0] - self.stop) if after else (self.span[1], None)
        gap = Gap(text[:start], text[self.stop :], texts, *mark)
        self.filled: Filled = filler.up_to_ending(gap) if causal else filler.whole(gap)
        self.context = (*self.splitter.before, *self.filled.context.ids)
        self.choices = self.filled.choices
        self._check_choices()
        self.cautions: dict[str, str] = {}  # each with what to add to its example
        if spelled := self.splitter.caution("\n".join([prompt.text, *texts])):
            self.cautions[spelled] = ""
        if apart := self.filled.apart:
            self.cautions[_APART] = f" with {series(map(repr, apart), 3)}"

    def _check_choices(self) -> None:
        seen: dict[Ids, str] = {}
        for (text, _), ids in zip(self.prompt.choices, self.choices, strict=True):
            if not ids or self.splitter.unknown in ids:
                raise ValueError(
                    f"has the choice '{text}', which the tokenizer drops or does not know; "
                    "write it another way"
                )
            if (other := seen.setdefault(ids, text)) != text:
                raise ValueError(
                    f"has the choices '{other}' and '{text}', with the same tokens; keep one"
                )

    def mark_before(self) -> range:
        start, stop = target_tokens(self.span, self.filled.context, self.splitter)
        return range(len(self.splitter.before) + start, len(self.splitter.before) + stop)

    def mark_after(self, choice: int) -> range:
        """Among the tokens after that choice."""
        span = self.span[0] - self.stop, self.span[1] - self.stop
        return range(*target_tokens(span, self.filled.endings[choice], self.splitter))


def _causal(blank: _Blank) -> Encoded:
    prompt, context, choices, mark = blank.prompt, blank.context, blank.choices, blank.mark_before()
    if pair := _beginning(prompt, choices):
        endings = [tuple(ending.ids[:1]) for ending in blank.filled.endings]
        if not all(endings):
            raise _CannotAskError(
                f"ends at its blank, so nothing shows whether an answer {pair[0]} goes on to "
                f"{pair[1]}; put a full stop after the blank"
            )
        choices = [choice + ending for choice, ending in zip(choices, endings, strict=True)]
        if pair := _beginning(prompt, choices):
            caution = (
                f"the score of {pair[0]} includes that of {pair[1]}, which begins with it and "
                "the token after the blank. Put a word after the blank."
            )
            blank.cautions[caution] = ""
    if mark.start == 0:
        blank.cautions["{0.note}. {0.remedy}.".format(KINDS["first_token"])] = ""
    sequences: list[Ids] = []
    homes: dict[Ids, tuple[int, int]] = {}  # for each beginning of a choice: where it is read
    for choice in sorted(choices, key=len, reverse=True):  # a long one serves its beginnings too
        if choice[:-1] not in homes:
            for length in range(len(choice)):
                homes.setdefault(choice[:length], (len(sequences), len(context) + length - 1))
            sequences.append(context + choice[:-1])
    terms = [[(homes[c[:k]], token) for k, token in enumerate(c)] for c in choices]
    marks = [mark] * len(sequences)
    return Encoded(sequences, marks, _slots(terms), len(choices), None, blank.filled.corrected)


def _beginning(prompt: Prompt, choices: Sequence[Ids]) -> tuple[str, str] | None:
    """Two choices of which the first one's tokens begin the other's."""
    ordered = sorted(zip(choices, (f"'{choice.text}'" for choice in prompt.choices), strict=True))
    return next(((a, b) for (x, a), (y, b) in pairwise(ordered) if y[: len(x)] == x), None)


def _masked(blank: _Blank) -> Encoded:
    """One mask for each token of a choice, filled from left to right."""
    splitter, context = blank.splitter, blank.context
    assert splitter.mask is not None
    before = None if blank.is_mark_after else blank.mark_before()
    places: dict[Ids, int] = {}
    marks, fills = [], []
    terms: list[list[tuple[tuple[int, int], int]]] = [[] for _ in blank.choices]
    # Spans are fitted to the first sequence, which has the fewest masks and none filled.
    for index in sorted(range(len(terms)), key=lambda index: len(blank.choices[index])):
        choice, ending = blank.choices[index], blank.filled.endings[index].ids
        mark = before or blank.mark_after(index)
        for known, token in enumerate(choice):
            fill = (*choice[:known], *[splitter.mask] * (len(choice) - known))
            sequence = (*context, *fill, *ending, *splitter.after)
            if places.setdefault(sequence, len(places)) == len(fills):
                shift = 0 if before else len(context) + len(fill)
                fills.append(fill)
                marks.append(range(shift + mark.start, shift + mark.stop))
            terms[index].append(((places[sequence], len(context) + known), token))
    if len(set(map(len, marks))) > 1:
        raise ValueError("has a mark whose tokens change with the choice; put a space between them")
    return Encoded(list(places), marks, _slots(terms), len(terms), fills, blank.filled.corrected)


def _slots(terms: Sequence[Sequence[tuple[tuple[int, int], int]]]) -> list[Slot]:
    """From each choice's tokens, each with its sequence and position."""
    grouped: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for choice, tokens in enumerate(terms):
        for place, token in tokens:
            grouped.setdefault(place, []).append((token, choice))
    return [Slot(*place, *np.array(pairs).T) for place, pairs in sorted(grouped.items())]
