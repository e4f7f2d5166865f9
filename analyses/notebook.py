"""Any figure, or the rows behind it, from a connection to an analysed warehouse."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from typing import TypeVar

import polars as pl
from duckdb import CatalogException, DuckDBPyConnection

from . import own
from .charts.drawing import Drawing, figure_rows
from .charts.figure import Figure, NothingToDraw, Subject
from .charts.parts import Panels
from .declaration import Layer
from .inference.layer import load_layer
from .inference.outline import Model, Outline, read_models, read_outline
from .inference.resampling import Resampling
from .registry import FIGURES, RECORDS, figures_with
from .schedule import placed
from .settings import Settings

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

    `con` comes from `Warehouse.connect()`, and `name` from `chart_titles()`, or it names a stored
    metric of your own. `model` may be left out if there is only one.
    `layer` defaults to the paper layer, or the stored one nearest to it,
    and `format` to the study's first; figures of all formats ignore it. `seed` is t-SNE's.

    Raises ValueError, with the reason, if the study does not allow the figure.
    """
    outline, drawing = _drawing(con, name, model, layer, format, seed)
    if drawing.obstacle is not None:
        raise NothingToDraw(f"Cannot draw {name} for {drawing.caption}: {drawing.obstacle}")
    empty = drawing.figure.draw(outline)
    return empty.from_dict(empty.to_dict(validate=False) | drawing.filling, validate=False)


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
    figures = FIGURES if name in FIGURES else figures_with(own_figures(con))
    figure = figures[_one_of("name", name, figures)]
    outline, models = (
        read_outline(con),
        {model.name: model for model in read_models(con, also_asked=True)},
    )
    if model is None and len(models) == 1:
        (model,) = models
    chosen = models[_one_of("model", model, models)]
    layer = _one_of(
        "layer", chosen.layer if layer is None else layer, chosen.layers or [chosen.layer]
    )
    format = _one_of("format", outline.formats[0] if format is None else format, outline.formats)
    if not (chosen.layers or figure.of_answers):
        raise NothingToDraw(f"Cannot draw {name} for {chosen.name}: it has no vectors.")
    tables = {
        table: _record(con, table, outline, chosen, layer, seed)
        if table in RECORDS and not figure.of_answers
        else _table(con, table, chosen, None if figure.of_answers else layer)
        for table in figure.reads
    }
    subject = Subject(outline, chosen, [layer], tables)
    found = None  # DuckDB would take a variable named like the missing table for it
    with suppress(CatalogException):
        found = con.table("cautions").pl()
    return outline, Drawing(figure, figure_rows(figure, subject), chosen, layer, format, found)


def own_figures(con: DuckDBPyConnection) -> list[Figure]:
    query = """SELECT table_name FROM duckdb_columns() WHERE NOT internal GROUP BY ALL
               HAVING list_has_all(list(column_name), ?) ORDER BY ALL"""
    return [own.own_figure(name) for (name,) in con.execute(query, [list(own.COLUMNS)]).fetchall()]


def _table(con: DuckDBPyConnection, name: str, model: Model, layer: int | None) -> pl.DataFrame:
    """The rows of the model and its relatives. `layer` is None for a figure of answers."""
    with suppress(CatalogException):
        query = "FROM claims WHERE model = ? AND layer = ?"
        if layer is None or con.execute(query, [model.name, layer]).fetchall():
            view = f"figures.{name}" if name in RECORDS else name
            query = "FROM query_table(?) WHERE list_contains(?, model)"
            return con.sql(query, params=[view, [model.name, *model.relatives]]).pl()
    if layer is None:
        raise NothingToDraw(
            f"Cannot draw this for {model.name}: run `numgeom intervene`, then `analyze`."
        )
    raise ValueError(f"{model.name} lacks metric tables: run `numgeom analyze` first.")


def _record(
    con: DuckDBPyConnection, name: str, outline: Outline, model: Model, layer: int, seed: int
) -> pl.DataFrame:
    """The stored record; for another layer or seed, or a format-1 analysis, it is computed."""
    record = RECORDS[name]
    with suppress(CatalogException):
        query = "FROM query_table(?) WHERE model = ? AND layer = ?"
        rows = con.sql(query, params=[f"figures.{name}", model.name, layer]).pl()
        if len(rows) and ("seed" not in record.settings or rows["seed"][0] == seed):
            return rows
    resampling = Resampling(Settings(seed=seed), layer == model.paper_layer, record.settings)
    frame = record.frame(Layer(load_layer(con, model.name, layer), outline), resampling)
    return placed(record, frame, model.name, layer)


def _one_of(setting: str, value: _Choice | None, allowed: Collection[_Choice]) -> _Choice:
    if value is None or value not in allowed:
        choices = ", ".join(map(repr, allowed))
        raise ValueError(f"{setting} must be one of {choices}; got {value!r}.")
    return value
