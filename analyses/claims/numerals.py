"""Measured values as sentences give them."""

from typing import Any

from ..measures.permutation import ALPHA


def decimals(value: float, places: int = 2) -> str:
    return f"{value:z.{places}f}".replace("-", "−")


def beside(value: float, bound: float) -> str:
    """Two decimals, or more where those would hide on which side of the bound the value lies."""
    places = next((n for n in range(2, 7) if round(value, n) != round(bound, n)), 2)
    return decimals(value, places)


def with_interval(row: dict[str, Any], column: str, bound: float | None = None) -> str:
    value, low, high = (
        None if x is None else decimals(x) if bound is None else beside(x, bound)
        for x in (row[column], row[f"{column}_low"], row[f"{column}_high"])
    )
    return f"{value} [{low},\u00a0{high}]" if low and high else value or "–"


def p_value(p: float) -> str:
    return "p\u00a0=\u00a0" + (beside(p, ALPHA) if abs(p - ALPHA) < 0.001 else f"{p:.2g}")
