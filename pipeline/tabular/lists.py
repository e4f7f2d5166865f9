"""A list in one cell, as JSON, Python, NumPy or R writes it."""

import ast
import re
from contextlib import suppress

from .records import JSON, as_text

_ENCLOSED = re.compile(r"(?:array\()?\[(.*)\](?:, dtype=\S+)?\)?|c\((.*)\)|[({]('.*)[)}]", re.S)
_ESCAPE = r"""\\[\\'"nrtxuU]"""
_ELEMENT = re.compile(
    r"\s*+(?P<call>np\.\w+\()?"
    rf"""(?:(?P<text>'(?:[^'\\]|{_ESCAPE})*+'|"(?:[^"\\]|{_ESCAPE})*+")"""
    r"|(?P<whole>-?(?:0|[1-9][0-9]*+))L?|(?P<real>-?[0-9]++\.?[0-9]*+e[+-][0-9]++|-?[0-9]++\.[0-9]*+)"
    r"|(?P<truth>True|False)|None|nan|NA)"
    r"(?(call)\))(?:\s*+,\s*+|\s++|\Z)"
)


def list_in(cell: str) -> list[str] | None:
    """Its elements as texts. None unless each is a number or in quotes: [A] may be meant so."""
    if not (enclosed := _ENCLOSED.fullmatch(cell.strip())):
        return None
    with suppress(ValueError, RecursionError):
        return [as_text(entry) for entry in JSON.decode(cell.strip())]
    inside, place, texts = enclosed[enclosed.lastindex or 0], 0, []
    with suppress(ValueError, SyntaxError):
        while element := _ELEMENT.match(inside, place):
            value = element["whole"] or element["truth"]
            value = ast.literal_eval(element["text"]) if element["text"] else value
            texts.append(as_text(float(element["real"]) if element["real"] else value))
            if (place := element.end()) == len(inside):
                return texts
    return None
