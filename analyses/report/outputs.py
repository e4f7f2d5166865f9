"""A model's figure, worked out once for both the saved files and the report."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any
from urllib.parse import quote

import polars as pl

from ..charts.drawing import Drawing, drawings_of, figure_rows
from ..charts.figure import Figure, Subject
from ..charts.layout import for_phone
from ..charts.panels import Chart, chart_of
from ..charts.printing import svg_of
from ..inference.outline import Outline
from .packing import figure_record

IMAGE_FORMATS = ("svg", "pdf", "png")
_PNG_SCALE = 3  # about 300 dots an inch across a page


def empty_spec(figure: Figure, outline: Outline) -> dict[str, Any]:
    """Vega-Lite, for any model's rows."""
    return with_phone_layout(chart_of(figure.draw, outline))


def with_phone_layout(chart: Chart) -> dict[str, Any]:
    """`usermeta.phone` lists the paths that the report sets on a phone, and their values."""
    spec = chart.to_dict(validate=False)
    return spec | {"usermeta": spec["usermeta"] | {"phone": for_phone(spec)}}


def figure_output(figure: Figure, subject: Subject) -> dict[str, Any]:
    """`record` is for the report. `saved` completes the spec for each file, by its path without a
    suffix, and `obstacles` says for each caption why it has no file."""
    model = figure.placed(subject.model, subject.tables)
    subject = replace(subject, model=model, layers=sorted({*subject.layers, model.layer}))
    rows = figure_rows(figure, subject)
    layers = subject.layers if "layer" in figure.by and not figure.one_layer else [model.layer]
    formats = subject.outline.formats[: None if "format" in figure.by else 1]
    drawings = drawings_of(figure, subject, rows, product(layers, formats))
    shown = [drawing for drawing in drawings if drawing.layer == model.layer]
    if figure.task_rows:
        rows = pl.concat([rows, figure.task_rows(subject).fill_nan(None)], how="diagonal_relaxed")
    return {
        "record": figure_record(rows, drawings),
        "saved": {_path(d): d.filling for d in shown if d.obstacle is None},
        "obstacles": {drawing.caption: drawing.obstacle for drawing in shown},
    }


def _path(drawing: Drawing) -> str:
    figure = drawing.figure
    name = figure.name if figure.number is None else f"figure{figure.number}-{figure.name}"
    if "format" in figure.by:
        name += f"-{encode_name(drawing.format)}"
    # The figures of the whole study lie beside the models' folders, so none may look like a file.
    folder = re.sub(r"(?i)\.(?=(svg|pdf|png|json)$)", "%2E", encode_name(drawing.model.name))
    return f"figures/{folder}/{name}"


def encode_name(name: str) -> str:
    """A name that is one file name on every system, and that `unquote` gives back."""
    return re.sub(r"^\.|\.$", "%2E", quote(name, safe="@"))


def not_drawn(obstacles: Mapping[str, Mapping[str, str | None]]) -> list[str]:
    """One line, from each figure's obstacle for each caption."""
    names = [
        name if all(reasons.values()) else f"{name} (in part)"
        for name, reasons in obstacles.items()
        if any(reasons.values())
    ]
    return [f"Figures not drawn for this study: {', '.join(names)}. The report says why."] * bool(
        names
    )


def images(spec: str, kinds: Sequence[str]) -> list[bytes]:
    """A Vega-Lite specification, drawn in each of these formats."""
    import vl_convert

    svg = svg_of(spec)
    convert = {
        "svg": str.encode,
        "pdf": vl_convert.svg_to_pdf,
        "png": lambda svg: vl_convert.svg_to_png(svg, scale=_PNG_SCALE),
    }
    return [convert[kind](svg) for kind in kinds]


@cache
def vega_bundle() -> str:
    """The JavaScript that draws the same charts in a browser, offline."""
    import vl_convert

    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
