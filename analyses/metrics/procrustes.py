"""The tables `procrustes` and `procrustes_summary`."""

from itertools import combinations

import numpy as np

from ..inference.jackknife import mean_of
from ..inference.resampling import COSTLY, LIGHT, Resampling
from ..inference.rows import SHARE, Row
from ..inference.tasks import Task, on_shared_numbers
from ..measures.permutation import shuffles

_SUMMARY_DRAWS = 1000


def _disparity(task: Task, other: Task) -> float:
    return task.shape.disparity(other.shape)


def procrustes_rows(tasks: list[Task], resampling: Resampling) -> list[Row]:
    rows = []
    for task, other in combinations(tasks, 2):
        row = Row(format=task.format, task=task.name, other=other.name)
        with row.attempt():
            first, second = on_shared_numbers(task, other)
            count = len(first.numbers)
            row.put(n_numbers=count)
            estimate = resampling.estimate(COSTLY, row, _disparity, first, second)
            row.put_estimate("disparity", estimate, SHARE)
            if draws := resampling.draws(COSTLY, count, row):
                orders = shuffles(count, draws, resampling.seed)
                row.put_test(first.shape.procrustes(second.shape, orders), "null_disparity")
        rows += [row, row.but(task=other.name, other=task.name)]
    return rows


def summary_row(tasks: list[Task], procrustes: list[Row], resampling: Resampling) -> Row:
    row = Row(format=tasks[0].format)
    defined = {(r.values["task"], r.values["other"]): r for r in procrustes if r.estimates}
    pairs = list(combinations([task for task in tasks if task.is_magnitude], 2))
    used = {pair: found for pair in pairs if (found := defined.get((pair[0].name, pair[1].name)))}
    row.put(n_pairs=len(used))
    if not used:
        row.note("needs two magnitude tasks whose vectors vary over 3 or more shared numbers")
        return row
    if len(used) < len(pairs):
        row.note(f"{len(pairs) - len(used)} pairs of tasks have no disparity and are left out")
    for found in used.values():
        for note in found.notes:
            row.note(note)
    row.put_estimate("disparity", mean_of([r.estimates["disparity"] for r in used.values()]), SHARE)
    if resampling.allows(LIGHT, max(found.values["n_numbers"] for found in used.values()), row):
        row.put(null_disparity=_shuffled_mean(list(used), resampling.seed), draws=_SUMMARY_DRAWS)
    return row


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
