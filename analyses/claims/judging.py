"""The table `claims`: each of the paper's claims beside its control, pooled over tasks."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations, permutations
from statistics import fmean

import numpy as np

from ..inference.jackknife import Estimate, constant, difference_of, mean_of, ratio_of
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import CORRELATION, R2, SHARE, UNBOUNDED, Row
from ..inference.tasks import Task, on_shared_numbers
from ..measures.checks import Undefined, require_at_least, unit
from ..measures.heldout import heldout_rank
from ..measures.pairs import pairs_of
from ..measures.permutation import Statistic, shuffles
from ..measures.shapes import shuffled_products, unit_ranks
from ..metrics import transfer as heldout
from ..metrics.effects import UNEQUAL_COUNTS, beta_size, compression_of
from .paper import ALPHA, CLAIMS, NOT_SUPPORTED, SUPPORTED, UNDETERMINED, verdict

LEAST_NUMBERS = 5  # four numbers have too few orders to reach p = 0.05
LEAST_CEILING = 0.1
MOST_CHANCE_OVERLAP = 0.25
MOST_PARITY_CONFOUND = 0.5

Group = tuple[Task, ...]
Tables = Mapping[str, Sequence[Row]]


def claim_rows(
    tasks: list[Task], other_formats: list[Task], tables: Tables, resampling: Resampling
) -> list[Row]:
    """For one format's tasks. `tables` holds the layer's other rows."""
    number_format = tasks[0].format
    magnitude = [task for task in tasks if task.is_magnitude]
    names = {task.name for task in magnitude}
    rows = {claim: Row(format=number_format, claim=claim, verdict=UNDETERMINED) for claim in CLAIMS}

    def among(table: str) -> list[Row]:
        """This format's rows on one magnitude task, or on two distinct ones."""
        return [
            row
            for row in tables[table]
            if row.values["format"] == number_format
            and {row.values["task"], row.values.get("other", row.values["task"])} <= names
            and row.values["task"] != row.values.get("other")
        ]

    parity_axes = [
        row
        for row in tables["axes"]
        if [row.values.get(c, "").casefold() for c in ("label", "other_label")] == ["even", "odd"]
    ]
    for claim, found, column in (
        ("ordered", among("effects"), "distance_r"),
        ("compressed", among("effects"), "size_r"),
        ("shared_shape", among("procrustes"), "disparity"),
        ("distinct_subspaces", among("overlap"), "overlap"),
        ("linear_map", among("svcca"), "svcca"),
        ("parity_direction", parity_axes, "angle"),
        ("shared_formats", among("alignment"), "disparity"),
    ):
        statistic = _mean(found, column)
        rows[claim].put(statistic=statistic, threshold=CLAIMS[claim].threshold)
        if math.isnan(statistic):
            rows[claim].note(f"the paper's statistic ({column}) is undefined here")

    across = [
        (task, twin) for task in magnitude for twin in other_formats if twin.name == task.name
    ]
    singles = [(task,) for task in magnitude]
    for claim, judge, groups, needed in (
        ("ordered", _ordered, singles, "a magnitude task"),
        ("compressed", _compressed, singles, "a magnitude task"),
        ("shared_shape", _shared, list(combinations(magnitude, 2)), "two magnitude tasks"),
        ("distinct_subspaces", _distinct, list(permutations(magnitude, 2)), "two magnitude tasks"),
        ("linear_map", _linear_map, list(permutations(magnitude, 2)), "two magnitude tasks"),
        ("parity_direction", _parity, singles, "a magnitude task"),
        ("shared_formats", _shared, across, "a magnitude task in two formats"),
    ):
        with rows[claim].attempt():
            if not groups:
                raise Undefined(f"needs {needed}")
            judge(rows[claim], groups, resampling)

    _require_line(rows["compressed"], rows["ordered"].values["verdict"])
    _compare_with_shift(rows["linear_map"], _mean(among("transfer"), "shift_r2"))
    return list(rows.values())


def _mean(rows: Iterable[Row], column: str) -> float:
    values = [row.values[column] for row in rows if column in row.values]
    return fmean(values) if values else math.nan


def _require_line(row: Row, ordered: str) -> None:
    """Only a line can be compressed."""
    if ordered != SUPPORTED and row.values["verdict"] != NOT_SUPPORTED and "control" in row.values:
        row.put(verdict=ordered)
        row.note(f"the claim that numbers are ordered is {ordered}")


def _compare_with_shift(row: Row, shift_r2: float) -> None:
    """A shift is a linear map too, and it can work where no number is predictable from others."""
    if "control" not in row.values:
        return
    if shift_r2 >= max(row.values["control"], LEAST_CEILING):
        row.note(f"a plain shift does as well as the map (shift_r2 {shift_r2:.2f})")
    elif max(row.values.get("control_high", row.values["control"]), shift_r2) < LEAST_CEILING:
        row.put(verdict=NOT_SUPPORTED)
        row.note("neither a map nor a shift predicts held-out numbers")


def _each(row: Row, groups: Sequence[Group], measure: Callable[..., tuple]) -> list[list]:
    """The columns of `measure`'s results over the groups for which it is defined."""
    results, reason = [], None
    for group in groups:
        try:
            tasks = on_shared_numbers(*group) if len(group) == 2 else group
            require_at_least(LEAST_NUMBERS, len(tasks[0].numbers))
            results.append(measure(*tasks))
        except Undefined as error:
            reason = str(error)
    if not results:
        raise Undefined(reason)
    if reason:
        row.note(f"{len(groups) - len(results)} of {len(groups)} comparisons left out ({reason})")
    return [list(column) for column in zip(*results, strict=True)]


def _pooled_test(row: Row, tests: Sequence[Statistic], null: str | None) -> float:
    """Test the mean over tasks. They were shuffled in step, since they share their tokens."""
    if not all(len(test.null) for test in tests):
        return math.nan
    value, draws = fmean(t.value for t in tests), np.mean([t.null for t in tests], axis=0)
    row.put_test(Statistic(value, draws, "greater"), null)
    return row.values["p"]


def _judge(row: Row, effect: Estimate, bounds: tuple[float, float], p: float | None) -> None:
    row.put_estimate("effect_size", effect, bounds)
    row.put(verdict=verdict(effect.value, effect.interval(), row.values["threshold"], p))
    if row.values["verdict"] == UNDETERMINED and p is not None and p > ALPHA:
        row.note(f"p is above {ALPHA}")
    elif row.values["verdict"] == UNDETERMINED and effect.interval()[0] < row.values["threshold"]:
        row.note("the interval spans the threshold")
    if effect.replicates is None:
        row.note("judged without an interval")


def _against_shuffles(
    row: Row,
    groups: Sequence[Group],
    resampling: Resampling,
    control: Callable[..., Statistic],
    bounds: tuple[float, float],
) -> None:
    """`control(draws, *tasks)` is its own effect size."""

    def measure(*tasks: Task) -> tuple[Estimate, Statistic]:
        _note_counts(row, tasks)
        estimate = resampling.estimate(LIGHT, row, lambda *t: control(0, *t).value, *tasks)
        return estimate, control(resampling.draws(LIGHT, len(tasks[0].numbers), row), *tasks)

    estimates, tests = _each(row, groups, measure)
    row.put_estimate("control", mean_of(estimates), bounds)
    _judge(row, mean_of(estimates), bounds, _pooled_test(row, tests, "null_control"))


def _note_counts(row: Row, tasks: Group) -> None:
    if any(np.ptp(task.counts) for task in tasks):
        row.note(UNEQUAL_COUNTS)


def _ordered(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    ranks: dict[bytes, np.ndarray] = {}

    def control(draws: int, task: Task) -> Statistic:
        key = task.numbers.tobytes()
        if key not in ranks:
            ranks[key] = unit_ranks(pairs_of(task.numbers).distance)
        orders = shuffles(len(task.numbers), draws, resampling.seed)
        null = shuffled_products(ranks[key], task.shape.ranks, orders)
        return Statistic(float(ranks[key] @ task.shape.ranks), null, "greater")

    _against_shuffles(row, groups, resampling, control, CORRELATION)


def _shared(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    def control(draws: int, task: Task, other: Task) -> Statistic:
        return task.shape.rsa(other.shape, shuffles(len(task.numbers), draws, resampling.seed))

    _against_shuffles(row, groups, resampling, control, CORRELATION)


def _parity(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    """Magnitude tasks only: the parity task's own sentences say "odd" and "even"."""

    def control(draws: int, task: Task) -> Statistic:
        whole = heldout.with_target(task, "parity").crossed
        require_at_least(LEAST_NUMBERS, len(whole.numbers), "whole numbers")
        if abs(unit(whole.numbers) @ unit(whole.numbers % 2)) > MOST_PARITY_CONFOUND:
            raise Undefined("parity goes with magnitude among these numbers")
        return heldout.probe(whole, whole, "parity", draws, resampling.seed).r2

    _against_shuffles(row, [(task.crossed,) for (task,) in groups], resampling, control, R2)


def _compressed(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    def measure(task: Task) -> tuple[Estimate, float, Statistic]:
        _note_counts(row, (task,))
        draws = resampling.draws(LIGHT, len(task.numbers), row)
        found = task.derived(compression_of, draws, resampling.seed)
        estimate = resampling.estimate(LIGHT, row, beta_size, task)
        return estimate, found.null_beta_size, found.partial_r

    estimates, nulls, tests = _each(row, groups, measure)
    row.put_estimate("control", mean_of(estimates), UNBOUNDED)
    row.put(null_control=fmean(nulls))
    effect = difference_of(mean_of(estimates), constant(fmean(nulls)))
    _judge(row, effect, UNBOUNDED, _pooled_test(row, tests, null=None))


def _share_of_ceiling(
    row: Row,
    groups: Sequence[Group],
    resampling: Resampling,
    control: Callable[[Task, Task], float],
    bounds: tuple[float, float],
) -> Estimate:
    def measure(task: Task, other: Task) -> tuple[Estimate, Estimate]:
        task, other = heldout.item_centred(row, task, other)
        between = resampling.estimate(LIGHT, row, control, task, other)
        return between, resampling.estimate(LIGHT, row, control, other, other)

    between, within = map(mean_of, _each(row, groups, measure))
    row.put_estimate("control", between, bounds)
    row.put(ceiling=within.value)
    if within.value < LEAST_CEILING:
        raise Undefined(f"the ceiling is below {LEAST_CEILING}")
    return ratio_of(between, within)


def _distinct(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    kept = _share_of_ceiling(row, groups, resampling, heldout.heldout_overlap, SHARE)
    k = max(heldout_rank(len(task.numbers)) for task, _ in groups)
    if k / groups[0][0].layer.vectors.shape[1] > MOST_CHANCE_OVERLAP * row.values["ceiling"]:
        raise Undefined("the ceiling is too near the overlap of random subspaces")
    _judge(row, difference_of(constant(1), kept), R2, None)


def _linear_map(row: Row, groups: Sequence[Group], resampling: Resampling) -> None:
    _judge(row, _share_of_ceiling(row, groups, resampling, heldout.map_r2, R2), UNBOUNDED, None)
