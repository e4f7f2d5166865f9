"""The stored files that an earlier release computed wrongly.

To correct a kind of rows, raise `records.RULES` unless this release has done so, and add a
`Correction`. Every reader then names those files, and --replace computes them again.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .records import ModelRecord, Part


class Correction(NamedTuple):
    rules: int  # the first value of `RULES` under which such rows are right
    why: str  # completes "These rows are outdated, as"
    concerns: Callable[[Path, ModelRecord, Part], bool]  # given the warehouse; quick, and no torch


CORRECTIONS: list[Correction] = []


def correction_of(root: Path, record: ModelRecord, part: Part) -> str | None:
    """Why a file is wrong, if it is. The file must be there."""
    earlier = (own for own in CORRECTIONS if part.rules < own.rules)
    return next((own.why for own in earlier if own.concerns(root, record, part)), None)
