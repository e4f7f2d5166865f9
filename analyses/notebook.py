"""Any figure, or the rows behind it, from a connection to an analysed warehouse."""

from collections.abc import Collection
from typing import TypeVar

import polars as pl
from duckdb import DuckDBPyConnection

from .charts.drawing import Drawing, figure_rows
from .charts.parts import Panels
from .charts.subject import NothingToDraw, Subject
from .inference.outline import Outline, read_models, read_outline
from .registry import FIGURES

_Choice = TypeVar("_Choice")


def chart_titles() -> dict[str, str]:
    """The names that `chart` and `chart_data` take, each with its figure's title."""
    return {name: figure.title for name, figure in FIGURES.items()}


def chart(
    con: DuckDBPyConnection,
    name: str,
    model: str | None = None,
    *,
    layer: int | None = None,
    format: str | None = None,
    seed: int = 0,
) -> Panels:
    """A figure as an Altair chart, such as `chart(con, "effects", "gpt2", layer=6)`.

    `con` comes from `Warehouse.connect()`, and `name` from `chart_titles()`. `model` may be left
    out if there is only one. `layer` defaults to the paper layer, or the stored one nearest to it,
    and `format` to the study's first; figures of all formats ignore it. `seed` is t-SNE's.

    Raises ValueError, with the reason, if the study does not allow the figure.
    """
    outline, drawing = _drawing(con, name, model, layer, format, seed)
    if drawing.obstacle is not None:
        raise NothingToDraw(f"Cannot draw {name} for {drawing.caption}: {drawing.obstacle}")
    empty = drawing.figure.draw(outline)
    return empty.from_dict(drawing.filled(empty.to_dict(validate=False)), validate=False)


def chart_data(
    con: DuckDBPyConnection,
    name: str,
    model: str | None = None,
    *,
    layer: int | None = None,
    format: str | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """The rows that `chart` draws for the same arguments, in long form."""
    return _drawing(con, name, model, layer, format, seed)[1].rows


def _drawing(
    con: DuckDBPyConnection,
    name: str,
    model: str | None,
    layer: int | None,
    format: str | None,
    seed: int,
) -> tuple[Outline, Drawing]:
    figure = FIGURES[_one_of("name", name, FIGURES)]
    outline, models = read_outline(con), {model.name: model for model in read_models(con)}
    if model is None and len(models) == 1:
        (model,) = models
    chosen = models[_one_of("model", model, models)]
    layer = _one_of("layer", chosen.layer if layer is None else layer, chosen.layers)
    format = _one_of("format", outline.formats[0] if format is None else format, outline.formats)
    subject = Subject(con, outline, chosen, layer, [layer], seed)
    return outline, Drawing(figure, figure_rows(figure, subject), chosen, layer, format)


def _one_of(setting: str, value: _Choice | None, allowed: Collection[_Choice]) -> _Choice:
    if value is None or value not in allowed:
        choices = ", ".join(map(repr, allowed))
        raise ValueError(f"{setting} must be one of {choices}; got {value!r}.")
    return value
