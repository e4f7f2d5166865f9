"""Read-outs that are trained in one task and format, and scored on held-out numbers in another."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from ..charts.dot_rows import SAME_TASK, dot_rows, stacked
from ..charts.dots import DOT_HINTS, dot_panels
from ..charts.figure import Figure, Subject
from ..declaration import LAYER, Layer, Metric, not_corpus
from ..inference.columns import NUMBERS, TEST, real, text
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import R2, Row
from ..inference.tasks import Task, item_centred, require_line, require_other_tokens
from ..measures.heldout import Across, Null, NumberCode, ReadOut
from ..measures.permutation import Statistic, shuffles
from .transfer import number_code

_TARGETS = {"log_magnitude": "Log magnitude", "parity": "Parity"}
_TIE = 1e-9  # a prediction of just a half says even, whatever its rounding


def _compute(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    """All pairs of tasks within a format, and each task with itself across formats."""
    tasks = list(filter(not_corpus, layer.tasks))
    for task in tasks:
        others = [
            other for other in tasks if task.format == other.format or task.name == other.name
        ]
        for other, target in product(others, _TARGETS):
            row = Row(format=task.format, task=task.name, target=target)
            row.put(other_format=other.format, other=other.name)
            with row.attempt():
                require_other_tokens(task, other)
                sides = item_centred(row, with_target(task, target), with_target(other, target))
                _put_probe(row, resampling, *sides, target)
            yield row
    layer.tidy()


def _put_probe(row: Row, resampling: Resampling, task: Task, other: Task, target: str) -> None:
    row.put(n_numbers=len(task.numbers))
    draws = resampling.draws(LIGHT, len(task.numbers), row)
    estimate = resampling.estimate(LIGHT, row, partial(probe_r2, target), task, other)
    row.put_estimate("r2", estimate, R2)
    null = task.derived(_seeded_null, target, draws, resampling.seed)(*_scored_on(task, other))
    row.put_test(Statistic(estimate.value, null, "greater"), "null_r2")
    if target == "parity":
        fit = task.derived(read_out, target)
        right = (fit.predictions(*_scored_on(task, other)) > 0.5 + _TIE) == fit.target
        row.put(accuracy=right.sum() / len(right))


def with_target(task: Task, target: str) -> Task:
    """The task on the numbers that have a logarithm, or a parity."""
    if target == "parity":
        require_line(task, "parity")
    return task.on(task.derived(_numbers_with, target))


def _numbers_with(task: Task, target: str) -> np.ndarray:
    return task.numbers[task.numbers % 1 == 0 if target == "parity" else task.numbers > 0]


def probe_r2(target: str, task: Task, other: Task) -> np.ndarray:
    return task.derived(read_out, target).r2(*_scored_on(task, other))


def _scored_on(task: Task, other: Task) -> tuple[NumberCode, Across]:
    return other.derived(number_code), task.space.across(other.space)


def _seeded_null(task: Task, target: str, draws: int, seed: int) -> Null:
    return task.derived(read_out, target).null(shuffles(len(task.numbers), draws, seed))


def read_out(task: Task, target: str) -> ReadOut:
    values = task.numbers % 2 if target == "parity" else np.log(task.numbers)
    return ReadOut(task.derived(number_code), values)


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("probes").sort(subject.outline.place(), maintain_order=True)
    same_format = pl.col("format") == pl.col("other_format")
    scopes = {
        "same task": SAME_TASK & same_format,
        "other tasks": ~SAME_TASK & pl.col("other").is_in(subject.outline.magnitude_tasks),
        "other formats": ~same_format,
    }
    return stacked(
        *(
            dot_rows(rows.filter(scope, target=target), f"{title} R², {name}", "r2", q="q")
            for target, title in _TARGETS.items()
            for name, scope in scopes.items()
        )
    )


PROBES = Metric(
    "probes",
    LAYER,
    NUMBERS | real("r2", "null_r2", "accuracy") | TEST,  # accuracy is for parity only
    _compute,
    [
        Figure(
            "probes",
            title="Read-outs on held-out numbers",
            reading="A linear read-out is trained in the row's task and scored on numbers that it "
            "never saw, in the tasks or formats that the panel names. An R² of 1 is perfect, and "
            "one of 0 or less is no better than guessing the mean.",
            hints=DOT_HINTS,
            reads=("probes",),
            rows=_rows,
            draw=lambda _: dot_panels(3, floor=-1),
            place=60,
            needs="It needs a task that is not a corpus task.",
            follows_task=True,
        )
    ],
    keys=text("format", "task", "other", "other_format", "target"),
    added=real("r2_low", "r2_high"),
)
