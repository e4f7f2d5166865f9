"""The token sequences that score a prompt's choices, in a causal or a masked model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding

from ...analyses.inference.cautions import KINDS
from ..messages import counted, refuse_if_any
from ..stimuli.questions import Prompt
from .tokens import Splitter, target_tokens

Ids = tuple[int, ...]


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
    for prompt in prompts:
        if prompt.question in left_out:
            continue
        try:
            found: list[str] = []
            tokens = _causal(splitter, prompt, found) if causal else _masked(splitter, prompt)
            if splitter.max_tokens and (n := max(map(len, tokens.sequences))) > splitter.max_tokens:
                raise ValueError(
                    f"needs {n:,} tokens, past the model's limit of {splitter.max_tokens:,}; "
                    "shorten it"
                )
            splitter.check_embedded(
                [*map(max, tokens.sequences), *(s.tokens.max() for s in tokens.slots)]
            )
            encoded[prompt] = tokens
            for caution in found:
                cautions.setdefault(caution, []).append(prompt.marked)
        except _CannotAskError as error:
            left_out[prompt.question] = f"{prompt.marked!r} {error}"
        except ValueError as error:
            key = (prompt.question, prompt.format, str(error))
            faults.setdefault(key, f"{prompt}: {prompt.marked[:100]!r} {error}")
    refuse_if_any(f"{model} cannot read these questions:", list(faults.values()))
    notices = [f"{model}: question {name} is left out, as {why}." for name, why in left_out.items()]
    notices += [
        f"{model}: in {counted(len(texts), 'prompt')}, such as {texts[0][:100]!r}, {caution}"
        for caution, texts in cautions.items()
    ]
    return {p: tokens for p, tokens in encoded.items() if p.question not in left_out}, notices


class _Blank:
    """The tokens before a prompt's blank, and those of each choice in it."""

    def __init__(self, splitter: Splitter, prompt: Prompt) -> None:
        self.splitter, self.prompt = splitter, prompt
        self.head, self.tail = prompt.text[: prompt.blank[0]], prompt.text[prompt.blank[1] :]
        bare = self.head.rstrip(" ")  # the space before the blank belongs to the choice
        self.before = self._encode([bare])[0]
        ids = self.before.ids
        together = self._encode([self.head + choice.text for choice in prompt.choices])
        self.choices: list[Ids] = []
        for choice, encoding in zip(prompt.choices, together, strict=True):
            own = encoding.ids[len(ids) :]
            if encoding.ids[: len(ids)] != ids:  # " 17" and "00" gave " 1700"
                own = self._encode([self.head[len(bare) :] + choice.text])[0].ids
            self.choices.append(tuple(own))
        self._check_choices()

    def _encode(self, texts: list[str]) -> list[Encoding]:
        return self.splitter.text.encode_batch(texts, add_special_tokens=False)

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
        start, stop = target_tokens(self.prompt.span, self.before, self.splitter)
        return range(len(self.splitter.before) + start, len(self.splitter.before) + stop)

    def endings(self) -> list[tuple[Ids, range | None]]:
        """The tokens after each choice, and which of them are marked, if any."""
        texts = [self.head + choice.text + self.tail for choice in self.prompt.choices]
        start, stop = (place - self.prompt.blank[1] for place in self.prompt.span)
        endings = []
        for text, choice, encoding in zip(texts, self.choices, self._encode(texts), strict=True):
            known, shift = [*self.before.ids, *choice], len(text) - len(self.tail)
            if encoding.ids[: len(known)] != known:
                encoding, known, shift = self._encode([self.tail])[0], [], 0
            marked = None
            if start >= 0:
                first, last = target_tokens((start + shift, stop + shift), encoding, self.splitter)
                marked = range(first - len(known), last - len(known))
            endings.append((tuple(encoding.ids[len(known) :]), marked))
        return endings


def _causal(splitter: Splitter, prompt: Prompt, cautions: list[str]) -> Encoded:
    if prompt.span[0] > prompt.blank[0]:
        raise _CannotAskError("has its mark after the blank, where a causal model cannot see it")
    blank = _Blank(splitter, prompt)
    context, choices, mark = (
        (*splitter.before, *blank.before.ids),
        blank.choices,
        blank.mark_before(),
    )
    if pair := _beginning(prompt, choices):
        endings = [ids[:1] for ids, _ in blank.endings()]
        if not all(endings):
            raise _CannotAskError(
                f"ends at its blank, so nothing shows whether an answer {pair[0]} goes on to "
                f"{pair[1]}; put a full stop after the blank"
            )
        choices = [choice + ending for choice, ending in zip(choices, endings, strict=True)]
        if pair := _beginning(prompt, choices):
            cautions.append(
                f"the score of {pair[0]} includes that of {pair[1]}, which begins with it and "
                "the token after the blank. Put a word after the blank."
            )
    if mark.start == 0:
        cautions.append("{0.note}. {0.remedy}.".format(KINDS["first_token"]))
    sequences: list[Ids] = []
    homes: dict[Ids, tuple[int, int]] = {}  # for each beginning of a choice: where it is read
    for choice in sorted(choices, key=len, reverse=True):  # a long one serves its beginnings too
        if choice[:-1] not in homes:
            for length in range(len(choice)):
                homes.setdefault(choice[:length], (len(sequences), len(context) + length - 1))
            sequences.append(context + choice[:-1])
    terms = [[(homes[c[:k]], token) for k, token in enumerate(c)] for c in choices]
    return Encoded(sequences, [mark] * len(sequences), _slots(terms), len(choices), None)


def _beginning(prompt: Prompt, choices: Sequence[Ids]) -> tuple[str, str] | None:
    """Two choices of which the first one's tokens begin the other's."""
    ordered = sorted(zip(choices, (f"'{choice.text}'" for choice in prompt.choices), strict=True))
    return next(((a, b) for (x, a), (y, b) in pairwise(ordered) if y[: len(x)] == x), None)


def _masked(splitter: Splitter, prompt: Prompt) -> Encoded:
    """One mask for each token of a choice, filled from left to right."""
    assert splitter.mask is not None
    blank = _Blank(splitter, prompt)
    context, endings = (*splitter.before, *blank.before.ids), blank.endings()
    places: dict[Ids, int] = {}
    marks, fills = [], []
    terms: list[list[tuple[tuple[int, int], int]]] = [[] for _ in blank.choices]
    # Spans are fitted to the first sequence, which has the fewest masks and none filled.
    for index in sorted(range(len(terms)), key=lambda index: len(blank.choices[index])):
        choice, (ending, marked) = blank.choices[index], endings[index]
        for known, token in enumerate(choice):
            fill = (*choice[:known], *[splitter.mask] * (len(choice) - known))
            sequence = (*context, *fill, *ending, *splitter.after)
            if places.setdefault(sequence, len(places)) == len(fills):
                shift = len(context) + len(fill)
                fills.append(fill)
                marks.append(
                    range(shift + marked.start, shift + marked.stop)
                    if marked
                    else blank.mark_before()
                )
            terms[index].append(((places[sequence], len(context) + known), token))
    if len(set(map(len, marks))) > 1:
        raise ValueError("has a mark whose tokens change with the choice; put a space between them")
    return Encoded(list(places), marks, _slots(terms), len(terms), fills)


def _slots(terms: Sequence[Sequence[tuple[tuple[int, int], int]]]) -> list[Slot]:
    """From each choice's tokens, each with its sequence and position."""
    grouped: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for choice, tokens in enumerate(terms):
        for place, token in tokens:
            grouped.setdefault(place, []).append((token, choice))
    return [Slot(*place, *np.array(pairs).T) for place, pairs in sorted(grouped.items())]
