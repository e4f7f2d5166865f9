"""A read-out that is trained in one place, and applied unchanged in any other."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from .declaration import Layer
from .inference.jackknife import Estimate, r2_of
from .inference.layer import LayerRows, load_layer
from .inference.outline import named_layer, read_outline
from .inference.resampling import leave_out
from .inference.rows import NOTE_SEPARATOR, Row
from .inference.spaces import Space
from .inference.tasks import Task, item_centred, require_line, require_other_tokens
from .measures.checks import Undefined, as_array
from .measures.probes import Fits, Folds, Readings, fitted, require_varied
from .metrics.probes import TARGETS, Target, names_read

_KEYS = ("model", "layer", "format", "task", "numbers")
_TARGETS = TARGETS | {"magnitude": Target("Magnitude", np.isfinite, np.positive)}


@dataclass(frozen=True, eq=False)
class Readout:
    predictions: pl.DataFrame  # `number`, `number_name` and `predicted`, for each tested number
    frozen_r2: float  # of those predictions. Any value that is undefined is NaN; see `note`
    frozen_r2_low: float  # its 95% interval over sentence frames
    frozen_r2_high: float
    r2: float  # once they are re-centred on the test place
    weights: np.ndarray  # `state @ weights + intercept` reads the target from a raw state
    intercept: float
    note: str | None


def readout(
    connection: DuckDBPyConnection,
    train: Mapping[str, Any],
    test: Mapping[str, Any],
    *,
    target: str = "log_magnitude",
    raw: bool = False,
) -> Readout:
    """Train a ridge read-out in one place, and apply it unchanged in another.

    `train` names a `model`, `layer`, `format` and `task`, and may keep to some `numbers`, such as
    `range(1, 100)`. `test` holds the keys that differ. `target` is "log_magnitude", "magnitude" or
    "parity". A tested number is never in the training of the fit that predicts it.

    The predictions are read from unit vectors, as in the tables, or with `raw` from the states as
    the model gave them. Edits act on those, so `weights` are always fitted to raw states, and to
    all the training numbers.
    """
    if target not in _TARGETS:
        raise ValueError(f"target must be one of {list(_TARGETS)}; got {target!r}.")
    for name, keys in (("train", train), ("test", test)):
        if not isinstance(keys, Mapping) or not set(keys) <= set(_KEYS):
            raise ValueError(f"{name} must be a dictionary with keys of {_KEYS}; got {keys!r}.")
    outline, row = read_outline(connection), Row()
    layer_at = cache(lambda *place: Layer(load_layer(connection, *place), outline))
    task, other = (
        _task(layer_at(*named_layer(connection, keys)), keys, target, row)
        for keys in (train, {**train, **test})
    )
    if len(set(widths := [side.layer.vectors.shape[1] for side in (task, other)])) > 1:
        raise ValueError(f"The two places must have one width; got {widths[0]} and {widths[1]}.")
    if task.layer is other.layer:
        with row.attempt():
            require_other_tokens(task, other)
        if task.name != other.name and other.distinct_vectors <= task.distinct_vectors:
            row.note("the two tasks give identical vectors")
    values, truth = (_TARGETS[target].of(side.numbers) for side in (task, other))
    folds, states = Folds(task.numbers, other.numbers), _unscaled(task)
    require_varied(values)
    (whole,) = fitted(states.centroids, [values], Folds(task.numbers, np.array([np.inf])))
    if raw:
        task, other = states, _unscaled(other)

    @cache
    def fits(task: Task) -> Fits:
        return fitted(task.points, [values], folds)[0]

    def read(task: Task, other: Task) -> Readings:
        return fits(task).applied(other.points, task.space.across(other.space))

    def estimate(name: str) -> Estimate:
        def score(*sides: Task) -> np.ndarray:
            return getattr(read(*sides).scores(truth), name)

        value, replicates = float(score(task, other)), None
        with row.attempt("no interval"):
            replicates = leave_out(score, (task, other))
        return Estimate(value, replicates)

    found, r2, frozen = read(task, other), math.nan, (math.nan,) * 3
    with row.attempt("no R²"):
        r2 = 1 - float(found.scores(truth).misses)
        frozen = r2_of(estimate("scatter"), estimate("offset"))
    predicted = pl.Series(found.frozen)
    predictions = pl.DataFrame(
        {
            "number": other.numbers,
            "number_name": pl.Series(names_read(other), dtype=pl.String),
            "predicted": predicted.exp() if target == "log_magnitude" else predicted,
        }
    )
    note = NOTE_SEPARATOR.join(row.notes) or None
    return Readout(predictions, *frozen, r2, whole.weights[0], float(whole.intercepts[0]), note)


def _task(layer: Layer, keys: Mapping[str, Any], target: str, row: Row) -> Task:
    """The sentences that a place names, as far as a read-out of the target can use them."""
    tasks = layer.tasks
    for key, attribute in (("format", "format"), ("task", "name")):
        names = sorted({getattr(task, attribute) for task in tasks})
        if (name := keys.get(key, names[0] if len(names) == 1 else None)) not in names:
            raise ValueError(f"{key} must be one of {names}; got {name!r}.")
        tasks = [task for task in tasks if getattr(task, attribute) == name]
    (task,) = tasks
    if target == "parity":
        require_line(task, "parity")
    numbers = _chosen(task, keys.get("numbers"))
    if not (usable := _TARGETS[target].has(numbers)).any():
        raise Undefined(f'None of these numbers has a {target}. Try target="magnitude".')
    if not usable.all():
        row.note(f"numbers that have no {target} are left out")
    row.note(
        *layer.notes_on("probes", {"format": task.format, "task": task.name, "target": target})
    )
    task = task.on(numbers[usable])
    return item_centred(row, task, task)[0]


def _chosen(task: Task, wanted: Any) -> np.ndarray:
    numbers = task.numbers
    if wanted is None:
        return numbers
    if isinstance(wanted, range):  # which may be far too long to list
        keep = np.array([n.is_integer() and int(n) in wanted for n in numbers.tolist()])
    elif isinstance(wanted, str):
        raise ValueError(
            f"numbers must be a range or a list, such as range(1, 10); got {wanted!r}."
        )
    else:
        keep = np.isin(
            numbers, as_array(list(wanted) if isinstance(wanted, set) else wanted, "numbers", 1)
        )
    if not keep.any():
        raise ValueError(
            f"{task.name} ({task.format}) has none of these numbers. Its own run from "
            f"{numbers[0]:.15g} to {numbers[-1]:.15g}."
        )
    return numbers[keep]


def _unscaled(task: Task) -> Task:
    """With its states as the model gave them, in place of unit vectors."""
    rows, places = task.layer.rows[task.places], np.arange(len(task.places))
    states = task.vectors * rows["length"].to_numpy()[:, None]
    return replace(task, layer=LayerRows(rows, states), places=places, space=Space(states, places))
