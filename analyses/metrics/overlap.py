"""The share of one task's variance that lies in another's leading components."""

from collections.abc import Iterator
from functools import cache
from statistics import fmean

import numpy as np

from ..declaration import FORMAT, Metric, not_corpus
from ..inference.columns import count, real, text, with_interval
from ..inference.resampling import COSTLY, Resampling
from ..inference.rows import SHARE, Row
from ..inference.tasks import Task, on_shared_numbers
from ..measures import subspaces
from ..measures.checks import ROUNDING, Undefined, centred, energy, normalized, require_at_least
from .dimensionality import choose_k, require_k


def _compute(common: Row, resampling: Resampling, tasks: list[Task]) -> Iterator[Row]:
    k = choose_k(tasks, resampling.settings.rank)
    deviations = cache(lambda task: centred(task.coordinates))

    @cache
    def total(task: Task) -> np.ndarray:
        spread = _spread(task, deviations(task))
        if (spread <= ROUNDING**2 * task.kept[..., task.groups].sum(axis=-1)).any():
            raise Undefined("the vectors do not vary")
        return spread

    def overlap(task: Task, other: Task) -> np.ndarray:
        directions = task.space.across(other.space)(task.derived(_directions, require_k(k)))
        return np.minimum(1, _spread(other, deviations(other) @ directions.mT) / total(other))

    for other in tasks:
        for task in tasks:
            row = common.but(task=task.name, other=other.name, k=k)
            with row.attempt():
                sides = on_shared_numbers(task, other)
                estimate = resampling.estimate(COSTLY, row, overlap, *sides)
                row.put_estimate("overlap", estimate, SHARE)
                row.put(null_overlap=min(1, require_k(k) / (room := task.layer.dimensions)))
                if task.layer.of_head:
                    row.note(f"null_overlap is for the {room} dimensions that the head spans here")
                if resampling.allows(COSTLY, len(sides[0].numbers), row):
                    with row.attempt("new_frames_overlap"):
                        row.put(new_frames_overlap=_on_new_frames(*sides, require_k(k)))
            yield row
        deviations.cache_clear()  # these are copies of the vectors


def _on_new_frames(task: Task, other: Task, k: int) -> float:
    """Components from alternate frames, scored on the rest, so that a task can meet itself."""
    across = task.space.across(other.space)
    sides = zip(task.derived(_half_directions, k), other.derived(_halves)[::-1], strict=True)
    return fmean(min(1, energy(rows @ across(directions).T)) for directions, rows in sides)


def _halves(task: Task) -> list[np.ndarray]:
    halves = [task.coordinates[task.groups % 2 == half] for half in (0, 1)]
    require_at_least(2, sum(len(rows) > 0 for rows in halves), "frames")
    return [normalized(centred(rows)) for rows in halves]


def _half_directions(task: Task, k: int) -> list[np.ndarray]:
    return [subspaces.top_directions(rows, k).T for rows in task.derived(_halves)]


def _directions(task: Task, k: int) -> np.ndarray:
    return task.stacked(lambda one: subspaces.top_directions(centred(one.coordinates), k).T)


def _spread(task: Task, rows: np.ndarray) -> np.ndarray:
    """The sum of squares about their mean, of the rows of the sentences that the task keeps."""
    kept = task.kept[..., task.groups].astype(float)
    sums = np.vecmat(kept, rows)
    return np.vecdot(kept, np.vecdot(rows, rows)) - np.vecdot(sums, sums) / kept.sum(axis=-1)


OVERLAP = Metric(
    "overlap",
    FORMAT,
    count("k") | with_interval("overlap") | real("null_overlap"),  # chance, k / dimensions
    _compute,
    keys=text("task", "other"),
    added=real("new_frames_overlap"),
    requires=not_corpus,
    version=2,
    settings=("nulls_everywhere", "rank"),
)
