"""The paper's seven claims, each judged against a null or a ceiling."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from statistics import fmean

import numpy as np

from ....sql.summaries import MAGNITUDE
from ...inference.jackknife import Estimate, constant, difference_of, mean_of
from ...inference.resampling import LIGHT, Resampling
from ...inference.rows import CORRELATION, R2, SHARE, UNBOUNDED, Row
from ...inference.tasks import Task, item_centred, note_cycle, require_line
from ...measures.checks import Inapplicable, Undefined
from ...measures.confounds import MOST_CONFOUND, predicted_by_magnitude, with_magnitude
from ...measures.heldout import heldout_rank, same_axes
from ...measures.line_shape import compression, compression_under
from ...measures.pairs import pairs_of, with_pairs
from ...measures.permutation import Statistic
from ...measures.predictors import circular_distances
from ...measures.shapes import shuffled_products, unit_ranks
from ...metrics.compression import beta_size
from ...metrics.probes import probe_r2, read_out, with_target
from ...metrics.transfer import heldout_overlap, map_r2, number_code, shift_r2
from ..claim import (
    ACROSS_FORMATS,
    EACH_TASK,
    NOT_SUPPORTED,
    ORDERED_PAIRS,
    PAIRS,
    UNDETERMINED,
    Claim,
    Group,
    Judgement,
    PaperStatistic,
    Premise,
)
from ..judging import (
    LEAST_CEILING,
    against_shuffles,
    each,
    in_step,
    judge,
    pooled_test,
    samples,
    share_of_ceiling,
)
from ..reasons import UNMEASURED, Reason
from ..samples import fair_sample

MOST_CHANCE_OVERLAP = 0.25
LEAST_IN_CLASS = 3

_NO_LINE = Reason(
    "no_line",
    "the claim that numbers are ordered is {of_premise}",
    "Only a line can be compressed, and the numbers are not shown to lie in order.",
)
_OUT_OF_REACH = Reason(
    "out_of_reach",
    "on these numbers even a pure log line would reach only {best:z.2f}",
    "On these numbers even a pure log line would reach only {best:z.2f}.",
)
_SHIFT_SERVES = Reason(
    "shift_serves",
    "a plain shift does {how} the map (shift_r2 {r2:.2f})",
    "But so does a plain shift, with no map.",
)
_UNPREDICTABLE = Reason(
    "unpredictable",
    "neither a map nor a shift predicts held-out numbers",
    "Neither a map nor a shift predicts held-out numbers.",
)


@lru_cache(maxsize=4)
def _spacings(numbers: bytes, cycle: int | None) -> list[np.ndarray]:
    """The ranks of the pairs' numerical distances and, unless the same, of those in rank."""
    values = np.frombuffer(numbers)
    if cycle:
        return [unit_ranks(circular_distances(values, cycle))]
    scales = values, np.arange(len(values), dtype=float)
    found = [unit_ranks(pairs_of(scale).distance) for scale in scales]
    return found[:1] if np.array_equal(found[0], found[1]) else found


def _ordered(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    """On uneven numbers a line may follow either spacing, so each draw too takes the better."""

    def measure(task: Task) -> np.ndarray:
        spacings = _spacings(task.numbers.tobytes(), task.cycle)
        return np.max([task.shape.ranks @ spacing for spacing in spacings], axis=0)

    def null(orders: np.ndarray, task: Task) -> np.ndarray:
        spacings = _spacings(task.numbers.tobytes(), task.cycle)
        return np.max([shuffled_products(s, task.shape.ranks, orders) for s in spacings], axis=0)

    note_cycle(row, *(task for (task,) in groups))
    against_shuffles(row, samples(row, groups), resampling, measure, null, CORRELATION)


def _shared(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    def measure(task: Task, other: Task) -> np.ndarray:
        return task.shape.rank_correlation(other.shape)

    def null(orders: np.ndarray, task: Task, other: Task) -> np.ndarray:
        return task.shape.rsa(other.shape, orders).null

    against_shuffles(row, samples(row, groups), resampling, measure, null, CORRELATION)


def _parity(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    """Magnitude tasks only: the parity task's own sentences say "odd" and "even"."""

    def sample(group: Group) -> Group:
        require_line(group[0], "parity")
        _require_parity(group[0].numbers, row.values["threshold"])
        (whole,) = fair_sample(row, (with_target(group[0], "parity"),))
        _require_parity(whole.numbers, row.values["threshold"])
        return (whole,)

    def null(orders: np.ndarray, task: Task) -> np.ndarray:
        return task.derived(read_out, "parity").null(orders)(task.derived(number_code), same_axes)

    def measure(task: Task) -> np.ndarray:
        return probe_r2("parity", task, task)

    against_shuffles(row, each(row, groups, sample), resampling, measure, null, R2)


def _require_parity(numbers: np.ndarray, threshold: float) -> None:
    whole = numbers[numbers % 1 == 0]
    odd = whole % 2
    if min(odd.sum(), len(odd) - odd.sum()) < LEAST_IN_CLASS:
        raise Inapplicable(f"needs at least {LEAST_IN_CLASS} odd and {LEAST_IN_CLASS} even numbers")
    # With many numbers, a weaker correlation is enough for a plain line to pass.
    if (
        with_magnitude(whole, odd) > MOST_CONFOUND
        or predicted_by_magnitude(whole, odd) > threshold / 2
    ):
        raise Inapplicable("parity goes with magnitude among these numbers")


def _compressed(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    def measure(orders: np.ndarray, task: Task) -> tuple[Estimate, float, Statistic]:
        found = compression_under(*with_pairs(task.cosines, task.numbers, least=4), orders)
        estimate = resampling.estimate(LIGHT, row, beta_size, task)
        return estimate, found.null_beta_size, found.partial_r

    def sample(group: Group) -> Group:
        require_line(group[0], "compression")
        return fair_sample(row, group)

    groups = each(row, groups, sample)
    found = in_step(row, groups, resampling, measure)
    estimates, nulls, tests = zip(*found, strict=True)
    row.put_estimate("control", mean_of(estimates), UNBOUNDED)
    row.put(null_control=fmean(nulls))
    effects = [difference_of(estimate, constant(null)) for estimate, null, _ in found]
    judge(row, mean_of(effects), effects, UNBOUNDED, pooled_test(row, tests, null=None))
    if row.values["verdict"] == NOT_SUPPORTED:
        best = fmean(each(Row(), groups, lambda group: _of_log_line(group[0].numbers.tobytes())))
        if best < 2 * row.values["threshold"]:
            row.decide(UNDETERMINED, _OUT_OF_REACH, best=best)


@lru_cache(maxsize=4)
def _of_log_line(numbers: bytes) -> float:
    """The effect size of a line that is as compressed as 1, 2, 3 are on a log scale."""
    values = np.frombuffer(numbers)
    places = np.log(values - values[0] + np.diff(values).min())
    found = compression(-np.abs(places[:, None] - places), values)
    return found.beta_size - found.null_beta_size


def _distinct(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    groups = samples(row, groups)
    kept, of_pairs = share_of_ceiling(row, groups, resampling, heldout_overlap, SHARE)
    k = max(heldout_rank(len(task.numbers)) for task, _ in groups)
    if k / groups[0][0].layer.vectors.shape[1] > MOST_CHANCE_OVERLAP * row.values["ceiling"]:
        raise Undefined("the ceiling is too near the overlap of random subspaces")
    lost, *parts = (difference_of(constant(1), share) for share in (kept, *of_pairs))
    judge(row, lost, parts, R2, None)


def _linear_map(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    groups = samples(row, groups)
    try:
        judge(row, *share_of_ceiling(row, groups, resampling, map_r2, R2), UNBOUNDED, None)
    except Undefined as error:
        row.decide(UNDETERMINED, UNMEASURED, why=str(error))
    # A shift is a linear map too, and it can work where no number is predictable from others.
    shifts = []
    for pair in groups:
        with suppress(Undefined):
            shifts.append(shift_r2(*item_centred(Row(), *pair)))
    if "control" not in row.values or not shifts:
        return
    shift, mapped = fmean(shifts), row.values["control"]
    if shift >= max(mapped, LEAST_CEILING):
        clearly = shift > row.values.get("control_high", mapped + 0.05)
        how = "better than" if clearly else "at least as well as"
        row.doubt(_SHIFT_SERVES, how=how, r2=shift)
    elif max(row.values.get("control_high", mapped), shift) < LEAST_CEILING:
        row.decide(NOT_SUPPORTED, _UNPREDICTABLE)


_SHUFFLED = "with the numbers shuffled"

# The thresholds were fixed on planted data. Never tune one to a model's result.
ORDERED = Claim(
    name="ordered",
    statement="Numbers are ordered by distance",
    heading="Numbers|are|ordered",
    colour="#16297a",
    holds="Near numbers tend to have nearer vectors than far ones.",
    fails="How near two vectors lie says too little about how near their numbers are.",
    figure="rdm_fits",
    paper=PaperStatistic("distance effect r", "distance_r", MAGNITUDE),
    measure="rank correlation of vector distance with numerical or rank distance",
    baseline=_SHUFFLED,
    effect_size="rank correlation",
    threshold=0.3,
    evidence=EACH_TASK,
    judge=_ordered,
    place=1,
    version=0,
)
COMPRESSED = Claim(
    name="compressed",
    statement="The number line is compressed",
    heading="Line is|com-|pressed",
    wide_heading="The|line is|compressed",
    colour="#7fd08a",
    holds="At the same distance, large numbers are more alike than small ones.",
    fails="At the same distance, large numbers are little or no more alike than small ones.",
    figure="compression",
    paper=PaperStatistic("size effect r", "size_r", MAGNITUDE),
    measure="weight of size at equal distance",
    baseline="for an even line",
    effect_size="excess over an even line",
    threshold=0.1,
    evidence=EACH_TASK,
    judge=_compressed,
    rests_on=Premise("ordered", _NO_LINE),
    reasons=(_OUT_OF_REACH,),
    place=2,
    version=0,
)
SHARED_SHAPE = Claim(
    name="shared_shape",
    statement="Tasks share a shape",
    heading="Tasks|share a|shape",
    colour="#e680b9",
    holds="Numbers that lie close in one task tend to lie close in the others.",
    fails="The arrangement of the numbers in one task says too little about the others.",
    paper=PaperStatistic("Procrustes disparity between tasks", "disparity", MAGNITUDE),
    measure="rank correlation of distances between tasks",
    baseline=_SHUFFLED,
    effect_size="rank correlation",
    threshold=0.3,
    evidence=PAIRS,
    judge=_shared,
    place=3,
    version=0,
)
DISTINCT_SUBSPACES = Claim(
    name="distinct_subspaces",
    statement="Tasks use distinct subspaces",
    heading="Distinct|sub-|spaces",
    wide_heading="Tasks use|distinct|subspaces",
    colour="#7e7372",
    holds="Two tasks overlap at most half as much as a task overlaps with itself.",
    fails="Two tasks overlap more than half as much as a task overlaps with itself.",
    figure="transfer",
    paper=PaperStatistic("mean subspace overlap between magnitude tasks", "overlap", MAGNITUDE),
    measure="overlap between tasks on held-out sentences",
    baseline="within a task",
    effect_size="share of the within-task overlap that is lost between tasks",
    threshold=0.5,
    evidence=ORDERED_PAIRS,
    judge=_distinct,
    place=4,
    version=0,
)
LINEAR_MAP = Claim(
    name="linear_map",
    statement="Task subspaces map linearly onto each other",
    heading="They|map|linearly",
    wide_heading="Subspaces|map|linearly",
    colour="#abd1fe",
    holds="A map from another task predicts at least half as well as a task predicts itself.",
    fails="A map from another task predicts less than half as well as a task predicts itself.",
    figure="transfer",
    paper=PaperStatistic("mean SVCCA between magnitude tasks", "svcca", MAGNITUDE),
    measure="R² of a linear map between tasks on held-out numbers",
    baseline="within a task",
    effect_size="share of the within-task R² that is kept between tasks",
    threshold=0.5,
    evidence=ORDERED_PAIRS,
    judge=_linear_map,
    reasons=(_SHIFT_SERVES, _UNPREDICTABLE),
    place=5,
    version=0,
)
PARITY_DIRECTION = Claim(
    name="parity_direction",
    statement="Parity has its own direction",
    heading="Parity|has a|direction",
    colour="#c5ccbd",
    holds="A read-out tells odd from even in numbers that it never saw.",
    fails="A read-out hardly tells odd from even, if at all, in numbers that it never saw.",
    figure="probes",
    paper=PaperStatistic(
        "angle between the parity and magnitude axes", "angle", "parity tasks", in_degrees=True
    ),
    measure="R² of a parity read-out on held-out numbers, in magnitude tasks",
    baseline=_SHUFFLED,
    effect_size="held-out R²",
    threshold=0.1,
    evidence=EACH_TASK,
    judge=_parity,
    place=6,
    version=0,
)
SHARED_FORMATS = Claim(
    name="shared_formats",
    statement="Formats share a structure",
    heading="Formats|share a|shape",
    colour="#b8860b",
    holds="Numbers that lie close in this format tend to lie close in the others.",
    fails="The arrangement of the numbers in this format says too little about the others.",
    figure="alignment",
    paper=PaperStatistic("Procrustes disparity between formats", "format_disparity", MAGNITUDE),
    measure="rank correlation of distances between formats",
    baseline=_SHUFFLED,
    effect_size="rank correlation",
    threshold=0.3,
    evidence=ACROSS_FORMATS,
    judge=_shared,
    place=7,
    version=0,
)
