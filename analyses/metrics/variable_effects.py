"""What each variable explains of a task's sentences, and what its number adds to them all."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import polars as pl

from ..charts.dot_rows import dot_rows, stacked
from ..charts.dots import DOT_HINTS, dot_panels
from ..charts.figure import Figure, Subject
from ..declaration import LAYER, Layer, Metric
from ..inference.columns import count, real, text, with_interval
from ..inference.frames import TEMPLATE_STRIDE
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, split_tasks
from ..inference.variables import variables_of
from ..measures.checks import centred
from ..measures.factors import NUMBER, Factors, VariableEffect
from ..measures.shapes import in_own_span


def effect_of(task: Task, variable: str, seed: int) -> VariableEffect:
    factors, points = task.derived(_prepared)
    return factors.effect(variable, points, seed)


def _variables(task: Task) -> dict[str, np.ndarray]:
    found = variables_of(task.columns("number", "variables"))
    return {f"{name} (variable)" if name == NUMBER else name: found[name] for name in found}


def _prepared(task: Task) -> tuple[Factors, np.ndarray]:
    variables = _variables(task)
    # A template has an item for each value of its variables, so only a table's items are wordings.
    frames = None if "n" in variables else task.items
    # The gaps between templates are often most of the variance, and would drown the variables.
    vectors, templates = task.vectors.copy(), task.items // TEMPLATE_STRIDE
    common = vectors.mean(axis=0)
    for template in np.unique(templates):
        vectors[templates == template] += common - vectors[templates == template].mean(axis=0)
    return Factors(task.row_numbers, variables, frames), in_own_span(centred(vectors))


def _compute(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    """Frames that repeat others stay in: they show that a later variable has no effect."""
    rows = layer.stored.rows
    if "variables" not in rows or rows["variables"].null_count() == len(rows):
        return
    for task in (task for tasks in split_tasks(layer.stored).values() for task in tasks):
        names = list(_variables(task))
        for name in [NUMBER, *names] if names else ():
            row = Row(format=task.format, task=task.name, variable=name)
            with row.attempt():
                found = asdict(effect_of(task, name, resampling.seed))
                row.note(*filter(None, [found.pop("note")]))
                row.put(**found)
            yield row
        task.forget()


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("variable_effects")
    rows = rows.sort(subject.outline.place(), pl.col("variable") == NUMBER, maintain_order=True)
    # A number that is just one of the variables would repeat its row.
    again = pl.struct("model", "layer", "shown_at", "format", "task", "r2").is_duplicated()
    is_copy = again & (pl.col("variable") == NUMBER) & pl.col("r2").is_not_null()
    rows = rows.with_columns(is_copy=is_copy)
    rows = rows.filter(~pl.col("is_copy").any().over("format", "task", "variable"))
    rows = rows.with_columns(term=pl.format("{}: {}", "task", "variable"))
    dots = stacked(
        dot_rows(rows, "R² of the variable alone", "r2", by="term"),
        dot_rows(rows, "R² that it adds to the others", "unique_r2", by="term"),
    )
    tasks = rows.select("term", "task", "variable").unique("term", maintain_order=True)
    return dots.join(tasks, "term", maintain_order="left")


VARIABLE_EFFECTS = Metric(
    "variable_effects",
    LAYER,
    count("n_values", "n_sentences") | real("r2") | with_interval("unique_r2"),
    _compute,
    [
        Figure(
            "variable_effects",
            title="What the variables explain",
            reading="Each variable predicts the vectors of sentences whose combination of values "
            "was held out. A state that merely mixes two operands is also predicted by their sum, "
            "so only what “number” adds to the others shows whether the sum itself is there.",
            hints=DOT_HINTS,
            reads=("variable_effects",),
            rows=_rows,
            draw=lambda _: dot_panels(2, by="term", floor=-1, scales="independent"),
            section="codes",
            place=60,
            needs="It needs a task with variables.",
            follows_task=True,
        )
    ],
    keys=text("format", "task", "variable"),
    version=5,
    settings=("seed",),
)
