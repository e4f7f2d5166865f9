"""Draw the README's figure: `python docs/headline.py warehouse/atlas docs/headline.svg`."""

import sys

import altair as alt

from numgeom.analyses import chart_data
from numgeom.pipeline import Warehouse

# The models that answer well, by size.
NAMES = {
    "bert-base-uncased": "BERT",
    "gpt2": "GPT-2",
    "roberta-base": "RoBERTa",
    "SmolLM2-135M-Instruct": "SmolLM2-135M",
    "SmolLM2-360M-Instruct": "SmolLM2-360M",
    "SmolLM2-1.7B-Instruct": "SmolLM2-1.7B",
}
ORDER = """
    SELECT coalesce(twin_of, model) AS model, effect_size AS value,
           if(twin_of IS NULL, 'trained', 'random weights') AS kind
    FROM claims JOIN models USING (model)
    WHERE claim = 'ordered' AND format = 'digit' AND layer = paper_layer"""
# At the atlas's layer. Of the even line and the logarithmic one, the better counts.
USE = """
    SELECT model, max(flipped) AS value,
           if(edit = 'centroid', 'its true state', 'its place on the line') AS kind
    FROM causal_effects JOIN atlas USING (model, layer, question, format)
    WHERE edit IN ('centroid', 'as_linear', 'as_log') AND claim = 'number_is_read'
      AND question = 'next'
    GROUP BY ALL"""

con = Warehouse(sys.argv[1]).connect()
con.register("atlas", chart_data(con, "atlas", format="digit"))


def panel(query: str, title: str, kinds: list[str], axis: alt.Axis, *, named: bool) -> alt.Chart:
    found = con.sql(query).pl().sort("model", "kind").to_dicts()
    rows = [row | {"model": NAMES[row["model"]]} for row in found if row["model"] in NAMES]
    legend = alt.Legend(title=None, orient="top", labelFontSize=13)
    names = alt.Axis(title=None, labels=named, grid=True, ticks=False, domain=False)
    return (
        alt.Chart(alt.Data(values=rows), title=title, width=300, height=170)
        .mark_point(filled=True, opacity=1, size=110)
        .encode(
            alt.X("value:Q", scale=alt.Scale(domainMax=1, nice=False, padding=12), axis=axis),
            alt.Y("model:N", sort=list(NAMES.values()), axis=names),
            alt.Color("kind:N", legend=legend).scale(domain=kinds, range=["#2a62d9", "#e08a00"]),
            alt.Shape("kind:N", legend=legend).scale(domain=kinds, range=["circle", "square"]),
        )
    )


order = panel(
    ORDER,
    "Training puts the numbers in order",
    ["trained", "random weights"],
    alt.Axis(title="Near numbers have near states (correlation)", grid=False, tickCount=5),
    named=True,
)
use = panel(
    USE,
    "But a number line does not drive the answer",
    ["its true state", "its place on the line"],
    alt.Axis(title="Answers that follow the number put in", format="%", grid=False, tickCount=5),
    named=False,
)
(
    alt.hconcat(order, use, spacing=40)
    .resolve_scale(color="independent", shape="independent")
    .configure_axis(labelFontSize=13, titleFontSize=13, titleFontWeight="normal")
    .configure_title(fontSize=14.5, anchor="start", frame="group")
    .configure_view(stroke=None)
    .save(sys.argv[2])
)
