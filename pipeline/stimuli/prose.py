"""What a sampler looks for in prose: stretches with no number, and natural uses of one."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

from .numerals import fold_words, number_words
from .pieces import DIGIT_WORD, SCALE_WORDS, Span, around, is_piece
from .targets import any_of, stands_alone

WINDOW = 7  # words

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[\"'“‘(]?[^\W\da-zß-ÿ])|\n")
# Signs that a number is part of a sum of money, a range, a formula, a citation or a decimal.
_MARKUP_BEFORE = re.compile(
    rf"(\S[(\"“]|[^\s(\"“‘'„«]|\d\s?[-–—/×x+:]\s|\b(minus|{DIGIT_WORD} point) )$"
)
_MARKUP_AFTER = re.compile(
    rf"[^\s.,;:!?)\"”’'»]|\s?[-–—/×x+:]\s?\d|\s\d|\s?%|\spoint\s{DIGIT_WORD}\b"
)
_PRONOUN_BEFORE = re.compile(r"\b(no|any|some|every|each|the|this|that|which|a|an) $", re.I)
_PRONOUN_AFTER = re.compile(r" (another|who|can|could|may|might|must|should|would)\b")

# The same signs in tokenized text, where spaces part them from the number, and an elision: d'un.
_SPACED_BEFORE = re.compile(r"(@[-.,]@ |[$£€¥#−±\[] |\w['’])$")
_SPACED_AFTER = re.compile(r" (@[-.,]@|['’]s\b|\])")
# Counting words that prose uses far more often as an article, or as another word altogether.
_OTHER_SENSES = {
    "az": "bir",
    "bg": "едно",
    "ca": "u un nou set deu",
    "da": "en et",
    "el": "ένα",
    "es": "uno",
    "fa": "یک نه",
    "fr": "un neuf",
    "hi": "एक",
    "hu": "egy hét",
    "it": "uno sei",
    "ja": "一",
    "nb": "en én et ett",
    "ne": "एक छ",
    "nl": "een",
    "nn": "ein éin eitt",
    "no": "en én et ett",
    "pt": "um",
    "sq": "një",
    "sv": "en ett",
    "tr": "bir yüz",
    "yue": "一",
    "zh": "一",
}


def sentences(text: str, split: Callable[[str], list[str]] = _SENTENCE_END.split) -> Iterator[str]:
    """Sentences, with single spaces between their words."""
    for piece in split(unicodedata.normalize("NFC", text)):
        if words := piece.split():
            yield " ".join(words)


def numberless_segments(sentence: str, language: str) -> Iterator[list[str]]:
    run: list[str] = []
    for word in sentence.split():
        run = [] if _holds_number(word, language) else [*run, word]
        if len(run) == WINDOW:
            yield run
            run = []


def _holds_number(word: str, language: str) -> bool:
    known = number_words(language)
    return any(map(str.isnumeric, word)) or any(
        piece in known or piece.removesuffix("s") in SCALE_WORDS
        for piece in re.findall(r"\w+", fold_words(word))
    )


def use_pattern(forms: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{any_of(forms)})(?!\w)")


def natural_uses(sentence: str, pattern: re.Pattern[str], language: str) -> Iterator[Span]:
    """Where a number is used as a number. It is not the first word, and has six words beside it."""
    if sentence.count(" ") + 1 < WINDOW:
        return
    for match in pattern.finditer(sentence):
        before, after = around(sentence, match.span())
        pronoun = match[0] == "one" and (
            _PRONOUN_BEFORE.search(before) or _PRONOUN_AFTER.match(after)
        )
        if (
            sentence.index(" ") < match.start()
            and stands_alone(sentence, match.span(), language)
            and not (pronoun or _MARKUP_BEFORE.search(before[-20:]) or _MARKUP_AFTER.match(after))
        ):
            yield match.span()


def other_senses(language: str) -> list[str]:
    return _OTHER_SENSES.get(language.split("_")[0], "").split()


def is_fragment(before: str, after: str, forms: Iterable[str], language: str) -> bool:
    """Whether a number in any of these forms would be a piece of something longer here."""
    before, after = before[-40:], after[:40]
    return bool(_SPACED_BEFORE.search(before) or _SPACED_AFTER.match(after)) or any(
        is_piece(before + form + after, (len(before), len(before) + len(form)), language)
        for form in forms
    )


def window(sentence: str, span: Span, chance: float) -> tuple[str, str]:
    """The text before and after a use, in a window of seven words placed by `chance` (0 to 1).

    The target is never first, where causal models have outlying activations.
    """
    *before, prefix = sentence[: span[0]].split(" ")
    suffix, *after = sentence[span[1] :].split(" ")
    most = min(len(before), WINDOW - 1)
    least = min(most, max(1, WINDOW - 1 - len(after)))
    count = least + int(chance * (most - least + 1))
    return " ".join([*before[-count:], prefix]), " ".join([suffix, *after[: WINDOW - 1 - count]])
