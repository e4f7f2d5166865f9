"""Any figure, or the rows behind it, from a connection to an analysed warehouse."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any, TypeVar

import polars as pl
from duckdb import CatalogException, DuckDBPyConnection

from . import own
from .charts.drawing import Drawing, drawings_of, figure_rows
from .charts.figure import EditedModel, Figure, Lineup, NothingToDraw, Subject
from .charts.panels import Chart, Panels, chart_of
from .charts.vega import alt
from .comparison.drawing import joint_drawings
from .comparison.lineup import MOST_MODELS, JointFigure, series_in
from .comparison.together import for_several
from .comparison.training import TRAINING
from .declaration import Layer
from .inference.cautions import few
from .inference.layer import load_layer
from .inference.outline import Model, Outline, read_models, read_outline
from .inference.resampling import Resampling
from .registry import FIGURES, METRICS, RECORDS, figures_with
from .settings import Settings
from .whole_tables import placed

_Choice = TypeVar("_Choice")
_LEAST_FOR_A_CURVE = 3
# A table and a record that a whole analysis fills for every layer, or for every model's answers.
# `analyze --only` may fill the table alone.
_OF_VECTORS, _OF_ANSWERS = ("claims", "figures.effect_pairs"), ("behaviour", "figures.answer_grid")


def chart_titles() -> dict[str, str]:
    """The names that `chart` and `chart_data` take, each with its figure's title."""
    return {name: figure.title for name, figure in FIGURES.items()}


def chart(
    con: DuckDBPyConnection,
    name: str,
    model: str | Sequence[str] | None = None,
    *,
    layer: int | None = None,
    format: str | None = None,
    seed: int = 0,
) -> Chart:
    """A figure as an Altair chart, such as `chart(con, "effects", "gpt2", layer=6)`.

    `con` comes from `Warehouse.connect()`, and `name` from `chart_titles()`, or it names a stored
    metric of your own. `model` is a name or a list of names. It may be left out if there is only
    one, and for "atlas", "depths" and "training", which then show the whole study.
    `layer` defaults to each model's paper layer, or the stored one nearest to it. "edits" and
    "code_use" take an edited layer, by default that nearest to the paper layer and to half the
    depth. `format` defaults to the study's first; figures of all formats ignore it. `seed` is
    t-SNE's.

    Raises ValueError, with the reason, if the study does not allow the figure.
    """
    draw, drawing = _drawing(con, name, model, layer, format, seed)
    if drawing.obstacle is not None:
        raise NothingToDraw(f"Cannot draw {name} for {drawing.caption}: {drawing.obstacle}")
    drawn, filling = chart_of(draw), drawing.filling
    drawn.title, drawn.description = alt.Title(**filling["title"]), filling["description"]
    drawn.params = [alt.VariableParameter(**choice) for choice in filling["params"]]
    drawn.datasets = filling["datasets"]
    return drawn


def chart_data(
    con: DuckDBPyConnection,
    name: str,
    model: str | Sequence[str] | None = None,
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
    model: str | Sequence[str] | None,
    layer: int | None,
    format: str | None,
    seed: int,
) -> tuple[Callable[[], Panels], Drawing]:
    """A function that draws the empty panels, and the drawing that fills them."""
    figures = FIGURES if name in FIGURES else figures_with(own_figures(con))
    figure = figures[_one_of("name", name, figures)]
    outline, models = read_outline(con), read_models(con, also_asked=True)
    chosen = _chosen(figure, model, models)
    if name == "claims" and len(chosen) >= _LEAST_FOR_A_CURVE and _is_one_series(chosen):
        figure = TRAINING
    remarks = []
    if isinstance(figure, JointFigure):
        chosen, remarks = figure.cast(chosen, model is not None)
    if not figure.of_answers:
        _check_layer(layer, chosen, "stored")
    format = _one_of("format", outline.formats[0] if format is None else format, outline.formats)
    if isinstance(figure, JointFigure):
        lineup = Lineup(outline, chosen, _study_tables(con, figure, chosen), layer, remarks)
        return _of_several(figure, lineup, format)
    if len(chosen) > MOST_MODELS:
        better = "training" if _is_one_series(chosen) else "atlas” or “depths"
        raise NothingToDraw(
            f"Cannot draw {name} for {len(chosen)} models, as more than {MOST_MODELS} cannot be "
            f"told apart. Name fewer, or draw “{better}”."
        )
    each = [_tables(con, figure, outline, one, layer, seed) for one in chosen]
    tables = {table: _merged([own[table] for own in each]) for table in figure.reads}
    chosen = [figure.placed(one, tables) for one in chosen]
    _check_layer(layer, [one for one in chosen if isinstance(one, EditedModel)], "edited")
    lineup = Lineup(outline, chosen, tables | _stored(con, ["cautions"], chosen), layer)
    singles = [_of_one(figure, lineup.subject(one), format) for one in chosen]
    if len(singles) == 1:
        return partial(figure.draw, outline), singles[0]
    _require_all(singles)
    return _of_several(for_several(figure), lineup, format)


def _of_one(figure: Figure, subject: Subject, format: str) -> Drawing:
    rows = figure_rows(figure, subject)
    return drawings_of(figure, subject, rows, [(subject.layers[0], format)])[0]


def _of_several(
    figure: JointFigure, lineup: Lineup, format: str
) -> tuple[Callable[[], Panels], Drawing]:
    rows = figure.rows(lineup).fill_nan(None)
    return partial(figure.draw, lineup, rows), joint_drawings(figure, lineup, rows, [format])[0]


def _require_all(singles: list[Drawing]) -> None:
    lacking: dict[str, list[str]] = {}
    for single in singles:
        if single.obstacle:
            lacking.setdefault(single.obstacle, []).append(single.caption)
    if lacking:
        faults = " Nor for ".join(f"{few(captions)}: {why}" for why, captions in lacking.items())
        remedy = " Leave that out of the list." * any(not single.obstacle for single in singles)
        raise NothingToDraw(f"Cannot draw {singles[0].figure.name} for {faults}{remedy}")


def _chosen(figure: Figure, model: str | Sequence[str] | None, models: list[Model]) -> list[Model]:
    if model is None and (len(models) == 1 or isinstance(figure, JointFigure)):
        return models
    listed = model if isinstance(model, Iterable) and not isinstance(model, str) else [model]
    names: list[Any] = list(dict.fromkeys(listed))
    if not names:
        raise ValueError("model is an empty list; name at least one.")
    by_name, runs = {model.name: model for model in models}, series_in(models)
    if figure is TRAINING and len(names) == 1:  # a series, or one of its checkpoints, means all
        series = by_name[names[0]].series if names[0] in by_name else names[0]
        if series in runs:
            return runs[series]
    return [by_name[_one_of("model", name, by_name)] for name in names]


def _is_one_series(models: list[Model]) -> bool:
    """Its twins may be listed too."""
    twins = {twin for model in models for twin in model.twins}
    trained = [model for model in models if model.name not in twins]
    return len(trained) > 1 and [len(run) for run in series_in(trained).values()] == [len(trained)]


def _check_layer(layer: int | None, models: Sequence[Model], how: str) -> None:
    if layer is None:
        return
    if len(models) == 1 and models[0].layers:
        _one_of("layer", layer, models[0].layers)
        return
    stored = [model for model in models if model.layers]
    if lacking := [model.name for model in stored if layer not in model.layers]:
        shared = sorted(set.intersection(*(set(model.layers) for model in stored)))
        raise ValueError(
            f"layer must be {how} in every model, and {layer!r} is not in {few(lacking)}. They "
            f"share {', '.join(map(str, shared)) or 'none'}. Leave it out for each model's own."
        )


def _tables(
    con: DuckDBPyConnection,
    figure: Figure,
    outline: Outline,
    model: Model,
    layer: int | None,
    seed: int,
) -> dict[str, pl.DataFrame]:
    if not (model.layers or figure.of_answers):
        raise NothingToDraw(f"Cannot draw {figure.name} for {model.name}: it has no vectors.")
    layer = model.layer if layer is None else layer
    return {
        table: _record(con, table, outline, model, layer, seed)
        if table in RECORDS and not figure.of_answers
        else _table(con, figure, table, model, None if figure.of_answers else layer)
        for table in figure.reads
    }


def _merged(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """A twin's rows come with its model's, and again if it is listed too."""
    merged = tables[0]
    for table in tables[1:]:
        new = table.join(merged.select("model").unique(), "model", "anti", maintain_order="left")
        merged = pl.concat([merged, new], how="diagonal_relaxed")
    return merged


def _stored(
    con: DuckDBPyConnection, names: Iterable[str], models: list[Model]
) -> dict[str, pl.DataFrame]:
    """Those of these tables that the analysis has, for the models and their relatives."""
    found, family = {}, [name for model in models for name in (model.name, *model.relatives)]
    for table in names:
        with suppress(CatalogException):
            query = "FROM query_table(?) WHERE list_contains(?, model)"
            found[table] = con.sql(query, params=[table, family]).pl()
    return found


def _study_tables(
    con: DuckDBPyConnection, figure: JointFigure, models: list[Model]
) -> dict[str, pl.DataFrame]:
    """A model that came after the last analysis must not pass for one that was not asked."""
    if not models:
        raise NothingToDraw(f"Cannot draw {figure.name}. {figure.needs}")
    tables = _stored(con, {*figure.reads, "cautions", "claims", "behaviour"}, models)
    if "claims" not in tables:
        raise _not_analysed(models[0])
    # An analysis of an earlier release may lack the others, which the figure then says.
    needed = {"claims", "behaviour"} | (tables.keys() & set(figure.reads))
    for model, table in product(models, sorted(needed)):
        of_answers = table in METRICS and METRICS[table].of_answers
        if _holds(con, "answers", model) if of_answers else model.layers:
            _require_analysed(con, table, model, None if of_answers else model.layer)
    return tables


def own_figures(con: DuckDBPyConnection) -> list[Figure]:
    query = """SELECT table_name FROM duckdb_columns() WHERE NOT internal GROUP BY ALL
               HAVING list_has_all(list(column_name), ?) ORDER BY ALL"""
    return [own.own_figure(name) for (name,) in con.execute(query, [list(own.COLUMNS)]).fetchall()]


def _table(
    con: DuckDBPyConnection, figure: Figure, name: str, model: Model, layer: int | None
) -> pl.DataFrame:
    """The rows of the model and its relatives. `layer` is None for a figure of answers."""
    view = f"figures.{name}" if name in RECORDS else name
    if layer is not None or _holds(con, "answers", model):
        _require_analysed(con, view, model, layer)
    elif _holds(con, view, model) is None:
        raise NothingToDraw(
            f"Cannot draw {figure.name} for {model.name}, which was asked no question. "
            f"{figure.needs}"
        )
    return _stored(con, [view], [model])[view]


def _holds(
    con: DuckDBPyConnection, view: str, model: Model, layer: int | None = None
) -> bool | None:
    """Whether a view has rows of the model, or of that layer. None if there is no such view."""
    query = f"FROM query_table(?) WHERE model = ? {'AND layer = ?' * (layer is not None)} LIMIT 1"
    with suppress(CatalogException):
        keys = [view, model.name, *[layer] * (layer is not None)]
        return bool(con.execute(query, keys).fetchall())


def _require_analysed(con: DuckDBPyConnection, view: str, model: Model, layer: int | None) -> None:
    """A table may rightly have no rows of a model, but only after a whole analysis of it."""
    if held := _holds(con, view, model, layer):
        return
    table, record = _OF_ANSWERS if layer is None else _OF_VECTORS
    is_whole = _holds(con, table, model, layer) and _holds(con, record, model, layer) is not False
    if held is None or not is_whole:
        raise _not_analysed(model)


def _not_analysed(model: Model) -> ValueError:
    return ValueError(f"{model.name} lacks metric tables: run `numgeom analyze` first.")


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
