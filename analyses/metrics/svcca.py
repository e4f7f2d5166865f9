"""The tables on sentence rows' subspaces: dimensionality, overlap and svcca."""

from dataclasses import asdict
from functools import cache
from itertools import combinations
from statistics import mean, median_low

import numpy as np

from ..inference.resampling import COSTLY, Resampling
from ..inference.rows import SHARE, Row
from ..inference.tasks import Task, on_shared_numbers
from ..measures import subspaces
from ..measures.checks import Undefined, centred, normalized


def dimensionality_row(task: Task) -> Row:
    row = Row(format=task.format, task=task.name, n_sentences=len(task.places))
    with row.attempt():
        row.put(**asdict(subspaces.dimensionality(task.vectors)))
    return row


def choose_k(tasks: list[Task], dimensionality: list[Row], rank: int | None) -> int | None:
    """The rank that overlap and SVCCA use for these non-corpus tasks; None if there is none."""
    if rank is not None:
        return rank
    names = {task.name for task in tasks}
    found = [
        row.values
        for row in dimensionality
        if row.values["task"] in names and "k95_standardized" in row.values
    ]
    if not found:
        return None
    # The typical task sets the limit, so that one tiny task does not lower k for all the others.
    limit = (median_low(row["n_sentences"] for row in found) - 2) // 2
    return min(round(mean(row["k95_standardized"] for row in found)), limit) or None


def _require_k(k: int | None) -> int:
    if k is None:
        raise Undefined("k needs tasks of at least 4 sentences whose vectors vary")
    return k


def _directions(task: Task, k: int) -> np.ndarray:
    return subspaces.top_directions(centred(task.vectors), k)


def overlap_rows(tasks: list[Task], k: int | None, resampling: Resampling) -> list[Row]:
    rows = []
    deviations = cache(lambda task: normalized(centred(task.vectors)))

    def overlap(task: Task, other: Task) -> float:
        return subspaces.share_within(task.derived(_directions, _require_k(k)), deviations(other))

    for other in tasks:
        for task in tasks:
            row = Row(format=task.format, task=task.name, other=other.name, k=k)
            with row.attempt():
                estimate = resampling.estimate(
                    COSTLY, row, overlap, *on_shared_numbers(task, other)
                )
                row.put_estimate("overlap", estimate, SHARE)
                row.put(null_overlap=_require_k(k) / task.layer.vectors.shape[1])
            rows.append(row)
        deviations.cache_clear()  # these are copies of the vectors
    return rows


def svcca_rows(tasks: list[Task], k: int | None, resampling: Resampling) -> list[Row]:
    rows = []
    for task, other in combinations(tasks, 2):
        row = Row(format=task.format, task=task.name, other=other.name, k=k)
        with row.attempt():
            first, second = _paired(task, other)
            row.put(n_sentences=len(first.places))
            _put_svcca(row, first, second, _require_k(k), resampling)
        rows += [row, row.but(task=other.name, other=task.name)]
    return rows


def _put_svcca(row: Row, first: Task, second: Task, k: int, resampling: Resampling) -> None:
    # A frame leaves both tasks at once, or their rows would no longer pair.
    partners = {first: second}

    def svcca(sample: Task) -> float:
        if sample not in partners:
            partners.update(zip(first.replicates, second.replicates, strict=True))
        mine, theirs = sample.derived(_scores, k), partners[sample].derived(_scores, k)
        return subspaces.canonical_correlation(mine, theirs)

    subspaces.require_paired_rows(len(first.places), k)
    row.put_estimate("svcca", resampling.estimate(COSTLY, row, svcca, first), SHARE)
    if draws := resampling.draws(COSTLY, len(first.numbers), row):
        with row.attempt("no null"):
            orders = first.derived(_number_shuffles, draws, resampling.seed)
            mine, theirs = first.derived(_scores, k), second.derived(_scores, k)
            row.put_test(subspaces.svcca_of_scores(mine, theirs, orders), "null_svcca")


def _scores(task: Task, k: int) -> np.ndarray:
    return subspaces.top_scores(task.vectors, k)


def _number_shuffles(task: Task, draws: int, seed: int) -> np.ndarray:
    return subspaces.number_shuffles(task.row_numbers, task.items, draws, seed)


def _paired(task: Task, other: Task) -> tuple[Task, Task]:
    """Both tasks on the rows whose number and item they share."""
    mine, theirs = (np.rec.fromarrays([t.row_numbers, t.items]) for t in (task, other))
    if np.array_equal(mine, theirs):
        return task, other
    shared, here, there = np.intersect1d(mine, theirs, return_indices=True)
    if not len(shared):
        raise Undefined("no rows pair by number and item")
    return task.regrouped(here), other.regrouped(there)
