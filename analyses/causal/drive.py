"""How well the state that a code predicts drives the answer, between its null and its ceiling."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ..claims.judging import LEAST_CEILING
from ..edits.predictions import AS_SHUFFLED, CENTROID
from ..measures.checks import Inapplicable, Undefined
from .pairs import Pairs, Series


class Drive(NamedTuple):
    """All three on the pairs for which the code could be tried."""

    code: Series
    null: Series
    ceiling: Series

    def effect(self, luck: float = 0) -> Series:
        """`luck` raises the null by what the best of several codes gains from chance."""
        room = self.ceiling - self.null - luck
        if room[0] < LEAST_CEILING:
            raise Inapplicable(
                f"the edit {CENTROID.name} does less than {LEAST_CEILING} better than the null"
            )
        # One frame or number may hold all the room. The interval is then wide, and not infinite.
        return (self.code - self.null - luck) / np.maximum(room, LEAST_CEILING / 2)


def drive_of(pairs: Pairs, layer: int, edit: str, *, exactly: bool = False) -> Drive:
    """`exactly` counts only the answers that single out the donor."""
    measure = pairs.singling_out if exactly else pairs.following
    rows = pairs.rows(layer, edit)
    null, ceiling = (pairs.rows(layer, other.name) for other in (AS_SHUFFLED, CENTROID))
    if not (len(null) and len(ceiling)):
        raise Undefined(f"needs the edits {CENTROID.name} and {AS_SHUFFLED.name}")

    def on_its_pairs(others: pl.DataFrame) -> Series:
        if len(others) > len(rows):  # marks of some lengths had too few numbers for the code
            others = others.join(rows, ["item", "number"], "semi", maintain_order="left")
        return measure(others)

    return Drive(measure(rows), on_its_pairs(null), on_its_pairs(ceiling))
