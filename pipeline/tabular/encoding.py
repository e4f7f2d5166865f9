"""Decoding text files as editors and spreadsheets save them."""

import codecs
import re
from pathlib import Path

from ..messages import InputError, notice

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What other encodings look like when they are read as Windows-1252: Mac Roman and DOS put
# symbols and capitals inside words, Central European ones symbols, and Cyrillic, Greek and
# East Asian ones make long accented runs. A file that is UTF-8 in part shows pairs such as Ã¶.
_NOT_WESTERN = re.compile(
    r"�|[À-ÿ]{4}|[ŠŽŸ‚ˆ†‡š]|[a-z][À-ÖØ-Þ]|[ÂÃ][\x80-¿]|[^\W\d][„”“§³¹¿¼½¾¶±][^\W\d]"
)


def detect_encoding(sample: bytes, name: object) -> str:
    """The encoding of a file that begins with `sample`. Refuses where it would have to guess."""
    for mark, encoding in _MARKS:
        if sample.startswith(mark):
            return encoding
    if sample[:200].count(0) > len(sample[:200]) / 5:  # UTF-16 without its mark
        return "utf-16-le" if sample[1:200:2].count(0) > sample[0:200:2].count(0) else "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)  # it may end within a character
    except UnicodeDecodeError:
        text = sample.decode("cp1252", errors="replace")
        if odd := _NOT_WESTERN.search(text):
            line = len(text[: odd.start() + 1].splitlines())
            raise InputError(
                f"{name} is not UTF-8, and its encoding is ambiguous: line {line} would hold "
                f"{text[max(0, odd.start() - 10) : odd.end() + 10]!r}. Save it as UTF-8."
            ) from None
        notice(f"{name} is not UTF-8, and is read as Windows-1252.")
        return "cp1252"
    return "utf-8"


def undecodable(name: object, error: UnicodeError) -> InputError:
    return InputError(f"{name} is not plain text, or mixes encodings ({error}). Save it as UTF-8.")


def read_text(path: Path) -> str:
    """The file's text, with plain line feeds."""
    content = path.read_bytes()
    try:
        text = content.decode(detect_encoding(content + b"\n", path))
    except UnicodeError as error:
        raise undecodable(path, error) from None
    # Joined files keep their byte order marks, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\ufeff", "").removesuffix("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")
