"""The figures that Hu, Niu and Varma (2026) published, beside those of this study."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from ...sql.summaries import ALL_BUT_CORPUS, MAGNITUDE
from ..inference.outline import Model

# As published, for digits at the paper layer with k = 17. They are not results of this package.
PUBLISHED = {
    "google-bert/bert-base-uncased": {
        "Procrustes disparity": "0.0107",
        "Disparity, shuffled": "0.203",
        "Mean overlap, non-corpus tasks": "0.439",
        "Mean SVCCA, non-corpus tasks": "0.887",
        "Distance r": "−1.00 to −0.97",
        "Size r": "0.93 to 0.96",
        "Ratio r": "−0.98 to −0.93",
    },
    "openai-community/gpt2": {"Procrustes disparity": "0.0089", "Disparity, shuffled": "0.271"},
    "Qwen/Qwen2.5-7B": {"Procrustes disparity": "0.0082", "Disparity, shuffled": "0.077"},
    "Qwen/Qwen2.5-Math-7B": {
        "Procrustes disparity": "0.0130",
        "Disparity, shuffled": "0.078",
        "Mean overlap, non-corpus tasks": "0.175",
        "Mean SVCCA, non-corpus tasks": "0.826",
        "Parity angle": "88.8°",
        "Primality angle": "68.8°",
        "Sparseness, digits": "0.137",
        "Sparseness, words": "0.156",
    },
}

# Measure -> how ours is written, and its format, `measure` and `among` in `summaries`.
_OURS = {
    "Procrustes disparity": ("{value:.4f}", "digit", "disparity", MAGNITUDE),
    "Disparity, shuffled": ("{null_value:.3f}", "digit", "disparity", MAGNITUDE),
    "Mean overlap, non-corpus tasks": ("{value:.3f} (k = {k})", "digit", "overlap", ALL_BUT_CORPUS),
    "Mean SVCCA, non-corpus tasks": ("{value:.3f} (k = {k})", "digit", "svcca", ALL_BUT_CORPUS),
    "Distance r": ("{lowest:.2f} to {highest:.2f}", "digit", "distance_r", MAGNITUDE),
    "Size r": ("{lowest:.2f} to {highest:.2f}", "digit", "size_r", MAGNITUDE),
    "Ratio r": ("{lowest:.2f} to {highest:.2f}", "digit", "ratio_r", MAGNITUDE),
    "Parity angle": ("{value:.1f}°", "digit", "angle", "parity"),
    "Primality angle": ("{value:.1f}°", "digit", "angle", "primality"),
    "Sparseness, digits": ("{value:.3f}", "digit", "sparseness", "numbers"),
    "Sparseness, words": ("{value:.3f}", "word", "sparseness", "numbers"),
}
_VALUES = """
SELECT *, (SELECT max(k) FROM overlap WHERE (model, layer, format) = ($model, $layer, 'digit')) AS k
FROM (
    FROM summaries UNION ALL BY NAME
    SELECT model, layer, 'digit' AS format, 'angle' AS measure, task AS among, angle AS value
    FROM axes
)
WHERE model = $model AND layer = $layer
"""


@dataclass(frozen=True)
class Comparison:
    measure: str
    ours: str
    published: str


def comparisons(con: DuckDBPyConnection, model: Model) -> list[Comparison]:
    """Empty unless the model is one of the paper's. A twin has such a source, but is not."""
    query = "SELECT source FROM models WHERE model = ? AND twin_seed IS NULL AND twin_of IS NULL"
    sources = con.execute(query, [model.name]).fetchall()
    if not sources or sources[0][0] not in PUBLISHED:
        return []
    rows = con.sql(_VALUES, params={"model": model.name, "layer": model.layer}).pl().to_dicts()
    found: dict[tuple, dict] = {(row["format"], row["measure"], row["among"]): row for row in rows}

    def ours(template: str, *key: str) -> str:
        known = {name: value for name, value in found.get(key, {}).items() if value is not None}
        try:
            return template.format(**known).replace("-", "−")
        except KeyError:
            return "–"

    return [
        Comparison(measure, ours(*_OURS[measure]), published)
        for measure, published in PUBLISHED[sources[0][0]].items()
    ]
