"""Procrustes disparity between tasks: of each pair, and the paper's mean over magnitude tasks."""

from contextlib import suppress
from itertools import combinations

import numpy as np

from ..declaration import FORMAT, PAIR, Metric
from ..inference.columns import NUMBERS, TEST, count, real, with_interval
from ..inference.jackknife import mean_of
from ..inference.resampling import COSTLY, LIGHT, Resampling
from ..inference.rows import SHARE, Row
from ..inference.tasks import Task, of_pair, on_shared_numbers
from ..measures.checks import Undefined
from ..measures.permutation import shuffles

_SUMMARY_DRAWS = 1000


@of_pair
def _disparity(task: Task, other: Task) -> np.ndarray:
    return task.shape.disparity(other.shape)


def _of_pair(row: Row, resampling: Resampling, task: Task, other: Task) -> None:
    task, other = on_shared_numbers(task, other)
    row.put(n_numbers=len(task.numbers))
    row.put_estimate("disparity", resampling.estimate(COSTLY, row, _disparity, task, other), SHARE)
    orders = resampling.orders(COSTLY, len(task.numbers), row)
    row.put_test(task.shape.procrustes(other.shape, orders), "null_disparity")


def _summary(row: Row, resampling: Resampling, tasks: list[Task]) -> None:
    pairs = list(combinations([task for task in tasks if task.is_magnitude], 2))
    used, estimates, of_pairs, most_numbers = [], [], Row(), 0
    for pair in pairs:
        with suppress(Undefined):
            task, other = on_shared_numbers(*pair)
            estimates.append(resampling.estimate(COSTLY, of_pairs, _disparity, task, other))
            used.append(pair)
            most_numbers = max(most_numbers, len(task.numbers))
    row.put(n_pairs=len(used))
    if not used:
        raise Undefined(
            "needs two magnitude tasks whose vectors vary over 3 or more shared numbers"
        )
    if len(used) < len(pairs):
        row.note(f"{len(pairs) - len(used)} pairs of tasks have no disparity and are left out")
    row.notes += of_pairs.notes
    row.put_estimate("disparity", mean_of(estimates), SHARE)
    if resampling.allows(LIGHT, most_numbers, row):
        row.put(null_disparity=_shuffled_mean(used, resampling.seed), draws=_SUMMARY_DRAWS)


def _shuffled_mean(pairs: list[tuple[Task, Task]], seed: int) -> float:
    """The draws are dealt evenly over the pairs, which is steadier than picking pairs at random."""
    rng = np.random.default_rng(seed)
    dealt = np.bincount(np.resize(rng.permutation(len(pairs)), _SUMMARY_DRAWS))
    null = []
    for pair, draws in zip(pairs, dealt, strict=False):
        first, second = on_shared_numbers(*pair)
        orders = shuffles(len(first.numbers), draws, rng)
        null.append(first.shape.procrustes(second.shape, orders).null)
    return float(np.concatenate(null).mean())


_DISPARITY = with_interval("disparity") | real("null_disparity")
PROCRUSTES = Metric("procrustes", PAIR, NUMBERS | _DISPARITY | TEST, _of_pair)
SUMMARY = Metric(
    "procrustes_summary",
    FORMAT,
    count("n_pairs") | _DISPARITY | count("draws"),
    _summary,
    settings=("seed", "nulls_everywhere"),
)
