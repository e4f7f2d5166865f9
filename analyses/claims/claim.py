"""What a claim declares, and the rule that judges its effect size."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations, product
from typing import Any, NamedTuple, TypeVar

import polars as pl

from ..charts.figure import CANNOT_TELL
from ..discovery import by_name, declared_in
from ..inference.columns import TEST, Columns, real, text, with_interval
from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..inference.rows import NOT_SUPPORTED, SUPPORTED, UNDETERMINED, Row
from ..inference.tasks import Task
from ..measures.checks import Inapplicable, Undefined
from ..measures.permutation import ALPHA, Statistic
from .reasons import COMMON_REASONS, INAPPLICABLE, UNMEASURED, Reason

DOES_NOT_APPLY = "does not apply"
SHUFFLED = "with the numbers shuffled"

COLUMNS = (
    real("statistic")  # the paper's
    | with_interval("control")  # the claim's own measure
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
    | real("without_one_low", "without_one_high")  # the effect size, with one number left out
)

Group = tuple[Task, ...]


class Judgement(Row):
    """A claim's row. Contrasts need its effect size with each group of frames left out."""

    effect: Estimate | None = None
    reason: tuple[str, dict[str, Any]] | None = None  # the code and details of the deciding one
    caveat: tuple[str, dict[str, Any]] | None = None  # likewise, of a doubt on any support

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self.remarks: list[tuple[str, dict[str, Any]]] = []  # likewise, whatever the verdict
        self.tests: dict[str, Statistic] = {}  # by name, for the correction over layers

    def remark(self, reason: Reason, **details: Any) -> None:
        self.note(reason.note.format(**details))
        self.remarks.append((reason.code, details))

    def decide(self, verdict: str, reason: Reason, **details: Any) -> None:
        """Give this verdict, whatever the effect size says."""
        self.put(verdict=verdict)
        self.note(reason.note.format(**details))
        self.reason = reason.code, details

    def doubt(self, reason: Reason, **details: Any) -> None:
        self.note(reason.note.format(**details))
        self.caveat = reason.code, details

    def give_up(self, error: Undefined) -> None:
        """Support needs every check to be made. Any other verdict stays as it is."""
        verdict = UNDETERMINED if self.values["verdict"] == SUPPORTED else self.values["verdict"]
        applies = not isinstance(error, Inapplicable)
        self.put(applicable=applies)
        self.decide(verdict, UNMEASURED if applies else INAPPLICABLE, why=str(error))


@dataclass(frozen=True)
class Evidence:
    """The groups of tasks that a claim is judged on."""

    needs: str
    # From one format's magnitude tasks, and those of the other formats.
    groups: Callable[[list[Task], list[Task]], Iterable[Group]]
    plural: str = "tasks"  # what the report calls the groups


EACH_TASK = Evidence("a magnitude task", lambda tasks, _: [(task,) for task in tasks])
PAIRS = Evidence(
    "two magnitude tasks that differ", lambda tasks, _: combinations(tasks, 2), "pairs of tasks"
)
ORDERED_PAIRS = Evidence(PAIRS.needs, lambda tasks, _: permutations(tasks, 2), PAIRS.plural)
ACROSS_FORMATS = Evidence(
    "a magnitude task in two formats",
    lambda tasks, others: [(a, b) for a, b in product(tasks, others) if a.name == b.name],
)


class PaperStatistic(NamedTuple):
    """What the paper gave as its evidence for a claim. It fills the column `statistic`."""

    words: str
    measure: str  # this and `among` pick its row in the view `summaries`
    among: str
    in_degrees: bool = False

    @property
    def note_if_undefined(self) -> str:
        return f"the paper's statistic ({self.measure.removeprefix('format_')}) is undefined here"


class Premise(NamedTuple):
    """An earlier claim, which a later one is never better supported than."""

    claim: str
    reason: Reason  # its detail `of_premise` is the earlier claim's verdict


@dataclass(frozen=True, kw_only=True)
class BaseClaim:
    """What the claims on the geometry and those on edits both declare."""

    name: str
    statement: str
    heading: str  # in the atlas: up to three lines of about nine letters, divided by |
    wide_heading: str | None = None  # for where the atlas has more room
    threshold: float  # the least effect size that counts
    place: float = 100  # among the claims, in tables and figures
    version: int = 1  # raise it with any change of its values; see `version_of`


@dataclass(frozen=True, kw_only=True)
class Claim(BaseClaim):
    """One row of `claims` in each format: what its columns mean, and how they are filled."""

    colour: str  # of its line in the figure `recovery`
    holds: str  # what it means, in plain words, that it is supported
    fails: str  # or is not: the effect is then too small, but need not be zero
    measure: str  # what the column `control` holds, in words
    baseline: str  # likewise `null_control` or `ceiling`
    effect_size: str
    evidence: Evidence
    judge: Callable[[Judgement, Sequence[Group], Resampling], None]
    figure: str = "claims"  # that shows its measure
    paper: PaperStatistic | None = None
    rests_on: Premise | None = None
    reasons: tuple[Reason, ...] = ()  # those of its own that `judge` may give

    def sentence(self, code: str, details: dict[str, Any]) -> str:
        """For a reason, a caveat or a remark, as a row keeps it."""
        known = [*COMMON_REASONS, *self.reasons, *([self.rests_on.reason] if self.rests_on else [])]
        return {reason.code: reason for reason in known}[code].sentence.format(**details)


_Kind = TypeVar("_Kind", bound=BaseClaim)


def claims_in(package: str, kind: type[_Kind]) -> dict[str, _Kind]:
    return by_name(sorted(declared_in(package, kind), key=lambda claim: (claim.place, claim.name)))


def version_of(claims: Iterable[BaseClaim]) -> str:
    """Of their table, so that a new or changed claim makes the stored one stale."""
    return "+".join(["1", *(f"{claim.name}.{claim.version}" for claim in claims)])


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
