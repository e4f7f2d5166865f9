"""What a question's prompts offer for copying: the choices in their text, and their variables."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from ..inference.frames import wordings

_Offer = tuple[str | None, float]  # a choice, if it is one, and its number or NaN
_NOTHING: _Offer = None, math.nan


@dataclass(frozen=True, eq=False)
class Offers:
    """Arrays with a row for each prompt, and a column for each place that one could copy.

    The first columns are the choices that stand in the text, in its order. The variables follow,
    as the text may spell them otherwise than the choices do.
    """

    numbers: np.ndarray  # NaN where there is none
    is_right: np.ndarray
    is_given: np.ndarray  # as the model's top choice
    is_written: np.ndarray  # one of the prompt's own choices, in its text
    wordings: np.ndarray
    choices_differ: bool  # between prompts

    @property
    def copying_is_the_task(self) -> bool:
        """As where the model must repeat the number."""
        return bool(self.is_right.all(axis=0).any())

    @property
    def copying_pays(self) -> bool:
        """Some place that the model copies at times is right at times."""
        return bool((self.is_given.any(axis=0) & self.is_right.any(axis=0)).any())

    @cached_property
    def to_pick_from(self) -> np.ndarray:
        """The written ones. A wording that offers only right answers leaves nothing to pick."""
        has_wrong = (self.is_written & ~self.is_right).any(axis=1)
        return self.is_written & np.isin(self.wordings, self.wordings[has_wrong])[:, None]

    def mean_pick(self, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """For each prompt, the mean value of what there is to pick from."""
        counts = self.to_pick_from.sum(axis=1)
        sums = np.where(self.to_pick_from, values, 0).sum(axis=1)
        return np.where(counts > 0, sums / counts.clip(min=1), otherwise)


def offers_of(prompts: pl.DataFrame) -> Offers:
    # A frame's prompts are read alike, so that a place is the same in all of them.
    stated = prompts["item", "choices", "choice_numbers"].unique(["item", "choices"])
    pooled = stated.explode("choices", "choice_numbers").unique(["item", "choices"])
    frames = {
        item: _reader(tuple(texts), tuple(values))
        for item, texts, values in pooled.sort("choices").group_by("item").all().rows()
    }
    written, named = [], []
    for item, text, number, variables in prompts["item", "text", "number", "variables"].rows():
        written.append(frames[item].find(text))
        # With variables, the number that a prompt is filed under may be a sum that it never shows.
        named.append([frames[item].match(value) for value in variables or [repr(number)]])
    texts, numbers = (
        np.hstack([_padded(written, part), _padded(named, part)]) for part in range(2)
    )

    def are_among(column: str) -> np.ndarray:
        rows = zip(texts, prompts[column].to_list(), strict=True)
        return np.array([[text in listed for text in own] for own, listed in rows])

    is_written = np.arange(texts.shape[1]) < np.array(list(map(len, written)))[:, None]
    choices_differ = stated["choices"].n_unique() > 1
    return Offers(
        numbers.astype(float),
        are_among("correct"),
        texts == prompts["top_choice"].to_numpy()[:, None],
        is_written & are_among("choices") if choices_differ else is_written,
        wordings(prompts["item"].to_numpy()),
        choices_differ,
    )


def _padded(offers: list[list[_Offer]], part: int) -> np.ndarray:
    cells = np.full((len(offers), max(map(len, offers))), _NOTHING[part], object)
    for row, own in zip(cells, offers, strict=True):
        row[: len(own)] = [offer[part] for offer in own]
    return cells


class _Reader:
    """Recognises one set of choices."""

    def __init__(self, texts: tuple[str, ...], numbers: tuple[float | None, ...]) -> None:
        offers = [(t, math.nan if n is None else n) for t, n in zip(texts, numbers, strict=True)]
        self._by_number = {number: text for text, number in offers}
        # A word may begin a sentence, but the letter A is not the article.
        self._by_text = {
            form: offer
            for offer in offers
            if len(offer[0]) > 1
            for form in (offer[0].lower(), offer[0].capitalize())
        } | {offer[0]: offer for offer in offers}
        longest_first = sorted(self._by_text, key=len, reverse=True)
        # Looking at the first character spares most places the trial of a thousand choices.
        firsts = re.escape("".join(sorted({text[0] for text in longest_first})))
        either = "|".join(map(_standing_alone, longest_first))
        self._pattern = re.compile(f"(?=[{firsts}])(?:{either})")

    def find(self, text: str) -> list[_Offer]:
        return [self._by_text[found] for found in self._pattern.findall(text)]

    def match(self, value: str) -> _Offer:
        """Of a variable, whose numbers are stored in digits."""
        try:
            number = float(Fraction(value))
        except (ValueError, ZeroDivisionError, OverflowError):
            return self._by_text.get(value, _NOTHING)
        return self._by_number.get(number), number


_reader = lru_cache(maxsize=16)(_Reader)


def _standing_alone(text: str) -> str:
    """A pattern that finds 1 neither in 21 nor in 1.5, and "one" not in "done".

    Scripts without capitals may have no spaces either, so their words are found anywhere.
    """
    before = r"(?<!\d)(?<!\d[.,])" if text[0].isdigit() or text[0] in "-−" else ""
    after = r"(?![.,]?\d)" if text[-1].isdigit() else ""
    before += r"(?<![^\W\d_])" * (text[0].lower() != text[0].upper())
    after += r"(?![^\W\d_])" * (text[-1].lower() != text[-1].upper())
    return before + re.escape(text) + after
