"""Decoding text files as editors and spreadsheets save them."""

from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from ..messages import InputError, notice

# Left to choose among all encodings, the library misreads most short Windows-1252 files.
_USUAL = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_REMEDY = "save it as UTF-8, or name the encoding of a table or corpus with --encoding"


def check_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is not an encoding such as cp1251 or mac_roman.") from None
    return name


def detect_encoding(content: bytes, name: object, named: str | None = None) -> str:
    """The `named` encoding, unless the content shows itself to be Unicode; else the likeliest."""
    if not content.isascii() and b"\0" not in content:  # UTF-16 has such bytes
        with suppress(UnicodeError):  # the library's guess can prefer garbage to valid UTF-8
            content.decode()
            return "utf-8-sig"
    found = from_bytes(content, cp_isolation=_USUAL, threshold=1.0).best()
    if found and found.encoding == "utf_8" and not (named and content.isascii()):
        return "utf-8-sig"
    if named and not (found and found.bom):
        return named
    if found is None:
        raise InputError(f"{name} is neither Unicode nor Windows-1252 text: {_REMEDY}.")
    if not found.bom:
        guess = "Windows-1252" if found.encoding == "cp1252" else "UTF-16"
        notice(
            f"{name} is not UTF-8, and is read as {guess}: {_telling_line(str(found))}. "
            f"If that is wrong, {_REMEDY}."
        )
    return found.encoding


def _telling_line(text: str) -> str:
    """The line of the first letter beyond ASCII, which a wrong guess would spoil."""
    first = next((index for index, letter in enumerate(text) if not letter.isascii()), 0)
    before = (text[:first] + "_").splitlines()
    line = before[-1][-41:-1] + text[first : first + 60].splitlines()[0]
    return f"line {len(before)} holds {line!r}"


def undecodable(name: object, error: UnicodeError) -> InputError:
    return InputError(f"{name} is not plain text, or mixes encodings ({error}): {_REMEDY}.")


def read_text(path: Path, encoding: str | None = None, *, verbatim: bool = False) -> str:
    """The file's text, with plain line feeds unless it is wanted `verbatim`."""
    content = path.read_bytes()
    try:
        text = content.decode(detect_encoding(content, path, encoding))
    except UnicodeError as error:
        raise undecodable(path, error) from None
    if verbatim:
        return text
    # Joined files keep their byte order marks, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\ufeff", "").removesuffix("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")
