"""Uses of a number in Chinese and Japanese prose, which puts no spaces between words."""

import re
from collections.abc import Iterable, Iterator

from .pieces import HAN_AND_KANA, UNSPACED, Span, around
from .prose import sentences
from .targets import any_of, stands_unspaced

LANGUAGES = ("zh", "yue", "ja")
_WINDOW = 12  # characters beside the number, which hold about the six words of a spaced frame
_LEAST = 6  # characters of a sentence

_UNSPACED = re.compile(f"[{UNSPACED}]")
_SPACED_PAIR = re.compile(f"[{UNSPACED}] (?=[{UNSPACED}])")
_SENTENCE = re.compile(r"[^。！？!?\n]+[。！？!?]*[”」』]?")
# A run of Latin letters or of digits counts as one character, so that no window cuts it.
_UNIT = re.compile(rf"\s*(?:\d+(?:[.,:]\d+)*|(?:(?![{HAN_AND_KANA}])\w)+|\S)\s*")
# A numeral's character is part of many words (四川, 十分), so it counts only before a classifier.
_CLASSIFIER = re.compile(
    "[个個只隻本张張条條件位名次种種把棵颗顆辆輛台座家间間块塊杯瓶碗双雙头頭匹枚冊册岁歲歳人篇首"
    "部项項场場层層封份支艘架所栋棟年天日つ]"
)
_MARKUP_BEFORE = re.compile(r"[$¥￥€£#\[［第]\s?$")
_MARKUP_AFTER = re.compile(r"\s?[%％‰\]］]")


def is_unspaced(text: str) -> bool:
    sample = text[:1000]
    letters = len(_UNSPACED.findall(sample))
    mostly = 2 * letters > sum(map(str.isalpha, sample))
    return mostly and 6 * len(_SPACED_PAIR.findall(sample)) < letters


def unspaced_sentences(text: str) -> Iterator[str]:
    return sentences(text, _SENTENCE.findall)


def unspaced_uses(sentence: str, forms: Iterable[str], language: str) -> Iterator[Span]:
    if len(sentence) <= _LEAST:
        return
    for match in re.finditer(any_of(forms), sentence):
        before, after = around(sentence, match.span())
        if (
            any(map(str.isalpha, before))
            and (match[0][-1].isdigit() or _CLASSIFIER.match(after))
            and not (_MARKUP_BEFORE.search(before) or _MARKUP_AFTER.match(after))
            and stands_unspaced(sentence, match.span(), language)
        ):
            yield match.span()


def unspaced_window(sentence: str, span: Span, chance: float) -> tuple[str, str]:
    """Like `prose.window`, in characters."""
    before, after = _UNIT.findall(sentence[: span[0]]), _UNIT.findall(sentence[span[1] :])
    most = min(len(before), _WINDOW - 1)  # the classifier stays
    least = min(most, max(2, _WINDOW - len(after)))
    count = least + int(chance * (most - least + 1))
    return "".join(before[-count:]).lstrip(), "".join(after[: _WINDOW - count]).rstrip()
