"""Probes that are trained in one task and format, and scored on held-out numbers in another."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from ..charts.dot_rows import SAME_TASK, dot_rows, stacked
from ..charts.dots import DOT_HINTS, dot_panels
from ..charts.figure import Figure, Subject
from ..declaration import LAYER, Layer, Metric, not_corpus
from ..inference.columns import NUMBERS, TEST, real, text, with_interval
from ..inference.jackknife import r2_of
from ..inference.resampling import FITS, LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, item_centred, require_line, require_other_tokens
from ..measures.permutation import Statistic, shuffles
from ..measures.probes import (
    Fits,
    Folds,
    Null,
    Readings,
    Scores,
    fitted,
    require_varied,
    shuffled_r2,
)
from .transfer import number_code


class Target(NamedTuple):
    title: str
    has: Callable[[np.ndarray], np.ndarray]  # which numbers have a value of it
    of: Callable[[np.ndarray], np.ndarray]


TARGETS = {
    "log_magnitude": Target("Log magnitude", lambda n: n > 0, np.log),
    "parity": Target("Parity", lambda n: n % 1 == 0, lambda n: n % 2),
}
PLACES = text("format", "task", "other", "other_format")
_TIE = 1e-9  # a prediction of just a half says even, whatever its rounding


def places(layer: Layer) -> Iterator[tuple[Row, Task, Task]]:
    """All pairs of tasks within a format, and each task with itself across formats."""
    for task, other in product(filter(not_corpus, layer.tasks), repeat=2):
        if task.format == other.format or task.name == other.name:
            row = Row(format=task.format, task=task.name)
            yield row.but(other_format=other.format, other=other.name), task, other


def compared(row: Row, task: Task, other: Task, target: str) -> tuple[Task, Task]:
    """Both tasks on the numbers and frames that a probe of this target uses."""
    require_other_tokens(task, other)
    return item_centred(row, with_target(task, target), with_target(other, target))


def _compute(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    # One target after the other, so that what is kept for the first can go.
    for target in TARGETS:
        for row, task, other in places(layer):
            row.put(target=target)
            with row.attempt():
                _put_probe(row, resampling, *compared(row, task, other, target), target)
            yield row
        if not all(TARGETS[target].has(task.numbers).all() for task in layer.tasks):
            layer.tidy()
    layer.tidy()


def _put_probe(row: Row, resampling: Resampling, task: Task, other: Task, target: str) -> None:
    row.put(n_numbers=(count := len(task.numbers)))
    has_null = resampling.allows(LIGHT, count, row, "null")
    code = other.derived(number_code)  # its vectors must vary too
    misses, scatter, offset = (
        resampling.estimate(FITS, row, partial(_score, name, target), task, other)
        for name in Scores._fields
    )
    for column, found in (("r2", r2_of(misses)), ("frozen_r2", r2_of(scatter, offset))):
        row.put(**dict(zip(with_interval(column), found, strict=True)))
    if has_null:
        null = task.derived(_seeded_null, target, resampling.settings.draws, resampling.seed)
        shuffled = null(code, task.space.across(other.space))
        row.put_test(Statistic(1 - misses.value, shuffled, "greater"), "null_r2")
    if target == "parity":
        odd = task.numbers % 2
        right = (readings(target, task, other).recentred(odd) > 0.5 + _TIE) == odd
        row.put(accuracy=right.sum() / len(right))


def with_target(task: Task, target: str) -> Task:
    """The task on the numbers that have a logarithm, or a parity."""
    if target == "parity":
        require_line(task, "parity")
    return task.on(task.derived(_numbers_with, target))


def _numbers_with(task: Task, target: str) -> np.ndarray:
    return task.numbers[TARGETS[target].has(task.numbers)]


def readings(target: str, task: Task, other: Task) -> Readings:
    """What the probes of one task give in another that has the same numbers."""
    return task.derived(_fits)[target].applied(other.points, task.space.across(other.space))


def names_read(task: Task) -> list[str | None]:
    """The names behind each centroid: two people may have one year."""
    if not any(task.names):
        return task.names
    names = np.split(task.columns("number_name").to_series().to_numpy(), task.starts[1:])
    return [" / ".join(filter(None, dict.fromkeys(own))) or None for own in names]


def _fits(task: Task) -> dict[str, Fits]:
    """Of every target that all its numbers have."""
    numbers = task.numbers
    values = {
        name: target.of(numbers) for name, target in TARGETS.items() if target.has(numbers).all()
    }
    fits = fitted(task.points, list(values.values()), Folds(numbers, numbers))
    return dict(zip(values, fits, strict=True))


def _truth(task: Task, target: str) -> np.ndarray:
    require_varied(values := TARGETS[target].of(task.numbers))
    return values


def _scores(task: Task, target: str, other: Task) -> Scores:
    truth = task.derived(_truth, target)
    return readings(target, task, other).scores(truth)


def _score(name: str, target: str, task: Task, other: Task) -> np.ndarray:
    return getattr(task.derived(_scores, target, other), name)


def probe_r2(target: str, task: Task, other: Task) -> np.ndarray:
    return 1 - _score("misses", target, task, other)


def _seeded_null(task: Task, target: str, draws: int, seed: int) -> Null:
    orders = shuffles(len(task.numbers), draws, seed)
    return shuffled_r2(task.derived(number_code), task.derived(_truth, target), orders)


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("probes").sort(subject.outline.place(), maintain_order=True)
    if "frozen_r2" not in rows:  # in an earlier release's table
        rows = rows.with_columns(frozen_r2=pl.lit(None, pl.Float64))
    same_format = pl.col("format") == pl.col("other_format")
    elsewhere = {
        "other tasks": ~SAME_TASK & pl.col("other").is_in(subject.outline.magnitude_tasks),
        "other formats": ~same_format,
    }
    own = {f"{target.title} R²": rows.filter(target=name) for name, target in TARGETS.items()}
    panels = [
        dot_rows(part.filter(SAME_TASK, same_format), f"{title}, same task", "r2", q="q")
        for title, part in own.items()
    ]
    for (title, part), (where, scope) in product(own.items(), elsewhere.items()):
        panels += [
            dot_rows(part.filter(scope), f"{title}, {where}, frozen", "frozen_r2"),
            dot_rows(part.filter(scope), f"{title}, {where}, re-centred", "r2", q="q"),
        ]
    return stacked(*panels)


PROBES = Metric(
    "probes",
    LAYER,
    NUMBERS | real("r2", "null_r2", "accuracy") | TEST,  # accuracy is for parity only
    _compute,
    [
        Figure(
            "probes",
            title="Probes on held-out numbers",
            reading="A linear probe is trained in the row's task and scored on numbers that it "
            "never saw, where an R² of 1 is perfect and 0 no better than guessing the mean. In "
            "another task or format it is either frozen, just as it was trained, or re-centred on "
            "that place's own mean, which forgives any shift.",
            key="A frozen probe is applied as it was trained (frozen_r2). A re-centred one is "
            "first moved to the mean of the place where it is scored (r2).",
            hints=DOT_HINTS,
            reads=("probes",),
            rows=_rows,
            draw=lambda _: dot_panels(
                4, floor=-1
            ),  # which keeps each frozen panel beside its fellow
            place=60,
            needs="It needs a task that is not a corpus task.",
            follows_task=True,
        )
    ],
    keys=PLACES | text("target"),
    added=real("r2_low", "r2_high") | with_interval("frozen_r2"),
    version=2,
)
