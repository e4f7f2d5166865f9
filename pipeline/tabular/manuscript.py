"""Rows as a table for a manuscript, in LaTeX or Markdown."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, TextIO

from ..messages import InputError, notice

_MOST_ROWS = 5_000
_PLACES, _MOST_PLACES = 3, 6
_GAP, _WRAPPED = 12, 200  # in points: between columns, and of a text that is broken into lines
_COLUMN_MM, _PAGE_MM = 80, 170  # on the safe side, as the width is an estimate
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"{\ttfamily\char34}",
    "−": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "ρ": r"$\rho$",
    # At the start of a row, the line break before would take these for its options.
    "[": "{[}",
    "*": "{*}",
}


def write_latex(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    (head, *body), numeric = _grid(columns, rows, _latex_text, _latex_number, "--")
    points = _GAP * (len(head) - 1)
    for index, column in enumerate(zip(head, *body, strict=True)):
        points += min(widest := max(map(_points, column)), _WRAPPED)
        for cells in [head, *body] if widest > _WRAPPED else ():
            cells[index] = (
                rf"\parbox[t]{{{_WRAPPED // 10}em}}{{\raggedright\strut {cells[index]}\strut}}"
            )
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{@{{}}{''.join('r' if right else 'l' for right in numeric)}@{{}}}}",
        r"\toprule",
        " & ".join(head) + r" \\",
        r"\midrule",
        *(" & ".join(cells) + r" \\" for cells in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    file.write(text := "\n".join(lines) + "\n")
    if foreign := re.search("[^\0-\u017f–—‘’“”…]", text):
        notice(f"pdflatex has no '{foreign[0]}'. Use xelatex or lualatex, with a font that has it.")
    if (mm := round(points * 25.4 / 72, -1)) > _COLUMN_MM:
        room = "a page" if mm > _PAGE_MM else "a two-column page without table*"
        notice(
            f"At 10 pt the table is about {mm:.0f} mm, which may be too wide for {room}. Fewer "
            "columns, or shorter names given with AS, make it narrower."
        )


def _points(cell: str) -> float:
    """Roughly, the width at 10 pt."""
    return 4.7 * len(re.sub(r"[${}^\\]", "", re.sub(r"\\[a-z]+", "x", cell)))


def write_markdown(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    grid, numeric = _grid(columns, rows, markdown_text, str, "")
    grid.insert(1, ["--:" if right else ":--" for right in numeric])
    file.writelines(f"| {' | '.join(cells)} |\n" for cells in grid)


def _grid(
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    text: Callable[[str], str],
    number: Callable[[str], str],
    null: str,
) -> tuple[list[list[str]], list[bool]]:
    """The header and the rows as cells, and which columns hold numbers."""
    shown = list(islice(rows, _MOST_ROWS + 1))
    if len(shown) > _MOST_ROWS:
        raise InputError(
            f"The query gives more than {_MOST_ROWS:,} rows, the limit for such a table. Filter or "
            "summarise them, or write CSV."
        )
    cells, numeric = [], []
    for index, name in enumerate(columns):
        values = [row[index] for row in shown]
        numbers = [value for value in values if type(value) in (int, float, Decimal)]
        places = _places(numbers)
        written = [
            null
            if value is None
            else number(_digits(value, places))
            if numbers
            else text(_one_line(value))
            for value in values
        ]
        cells.append([text(_one_line(name)), *written])
        numeric.append(bool(numbers))
    return [list(row) for row in zip(*cells, strict=True)], numeric


def _places(numbers: Sequence[int | float | Decimal]) -> int:
    """As many decimals as a rounded column has, so that its points line up."""
    finite = [number for number in numbers if math.isfinite(number)]
    exact = (p for p in range(_MOST_PLACES + 1) if all(round(n, p) == n for n in finite))
    return next(exact, _PLACES)


def _digits(number: int | float | Decimal, places: int) -> str:
    if isinstance(number, int) or not math.isfinite(number):
        return str(number)
    # A small p-value must not read as 0.
    hidden = number and (round(number, places) == 0 or abs(number) >= 1e15)
    return f"{number:.1e}" if hidden else f"{number:z.{places}f}"


def _one_line(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join("" if item is None else _one_line(item) for item in value)
    return "".join(c if c.isprintable() else " " for c in str(value))


def _latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in text)
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # doubled, they would become other signs


def _latex_number(digits: str) -> str:
    if found := re.fullmatch(r"(.+)e([-+]\d+)", digits):
        return rf"${found[1]} \times 10^{{{int(found[2])}}}$"
    return digits.replace("-", "$-$")


def markdown_text(value: Any) -> str:
    """On one line, and escaped so that it is not read as markup, HTML or a link.

    None gives no text. An underscore within a word is no markup, and stays as it is.
    """
    text = "" if value is None else re.sub(r"\s", " ", str(value))
    special = r"[\\`*\[\]<>|&~$^@]|(?<![^\W_])_|_(?![^\W_])|:(?=/|\w+:)|(?<=www)\."
    return re.sub(special, r"\\\g<0>", text)
