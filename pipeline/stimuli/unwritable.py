"""Why a sentence is left out."""

from ..limits import MAX_MAGNITUDE

PAST_MAGNITUDE = f"a number in them is past the limit of {MAX_MAGNITUDE:.0e}".replace("+", "")


class UnwritableError(Exception):
    """The format has no way to write the number."""


class TooLargeError(UnwritableError):
    """No format has. The message names the limit."""
