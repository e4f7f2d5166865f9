"""What a claim declares, and the rule that judges its effect size."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from ..inference.columns import TEST, Columns, real, text, with_interval
from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..inference.tasks import Task
from ..measures.permutation import ALPHA

SUPPORTED, NOT_SUPPORTED, UNDETERMINED = "supported", "not supported", "undetermined"
CANNOT_TELL, DOES_NOT_APPLY = "cannot tell", "does not apply"
NO_STATISTIC = "the paper's statistic ({}) is undefined here"

COLUMNS = (
    real("statistic")  # the paper's
    | with_interval("control")
    | real("null_control", "ceiling")  # a claim has one or the other
    | TEST
    | with_interval("effect_size")
    | real("threshold")  # the least effect size that counts
    | text("verdict")
)
LATER_COLUMNS: Columns = (
    {"applicable": pl.Boolean()}
    | real("effect_size_min", "effect_size_max")  # over tasks, or pairs of them
    | {"tasks_disagree": pl.Boolean()}
)

Group = tuple[Task, ...]


class Judgement(Row):
    """A claim's row. Contrasts need its effect size with each group of frames left out."""

    effect: Estimate | None = None


@dataclass(frozen=True)
class Evidence:
    """The groups of tasks that a claim is judged on."""

    needs: str
    # From one format's magnitude tasks, and those of the other formats.
    groups: Callable[[list[Task], list[Task]], Iterable[Group]]


@dataclass(frozen=True)
class Claim:
    """One row of `claims` in each format: what its columns mean, and how they are filled."""

    name: str
    statement: str
    holds: str  # what it means, in plain words, that it is supported
    fails: str  # or is not: the effect is then too small, but need not be zero
    figure: str  # that shows its control
    statistic: str  # the paper's, in words
    summary: tuple[str, str]  # its `measure` and `among` in the view `summaries`
    control: str
    baseline: str  # what `null_control` or `ceiling` holds
    effect_size: str
    threshold: float
    evidence: Evidence
    judge: Callable[[Judgement, Sequence[Group], Resampling], None]
    rests_on: str | None = None  # an earlier claim, which this one is never better supported than


def in_plain_words(verdict: str, applicable: bool | None) -> str:
    """As headlines and the report show it."""
    if verdict != UNDETERMINED:
        return verdict
    return DOES_NOT_APPLY if applicable is False else CANNOT_TELL


def plain_verdict(claims: pl.DataFrame) -> pl.Expr:
    """`in_plain_words` for a whole table."""
    applies = pl.col("applicable") if "applicable" in claims else pl.lit(True)  # 0.1.0 lacks it
    undetermined = pl.when(applies).then(pl.lit(CANNOT_TELL)).otherwise(pl.lit(DOES_NOT_APPLY))
    return pl.when(verdict=UNDETERMINED).then(undetermined).otherwise("verdict")


def verdict(effect: float, interval: tuple[float, float], threshold: float, p: float | None) -> str:
    """Judge an effect size by which side of the threshold its interval lies on.

    Without an interval (NaN) the effect itself stands in. `p` is None for a claim that has a
    ceiling in place of a null, and NaN where its null was not drawn.
    """
    low, high = (effect, effect) if math.isnan(interval[0]) else interval
    if high < threshold:
        return NOT_SUPPORTED
    if low >= threshold and (p is None or p <= ALPHA):
        return SUPPORTED
    return UNDETERMINED
