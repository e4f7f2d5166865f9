"""The tables `transfer` and `probes`, both on item-centred centroids."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import R2, SHARE, Row
from ..inference.tasks import Task, on_shared_numbers
from ..measures.checks import Undefined
from ..measures.heldout import Halves, NumberCode, Probe
from ..measures.permutation import shuffles

PROBE_TARGETS = ("log_magnitude", "parity")


def item_centred(row: Row, task: Task, other: Task) -> tuple[Task, Task]:
    """Both tasks on their shared numbers, and on the frames that span those."""
    first, second = on_shared_numbers(task, other)
    for side in (first, second):
        if side.crossed is not side:
            row.note("frames that lack some numbers are left out")
        elif not side.in_spanning_frame.all():
            row.note("not item-centred: too few frames span all numbers")
    return first.crossed, second.crossed


def transfer_rows(tasks: list[Task], resampling: Resampling) -> list[Row]:
    rows = []
    for task, other in product(tasks, repeat=2):
        row = Row(format=task.format, task=task.name, other=other.name)
        with row.attempt():
            _put_transfer(row, *item_centred(row, task, other), resampling)
        rows.append(row)
    return rows


def _put_transfer(row: Row, task: Task, other: Task, resampling: Resampling) -> None:
    row.put(n_numbers=len(task.numbers))
    with row.attempt("map_r2 and shift_r2"):
        row.put_estimate("map_r2", resampling.estimate(LIGHT, row, map_r2, task, other), R2)
        row.put(shift_r2=task.derived(_code).shift_r2(other.derived(_code)))
    with row.attempt("heldout_overlap"):
        overlap = resampling.estimate(LIGHT, row, heldout_overlap, task, other)
        row.put_estimate("heldout_overlap", overlap, SHARE)
        row.put(k=task.derived(_halves).k)


def map_r2(task: Task, other: Task) -> float:
    return task.derived(_code).map_r2(other.derived(_code))


def heldout_overlap(task: Task, other: Task) -> float:
    return task.derived(_halves).overlap(other.derived(_halves))


def _code(task: Task) -> NumberCode:
    return NumberCode(task.centroids)


def _halves(task: Task) -> Halves:
    first, second = (task.where(task.groups % 2 == half) for half in (0, 1))
    if min(len(first.numbers), len(second.numbers)) < len(task.numbers):
        raise Undefined(
            "needs each number in both halves of the frames (2 frames, or 4 for an interval)"
        )
    return Halves(first.centroids, second.centroids)


def probe_rows(
    pairs: Iterable[tuple[Task, Task]], target: str, resampling: Resampling
) -> list[Row]:
    rows = []
    for task, other in pairs:
        row = Row(format=task.format, task=task.name, target=target)
        row.put(other_format=other.format, other=other.name)
        with row.attempt():
            first, second = item_centred(row, with_target(task, target), with_target(other, target))
            row.put(n_numbers=len(first.numbers))
            draws = resampling.draws(LIGHT, len(first.numbers), row)
            found = probe(first, second, target, draws, resampling.seed)
            row.put(r2=found.r2.value)
            row.put_test(found.r2, "null_r2")
            if target == "parity":
                row.put(accuracy=float(np.mean((found.predictions > 0.5) == first.numbers % 2)))
        rows.append(row)
    return rows


def with_target(task: Task, target: str) -> Task:
    """The task on the numbers that have a logarithm, or a parity."""
    return task.on(task.numbers[task.numbers % 1 == 0 if target == "parity" else task.numbers > 0])


def probe(task: Task, other: Task, target: str, draws: int, seed: int) -> Probe:
    values = task.numbers % 2 if target == "parity" else np.log(task.numbers)
    orders = shuffles(len(values), draws, seed)
    return task.derived(_code).probe(other.derived(_code), values, orders)
