"""Reading a number that is written in digits."""

import math
import re
import unicodedata
from fractions import Fraction

_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+/[0-9]+|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?)")
_LONGEST = 400  # characters; any float can be written out in these


def parse_number(text: str) -> Fraction | None:
    """The value of `3`, `-0.5`, `1e3` or `3/4`, in any script's digits, if a float holds it."""
    plain = text.strip()
    if len(plain) > _LONGEST:
        return None
    if not plain.isascii():
        # NFKC would turn 1½ into 11/2, and 2³ into 23.
        if len(plain) > 1 and any(unicodedata.category(c) == "No" for c in plain):
            return None
        plain = plain_digits(unicodedata.normalize("NFKC", plain))
        plain = plain.replace("−", "-").replace("⁄", "/")
    if not _PLAIN_NUMBER.fullmatch(plain):
        return None
    try:
        value = Fraction(plain)
        return value if not value or 0 < abs(float(value)) < math.inf else None
    except (ZeroDivisionError, OverflowError):
        return None


def plain_digits(text: str) -> str:
    """With the digits of every script as 0 to 9, and each character in its place."""
    return re.sub(r"(?![0-9])\d", lambda digit: str(unicodedata.decimal(digit[0])), text)
