"""Figures 1, 3 and 5: the vectors themselves, laid flat."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..inference.outline import Outline, numeral
from .centroids import mark_side
from .colours import BLUE, DASHES, FAINT, INK, ORANGE, RED
from .parts import (
    Panels,
    alt,
    format_shape,
    highlight,
    key,
    lookup,
    marks,
    named,
    narrowable,
    panel_for_each,
    readable_on,
    side_by_side,
    task_colour,
    task_legend,
    tooltip,
)
from .vega import SMALL_FONT

COMPARISON = "quantity"  # the task that Figure 3 sets beside each other
MOST_REGIONS = 12  # of one format; more numbers are pooled into ten bands
_TRAJECTORIES = ("quantity", "multiplication_post")


def bands_of(outline: Outline) -> dict[str, list[float]]:
    """A legend serves all formats, so it has names only where there is one format."""
    names = outline.names.get(outline.formats[0], {}) if len(outline.formats) == 1 else {}
    return bands(outline.numbers, lambda number: names.get(number) or numeral(number))


def bands(numbers: list[float], label: Callable[[float], str] = numeral) -> dict[str, list[float]]:
    """The numbers that share a region, by the region's name."""
    groups = np.array_split(numbers, len(numbers) if len(numbers) <= MOST_REGIONS else 10)
    names = [" to ".join(map(label, sorted({group[0], group[-1]}))) for group in groups]
    if len(set(names)) < len(names):  # they differ only beyond the digits of a numeral
        names = [" to ".join(map(str, sorted({group[0], group[-1]}))) for group in groups]
    return {name: group.tolist() for name, group in zip(names, groups, strict=True)}


def trajectories(outline: Outline) -> list[str]:
    """The paper's two tasks, or in their absence the first two magnitude tasks."""
    papers = [task for task in _TRAJECTORIES if task in outline.categories]
    return papers or (outline.magnitude_tasks or outline.tasks)[:2]


def tsne(outline: Outline) -> Panels:
    colour = task_colour(outline, task_legend(outline, symbolSize=130))
    layers = _centroids(outline, "scale('color', datum.task)", colour, 660)
    panel = _plane(layers, "t-SNE 1", "t-SNE 2", (660, 660), labels=False, ticks=False)
    return narrowable(side_by_side([panel], 660, 1), 305, 220, flattest=0)


def axes(outline: Outline) -> Panels:
    sides = {"first": BLUE, "second": ORANGE, "mixed": INK, COMPARISON: FAINT}
    compared = key(
        "For comparison",
        values=[COMPARISON],
        symbolType="circle",
        symbolSize=130,
        symbolStrokeWidth=0,
        symbolFillColor=FAINT,
    )
    colour = alt.Color(
        "side:N", scale=lookup(sides), legend=compared if COMPARISON in outline.categories else None
    )
    ellipses = marks("ellipse").encode(color=colour, order="step:Q")
    ends = marks("axis")
    layers = [
        ellipses.mark_line(filled=True, fillOpacity=0.1),
        ellipses.mark_line(strokeWidth=1, opacity=0.6),
        marks("sentence")
        .mark_circle(size=16)
        .encode(
            color=colour,
            opacity=highlight(0.5),
            tooltip=tooltip("task", "format", "number", *named(outline), "label", "example"),
        ),
        ends.mark_line(color=RED, strokeDash=[6, 4], strokeWidth=1.5).encode(order="step:Q"),
        ends.mark_text(fontSize=13, fontWeight="bold", dy=alt.expr("datum.y > 0 ? -8 : 10")).encode(
            text="label:N", color=colour
        ),
        *_centroids(outline, "scale('color', datum.side)", colour, 420),
    ]
    panel = _plane(layers, "Magnitude axis", "Orthogonal direction", (420, 420))
    chart = panel_for_each("panel", panel, 420, 2).resolve_scale(x="independent", y="independent")
    return narrowable(chart, 280, 200, flattest=0)


def density(outline: Outline) -> Panels:
    scale = alt.Scale(
        domain=list(bands_of(outline)), scheme={"name": "viridis", "extent": [0, 0.95]}
    )
    colour = alt.Color(
        "band:O",
        scale=scale,
        legend=key("Number", symbolType="square", symbolSize=150, symbolStrokeWidth=0),
    )
    regions = marks("region").encode(color=colour, order="step:Q")
    dashes = lookup(dict(zip(trajectories(outline), DASHES, strict=False)))
    layers = [
        regions.mark_line(filled=True, fillOpacity=0.045).encode(detail="format:N"),
        regions.transform_filter("isValid(datum.ring)")
        .mark_line(strokeWidth=1.2, opacity=0.8)
        .encode(detail=["format:N", "ring:N"], tooltip=tooltip("format", "band")),
        marks("centroid")
        .mark_line(color=INK, strokeWidth=1.4)
        .encode(
            strokeDash=alt.StrokeDash(
                "task:N",
                scale=dashes,
                legend=key("Trajectory", symbolSize=500, symbolStrokeColor=INK),
            ),
            detail="format:N",
            order="number:Q",
            opacity=highlight(),
        ),
        *_centroids(outline, "scale('color', datum.band)", colour, 760, 560 / 760),
    ]
    panel = _plane(layers, "PC 1", "PC 2", (760, 560))
    chart = panel_for_each("panel", panel, 760, 1).resolve_scale(x="independent", y="independent")
    return narrowable(chart, 280, 220, flattest=0)


def _centroids(
    outline: Outline, fill: str, colour: alt.Color, width: int, aspect: float = 1
) -> list[alt.Chart]:
    """Marks in the shape of their format: large with the number on them, or small if crowded."""
    crowded = f"datum.least_side > (panel_width || {width}) * {aspect:.3f}"
    centroids = (
        marks("centroid")
        .transform_calculate(written=f"isValid(datum.numeral) && !({crowded})")
        .encode(
            opacity=highlight(),
            tooltip=tooltip("task", "format", "number", *named(outline), "sentences", "example"),
        )
    )
    area, tighter = mark_side(outline) ** 2, 0.9 if outline.names else 0.75

    def sized(designed: float) -> Any:
        return alt.expr(f"panel_width ? {tighter * designed:.0f} : {designed:.0f}")

    # Only the first two shapes, a circle and a square, have room for a numeral across them.
    roomy = alt.FieldOneOfPredicate(field="format", oneOf=outline.formats[:2])
    sizes: Any = [
        {"test": "!datum.written", "value": sized(32)},
        {"test": roomy, "value": sized(area)},
    ]
    points = centroids.mark_point(filled=True, stroke="white", strokeWidth=0.6).encode(
        color=colour,
        shape=format_shape(outline),
        size=alt.SizeValue(sized(1.4 * area), condition=sizes),
    )
    numerals = centroids.transform_filter("datum.written").encode(text="numeral:N")
    font: dict[str, Any] = {"fontSize": SMALL_FONT, "fontWeight": "bold", "dy": 0.5}
    # A word can reach past the corners of its mark, where it needs the mark's colour behind it.
    halo = numerals.mark_text(stroke=alt.expr(fill), strokeWidth=3, strokeJoin="round", **font)
    halos = [halo] if outline.names or len(outline.formats) > 2 else []
    return [points, *halos, numerals.mark_text(color=alt.expr(readable_on(fill)), **font)]


def _plane(
    layers: list[alt.Chart], x: str, y: str, size: tuple[int, int], **axis: Any
) -> alt.LayerChart:
    """A panel that reaches as far as its `frame` rows, which keep angles true in a square."""
    scale = alt.Scale(zero=False, nice=False)
    return (
        alt.layer(marks("frame").mark_point(opacity=0), *layers)
        .encode(
            x=alt.X("x:Q", scale=scale, axis=alt.Axis(title=x, grid=False, **axis)),
            y=alt.Y("y:Q", scale=scale, axis=alt.Axis(title=y, grid=False, **axis)),
        )
        .properties(width=size[0], height=size[1])
    )
