"""The table `behaviour_by`, and its figure: accuracy and margin for each condition."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from ..causal.asked import put_mean
from ..charts.centroids import evenly
from ..charts.colours import MUTED
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    heading,
    marks,
    names_axis,
    narrowable,
    side_by_side,
    tooltip,
)
from ..declaration import ANSWERS, Metric
from ..inference.columns import count, real, text, with_interval
from ..inference.outline import Outline
from ..inference.resampling import Resampling
from ..inference.rows import NOTE_SEPARATOR, SHARE, UNBOUNDED, Row
from ..inference.variables import variables_of
from .looks import MARGIN, question_colour
from .operands import NUMBER, value_of
from .responses import RESPONSES, ModelResponses

LABEL = "label"
_MOST_VALUES, _WIDTH = 12, 260


def _conditions(prompts: pl.DataFrame) -> dict[str, pl.Series]:
    """The label, each variable, and the number unless it is one of those."""
    found = {name: pl.Series(values) for name, values in variables_of(prompts).items()}
    if prompts[LABEL].count():
        found = {LABEL: prompts[LABEL]} | {
            f"variables.{name}" if name == LABEL else name: values for name, values in found.items()
        }
    numbers = prompts["number"].to_list()
    if not any(list(map(value_of, values.fill_null(""))) == numbers for values in found.values()):
        found[NUMBER] = pl.Series([f"{number:.15g}" for number in numbers])
    return found


def _in_order(value: str | None) -> tuple[bool, float, str]:
    number = value_of(value or "")
    return number is None, number or 0, value or ""


def _compute(_: Row, resampling: Resampling, model: ModelResponses) -> Iterator[Row]:
    for responses in model.questions:
        question = responses.question
        measures = question.prompts["group", "accuracy", "margin", "mass", "chance"]
        for variable, values in _conditions(question.prompts).items():
            parts = measures.with_columns(value=values).partition_by("value", as_dict=True)
            for value in sorted((value for (value,) in parts), key=_in_order):
                row, prompts = responses.row(variable=variable, value=value), parts[value,]
                row.put(n_prompts=len(prompts), mass=prompts["mass"].mean())
                put_mean(row, "accuracy", question.mean(prompts, "accuracy"), SHARE)
                if prompts["margin"].count():
                    put_mean(row, "margin", question.mean(prompts, "margin"), UNBOUNDED)
                else:
                    row.note("margin: every choice is correct")
                yield row


def _rows(subject: Subject) -> pl.DataFrame:
    """A question's labels or, where it has none, its variables."""
    rows = subject.tables["behaviour_by"].filter(model=subject.model.name)
    variable, own = pl.col("variable"), ("question", "format")
    has_label, has_variables = (
        (test).any().over(own) for test in (variable == LABEL, variable != NUMBER)
    )
    rows = rows.filter(pl.when(has_label).then(variable == LABEL).otherwise(has_variables))
    parts = [rows.clear()]
    for part in rows.partition_by(*own, "variable"):
        part = part[sorted(range(len(part)), key=lambda place: _in_order(part[place, "value"]))]
        if len(part) > (most := _MOST_VALUES * (3 if part[0, "variable"] == LABEL else 1)):
            cut = pl.lit(f"{most} of the {len(part):,} values of {part[0, 'variable']} are shown")
            note = pl.concat_str(cut, "note", separator=NOTE_SEPARATOR, ignore_nulls=True)
            part = part[evenly(len(part), most)].with_columns(note=note)
        parts.append(part)
    value = pl.col("value").fill_null("(no label)")
    named = pl.when(variable == LABEL).then(value).otherwise(pl.format("{} = {}", variable, value))
    return pl.concat(parts).with_columns(condition=named)


def _draw(outline: Outline) -> Panels:
    rows = marks().encode(
        y=alt.Y(
            "condition:N", sort=None, axis=names_axis(title=None, grid=True, tickBand="extent")
        ),
        yOffset=alt.YOffset("question:N", scale=alt.Scale(paddingOuter=0.4)),
        color=question_colour(),
        tooltip=tooltip("question", "condition", "n_prompts", "accuracy:Q", "margin:Q", "mass:Q"),
    )

    def panel(field: str, title: str, x: alt.X, *more: alt.Chart) -> alt.LayerChart:
        ends = rows.mark_rule(strokeWidth=1.8).encode(x=f"{field}_low:Q", x2=f"{field}_high:Q")
        dots = rows.mark_circle(size=90, opacity=1).encode(x=x)
        layers = alt.layer(*more, dots, ends)
        return layers.properties(width=_WIDTH, height=alt.Step(15), title=heading(title))

    zero = marks().transform_aggregate(rows="count()").mark_rule(color=MUTED)
    percent = alt.Axis(title="Prompts answered rightly", format=".0%", labelExpr="datum.label")
    accuracy = alt.X("accuracy:Q", scale=alt.Scale(domain=[-0.03, 1.03], nice=False), axis=percent)
    margin = alt.X("margin:Q", scale=alt.Scale(padding=8), axis=alt.Axis(title=MARGIN))
    panels = [
        panel("accuracy", "Accuracy", accuracy),
        panel("margin", "Confidence", margin, zero.encode(x=alt.XDatum(0))),
    ]
    return narrowable(side_by_side(panels, _WIDTH, 2), 150, 95, 0.8)


BY = Metric(
    "behaviour_by",
    ANSWERS,
    count("n_prompts") | with_interval("accuracy") | with_interval("margin") | real("mass"),
    _compute,
    [
        Figure(
            "behaviour_by",
            title="The answers by condition",
            reading="A row holds the prompts with one label or, in a question without labels, with "
            "one value of a variable. Below a margin of 0, the model leans to a wrong answer.",
            reads=("behaviour_by",),
            rows=_rows,
            draw=_draw,
            section="causal",
            place=1,
            needs="It needs a question with a label or with variables.",
            by=("format",),
            measure="accuracy",
            key="Lines are 95% intervals over sentence frames.",
            optional=pl.col("variable") != NUMBER,
        )
    ],
    keys=text("question", "format", "variable", "value"),
    settings=(),
    sample=RESPONSES,
)
