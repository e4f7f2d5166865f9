"""The figures that Hu, Niu and Varma (2026) published, beside those of this study."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from ..inference.outline import Model, Outline
from ..projections.queries import fetch

# As published, for digits at the paper layer with k = 17. They are not results of this package.
PUBLISHED = {
    "google-bert/bert-base-uncased": {
        "Procrustes disparity": "0.0107",
        "Disparity, shuffled": "0.203",
        "Mean overlap": "0.439",
        "Mean SVCCA": "0.887",
        "Distance r": "−1.00 to −0.97",
        "Size r": "0.93 to 0.96",
        "Ratio r": "−0.98 to −0.93",
    },
    "openai-community/gpt2": {"Procrustes disparity": "0.0089", "Disparity, shuffled": "0.271"},
    "Qwen/Qwen2.5-7B": {"Procrustes disparity": "0.0082", "Disparity, shuffled": "0.077"},
    "Qwen/Qwen2.5-Math-7B": {
        "Procrustes disparity": "0.0130",
        "Disparity, shuffled": "0.078",
        "Mean overlap": "0.175",
        "Mean SVCCA": "0.826",
        "Parity angle": "88.8°",
        "Primality angle": "68.8°",
        "Sparseness, digits": "0.137",
        "Sparseness, words": "0.156",
    },
}

_OURS = """
WITH pair AS (SELECT $model AS model, $layer AS layer, 'digit' AS format),
     magnitude AS (FROM effects NATURAL JOIN pair WHERE list_contains($tasks, task)),
     angles AS (FROM axes NATURAL JOIN pair),
     sparse AS (FROM sparseness WHERE model = $model AND layer = $layer)
SELECT
    (SELECT format('{:.4f}', disparity) FROM procrustes_summary NATURAL JOIN pair)
        AS "Procrustes disparity",
    (SELECT format('{:.3f}', null_disparity) FROM procrustes_summary NATURAL JOIN pair)
        AS "Disparity, shuffled",
    (SELECT format('{:.3f} (k = {})', avg(overlap), max(k)) FROM overlap NATURAL JOIN pair
     WHERE task <> other) AS "Mean overlap",
    (SELECT format('{:.3f} (k = {})', avg(svcca), max(k)) FROM svcca NATURAL JOIN pair
     WHERE task <> other) AS "Mean SVCCA",
    (SELECT format('{:.2f} to {:.2f}', min(distance_r), max(distance_r)) FROM magnitude)
        AS "Distance r",
    (SELECT format('{:.2f} to {:.2f}', min(size_r), max(size_r)) FROM magnitude) AS "Size r",
    (SELECT format('{:.2f} to {:.2f}', min(ratio_r), max(ratio_r)) FROM magnitude) AS "Ratio r",
    (SELECT format('{:.1f}°', angle) FROM angles WHERE task = 'parity') AS "Parity angle",
    (SELECT format('{:.1f}°', angle) FROM angles WHERE task = 'primality') AS "Primality angle",
    (SELECT format('{:.3f}', avg(sparseness)) FROM sparse WHERE format = 'digit')
        AS "Sparseness, digits",
    (SELECT format('{:.3f}', avg(sparseness)) FROM sparse WHERE format = 'word')
        AS "Sparseness, words"
"""


@dataclass(frozen=True)
class Comparison:
    measure: str
    ours: str
    published: str


def comparisons(con: DuckDBPyConnection, outline: Outline, model: Model) -> list[Comparison]:
    """Empty unless the model is one of the paper's. A twin has such a source, but is not."""
    query = "SELECT source FROM models WHERE model = ? AND twin_seed IS NULL AND twin_of IS NULL"
    sources = con.execute(query, [model.name]).fetchall()
    if not sources or sources[0][0] not in PUBLISHED:
        return []
    keys = {"model": model.name, "layer": model.layer, "tasks": outline.magnitude_tasks}
    ours = fetch(con, _OURS, keys).row(0, named=True)
    return [
        Comparison(measure, (ours[measure] or "–").replace("-", "−"), published)
        for measure, published in PUBLISHED[sources[0][0]].items()
    ]
