"""The settings that decide an analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    """What the tables depend on, besides the stored vectors."""

    rank: int | None = None  # fixes k of overlap and SVCCA; None derives it from the data
    seed: int = 0
    draws: int = 999  # permutations at the paper layer
    draws_elsewhere: int = 199
    nulls_everywhere: bool = False  # above 20 numbers, costly nulls run at the paper layer only
    # Further predictors for `rdm_fits`: name -> (a, b, value) with a < b, each pair once.
    predictors: Mapping[str, Sequence[tuple[float, float, float]]] = field(default_factory=dict)
