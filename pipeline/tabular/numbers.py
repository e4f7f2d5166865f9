"""Reading a number that is written in digits."""

import re
import unicodedata
from fractions import Fraction

_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+/[0-9]+|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?)")


def parse_number(text: str) -> Fraction | None:
    """The value of `3`, `-0.5`, `1e3` or `3/4`, in the digits of any script."""
    plain = unicodedata.normalize("NFKC", text.strip()).replace("−", "-").replace("⁄", "/")
    plain = "".join(str(unicodedata.decimal(c, c)) for c in plain)
    # NFKC would turn 1½ into 11/2, and 2³ into 23.
    changed_meaning = len(text.strip()) > 1 and any(unicodedata.category(c) == "No" for c in text)
    if changed_meaning or len(plain) > 100 or not _PLAIN_NUMBER.fullmatch(plain):
        return None
    try:
        return Fraction(plain)
    except ZeroDivisionError:
        return None
