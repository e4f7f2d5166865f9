"""A table's answers as they were meant, before a program saved them or a finger slipped."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache

from ..tabular.lists import list_in
from ..tabular.table import is_failed, is_missing
from .languages import decimal_mark
from .numerals import Format
from .table_doubts import RowDoubts, near_misses, plain_name
from .table_items import Entry, target_of
from .targets import readings

_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"[+−-]?\d+,\d+")
_ZEROS = re.compile(r"([+−-]?\d+)\.0+")
_PADDED = re.compile(r"[+−-]?\d+[.,]\d*0")
_EXPONENT = re.compile(r"-?\d(\.\d{1,16})?[eE][+-][01]\d")  # R saves 100000 as 1e+05
_SEVERAL = re.compile(r"""^[\[({'"].*[\])}'"]$|\d[,\s]+[+−-]?\d|;|\w, \w""", re.S)
_WRAPPED = re.compile(r"""[\w.=]*[(\['"]+-?\d[\d.]*[)\]'",].*|-?\d+[.-]""")  # tensor(9), b'9', 9.
_NUMBER = re.compile(r"[+−]?\d+(?:[,'’\s]\d{3}(?!\d)|,\d+)*")
_IF_MEANT = "If that is meant, list the `choices`"


@lru_cache(maxsize=4096)
def pieces(cell: str) -> tuple[str, ...]:
    """The answers or the choices in a cell."""
    texts = cell.split("|") if (listed := list_in(cell)) is None else listed
    return tuple(piece for text in texts if (piece := unicodedata.normalize("NFC", text.strip())))


@lru_cache(maxsize=65_536)
def value_of(text: str, format: Format) -> Fraction | None:
    if text in format.names:
        return Fraction(format.names.index(text) + 1)
    values = set(readings(text, format.language))
    # "I" and "C" are words and letters far more often than numerals.
    roman = text.isalpha() and text.isupper() and set(text) <= set("IVXLCDM")
    return values.pop() if len(values) == 1 and (not roman or format.style == "roman") else None


def unsaved(text: str, *, comma: bool = True, zeros: bool = True, exponent: bool = True) -> str:
    """A number in plain digits. Each flag says that only saving can have given it that feature."""
    if comma and _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    if exponent and _EXPONENT.fullmatch(text):
        return f"{Decimal(text).normalize():f}"
    whole = _ZEROS.fullmatch(text)
    if zeros and whole and not _THOUSANDS.fullmatch(text):
        return "0" if whole[1] == "-0" else whole[1]  # floats have a negative zero
    return text


class Answers:
    """Those of one question in one format. A way of writing that its prompts share is meant."""

    def __init__(self, entries: Sequence[Entry], format: Format, delimiter: str | None) -> None:
        self._entries, self._format, self._semicolons = entries, format, delimiter == ";"
        written = dict.fromkeys(a for entry in entries for a in _written(entry))
        targets = {target_of(entry.sentence) for entry in entries}
        padded = [text for text in {*written, *targets} if _PADDED.fullmatch(text)]
        self._has_zeros = any(
            (text in targets or _ZEROS.fullmatch(text.replace(",", ".")) is None)
            for text in padded
            if not _THOUSANDS.fullmatch(text)
        )
        self._has_stops = any(target.endswith(".") for target in targets)  # German ordinals
        self._has_commas = decimal_mark(format.language) == "," or any(
            re.search(r"\d,\d", entry.sentence.text or "") for entry in entries
        )
        # Spreadsheets write semicolons where the comma is decimal, but 1,500 proves nothing.
        comma = self._semicolons and not self._has_commas
        comma &= any(_DECIMAL_COMMA.fullmatch(a) and not _THOUSANDS.fullmatch(a) for a in written)
        exponent = format.style != "scientific" and not any(re.search(r"\de", t) for t in targets)
        self.meant = {
            text: unsaved(text, comma=comma, zeros=not self._has_zeros, exponent=exponent)
            for text in written
            if not is_failed(text)
        }

    def of(self, entry: Entry) -> list[str]:
        """Where no choices are listed. Raises ValueError."""
        if failed := [text for text in _written(entry) if text not in self.meant]:
            raise ValueError(f"has no answer, but {failed[0]}; fill it in, or delete the row")
        return [self.meant[text] for text in _written(entry)]

    def is_odd(self, text: str) -> bool:
        """Whether it has a saved number's form, and the prompts do not."""
        comma = not self._has_commas and not _THOUSANDS.fullmatch(text)
        return unsaved(text, comma=comma, zeros=not self._has_zeros, exponent=False) != text

    def note_doubts(self, doubts: RowDoubts) -> None:
        """Where the answers become the choices, nothing else would show a slip among them."""
        counts = Counter(a for entry in self._entries for a in _written(entry) if a in self.meant)
        values = {text: value_of(self.meant[text], self._format) for text in counts}
        numeric = 2 * sum(counts[t] for t in counts if values[t] is not None) >= counts.total()
        # Two spellings in one cell are meant, as both are right.
        alone = Counter(
            self.meant[own[0]]
            for entry in self._entries
            if len(own := _written(entry)) == 1 and own[0] in self.meant
        )
        misses = dict(near_misses(alone, self._kind))
        found = {text: self._doubt(text, values[text], numeric, misses) for text in counts}
        for entry in self._entries:
            for text in filter(found.get, _written(entry)):
                meant = self.meant[text]
                shown = f"{text!r:.60}" + f" as {meant!r:.60}" * (meant != text)
                shown += f" beside {misses[meant]!r:.60}" if meant in misses else ""
                doubts.note(found[text] or "", entry.place, shown)

    def _in_doubt(self, text: str) -> bool:
        """Beside semicolons, 1,500 may be 1.5."""
        return self._semicolons and not self._has_commas and bool(_THOUSANDS.fullmatch(text))

    def _signs(self, text: str) -> set[str]:
        """Those of a number in digits, such as the gap of 1 500, that the prompts never use."""
        digits = re.search(r"\d", text) and not re.search(r"[^\W\d]", text)
        return set(text).difference("0123456789.-/", self._used) if digits else set()

    @cached_property
    def _used(self) -> set[str]:
        texts = (entry.sentence.text or "" for entry in self._entries)
        used = {sign for text in texts for number in _NUMBER.findall(text) for sign in number}
        return used | {decimal_mark(self._format.language)}

    def _kind(self, text: str) -> Fraction | str:
        value = value_of(text, self._format)
        return plain_name(text) if value is None else value

    def _doubt(
        self, text: str, value: Fraction | None, numeric: bool, misses: dict[str, str]
    ) -> str | None:
        if self.meant[text] != text:
            return "the answer is read as a plain number. To score it as written, list `choices`"
        if text in misses:
            return f"the answer is nearly another, and both become choices. {_IF_MEANT}"
        if is_missing(text):
            return f"the answer looks like a missing value, and is scored as a text. {_IF_MEANT}"
        is_number = value is not None or bool(readings(text, self._format.language))
        if _SEVERAL.search(text) and (not is_number or self.is_odd(text) or self._in_doubt(text)):
            return "the answer is scored as one text, as it stands. Separate several answers by |"
        if (
            _ZEROS.fullmatch(text.replace(",", ".", self._semicolons))
            and self._format.style != "grouped"
        ):
            return f"a whole answer is scored with its decimal zeros. {_IF_MEANT}"
        if _WRAPPED.fullmatch(text) and not (is_number and self._has_stops):
            return f"the answer is scored with the signs round its number. {_IF_MEANT}"
        if is_number and self._signs(text):
            return f"the answer is scored with signs that no number in the prompts has. {_IF_MEANT}"
        if numeric and not is_number:
            return f"the answer is a text among numbers, and so becomes a choice. {_IF_MEANT}"
        return None


def _written(entry: Entry) -> tuple[str, ...]:
    return pieces(entry.cells.get("answer", ""))
