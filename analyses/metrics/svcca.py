"""SVCCA between tasks, and Figure 4, which sets it beside their overlap."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from ..charts.figure import NEEDS_TWO_TASKS, Figure
from ..charts.heat_maps import heat_maps, pair_rows
from ..charts.parts import Panels
from ..declaration import FORMAT, Metric, not_corpus
from ..inference.columns import TEST, count, real, text, with_interval
from ..inference.outline import Outline
from ..inference.resampling import COSTLY, RESAMPLING, Resampling
from ..inference.rows import SHARE, Row
from ..inference.tasks import Task
from ..measures import subspaces
from ..measures.checks import Undefined
from .dimensionality import choose_k, require_k


def _compute(common: Row, resampling: Resampling, tasks: list[Task]) -> Iterator[Row]:
    k = choose_k(tasks, resampling.settings.rank)
    for task, other in combinations(tasks, 2):
        row = common.but(task=task.name, other=other.name, k=k)
        with row.attempt():
            first, second = _paired(task, other)
            row.put(n_sentences=len(first.places))
            _put_svcca(row, first, second, require_k(k), resampling)
        yield from (row, row.but(task=other.name, other=task.name))


def _put_svcca(row: Row, first: Task, second: Task, k: int, resampling: Resampling) -> None:
    def svcca(sample: Task) -> np.ndarray:
        # A frame leaves both tasks at once, or their rows would no longer pair.
        partner = second.left_out if sample.is_stack else second
        mine, theirs = sample.derived(_scores, k), partner.derived(_scores, k)
        return subspaces.canonical_correlation(mine, theirs)

    subspaces.require_paired_rows(len(first.places), k)
    row.put_estimate("svcca", resampling.estimate(COSTLY, row, svcca, first), SHARE)
    if draws := resampling.draws(COSTLY, len(first.numbers), row):
        with row.attempt("no null"):
            orders = first.derived(_number_shuffles, draws, resampling.seed)
            mine, theirs = first.derived(_scores, k), second.derived(_scores, k)
            row.put_test(subspaces.svcca_of_scores(mine, theirs, orders), "null_svcca")


def _scores(task: Task, k: int) -> np.ndarray:
    """A sentence that is left out scores 0, so that replicates of any size make a stack."""

    def of(sample: Task) -> np.ndarray:
        scores = np.zeros((len(task.places), k))
        scores[task.places.searchsorted(sample.places)] = subspaces.top_scores(sample.vectors, k)
        return scores

    return task.stacked(of)


def _number_shuffles(task: Task, draws: int, seed: int) -> np.ndarray:
    return subspaces.number_shuffles(task.row_numbers, task.items, draws, seed)


def _paired(task: Task, other: Task) -> tuple[Task, Task]:
    """Both tasks on the rows whose number and item they share."""
    if np.array_equal(task.row_numbers, other.row_numbers) and (task.items == other.items).all():
        return task, other
    mine, theirs = (np.rec.fromarrays([t.row_numbers, t.items]) for t in (task, other))
    shared, here, there = np.intersect1d(mine, theirs, return_indices=True)
    if not len(shared):
        raise Undefined("no rows pair by number and item")
    return task.regrouped(here), other.regrouped(there)


def _draw(outline: Outline) -> Panels:
    return heat_maps(
        outline,
        overlap=(
            "Subspace overlap",
            "Task whose components are used",
            "Task whose variance is explained",
        ),
        svcca=("SVCCA", "Task", "Other task"),
    )


SVCCA = Metric(
    "svcca",
    FORMAT,
    count("k", "n_sentences") | with_interval("svcca") | real("null_svcca") | TEST,
    _compute,
    [
        Figure(
            "subspaces",
            title="Subspace overlap and SVCCA",
            reading="Overlap is the share of the column task's variance that lies in the row "
            "task's subspace, and SVCCA is how well the two correlate after the best "
            "linear maps. Wording alone lowers overlap and unrelated codes reach a high SVCCA, so "
            "compare the held-out versions, under transfer.",
            reads=("overlap", "svcca"),
            rows=partial(pair_rows, sources=[("overlap", "overlap"), ("svcca", "svcca")]),
            draw=_draw,
            section="paper",
            place=4,
            needs=NEEDS_TWO_TASKS,
            follows_task=True,
        )
    ],
    keys=text("task", "other"),
    requires=not_corpus,
    settings=(*RESAMPLING, "rank"),
)
