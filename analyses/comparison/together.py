"""Each figure for a list of models: in shared panels where that reads well, else side by side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from ..causal.edit_dots import edit_dots
from ..causal.recovery import BOUNDS
from ..charts.colours import BLUE
from ..charts.contests import WINNER_COLOURS
from ..charts.curves import curves, depth_axis, legend_in_columns, model_looks
from ..charts.dots import IS_OWN, dots
from ..charts.figure import PSEUDO_SERIES, THIS_MODEL, Figure
from ..charts.layout import Spec
from ..charts.parts import Panels, alt, marks, narrowable, panel_for_each
from ..charts.strips import model_axis, strips
from ..claims.claim import CANNOT_TELL, DOES_NOT_APPLY, NOT_SUPPORTED, SUPPORTED
from ..claims.figures import UNTOLD
from ..inference.outline import place_in
from .depths import with_depths
from .effect_rows import where_able, without_recovery
from .lineup import OWNER, JointFigure, Lineup, unknown_depths
from .side_by_side import each_models_rows, joint, repeated, views

_NEEDS_ABILITY = "It needs edits of a question that a model can do."
_VERDICTS = {
    SUPPORTED: (BLUE, "+"),
    NOT_SUPPORTED: ("#f5b66b", "−"),
    CANNOT_TELL: ("#d5d8de", "?"),
    DOES_NOT_APPLY: ("#f6f7f8", ""),
}
_LETTERS = {"linear": "L", "log": "G", "smooth": "S", "helix": "H", "digits": "D", "circle": "C"}
_LETTERS["surface"] = "F"


def for_several(figure: Figure) -> JointFigure:
    return _TOGETHER.get(figure.name, repeated)(figure)


def _by_depth(figure: Figure, lineup: Lineup) -> pl.DataFrame:
    return with_depths(lineup, each_models_rows(figure, lineup), OWNER)


def _over_layers(figure: Figure, **changes: object) -> JointFigure:
    return joint(
        figure, **{"remarks": lambda lineup, _: unknown_depths(lineup), "hints": ()} | changes
    )


def _lines(lineup: Lineup, rows: pl.DataFrame, **options: object) -> Panels:
    large = "datum.marked"
    return curves(rows, OWNER, lineup.names, depth_axis(), large=large, **options)  # pyright: ignore[reportArgumentType]


def _profiles(figure: Figure) -> JointFigure:
    def rows(lineup: Lineup) -> pl.DataFrame:
        return _by_depth(figure, lineup).filter(pl.col("series") != PSEUDO_SERIES)

    key = (
        "Lines are means over tasks or pairs of tasks, and large marks are at the paper layer. "
        "Pseudo sentences are in each model's own figure."
    )
    return _over_layers(figure, rows=rows, draw=_lines, key=key)


def _edits(column: str, figure: Figure) -> JointFigure:
    """A panel for each question and each value of `column`."""

    def rows(lineup: Lineup) -> pl.DataFrame:
        found = where_able(lineup, _by_depth(figure, lineup).drop_nulls("question"))
        found = found.sort("question", place_in(_order(found, column), column), maintain_order=True)
        return found.drop("panel", "part", "paper_layer", strict=False).with_columns(
            series=pl.lit(THIS_MODEL), measure=pl.format("{}: {}", "question", column)
        )

    return _over_layers(
        figure,
        rows=rows,
        draw=partial(_lines, bounds=BOUNDS, shared=True),
        remarks=lambda lineup, format: unknown_depths(lineup) + without_recovery(lineup, format),
        needs=_NEEDS_ABILITY,
        key="Recovery, with 95% intervals. Any large marks are at the paper layer. The figure "
        "“depths” has the geometry's effect sizes.",
    )


def _order(rows: pl.DataFrame, column: str) -> list[str]:
    """The ceilings of the other edits come first, and the controls last."""
    names = rows[column].unique(maintain_order=True)
    return sorted(names, key=lambda name: (name != "whole", name != "own", "random" in name))


def _edit_dots(figure: Figure) -> JointFigure:
    def rows(lineup: Lineup) -> pl.DataFrame:
        labels = {model.name: lineup.label(model) for model in lineup.models}
        found = where_able(lineup, each_models_rows(figure, lineup)).drop("panel")
        return found.sort("question", maintain_order=True).with_columns(
            row=pl.col(OWNER).replace(labels)
        )

    def draw(lineup: Lineup, _: pl.DataFrame) -> Panels:
        labels = list(map(lineup.label, lineup.models))
        apart = alt.YOffset("row:N", scale=alt.Scale(domain=labels))
        chart = edit_dots(
            "question", 8 + 10 * len(labels), yOffset=apart, **model_looks("row", labels)
        )
        return legend_in_columns(chart, 3)

    return joint(figure, rows=rows, draw=draw, remarks=without_recovery, needs=_NEEDS_ABILITY)


def _steering(figure: Figure) -> JointFigure:
    def by_depth(spec: Spec) -> None:
        for view in views(spec):
            if (colour := view.get("encoding", {}).get("color", {})).get("field") == "layer":
                colour |= {"field": "depth", "type": "quantitative"}
                colour["scale"] |= {"domain": [0, 1]}
                colour["legend"] = {
                    "title": "Relative depth",
                    "format": ".0%",
                    "gradientLength": 130,
                }
                view["encoding"]["detail"] = {"field": "layer", "type": "nominal"}

    return replace(
        repeated(figure, by_depth),
        rows=lambda lineup: _by_depth(figure, lineup).drop("marked"),
        remarks=lambda lineup, _: unknown_depths(lineup),
    )


def _verdicts(figure: Figure) -> JointFigure:
    def rows(lineup: Lineup) -> pl.DataFrame:
        return _by_depth(figure, lineup).filter(model=pl.col(OWNER)).drop("marked", OWNER)

    tips = ["effect_size:Q", "effect_size_low:Q", "effect_size_high:Q", "threshold:Q", "remark"]
    draw = partial(strips, panel="claim", field="shown", looks=_VERDICTS, tips=tips)
    key = "A cell is one layer. A random twin has a strip only if it is among the named models."
    return _over_layers(figure, rows=rows, draw=draw, key=key)


def _winners(figure: Figure) -> JointFigure:
    def rows(lineup: Lineup) -> pl.DataFrame:
        found = _by_depth(figure, lineup).drop("marked", OWNER)
        return found.with_columns(best=pl.coalesce("winner", "outcome"))

    looks = {name: (colour, _LETTERS.get(name, "")) for name, colour in WINNER_COLOURS.items()}
    tips = ["code", "value:Q", "rival", "lead:Q", "lead_low:Q", "lead_high:Q"]
    draw = partial(strips, panel="task", field="best", looks=looks, tips=tips)
    return _over_layers(figure, rows=rows, draw=draw, key="A cell is one layer.")


def _claims(figure: Figure) -> JointFigure:
    def rows(lineup: Lineup) -> pl.DataFrame:
        labels = {model.name: lineup.label(model) for model in lineup.models}
        return each_models_rows(figure, lineup).with_columns(row=pl.col(OWNER).replace(labels))

    return joint(figure, rows=rows, draw=_draw_claims)


def _draw_claims(lineup: Lineup, rows: pl.DataFrame) -> Panels:
    """Under each claim a row for each model, all on one axis."""
    own = marks().transform_filter(IS_OWN).encode(y=alt.Y("row:N", sort=None))
    ranges = (
        own.transform_filter("isValid(datum.effect_size_min)")
        .transform_calculate(
            value_drawn="max(datum.effect_size_min, -1)", end="max(datum.effect_size_max, -1)"
        )
        .mark_rule(color=BLUE, opacity=0.16, strokeWidth=11)
        .encode(x="value_drawn:Q", x2="end:Q")
    )
    weight = alt.expr(f"datum.shown === '{SUPPORTED}' ? 'bold' : 'normal'")
    said = f"{UNTOLD} ? '? (p = ' + format(datum.p, '.3~r') + ')' : datum.shown"
    verdicts = (
        own.transform_calculate(said=said)
        .mark_text(align="left", x="width", dx=6, fontSize=11.5, fontWeight=weight)
        .encode(text="said:N")
    )
    names = model_axis(grid=True)
    panel = dots("row", names, floor=-1) + ranges + verdicts
    chart = panel_for_each("claim", panel.properties(width=480, height=alt.Step(19)), 480, 1)
    chart.spacing, header = 8, chart["facet"]["header"]
    header.title, header.titleOrient, header.titleFontWeight = "Effect size", "bottom", "normal"
    header.titlePadding = 4
    return narrowable(chart, 150, 130, 0.8)


_TOGETHER: dict[str, Callable[[Figure], JointFigure]] = {
    "claims": _claims,
    "profiles": _profiles,
    "verdicts": _verdicts,
    "code_winners": _winners,
    "edits": _edit_dots,
    "recovery": partial(_edits, "name"),
    "task_edits": partial(_edits, "subspace"),
    "steering": _steering,
}
