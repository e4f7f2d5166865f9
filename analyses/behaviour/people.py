"""The table `behaviour_predictors`, and its figure: a model's margins beside people's data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ..charts.centroids import evenly
from ..charts.colours import BLUE, MUTED
from ..charts.figure import Figure, Subject
from ..charts.parts import Panels, alt, marks, narrowable, panel_for_each, tooltip
from ..declaration import ANSWERS, Metric, Record
from ..inference.columns import count, real, text, with_interval
from ..inference.outline import Outline, numeral
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..measures.checks import Undefined
from ..measures.shapes import unit_ranks
from ..metrics.rdm_fits import is_for, put_ceiling, put_person_rho
from .curves import MARGIN
from .margins import PairMargins, put_correlation
from .responses import RESPONSES, ModelResponses

_PREDICTORS = ("predictors", "predictor_limits")
_MOST_POINTS, _MOST_NAMED, _WIDTH = 500, 15, 320
_POINTS = text("question", "format", "predictor", "pair") | real("value", "margin")


def _shared(
    model: ModelResponses, resampling: Resampling
) -> Iterator[tuple[Row, PairMargins, np.ndarray]]:
    """For each comparison and predictor, the pairs that both have, and the predictor's values."""
    settings = resampling.settings
    for name, table in sorted(settings.predictors.items()):
        known = {(a, b): value for a, b, value in table}
        for responses in model.comparisons:
            question, pairs = responses.question, responses.pairs
            if is_for(question.name, question.format, settings.predictor_limits.get(name, {})):
                values = np.array(
                    [known.get(p, np.nan) for p in zip(pairs.low, pairs.high, strict=True)]
                )
                covered = ~np.isnan(values)
                yield responses.row(predictor=name), pairs.where(covered), values[covered]


def _compute(_: Row, resampling: Resampling, model: ModelResponses) -> Iterator[Row]:
    settings = resampling.settings
    for row, pairs, values in _shared(model, resampling):
        name = row.values["predictor"]
        row.put(n_pairs=len(values))
        with row.attempt():
            pairs.require(5, "shared ")
            _put_fit(row, pairs, values, resampling)
            if name in settings.noise_ceilings:
                with row.attempt("ceiling"):
                    _put_ceiling(
                        row, pairs, settings.predictors[name], settings.noise_ceilings[name]
                    )
        yield row


def _put_fit(row: Row, pairs: PairMargins, values: np.ndarray, resampling: Resampling) -> None:
    # A shuffle may ask for a pair that the people lack, which then has their median.
    square = np.full((len(pairs.numbers),) * 2, np.median(values))
    square[*pairs.places] = values
    if np.ptp(values) and np.ptp(pairs.distance):
        row.put(distance_rho=float(unit_ranks(values) @ unit_ranks(pairs.distance)))
    put_correlation(
        row,
        "",
        pairs,
        lambda low, high: unit_ranks(square[low, high]),
        pairs.part_columns,
        resampling,
    )


def _put_ceiling(
    row: Row,
    pairs: PairMargins,
    table: Sequence[Sequence[float]],
    ceilings: Mapping[str, Sequence[float] | None],
) -> None:
    inside = set(pairs.numbers)
    if sum(inside >= {a, b} for a, b, _ in table) > len(pairs.low):
        raise Undefined("the question lacks some of the people's pairs")
    put_ceiling(row, pairs.numbers, table, ceilings)
    put_person_rho(row, pairs.numbers, table, ceilings, pairs.margins.round(8))


def _points(model: ModelResponses, resampling: Resampling) -> pl.DataFrame:
    rows = [
        (*map(row.values.get, list(_POINTS)[:3]), f"{numeral(a)}, {numeral(b)}", value, margin)
        for row, pairs, values in _shared(model, resampling)
        for shown in [evenly(len(values), _MOST_POINTS)]
        for a, b, value, margin in np.column_stack([pairs.low, pairs.high, values, pairs.margins])[
            shown
        ].tolist()
    ]
    return pl.DataFrame(rows, _POINTS, orient="row")


def of_one_person(row: dict[str, Any]) -> str:
    bounds = dict.fromkeys(f"{row[f'ceiling_{end}']:z.2f}" for end in ("low", "high"))
    text = f"{row['person_rho']:z.2f} with one person, noise ceiling {' to '.join(bounds)}"
    return text.replace("-", "−")


def _heading(row: dict[str, Any]) -> str:
    fit = "" if row["rho"] is None else f": ρ = {row['rho']:z.2f}"
    if row["person_rho"] is not None:
        fit += f" ({of_one_person(row)})"
    return f"{row['question']} and {row['predictor']}{fit}".replace(" -", " −")


def _rows(subject: Subject) -> pl.DataFrame:
    fits = subject.tables["behaviour_predictors"].filter(model=subject.model.name)
    keys = ["model", "question", "format", "predictor"]
    panels = pl.Series("panel", list(map(_heading, fits.to_dicts())), pl.String)
    points = subject.tables["predictor_points"]
    rows = fits.select(*keys, panels, "note").join(
        points, keys, "left", maintain_order="left_right"
    )
    return rows.with_columns(is_named=pl.len().over(keys) <= _MOST_NAMED)


def _draw(outline: Outline) -> Panels:
    scale = alt.Scale(zero=False, padding=22, nice=False)
    points = marks().encode(
        x=alt.X("value:Q", scale=scale, axis=alt.Axis(title="The predictor's value")),
        y=alt.Y("margin:Q", scale=scale, axis=alt.Axis(title=MARGIN)),
        tooltip=tooltip("question", "predictor", "pair", "value:Q", "margin:Q"),
    )
    names = points.transform_filter("datum.is_named").mark_text(dy=-11, color=MUTED)
    panel = alt.layer(
        points.mark_circle(color=BLUE, size=55, opacity=0.8), names.encode(text="pair:N")
    )
    chart = panel_for_each("panel", panel.properties(width=_WIDTH, height=220), _WIDTH, 3)
    return narrowable(chart.resolve_scale(x="independent", y="independent"), 270, 150, 0.65)


POINTS = Record(
    "predictor_points", _points, settings=_PREDICTORS, of_answers=True, sample=RESPONSES
)
FITS = Metric(
    "behaviour_predictors",
    ANSWERS,
    count("n_pairs")
    | with_interval("rho")
    | real("null_rho", "p")
    | count("draws")
    | real("distance_rho", "person_rho", "ceiling_low", "ceiling_high"),
    _compute,
    [
        Figure(
            "behaviour_predictors",
            title="The model's margins beside people's data",
            reading="A point is a pair of numbers. If the pairs that are slow or hard for people "
            "are those that the model is unsure of, ρ is negative.",
            reads=("behaviour_predictors", "predictor_points"),
            rows=_rows,
            draw=_draw,
            section="causal",
            place=1,
            needs="It needs a comparison, and a table under `predictors` that has its pairs.",
            by=("format",),
            measure="margin",
            key="ρ is the rank correlation with the predictor's mean. The noise ceiling is how "
            "well one person agrees with the rest, and bounds the size of the ρ with one person.",
            optional=True,
        )
    ],
    keys=text("question", "format", "predictor"),
    settings=("seed", "draws", *_PREDICTORS, "noise_ceilings"),
    sample=RESPONSES,
)
