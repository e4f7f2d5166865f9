"""How the figures of behaviour tell questions apart. Their names are known only from the rows."""

from __future__ import annotations

from ..charts.colours import DASHES
from ..charts.curves import COLOURS
from ..charts.parts import alt, key

MARGIN = "Margin (log odds of right to wrong)"


def question_colour() -> alt.Color:
    legend = key("Question", orient="top", columnPadding=16)
    return alt.Color("question:N", scale=alt.Scale(range=COLOURS), legend=legend)


def question_dash(legend: alt.Legend) -> alt.StrokeDash:
    dashes = [dash for dash in DASHES if dash != [2, 2]]  # dots are for nulls
    return alt.StrokeDash("question:N", scale=alt.Scale(range=dashes), legend=legend)
