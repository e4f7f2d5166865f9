"""The paper's seven claims, each beside its control."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations, permutations, product
from statistics import fmean

import numpy as np

from ...sql.summaries import MAGNITUDE
from ..inference.jackknife import Estimate, constant, difference_of, mean_of
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import CORRELATION, R2, SHARE, UNBOUNDED, Row
from ..inference.tasks import Task, item_centred, note_counts
from ..measures.checks import Undefined, require_at_least, unit
from ..measures.heldout import heldout_rank
from ..measures.pairs import pairs_of
from ..measures.permutation import Statistic, shuffles
from ..measures.shapes import shuffled_products, unit_ranks
from ..metrics.compression import beta_size, compression_of
from ..metrics.probes import probe, with_target
from ..metrics.transfer import heldout_overlap, map_r2, shift_r2
from .claim import NOT_SUPPORTED, Claim, Evidence, Group
from .judging import (
    LEAST_CEILING,
    LEAST_NUMBERS,
    against_shuffles,
    each,
    judge,
    pooled_test,
    share_of_ceiling,
)

MOST_CHANCE_OVERLAP = 0.25
MOST_PARITY_CONFOUND = 0.5


def _ordered(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    ranks: dict[bytes, np.ndarray] = {}

    def control(draws: int, task: Task) -> Statistic:
        key = task.numbers.tobytes()
        if key not in ranks:
            ranks[key] = unit_ranks(pairs_of(task.numbers).distance)
        orders = shuffles(len(task.numbers), draws, resampling.seed)
        null = shuffled_products(ranks[key], task.shape.ranks, orders)
        return Statistic(float(ranks[key] @ task.shape.ranks), null, "greater")

    against_shuffles(row, groups, resampling, control, CORRELATION)


def _shared(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    def control(draws: int, task: Task, other: Task) -> Statistic:
        return task.shape.rsa(other.shape, shuffles(len(task.numbers), draws, resampling.seed))

    against_shuffles(row, groups, resampling, control, CORRELATION)


def _parity(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    """Magnitude tasks only: the parity task's own sentences say "odd" and "even"."""

    def control(draws: int, task: Task) -> Statistic:
        whole = with_target(task, "parity").crossed
        require_at_least(LEAST_NUMBERS, len(whole.numbers), "whole numbers")
        if abs(unit(whole.numbers) @ unit(whole.numbers % 2)) > MOST_PARITY_CONFOUND:
            raise Undefined("parity goes with magnitude among these numbers")
        return probe(
            whole, whole, "parity", shuffles(len(whole.numbers), draws, resampling.seed)
        ).r2

    against_shuffles(row, [(task.crossed,) for (task,) in groups], resampling, control, R2)


def _compressed(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    def measure(task: Task) -> tuple[Estimate, float, Statistic]:
        note_counts(row, task)
        draws = resampling.draws(LIGHT, len(task.numbers), row)
        found = task.derived(compression_of, draws, resampling.seed)
        estimate = resampling.estimate(LIGHT, row, beta_size, task)
        return estimate, found.null_beta_size, found.partial_r

    estimates, nulls, tests = each(row, groups, measure)
    row.put_estimate("control", mean_of(estimates), UNBOUNDED)
    row.put(null_control=fmean(nulls))
    effect = difference_of(mean_of(estimates), constant(fmean(nulls)))
    judge(row, effect, UNBOUNDED, pooled_test(row, tests, null=None))


def _distinct(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    kept = share_of_ceiling(row, groups, resampling, heldout_overlap, SHARE)
    k = max(heldout_rank(len(task.numbers)) for task, _ in groups)
    if k / groups[0][0].layer.vectors.shape[1] > MOST_CHANCE_OVERLAP * row.values["ceiling"]:
        raise Undefined("the ceiling is too near the overlap of random subspaces")
    judge(row, difference_of(constant(1), kept), R2, None)


def _linear_map(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    with row.attempt():
        judge(row, share_of_ceiling(row, groups, resampling, map_r2, R2), UNBOUNDED, None)
    # A shift is a linear map too, and it can work where no number is predictable from others.
    shifts = []
    for pair in groups:
        with suppress(Undefined):
            shifts.append(shift_r2(*item_centred(Row(), *pair)))
    if "control" not in row.values or not shifts:
        return
    shift = fmean(shifts)
    if shift >= max(row.values["control"], LEAST_CEILING):
        row.note(f"a plain shift does as well as the map (shift_r2 {shift:.2f})")
    elif max(row.values.get("control_high", row.values["control"]), shift) < LEAST_CEILING:
        row.put(verdict=NOT_SUPPORTED)
        row.note("neither a map nor a shift predicts held-out numbers")


_TASKS = Evidence("a magnitude task", lambda tasks, _: [(task,) for task in tasks])
_PAIRS = Evidence("two magnitude tasks", lambda tasks, _: combinations(tasks, 2))
_ORDERED_PAIRS = Evidence("two magnitude tasks", lambda tasks, _: permutations(tasks, 2))
_FORMATS = Evidence(
    "a magnitude task in two formats",
    lambda tasks, others: [(a, b) for a, b in product(tasks, others) if a.name == b.name],
)
_SHUFFLED = "with the numbers shuffled"

# The thresholds were fixed on planted data. Never tune one to a model's result.
_CLAIMS = [
    Claim(
        "ordered",
        statement="Numbers are ordered by distance",
        statistic="distance effect r",
        summary=("distance_r", MAGNITUDE),
        control="rank correlation of vector distance with numerical distance",
        baseline=_SHUFFLED,
        effect_size="rank correlation",
        threshold=0.3,
        evidence=_TASKS,
        judge=_ordered,
    ),
    Claim(
        "compressed",
        statement="The number line is compressed",
        statistic="size effect r",
        summary=("size_r", MAGNITUDE),
        control="weight of size at equal distance",
        baseline="for an even line",
        effect_size="standardised weight",
        threshold=0.1,
        evidence=_TASKS,
        judge=_compressed,
        rests_on="ordered",
    ),
    Claim(
        "shared_shape",
        statement="Tasks share a shape",
        statistic="Procrustes disparity between tasks",
        summary=("disparity", MAGNITUDE),
        control="rank correlation of distances between tasks",
        baseline=_SHUFFLED,
        effect_size="rank correlation",
        threshold=0.3,
        evidence=_PAIRS,
        judge=_shared,
    ),
    Claim(
        "distinct_subspaces",
        statement="Tasks use distinct subspaces",
        statistic="subspace overlap between tasks",
        summary=("overlap", MAGNITUDE),
        control="overlap between tasks on held-out sentences",
        baseline="within a task",
        effect_size="share of the within-task overlap that is lost between tasks",
        threshold=0.5,
        evidence=_ORDERED_PAIRS,
        judge=_distinct,
    ),
    Claim(
        "linear_map",
        statement="Task subspaces map linearly onto each other",
        statistic="SVCCA between tasks",
        summary=("svcca", MAGNITUDE),
        control="R² of a linear map between tasks on held-out numbers",
        baseline="within a task",
        effect_size="share of the within-task R² that is kept between tasks",
        threshold=0.5,
        evidence=_ORDERED_PAIRS,
        judge=_linear_map,
    ),
    Claim(
        "parity_direction",
        statement="Parity has its own direction",
        statistic="angle between the parity and magnitude axes",
        summary=("angle", "parity tasks"),
        control="R² of a parity read-out on held-out numbers, in magnitude tasks",
        baseline=_SHUFFLED,
        effect_size="held-out R²",
        threshold=0.1,
        evidence=_TASKS,
        judge=_parity,
    ),
    Claim(
        "shared_formats",
        statement="Formats share a structure",
        statistic="Procrustes disparity between formats",
        summary=("format_disparity", MAGNITUDE),
        control="rank correlation of distances between formats",
        baseline=_SHUFFLED,
        effect_size="rank correlation",
        threshold=0.3,
        evidence=_FORMATS,
        judge=_shared,
    ),
]
CLAIMS = {claim.name: claim for claim in _CLAIMS}
