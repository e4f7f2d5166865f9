"""The table `behaviour_by`, and its figure: accuracy and margin for each condition."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from ..causal.asked import put_mean
from ..charts.centroids import evenly
from ..charts.colours import INK
from ..charts.figure import Figure, Subject
from ..charts.parts import (
    Panels,
    alt,
    marks,
    names_axis,
    narrowable,
    panel_for_each,
    tooltip,
)
from ..declaration import ANSWERS, Metric
from ..inference.columns import count, real, text, with_interval
from ..inference.outline import Outline
from ..inference.resampling import Resampling
from ..inference.rows import NOTE_SEPARATOR, SHARE, UNBOUNDED, Row
from ..inference.variables import variables_of
from .operands import NUMBER, value_of
from .responses import RESPONSES, ModelResponses

LABEL = "label"
_MOST_VALUES, _WIDTH = 12, 260
_RIGHT, _WRONG = "#8db8f2", "#f5a623"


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
    rows = pl.concat(parts).with_columns(condition=named)
    panels = [
        rows.select(
            "model",
            *own,
            "condition",
            "n_prompts",
            kind=pl.lit(kind),
            measure=pl.format("{}: {}", "question", pl.lit(title)),
            value=unit * pl.col(kind),
            low=unit * pl.col(f"{kind}_low"),
            high=unit * pl.col(f"{kind}_high"),
            note="note",
        )
        for kind, title, unit in (("accuracy", "% right", 100), ("margin", "margin in log odds", 1))
    ]
    return pl.concat(panels).sort(*own, "kind", maintain_order=True)


def _draw(outline: Outline) -> Panels:
    is_accuracy = "datum.kind === 'accuracy'"
    rows = marks().encode(
        x=alt.X("value:Q", scale=alt.Scale(nice=False, padding=4), axis=alt.Axis(title=None)),
        y=alt.Y("condition:N", sort=None, axis=names_axis(title=None)),
        tooltip=tooltip("question", "condition", "n_prompts", "value:Q", "low:Q", "high:Q"),
    )
    # Invisible marks give each measure one scale in all questions and models.
    ends = (
        marks()
        .transform_sample(1)
        .transform_calculate(
            first=f"{is_accuracy} ? 0 : min(datum.least, datum.least_end)",
            last=f"{is_accuracy} ? 100 : max(datum.most, datum.most_end)",
        )
        .transform_fold(["first", "last"], as_=["end", "value"])
        .mark_point(opacity=0, size=0)
        .encode(x="value:Q", y=alt.YValue(0))
    )
    colour = alt.expr(f"datum.value < 0 ? '{_WRONG}' : '{_RIGHT}'")
    panel = alt.layer(
        rows.mark_bar(color=colour, height=alt.RelativeBandSize(0.8)),
        rows.mark_rule(color=INK, strokeWidth=1.4).encode(x="low:Q", x2="high:Q"),
        rows.mark_circle(color=INK, size=22, opacity=1),  # a bar of 0 is no missing one
        ends,
    ).properties(width=_WIDTH, height=alt.Step(22))
    extremes = marks().transform_joinaggregate(
        least="min(value)",
        least_end="min(low)",
        most="max(value)",
        most_end="max(high)",
        groupby=["kind"],
    )
    chart = panel_for_each("measure", panel, _WIDTH, 2, rows=extremes)
    return narrowable(chart.resolve_scale(x="independent", y="independent"), 150, 95, 0.7)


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
            key="Lines are 95% intervals over frames. The margin sets the right "
            "answers against the wrong ones.",
            optional=pl.col("variable") != NUMBER,
        )
    ],
    keys=text("question", "format", "variable", "value"),
    settings=(),
    sample=RESPONSES,
)
