"""The share of one task's variance that lies in another's leading components."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from ..declaration import FORMAT, Metric, not_corpus
from ..inference.columns import count, real, text, with_interval
from ..inference.resampling import COSTLY, Resampling
from ..inference.rows import SHARE, Row
from ..inference.tasks import Task, on_shared_numbers
from ..measures import subspaces
from ..measures.checks import centred, normalized
from .dimensionality import choose_k, require_k


def _directions(task: Task, k: int) -> np.ndarray:
    return subspaces.top_directions(centred(task.vectors), k)


def _compute(common: Row, resampling: Resampling, tasks: list[Task]) -> Iterator[Row]:
    k = choose_k(tasks, resampling.settings.rank)
    deviations = cache(lambda task: normalized(centred(task.vectors)))

    def overlap(task: Task, other: Task) -> float:
        return subspaces.share_within(task.derived(_directions, require_k(k)), deviations(other))

    for other in tasks:
        for task in tasks:
            row = common.but(task=task.name, other=other.name, k=k)
            with row.attempt():
                sides = on_shared_numbers(task, other)
                row.put_estimate(
                    "overlap", resampling.estimate(COSTLY, row, overlap, *sides), SHARE
                )
                row.put(null_overlap=require_k(k) / task.layer.vectors.shape[1])
            yield row
        deviations.cache_clear()  # these are copies of the vectors


OVERLAP = Metric(
    "overlap",
    FORMAT,
    count("k") | with_interval("overlap") | real("null_overlap"),  # chance, k / width
    _compute,
    keys=text("task", "other"),
    requires=not_corpus,
    settings=("nulls_everywhere", "rank"),
)
