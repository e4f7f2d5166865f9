"""A user's table as rows of text, and the numbers in its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from ..limits import MAX_MAGNITUDE
from .numbers import parse_number

Cells = dict[str, str]  # empty cells are absent
Rows = list[tuple[str, Cells]]  # each with its place, such as "row 7"

# How R, pandas, Excel, SQL, SPSS and typists write a missing value.
_MISSING = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", *".-–—"])
_FAILED = re.compile(r"#N/A|#NV|#[A-ZÄÖÜ/0]{3,12}[!?]|Err:\d{3}|<NA>|\\N")
_GROUPED = re.compile(r"[+−-]?[1-9]\d{0,2}([,.\s'’])\d{3}(\1\d{3})*(?:(?!\1)[.,](\d+))?")


def is_missing(cell: str) -> bool:
    """For a column of numbers only. In a column of text, NA may well be meant."""
    return cell.strip().lower() in _MISSING


def is_failed(cell: str) -> bool:
    """Whether a formula failed, or a program had no value. No one means such a text."""
    return bool(_FAILED.fullmatch(cell.strip()))


def shortened(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[:most] + "…"


@dataclass(frozen=True)
class Table:
    rows: Rows
    delimiter: str | None = None
    others: Sequence[str] = ()  # the columns that the reader was not asked for
    padded: bool = False  # whether the header, read verbatim, has spaces after its delimiters
    _decimal_marks: dict[str, set[str]] = field(default_factory=dict, init=False)

    def real(self, row: Cells, column: str) -> Fraction:
        """Raises ValueError for a cell that is no number, or could be two."""
        text = row.get(column, "").strip().removeprefix("'")
        if not text:
            raise ValueError(f"has no {column}")
        plain = text
        if grouped := _GROUPED.fullmatch(text):
            mark = grouped[1]
            if mark not in ",." or grouped[2] or grouped[3]:  # 1 200, 1,200,000 or 1,200.5
                plain = text.replace(mark, "")
            # Semicolons are what spreadsheets write where the comma is decimal and the dot groups.
            elif (mark == "," or self.delimiter == ";") and self._marks(column) != {mark}:
                raise ValueError(
                    f"{column} '{text}' is ambiguous: write thousands without a separator, "
                    "or add a fourth decimal"
                )
        value = parse_number(plain.replace(",", "."))
        if value is not None:
            return value
        if re.fullmatch(r"[+−-]?\d+(\.\d+)?([eE][+-]?\d+)?", plain):
            raise ValueError(f"{column} '{shortened(text)}' is too long, large or small to store")
        raise ValueError(
            f"{column} '{shortened(text)}' is not a number such as 3, -0.5 or 3/4 "
            "(a spreadsheet keeps a fraction from becoming a date only in a text cell)"
        )

    def _marks(self, column: str) -> set[str]:
        """The decimal marks of those cells of the column that leave no doubt, such as 0,5."""
        if column not in self._decimal_marks:
            cells = {row.get(column, "").strip() for _, row in self.rows}
            self._decimal_marks[column] = {
                decimal[1]
                for cell in cells
                if (decimal := re.fullmatch(r"[+−-]?\d*([.,])\d+", cell))
                and not _GROUPED.fullmatch(cell)
            }
        return self._decimal_marks[column]

    def number(self, row: Cells, column: str) -> Fraction:
        """Like `real`, but small enough that the warehouse stores it exactly."""
        value = self.real(row, column)
        if abs(value) >= MAX_MAGNITUDE:
            raise ValueError(
                f"{column} '{shortened(row[column])}' is too large to store exactly; "
                "stay below 1e15"
            )
        return value

    def whole_number(self, row: Cells, column: str) -> int | None:
        if is_missing(row.get(column, "")):
            return None
        value = self.number(row, column)
        if value.denominator != 1 or value < 0:
            raise ValueError(f"{column} '{shortened(row[column])}' is not a whole number from 0 up")
        return int(value)
