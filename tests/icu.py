"""The system's ICU, through its C interface: the oracle for number words and alphabets."""

import ctypes
import ctypes.util
from functools import cache, cmp_to_key

_DECIMAL, _PERCENT = 1, 3
_MOST_DECIMALS = 6
_SPELLOUT, _FROM_RULES, _DEFAULT_RULESET, _INDEX_LETTERS = 5, 9, 6, 2


@cache
def _library():
    name = ctypes.util.find_library("icui18n")
    assert name, "ICU is not installed. On Debian: apt-get install libicu-dev"
    return ctypes.CDLL(name), name.rpartition(".so.")[2]


def _call(name, *arguments, gives=ctypes.c_int, status=True):
    library, version = _library()
    function, error = getattr(library, f"{name}_{version}"), ctypes.c_int(0)
    function.restype = gives
    result = function(*arguments, *[ctypes.byref(error)] * status)
    if error.value > 0:
        raise LookupError(f"{name}: ICU error {error.value}")
    return ctypes.c_void_p(result) if gives is ctypes.c_void_p else result


def _text(text):
    encoded = text.encode("utf-16-le")
    return encoded + b"\0\0", len(encoded) // 2


def _read(buffer, length):
    return buffer.raw[: 2 * length].decode("utf-16-le")


def speller(language, rule_set, rules=None):
    """By ICU's own rules for the language, or else by those given."""
    style, pattern = (_FROM_RULES, _text(rules)) if rules else (_SPELLOUT, (None, 0))
    handle = _call("unum_open", style, *pattern, language.encode(), None, gives=ctypes.c_void_p)
    _call("unum_setTextAttribute", handle, _DEFAULT_RULESET, *_text(f"%{rule_set}"))
    return _writer(handle)


def notation(language, style):
    """In Latin digits, and unrounded."""
    kind, name = _PERCENT if style == "percent" else _DECIMAL, f"{language}@numbers=latn".encode()
    handle = _call("unum_open", kind, None, 0, name, None, gives=ctypes.c_void_p)
    _call("unum_setAttribute", handle, _MOST_DECIMALS, 10, status=False)
    return _writer(handle)


def _writer(handle):
    buffer = ctypes.create_string_buffer(4000)

    def write(number):
        length = _call("unum_formatDouble", handle, ctypes.c_double(number), buffer, 2000, None)
        return _read(buffer, length).replace("\xad", "")

    return write


def languages():
    count = _call("uloc_countAvailable", status=False)
    names = (
        _call("uloc_getAvailable", i, gives=ctypes.c_char_p, status=False) for i in range(count)
    )
    return [name.decode() for name in names]


def index_letters(language):
    """In the language's order. Empty if it has none."""
    data = _call("ulocdata_open", language.encode(), gives=ctypes.c_void_p)
    try:
        found = _call(
            "ulocdata_getExemplarSet", data, None, 0, _INDEX_LETTERS, gives=ctypes.c_void_p
        )
    except LookupError:
        return []
    letters, buffer = [], ctypes.create_string_buffer(100)
    for item in range(_call("uset_getItemCount", found, status=False) if found else 0):
        first, last = ctypes.c_int(), ctypes.c_int()
        ends = ctypes.byref(first), ctypes.byref(last)
        length = _call("uset_getItem", found, item, *ends, buffer, 50)
        letters += (
            [_read(buffer, length)] if length else map(chr, range(first.value, last.value + 1))
        )
    collator = _call("ucol_open", language.encode(), gives=ctypes.c_void_p)

    def compare(a, b):
        return _call("ucol_strcoll", collator, *_text(a), *_text(b), status=False)

    return sorted(letters, key=cmp_to_key(compare))
