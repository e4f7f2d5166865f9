"""`metric`: from a plain function of centroids to a table with nulls, intervals and a chart."""

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from .charts.dot_rows import dot_rows, stacked
from .charts.dots import dot_panels
from .charts.figure import Figure, Subject
from .declaration import ORDERED_PAIR, TASK, Metric
from .inference.columns import TEST, real, with_interval
from .inference.resampling import LIGHT, Resampling, one_at_a_time
from .inference.rows import UNBOUNDED, Row
from .inference.tasks import Task, note_counts, on_shared_numbers
from .measures.checks import Undefined
from .measures.permutation import Statistic

Scope = Literal["task", "pair"]
Alternative = Literal["greater", "less", "two-sided"]

COLUMNS = with_interval("value") | real("null_value") | TEST
_ARGUMENTS = {"task": ("centroids", "numbers"), "pair": ("centroids", "other_centroids", "numbers")}


@dataclass(frozen=True)
class OwnMetric(Metric):
    """It can still be called like the function that it was made from."""

    function: Callable[..., float] = field(kw_only=True)

    def __call__(self, *arguments: Any, **keywords: Any) -> float:
        return self.function(*arguments, **keywords)


def metric(
    *, scope: Scope = "task", alternative: Alternative = "two-sided", version: int | str = 1
) -> Callable[[Callable[..., float]], OwnMetric]:
    """Make a function into a metric that `analyze` takes, and names after it.

    With scope "task" it gets `(centroids, numbers)`: a row for each of the ascending numbers.
    With "pair" it gets `(centroids, other_centroids, numbers)`, on the numbers that two tasks
    share. It gives a float, or NaN where it has no value.

    The null shuffles the rows of the last centroids. `alternative` says on which side of the null
    a value counts as evidence; "two-sided" doubles the smaller p, as SciPy does. Each analysis
    that names the metric computes it anew, so `version` is not needed and changes nothing.
    """
    for name, value, allowed in (
        ("scope", scope, Scope),
        ("alternative", alternative, Alternative),
    ):
        if value not in get_args(allowed):
            raise ValueError(f"{name} must be one of {get_args(allowed)}; got {value!r}.")

    def declare(function: Callable[..., float]) -> OwnMetric:
        name = getattr(function, "__name__", "")
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name):
            raise ValueError(
                f"{name!r} cannot name a table. Define a function whose name has only lower-case "
                "letters, digits and underscores."
            )
        try:
            inspect.signature(function).bind(*_ARGUMENTS[scope])
        except TypeError:
            wanted = ", ".join(_ARGUMENTS[scope])
            raise ValueError(f"With scope {scope!r}, {name} must take ({wanted}).") from None
        description = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
        return OwnMetric(
            name,
            TASK if scope == "task" else ORDERED_PAIR,
            COLUMNS,
            partial(_compute, function, alternative),
            [own_figure(name, description)],
            version=version,
            function=function,
        )

    return declare


def _compute(
    function: Callable[..., float],
    alternative: Alternative,
    row: Row,
    resampling: Resampling,
    *tasks: Task,
) -> None:
    tasks = on_shared_numbers(*tasks) if len(tasks) == 2 else tasks
    note_counts(row, *tasks)
    numbers = tasks[0].numbers

    def statistic(*centroids: np.ndarray) -> float:
        # Copies, as other metrics go on to use these arrays.
        with np.errstate(all="ignore"):
            value = function(*(array.copy() for array in (*centroids, numbers)))
        value = value.value if isinstance(value, Statistic) else value
        if np.ndim(value) or not isinstance(np.asarray(value).item(), int | float):
            raise TypeError(f"{function.__name__} must give one number, not {type(value).__name__}")
        if not math.isfinite(value):
            raise Undefined(f"the function gives {value}")
        return float(value)

    measure = one_at_a_time(lambda *samples: statistic(*(sample.centroids for sample in samples)))
    estimate = resampling.estimate(LIGHT, row, measure, *tasks)
    row.put_estimate("value", estimate, UNBOUNDED)
    *fixed, moved = (task.centroids for task in tasks)
    with row.attempt("no null"):
        orders = resampling.orders(LIGHT, len(numbers), row)
        null = np.array([statistic(*fixed, moved[order]) for order in orders])
        if len(null):
            _put_test(row, estimate.value, null, alternative)


def _put_test(row: Row, value: float, null: np.ndarray, alternative: Alternative) -> None:
    """Ties are judged against the values' own size and spread, whatever their unit."""
    size, spread = max(abs(value), np.abs(null).max()), np.ptp(np.append(null, value))
    if spread <= 1e-12 * size:
        row.note("shuffling the numbers does not change this value")
    unit = max(spread, 1e-5 * size) or 1.0
    greater, less = (Statistic(value / unit, null / unit, tail).p for tail in ("greater", "less"))
    p = {"greater": greater, "less": less, "two-sided": min(1.0, 2 * min(greater, less))}
    row.put(null_value=float(null.mean()), p=p[alternative], draws=len(null))


def own_figure(name: str, description: str = "") -> Figure:
    """It needs only the stored table, so no code of the user's runs to draw it."""
    return Figure(
        name,
        title=name,
        reading=f"{description} A circle is one task's value, with its 95% interval, or for a "
        "measure of pairs its mean with the other tasks. The bar is the value with the numbers "
        "shuffled.".lstrip(),
        reads=(name,),
        rows=partial(_rows, name),
        draw=lambda _: dot_panels(1),
        place=1000,
        needs="The function has no value for this study.",
        follows_task=True,
    )


def _rows(name: str, subject: Subject) -> pl.DataFrame:
    rows = subject.beside(name).sort(subject.outline.place(), maintain_order=True)
    return stacked(dot_rows(rows, name, "value", q="q"))
