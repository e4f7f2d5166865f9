"""The table and figure `circuits`: the best heads swapped together, beside random ones."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from ..causal.behaviour import BEHAVIOUR
from ..causal.panels import BOUNDS, of_questions
from ..charts.colours import BLUE, MUTED
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    edge_labels,
    key,
    lookup,
    marks,
    narrowable,
    panel_for_each,
    tooltip,
    within,
)
from ..declaration import ANSWERS, Metric
from ..inference.columns import count, text, with_interval
from ..inference.outline import Outline
from ..inference.resampling import Resampling
from ..inference.rows import Row
from .names import BEST, RANDOM
from .traced import TRACED, Traced

_SERIES = {"the best heads": ("recovery", BLUE), "random heads": ("random_recovery", MUTED)}


def _compute(_: Row, resampling: Resampling, traced: list[Traced]) -> Iterator[Row]:
    for own in traced:
        can_do = own.behaviour(resampling)["can_do"]
        for (size,), swaps in own.circuits.partition_by("size", as_dict=True).items():
            best = swaps.filter(component=BEST)
            row = own.question.row(size=size, n_pairs=len(best))
            if can_do is False:
                row.note("the model cannot do the question, so it has no circuit")
            else:
                own.put_effect(row, best)
                own.put_effect(row, swaps.filter(component=RANDOM), "random_")
                chosen = best["heads"].to_list()
                always = [head for head in chosen[0] if all(head in other for other in chosen)]
                row.put(heads=" ".join(always) or None)
                row.note(*["the data cannot tell whether the model can do it"] * (can_do is None))
            yield row


def _rows(subject: Subject) -> pl.DataFrame:
    rows = of_questions(subject, "circuits")
    return pl.concat(
        rows.select(
            *("model", "format", "question", "panel", "size"),
            swapped=pl.lit(name),
            value=column,
            low=f"{column}_low",
            high=f"{column}_high",
            note="note",
        )
        for name, (column, _) in _SERIES.items()
    ).sort("question", maintain_order=True)


def _draw(_: Outline) -> Panels:
    colours = lookup({name: colour for name, (_, colour) in _SERIES.items()})
    recovery = alt.Axis(title="Recovery", labelExpr=edge_labels(*BOUNDS))
    sizes = alt.Axis(title="Heads swapped together", labelAngle=0)
    rows = marks().transform_calculate(**within(*BOUNDS))
    rows = rows.encode(
        x=alt.X("size:O", scale=alt.Scale(type="point", padding=0.3), axis=sizes),
        y=alt.Y("value_drawn:Q", axis=recovery),
        color=alt.Color("swapped:N", scale=colours, legend=key(None)),
        tooltip=tooltip("question", "swapped", "size", "value:Q", "low:Q", "high:Q"),
    )
    once = marks().transform_aggregate(rows="count()").mark_rule(color=MUTED, strokeDash=[2, 3])
    panel = alt.layer(
        rows.mark_line(strokeWidth=1.8),
        rows.mark_rule(opacity=0.6).encode(y="low_drawn:Q", y2="high_drawn:Q"),
        rows.mark_circle(size=36, opacity=1),
        once.encode(y=alt.YDatum(1)),
    )
    chart = panel_for_each("panel", panel.properties(width=280, height=200), 280, 3)
    return narrowable(chart.resolve_axis(x="independent"), 270, 130, 0.7)


CIRCUITS = Metric(
    "circuits",
    ANSWERS,
    with_interval("recovery")
    | with_interval("flipped")
    | with_interval("random_recovery")
    | with_interval("random_flipped")
    | count("n_pairs")
    | text("heads"),
    _compute,
    [
        Figure(
            "circuits",
            title="Recovery against the count of heads",
            reading="The heads that do most on the other frames are swapped together at the "
            "blank, and so are as many random heads. A line that rises early shows that few heads "
            "bring the number to the answer.",
            reads=("circuits", "behaviour"),
            rows=_rows,
            draw=_draw,
            section="causal",
            place=32,
            needs="It needs swapped heads, and a question with two frames or more.",
            by=("format",),
            key="Vertical lines are 95% intervals. At 1, the answer follows the donor all the way.",
            optional=True,
        )
    ],
    keys=text("question", "format") | count("size"),
    version=f"2.{BEHAVIOUR.version}",
    settings=BEHAVIOUR.settings,
    sample=TRACED,
)
