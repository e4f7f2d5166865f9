"""Whether a span is only a piece: of a longer number, or of a word."""

import re
import unicodedata
from functools import cache

from .numerals import fold_words, number_words, spellings

Span = tuple[int, int]

# Scripts that put no spaces between words, as ranges for a character class.
HAN_AND_KANA = "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
UNSPACED = HAN_AND_KANA + "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer
# English words for large numbers. `number_words` lacks them, or has only "one hundred".
SCALE_WORDS = frozenset(["hundred", "thousand", "million", "billion", "trillion", "dozen"])

_REACH = 60  # characters on each side
_NUMERAL = "[〇零一二两兩三四五六七八九十廿百千万萬亿億兆]"
# Tokenized corpora put spaces inside a number, and WikiText writes 4,200 as 4 @,@ 200.
_IN_DIGITS = re.compile(
    r"(?:\d+(?:\.\d+)? ?(?:[百千万萬亿億兆십백천만억]|สิบ|ร้อย|พัน|หมื่น|แสน|ล้าน)+)+\d*"
    r"|(?<![\d,])\d{1,3}(?:(?:[,.'’，٬ \xa0\u2007-\u200a\u202f]| @?,@? )\d{3})+(?!\d)(?:[.,]\d+)?"
    r"|(?<!\d)(?<!\d,)\d+(?:[.,．٫/⁄]| @?\.@? | ⁄ )\d+(?!,?\d)"
    r"|\d+(?: ?[¼-¾⅐-⅞]| \d[/⁄]\d)|\d+(?:\.\d+)?(?:[eE][+−-]?| ?\^ ?[+−-]? ?)\d+"
    rf"|{_NUMERAL}+(?:(?:点|分[之の]){_NUMERAL}+)?|\d+分[之の]\d+|\d+"
)
DIGIT_WORD = "(?:zero|one|two|three|four|five|six|seven|eight|nine)"
_ENGLISH_BEFORE = re.compile(rf"\b{DIGIT_WORD} point \Z", re.I)
_ENGLISH_AFTER = re.compile(
    rf" point {DIGIT_WORD}\b| and an? (?:half|quarter|third)\b"
    r"|[ -](?:third|fourth|fifth|sixth|seventh|eighth|ninth|tenth)(?:s\b| of\b)"
    r"|[ -](?:half|quarters?) of\b|-(?:half|third|quarters?)\b",
    re.I,
)
_WORD = r"[^\s\d.,;:!?()\"“”‐‑-]+"
_GAP = r"(?: |[‐‑-]| @?-@? )"
_WORDS_BEFORE = re.compile(rf"(?:({_WORD}){_GAP})?({_WORD}){_GAP}\Z")
_WORDS_AFTER = re.compile(rf"{_GAP}({_WORD})(?:{_GAP}({_WORD}))?")
_LETTER = re.compile(rf"(?![{UNSPACED}가-힣])[^\W\d_]")


def around(text: str, span: Span, reach: int = 40) -> tuple[str, str]:
    """The characters before the span and after it."""
    return text[max(0, span[0] - reach) : span[0]], text[span[1] : span[1] + reach]


def is_piece(text: str, span: Span, language: str) -> bool:
    """Of a longer number, such as the 3 of 3,500, 3 million or 三十, or the six of twenty-six."""
    before, after = around(text, span, _REACH)
    target = text[slice(*span)]
    if len(target) > _REACH:
        return False
    start, stop = len(before), len(before) + len(target)
    for match in _IN_DIGITS.finditer(before + target + after):
        if match.start() <= start and stop <= match.end() and len(match[0]) > len(target):
            return True
    words, scales = number_words(language), _scale_words(language)
    folded = fold_words(target)
    if not (target[-1:].isdigit() or folded in words or folded in scales):
        return False
    if _ENGLISH_BEFORE.search(before) or _ENGLISH_AFTER.match(after):
        return True
    earlier, later = _words(_WORDS_BEFORE.search(before)), _words(_WORDS_AFTER.match(after))
    if scales.intersection(later[:1]):
        return True
    if scales.intersection(earlier[-2:-1] if earlier[-1:] == ["and"] else earlier[-1:]):
        return not target[0].isdigit()
    phrases = [[*earlier[-n:], folded] for n in (1, 2)] + [[folded, *later[:n]] for n in (1, 2)]
    # Only a positive number counts, as the three of "five minus three" is no piece of -3.
    return any(len(phrase) > 1 and words.get(" ".join(phrase), 0) > 0 for phrase in phrases)


def _words(match: re.Match[str] | None) -> list[str]:
    return [fold_words(word) for word in match.groups() if word] if match else []


@cache
def _scale_words(language: str) -> frozenset[str]:
    """The words for a hundred, a thousand and so on, in the forms that follow 1, 2 and 5."""
    if language.split("_")[0] == "en":
        return SCALE_WORDS
    spelled = (
        spellings(times * 10**power, language)[:1]
        for times in (1, 2, 5)
        for power in (2, 3, 6, 9, 12)
    )
    found = {word for texts in spelled for text in texts for word in fold_words(text).split()}
    return frozenset(word for word in found if number_words(language).get(word, 100) >= 100)


def cuts_word(text: str, span: Span) -> bool:
    """Whether the span begins or ends between two letters, or parts a letter from its accent."""
    return any(
        0 < edge < len(text)
        and (
            unicodedata.category(text[edge]).startswith("M")
            or (_LETTER.match(text[edge - 1]) and _LETTER.match(text[edge]))
        )
        for edge in span
    )
