"""The paired difference of any metric between two models, layers, tasks or formats."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from .declaration import PLACE, Layer, Metric
from .inference.cautions import KINDS
from .inference.jackknife import Estimate, constant, difference_of
from .inference.layer import load_layer
from .inference.outline import named_layer, read_outline
from .inference.resampling import ValuesOnly, leave_out, one_at_a_time
from .inference.tasks import Task
from .measures.checks import Undefined
from .registry import METRICS
from .settings import Settings


@dataclass(frozen=True)
class Contrast:
    difference: float  # first - second
    low: float  # of its 95% interval; NaN if there is none, and `note` then says why
    high: float
    first: float
    second: float
    note: str | None


def contrast(
    con: DuckDBPyConnection,
    table: str | Metric,
    column: str,
    first: Mapping[str, Any],
    second: Mapping[str, Any],
    **settings: Any,
) -> Contrast:
    """A column of a metric table in one place, less the same in another, with a 95% interval.

    `first` gives keys of the table, such as `{"model": "gpt2", "layer": 10, "format": "digit"}`,
    and `second` those that differ. Where `task` or `other` is left out, the value is the mean over
    the magnitude tasks, or over distinct pairs of them. `table` may be a metric of your own.
    `settings` are the analysis settings that the value depends on, such as `rank`.

    The values are computed from the vectors, and again without each group of frames. A task that
    is on both sides loses the same frames on both, so what its wording does to both cancels.
    """
    metric = METRICS.get(table) if isinstance(table, str) else table
    tables = [
        n for n, m in METRICS.items() if not m.of_answers and n not in ("cautions", "contrasts")
    ]
    if not isinstance(metric, Metric) or metric.name in METRICS.keys() - set(tables):
        raise ValueError(f"table must be a metric of your own, or one of {tables}; got {table!r}.")
    values = [
        name
        for name, kind in metric.columns.items()
        if kind.is_numeric()
        and not name.startswith("null_")
        and name.rpartition("_")[2] not in ("p", "q", "low", "high", "draws", "statistic")
    ]
    if column not in values:
        raise ValueError(f"column must be one of {values}; got {column!r}.")
    notes: dict[str, None] = {}
    sides = [
        _estimate(con, metric, column, dict(keys), Settings(**settings), notes)
        for keys in (first, {**first, **second})
    ]
    found = difference_of(*sides)
    note = "; ".join(notes) or None
    return Contrast(found.value, *found.interval(), sides[0].value, sides[1].value, note)


def _estimate(
    con: DuckDBPyConnection,
    metric: Metric,
    column: str,
    keys: dict[str, Any],
    settings: Settings,
    notes: dict[str, None],
) -> Estimate:
    if unknown := [key for key in keys if key not in metric.key_names]:
        raise ValueError(f"{metric.name} has the keys {metric.key_names}, and no {unknown[0]!r}.")
    (name, place), outline = named_layer(con, keys), read_outline(con)
    keys = {key: value for key, value in keys.items() if key not in PLACE}
    if (keys.pop("other_model", name), keys.pop("other_layer", place)) != (name, place):
        raise ValueError("Each side must lie in one layer of one model.")
    layer = Layer(load_layer(con, name, place), outline)

    def rows_of(sample: Layer, settings: Settings) -> pl.DataFrame:
        rows = metric.frame(sample, ValuesOnly(settings, False, metric.settings))
        rows = rows.filter(True, **keys)
        for free in {"task", "other"} & set(rows.columns) - set(keys):
            # Only labelled tasks have axes, and those are seldom magnitude tasks.
            if metric.name != "axes":
                rows = rows.filter(pl.col(free).is_in(outline.magnitude_tasks))
        if "other" in rows and not {"task", "other"} <= set(keys):
            rows = rows.filter(pl.col("task") != pl.col("other"))
        return rows.drop_nulls(column)

    rows = rows_of(layer, settings)
    if rows.is_empty():
        raise ValueError(f"{metric.name} has no {column} for {name}, layer {place}, {keys}.")
    for key in set(metric.key_names) - {"task", "other"}:
        if rows[key].n_unique() > 1:
            raise ValueError(f"Choose one {key} of {rows[key].unique().sort().to_list()}.")
    notes |= dict.fromkeys(n for row in rows.to_dicts() for n in layer.notes_on(metric.name, row))
    if "rank" in metric.settings and "k" in rows:  # or leaving a frame out could change it
        settings = settings.model_copy(update={"rank": rows["k"][0]})

    def named(task: Task, attribute: str, *columns: str) -> bool:
        present = [rows[c].to_list() for c in columns if c in rows]
        return not present or any(getattr(task, attribute) in names for names in present)

    tasks = [task for task in layer.tasks if named(task, "name", "task", "other")]
    if "task" in rows:  # other rows may rest on other formats
        tasks = [task for task in tasks if named(task, "format", "format", "other_format")]
    elif "number" not in rows:
        tasks = [task for task in tasks if task.is_magnitude]

    def value_of(*samples: Task) -> float:
        keep = np.zeros(len(layer.sentences.rows), bool)
        keep[np.concatenate([sample.places for sample in samples])] = True
        found = rows_of(Layer(layer.sentences.where(pl.Series(keep)), outline), settings)
        if len(found) != len(rows):
            raise Undefined("the value needs all of the frames")
        return float(found[column].to_numpy().mean())

    value = float(rows[column].to_numpy().mean())
    fixed = KINDS["identical_frames"].note in notes and all(t.counts.max() == 1 for t in tasks)
    if place == 0 and fixed:
        return constant(value)  # an embedding that no wording can change
    try:
        return Estimate(value, leave_out(one_at_a_time(value_of), tasks))
    except Undefined as reason:
        notes[f"no interval: {reason}"] = None
        return Estimate(value)
