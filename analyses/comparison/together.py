"""Any figure of one model as a figure of several, in the way that its `together` says."""

from dataclasses import fields, replace

import polars as pl

from ..charts.drawing import figure_rows
from ..charts.figure import Figure, Lineup
from ..charts.panels import OWNER, Panels
from .lineup import JointFigure


def for_several(figure: Figure) -> JointFigure:
    together = figure.together

    def rows(lineup: Lineup) -> pl.DataFrame:
        found = _each_models_rows(figure, lineup)
        return together.rows(lineup, lineup.with_depths(found) if together.by_depth else found)

    def in_columns(lineup: Lineup, _: pl.DataFrame) -> Panels:
        headings = lineup.labels if "layer" in figure.by else {name: name for name in lineup.names}
        return figure.draw(lineup.outline).for_each(headings)

    def remarks(lineup: Lineup, format: str) -> list[str]:
        depths = lineup.unknown_depths if together.by_depth else []
        return depths + together.remarks(lineup, format)

    return replace(
        JointFigure(**{field.name: getattr(figure, field.name) for field in fields(Figure)}),
        rows=rows,
        draw=together.draw or in_columns,
        remarks=remarks,
        needs=together.needs or figure.needs,
        key=f"{together.key or figure.key} {together.scales}".strip(),
        hints=() if together.key else figure.hints,
    )


def _each_models_rows(figure: Figure, lineup: Lineup) -> pl.DataFrame:
    """The rows that each model has alone, in every format."""
    parts = []
    for model in lineup.models:
        rows = figure_rows(figure, lineup.subject(model))
        if "layer" in figure.by:
            rows = rows.filter(shown_at=lineup.layer_of(model)).drop("shown_at")
        parts.append(rows.with_columns(pl.lit(model.name).alias(OWNER)))
    return pl.concat(parts, how="diagonal_relaxed")
