"""The figures that three papers published, beside those of this study."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from ...sql.summaries import ALL_BUT_CORPUS, MAGNITUDE
from ..inference.outline import Model

# All figures are as published. They are not results of this package.
# For digits at the paper layer, with k = 17.
HU_2026 = {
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

# By format: the mean R² of the distance, size and ratio effects.
SHAH_2023 = {
    "google-bert/bert-base-uncased": {
        "word": (0.976, 0.803, 0.906),
        "digit": (0.944, 0.851, 0.757),
    },
    "openai-community/gpt2": {
        "word": (0.906, 0.434, 0.686),
        "capitalized": (0.904, 0.332, 0.758),
        "digit": (0.986, 0.853, 0.681),
    },
}
HANNA_2023 = {"openai-community/gpt2": 0.817}  # the probability difference
# What they found to write the answer at the blank, in that model.
_HANNA_CIRCUIT = {
    "head": ("attention heads", ["5.1", "5.5", "6.9", "7.10", "8.8", "8.11", "9.1"]),
    "mlp": ("MLPs", ["8", "9", "10", "11"]),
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
# A study counts as a replication by its design, as a copy of it has a name of its own.
_BARE_EFFECTS = """
SELECT format, avg(distance_r ** 2), avg(size_r ** 2), avg(ratio_exp_r2) FROM effects
WHERE model = ? AND layer < 12 AND (task, format) IN (
    SELECT (task, format) FROM stimuli GROUP BY task, format
    HAVING bool_and(span_stop - span_start = length(text))
       AND list_sort(list(number)) = range(1, 10)
)
GROUP BY task, format HAVING count(*) = 12
"""
_LATER_YEARS = """
SELECT probability_difference, probability_difference_low, probability_difference_high
FROM behaviour WHERE model = $model AND question = 'later_year' AND format = 'digit' AND 768 = (
    SELECT count(DISTINCT variables['n']) FROM answers
    WHERE model = $model AND question = 'later_year'
)
"""
_BEST_SITES = """
SELECT concat_ws('.', layer, unit), sites FROM (
    SELECT *, count(*) OVER () AS sites FROM site_effects
    WHERE (model, question, format, component, position) = (?, 'later_year', 'digit', ?, 'blank')
    ORDER BY recovery DESC LIMIT ?
) ORDER BY layer, unit
"""


@dataclass(frozen=True)
class Replication:
    heading: str
    rows: list[tuple[str, str, str]]  # the measure, our value and the published one
    note: str


def sources(con: DuckDBPyConnection) -> dict[str, str]:
    """A twin or a checkpoint has a published model's source, but is not that model."""
    query = """SELECT model, source FROM models
               WHERE twin_seed IS NULL AND twin_of IS NULL AND step IS NULL AND site IS NULL"""
    return dict(con.execute(query).fetchall())


def of_geometry(con: DuckDBPyConnection, model: Model, source: str | None) -> Replication | None:
    return _shah(con, model, source or "") or _hu(con, model, source or "")


def of_answers(con: DuckDBPyConnection, model: Model, source: str | None) -> Replication | None:
    """For a model that was asked."""
    if (published := HANNA_2023.get(source or "")) is None:
        return None
    if not (found := con.execute(_LATER_YEARS, {"model": model.name}).fetchall()):
        return None
    value, *interval = map(_three_places, found[0])
    ours = value if None in found[0] else f"{value} [{', '.join(interval)}]"
    return Replication(
        "Hanna, Liu and Variengien (2023)",
        [("Probability of later years, minus that of the others", ours, _three_places(published))],
        "The published figure is for the same 768 years, with 120 nouns. The nouns differ here, "
        "which can move it by a few hundredths.",
    )


def of_traces(con: DuckDBPyConnection, model: Model, source: str | None) -> Replication | None:
    """For a model that was traced."""
    if not (answers := of_answers(con, model, source)):
        return None
    rows = []
    for component, (words, theirs) in _HANNA_CIRCUIT.items():
        if found := con.execute(_BEST_SITES, [model.name, component, len(theirs)]).fetchall():
            ours = ", ".join(name for name, _ in found)
            rows.append(
                (f"The best {len(found)} of {found[0][1]} {words}", ours, ", ".join(theirs))
            )
    note = (
        "Ours are those with the highest recovery at the blank. Theirs come from patching paths "
        "between components, with the year 01 as every donor."
    )
    return Replication(answers.heading, rows, note) if rows else None


def _shah(con: DuckDBPyConnection, model: Model, source: str) -> Replication | None:
    if source not in SHAH_2023:
        return None
    found = {row[0]: row[1:] for row in con.execute(_BARE_EFFECTS, [model.name]).fetchall()}
    rows = [
        (f"{effect} effect, {format}", _three_places(ours), _three_places(theirs))
        for format, published in SHAH_2023[source].items()
        if format in found
        for effect, ours, theirs in zip(
            ("Distance", "Size", "Ratio"), found[format], published, strict=True
        )
    ]
    note = (
        "Each is a mean R² over layers 0–11, their 1–12, for the bare numbers 1–9 with no "
        "leading space or start token."
    )
    return Replication("Shah and others (2023)", rows, note) if rows else None


def _hu(con: DuckDBPyConnection, model: Model, source: str) -> Replication | None:
    if source not in HU_2026:
        return None
    rows = con.sql(_VALUES, params={"model": model.name, "layer": model.layer}).pl().to_dicts()
    found: dict[tuple, dict] = {(row["format"], row["measure"], row["among"]): row for row in rows}

    def ours(template: str, *key: str) -> str:
        known = {name: value for name, value in found.get(key, {}).items() if value is not None}
        try:
            return template.format(**known).replace("-", "−")
        except KeyError:
            return "–"

    return Replication(
        "Hu, Niu and Varma (2026): digits, unless noted",
        [(name, ours(*_OURS[name]), published) for name, published in HU_2026[source].items()],
        "The published figures are from the paper and its authors' notebook, for the numbers 1–9 "
        f"at layer {model.paper_layer} with k = 17. The sentences differ, so the two columns are "
        "not expected to be equal.",
    )


def _three_places(value: float | None) -> str:
    return "–" if value is None else f"{value:z.3f}".replace("-", "−")
