"""The settings that decide an analysis. A study file takes them from here."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

BUILT_IN_PREDICTORS = ("distance", "log_distance", "parity", "edit_distance")
RANKS = " ranks"
ALL_PAIRS, NEIGHBOURS = "all", "neighbours"

Draws = Annotated[int, Field(ge=19, le=100_000)]


class Choices(BaseModel):
    """Those that a study file gives as they are."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    rank: Annotated[int, Field(ge=1)] | None = None  # k of overlap and SVCCA; None: from the data
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    draws: Draws = 999  # permutations at the paper layer
    draws_elsewhere: Draws = 199
    nulls_everywhere: bool = False  # above 20 numbers, costly nulls run at the paper layer only
    model_pairs: Annotated[str, Field(min_length=1)] = ALL_PAIRS  # or NEIGHBOURS, or one model


class Settings(Choices):
    """What the tables depend on, besides the stored vectors."""

    # Further predictors for `rdm_fits`: name -> (a, b, value) with a < b, each pair once.
    predictors: Mapping[str, Sequence[Sequence[float]]] = {}
    # Name -> the "tasks" and the "formats" that it is compared with, where those are not all.
    predictor_limits: Mapping[str, Mapping[str, Sequence[str]]] = {}
    # Name -> `numbers_key` of the numbers that it shares with a task -> the ceiling's two bounds
    # and the participants that it leaves out, or None where their pairs give none. And
    # that key + `RANKS` -> each of their pairs' mean rank within participants.
    noise_ceilings: Mapping[str, Mapping[str, Sequence[float] | None]] = {}

    def stored(self) -> dict[str, Any]:
        """Format 1 lacks some, and its settings must not look changed for that."""
        unset = {"model_pairs"} if self.model_pairs == ALL_PAIRS else set()
        unset |= {key for key in ("predictor_limits", "noise_ceilings") if not getattr(self, key)}
        return self.model_dump(mode="json", exclude=unset)


def numbers_key(numbers: Iterable[float]) -> str:
    """A short name for a set of numbers."""
    return hashlib.sha256(repr(sorted(float(n) + 0.0 for n in numbers)).encode()).hexdigest()[:16]


def paper_layer(n_layers: int) -> int:
    """The paper reads three quarters of the way through the blocks."""
    return 3 * n_layers // 4 + 1
