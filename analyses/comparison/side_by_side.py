"""Any figure of one model, with its panels repeated for each of several."""

from __future__ import annotations

import copy
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial
from typing import Any

import polars as pl

from ..charts.drawing import Drawing, figure_rows
from ..charts.figure import Figure
from ..charts.layout import Spec
from ..charts.parts import Panels, alt, wrapped
from ..inference.outline import Model
from .lineup import OWNER, JointFigure, Lineup

_MOST_PIXELS = 1400  # of the panels in one row
_OWN_SCALES = {
    "tsne": "Each model has a map of its own, so places do not compare.",
    "axes": "Each panel has its own scale.",
    "density": "Each model has its own components and scale.",
    "effects": "Each panel has its own vertical scale, as models differ in their mean cosine.",
}
# What a panel has in common with another model's, where its heading is the model's own, as
# "parity: 85°" and "layer 23" are.
_KINDS = {"panel": "split(datum.panel || '', ': ')[0]", "whose": "datum.series"}


def joint(figure: Figure, **changes: Any) -> JointFigure:
    """With the words of the figure of one model, but for these changes."""
    return JointFigure(**{f.name: getattr(figure, f.name) for f in fields(Figure)} | changes)


def each_models_rows(figure: Figure, lineup: Lineup) -> pl.DataFrame:
    """The rows that each model has alone, in every format."""
    parts = []
    for model in lineup.models:
        rows = figure_rows(figure, lineup.subject(model))
        if "layer" in figure.by:
            rows = rows.filter(shown_at=lineup.layer_of(model)).drop("shown_at")
        parts.append(rows.with_columns(pl.lit(model.name).alias(OWNER)))
    return pl.concat(parts, how="diagonal_relaxed")


def alone(figure: Figure, lineup: Lineup, model: Model, format: str) -> Drawing:
    rows, cautions = figure_rows(figure, lineup.subject(model)), lineup.tables.get("cautions")
    return Drawing(figure, rows, model, lineup.layer_of(model), format, cautions)


def repeated(figure: Figure, adapt: Callable[[Spec], None] = lambda _: None) -> JointFigure:
    """A column for each model. `adapt` may change the specification of one model first."""
    return joint(
        figure,
        rows=partial(each_models_rows, figure),
        draw=partial(_draw, figure, adapt),
        key=" ".join(filter(None, [figure.key, _OWN_SCALES.get(figure.name)])),
    )


def _draw(
    figure: Figure, adapt: Callable[[Spec], None], lineup: Lineup, rows: pl.DataFrame
) -> Panels:
    chart = figure.draw(lineup.outline)
    spec = chart.to_dict(validate=False)
    adapt(spec)
    with_layer = "layer" in figure.by and spec.get("facet", {}).get("field") != "whose"
    labels = {m.name: lineup.label(m) if with_layer else m.name for m in lineup.models}
    width, count = spec["usermeta"]["panelWidth"], len(labels)
    letters = f"(panel_width ? panel_width / 6.2 : {width / 7.2:.0f})"
    if "facet" in spec:
        _repeat_facets(spec, labels, letters, figure.name in _OWN_SCALES)
        spec["columns"] = count * max(1, spec["columns"] // count)
    else:
        panels = [(panel, name) for panel in spec["concat"] for name in labels]
        spec["concat"] = [_panel_of(panel, name, labels[name], letters) for panel, name in panels]
        spec["columns"] = count
    if count > (most := max(2, _MOST_PIXELS // width)):
        spec["columns"] = math.ceil(count / math.ceil(count / most))
    spec["usermeta"]["abreast"] = count
    return updated(chart, {key: spec[key] for key in spec.keys() - {"$schema", "data", "params"}})


def updated(chart: Panels, parts: Spec) -> Panels:
    """`from_dict` would try each part against the schema, which takes seconds for every panel."""
    from altair.utils.schemapi import debug_mode

    def view(part: Spec) -> Any:
        return (alt.LayerSpec if "layer" in part else alt.UnitSpec)(**part)

    wrappers = {
        "spec": view,
        "concat": lambda views: list(map(view, views)),
        "params": lambda params: [alt.VariableParameter(**param) for param in params],
    }
    with debug_mode(False):
        for key, value in parts.items():
            chart[key] = wrappers[key](value) if key in wrappers else value
    return chart


def _panel_of(original: Spec, model: str, label: str, letters: str) -> Spec:
    panel = copy.deepcopy(original)
    panel["transform"] = [{"filter": {"field": OWNER, "equal": model}}, *panel.get("transform", [])]
    text = {"expr": wrapped(json.dumps(label), letters)}
    title = {"text": text, "fontSize": 13, "offset": 8, "frame": "group", "subtitlePadding": 3}
    panel["title"] = title | ({"subtitle": panel["title"]["text"]} if "title" in panel else {})
    return panel


def _repeat_facets(spec: Spec, labels: dict[str, str], letters: str, own_scales: bool) -> None:
    """Facets do not nest, so one facet goes over each pair of a panel and a model."""
    facet, scales = spec["facet"], spec.setdefault("resolve", {}).setdefault("scale", {})
    field = facet["field"]
    kind = _KINDS.get(field, f"datum.{field}")
    model = f"indexof({json.dumps(list(labels))}, datum.{OWNER})"
    heading = f"{json.dumps(list(labels.values()))}[{model}] + '\\n' + (datum.{field} || '')"
    spec["transform"] += [
        {"calculate": kind, "as": "kind"},
        {"joinaggregate": [{"op": "min", "field": "place", "as": "first"}], "groupby": ["kind"]},
        {
            "calculate": f"(datum.first * {len(labels)} + {model}) * 1e7 + datum.place",
            "as": "place",
        },
        {"calculate": heading, "as": "heading"},
    ]
    parts = (wrapped(f"split(datum.label, '\\n')[{line}]", letters) for line in (0, 1))
    lines = " + '\\n' + ".join(f"join({part}, '\\n')" for part in parts)
    facet["field"], facet["header"]["labelExpr"] = "heading", f"split(trim({lines}), '\\n')"
    if own_scales:
        scales |= {"x": "independent", "y": "independent"}
    elif scales.get("x") == "independent" and any(map(_has_dots, views(spec))):
        _share_within(spec, field)


def _share_within(spec: Spec, field: str) -> None:
    """Unseen marks stretch each of a measure's panels to the values of all models."""
    dots = next(filter(_has_dots, views(spec)))
    ends = {f"{op}_{f}": (op, f) for op in ("min", "max") for f in ("value", "low", "high")}
    ranges = [{"op": op, "field": of, "as": name} for name, (op, of) in ends.items()]
    spec["transform"].append({"joinaggregate": ranges, "groupby": [field]})
    bounded = [step for step in dots["transform"] if step.get("as") == "value_drawn"]
    spec["spec"]["layer"].append(
        {
            "transform": [{"fold": list(ends), "as": ["end", "value"]}, *bounded],
            "mark": {"type": "point", "opacity": 0, "size": 0},
            "encoding": {"x": dots["encoding"]["x"]},
        }
    )


def _has_dots(view: Spec) -> bool:
    return "mark" in view and view.get("encoding", {}).get("x", {}).get("field") == "value_drawn"


def views(view: Spec) -> Iterator[Spec]:
    yield view
    for child in [*view.get("layer", []), *([view["spec"]] if "spec" in view else [])]:
        yield from views(child)
