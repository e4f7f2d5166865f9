"""The tables on planted months and sums, on ragged frames, and the report's words for them."""

from itertools import product

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy import spatial, stats

from numgeom.analyses import codes, distance_effect
from numgeom.analyses.declaration import Layer
from numgeom.analyses.inference.frames import TEMPLATE_STRIDE
from numgeom.analyses.inference.layer import LayerRows
from numgeom.analyses.inference.outline import Outline
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.registry import METRICS, RECORDS
from numgeom.analyses.report.contests import contests
from numgeom.analyses.settings import Settings
from tests.analyses.metrics.running import only
from tests.analyses.planted import noise, planted_code, sentences

MONTHS, DIGITS = np.arange(1.0, 13), range(1, 10)
SCHEMA = {
    **dict.fromkeys(["format", "task", "category", "label", "number_name", "text"], pl.String),
    **dict.fromkeys(["item", "cycle", "span_start", "span_stop"], pl.Int64),
    "number": pl.Float64,
    "variables": pl.Map(pl.String, pl.String),
}


def layer_of(records):
    records = [{"format": "digit", "task": "t"} | record for record in records]
    records.sort(key=lambda r: (r["format"], r["task"], r["number"], r["item"]))
    rows = pl.DataFrame([pl.Series(k, [r.get(k) for r in records], t) for k, t in SCHEMA.items()])
    vectors = np.array([record["vector"] for record in records])
    return Layer(LayerRows(rows, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)), None)


def table(layer, name):
    metric = METRICS[name]
    return metric.frame(layer, Resampling(Settings(draws=99), True, metric.settings))


def framed(code, numbers, seed=0, **columns):
    grid = sentences(np.random.default_rng(seed), code)
    return [
        {"number": number, "item": item, "vector": grid[item, place]} | columns
        for item, (place, number) in product(range(len(grid)), enumerate(numbers))
    ]


def leader(layer, **keys):
    return only(table(layer, "codes").drop_nulls("outcome"), **keys)


@pytest.fixture(scope="module")
def calendar():
    """Months on a circle, beside 26 numbers on a line."""
    rng, many = np.random.default_rng(0), np.arange(1.0, 27)
    months = framed(planted_code(rng, "circle", MONTHS), MONTHS, format="month", cycle=12)
    months = [row | {"number_name": f"M{row['number']:g}"} for row in months]
    return layer_of(months + framed(planted_code(rng, "linear", many), many))


def test_distances_between_months_go_round(calendar):
    (task,) = calendar.formats["month"]
    along = spatial.distance.pdist(MONTHS[:, None])
    apart = np.minimum(along, 12 - along)
    cosines = 1 - spatial.distance.pdist(task.centroids, "cosine")
    r = stats.pearsonr(range(1, 7), [cosines[apart == d].mean() for d in range(1, 7)]).statistic
    assert only(table(calendar, "effects"), format="month")["distance_r"] == pytest.approx(r)
    assert distance_effect(task.cosines, MONTHS, cycle=12).r.value == pytest.approx(r)
    ordered = only(table(calendar, "claims"), format="month", claim="ordered")
    rho = stats.spearmanr(apart, spatial.distance.pdist(task.centroids)).statistic
    assert (ordered["verdict"], ordered["control"]) == ("supported", pytest.approx(rho))
    assert abs(ordered["null_control"]) < 0.04 and "cycle of 12" in ordered["note"]


@pytest.mark.parametrize(
    ("name", "keys", "column"),
    [
        ("effects", {}, "size_r"),
        ("effects", {}, "ratio_r"),
        ("effects", {}, "ratio_exp_r2"),
        ("compression", {}, "beta_size"),
        ("compression", {}, "exponent"),
        ("residues", {"modulus": 2}, "accuracy"),
        ("probes", {"target": "parity", "other_format": "digit"}, "r2"),
        ("claims", {"claim": "compressed"}, "control"),
        ("claims", {"claim": "parity_direction"}, "control"),
    ],
)
def test_size_and_parity_apply_to_digits_but_not_to_months(calendar, name, keys, column):
    rows = table(calendar, name)
    month, digit = (only(rows, format=format, **keys) for format in ("month", "digit"))
    assert month[column] is None and "go round a cycle" in month["note"]
    assert digit[column] is not None and not month.get("applicable")


def test_each_format_has_its_own_winner_and_names(calendar):
    found = [leader(calendar, format=format) for format in ("month", "digit")]
    assert [(row["code"], row["outcome"]) for row in found] == [
        ("circle", "wins"),
        ("linear", "wins"),
    ]
    (task,) = calendar.formats["month"]
    alone = codes(task.centroids, MONTHS, cycle=12)
    assert found[0]["lead"] == pytest.approx(alone.lead)
    assert 0 < found[0]["lead_low"] < alone.lead_low  # the frames widen it
    assert only(table(calendar, "number_line"), format="month", number=3)["number_name"] == "M3"


def test_a_formats_own_place_is_no_axis_of_magnitude():
    rng, many = np.random.default_rng(0), np.arange(1.0, 27)
    code = planted_code(rng, "linear", many) + (many % 2)[:, None] * noise(rng, 1)

    def angle(*formats):
        rows = [row | {"label": str(row["number"] % 2)} for rows in formats for row in rows]
        return only(table(layer_of(rows), "axes"))

    words = framed(code[:12] + 5 * noise(rng, 1), MONTHS, format="word")
    digits, months = framed(code, many), framed(code[:12], MONTHS, format="month", cycle=12)
    shared = angle([row for row in digits if row["number"] <= 12], words)
    assert angle(digits, words, months)["angle"] == pytest.approx(shared["angle"])
    assert "go round a cycle" in angle(months)["note"]


def sums(state, number=lambda n, b: n + b, where=lambda n, b: True, templates=3, blur=0.2):
    """`state` adds up random vectors for whatever it names."""
    rng, parts = np.random.default_rng(0), {}

    def part(*key):
        return parts.setdefault(key, noise(rng, 1)[0])

    return [
        {
            "number": number(n, b),
            "item": (template + 1) * TEMPLATE_STRIDE + b,
            "variables": {"n": str(n), "b": str(b)},
            "vector": 8 * part() + part(template) + state(part, n, b) + blur * noise(rng, 1)[0],
        }
        for template, n, b in product(range(templates), DIGITS, DIGITS)
        if where(n, b)
    ]


def test_a_mix_of_operands_gets_no_verdict_on_its_sum():
    layer = layer_of(
        sums(lambda part, n, b: part("n", n) + part("b", b) + (n + b - 10) / 4 * part("line"))
    )
    assert only(table(layer, "effects"))["distance_r"] < -0.8
    assert "can pass for its code" in only(table(layer, "effects"))["note"]
    assert leader(layer)["outcome"] == "its variables may explain it"
    assert only(table(layer, "variable_effects"), variable="number")["unique_r2"] < 0.01
    claims = table(layer, "claims")
    assert not claims["applicable"].any() and claims["note"].str.contains("t left out").all()


def test_a_code_of_the_sum_itself_may_win():
    def helix(part, n, b):
        turn = 2 * np.pi * (n + b) / 5
        return np.cos(turn) * part("cos") + np.sin(turn) * part("sin") + (n + b) / 5 * part("line")

    layer = layer_of(sums(helix))
    assert only(table(layer, "variable_effects"), variable="number")["unique_r2_low"] > 0.4
    assert (leader(layer)["code"], leader(layer)["outcome"]) == ("helix", "wins")


@pytest.mark.parametrize("where", [lambda n, b: True, lambda n, b: n != b, lambda n, b: n <= b])
@pytest.mark.parametrize("templates", [1, 3])
def test_a_first_operand_counts_once_for_each_template(where, templates):
    rows = sums(lambda part, n, b: n * part("line") + part(n), lambda n, b: n, where, templates, 0)
    layer = layer_of(rows)
    (task,) = layer.tasks
    assert list(task.counts) == [templates] * 9 and task.in_spanning_frame.all()
    assert [caution.kind for caution in layer.cautions] == ["identical_frames"]
    ordered = only(table(layer, "claims"), claim="ordered")
    assert ordered["verdict"] == "supported"
    assert (ordered["control_low"] is None) == (templates == 1)
    effects = table(layer, "variable_effects")
    assert only(effects, variable="n")["r2"] > 0.95
    assert only(effects, variable="b")["unique_r2"] < 1e-6


def test_wording_that_only_small_numbers_have_is_no_code():
    numbers = np.arange(1.0, 41)
    rows = framed(0.2 * noise(np.random.default_rng(1), 40), numbers)
    layer = layer_of([row for row in rows if row["item"] < 2 or row["number"] < 8 * row["item"]])
    assert codes(layer.tasks[0].centroids, numbers).winner is not None
    assert leader(layer)["outcome"] == "no code clearly beats the mean"


def test_the_helix_is_drawn_from_a_planted_one_but_not_from_noise():
    rng, numbers = np.random.default_rng(0), np.arange(60.0)
    planted = {"helix": planted_code(rng, "helix", numbers), "noise": noise(rng, 60)}
    layer = layer_of(
        [r for name, code in planted.items() for r in framed(code, numbers, task=name)]
    )
    layer.outline = Outline(dict.fromkeys(planted), ["digit"], list(numbers))
    rows = RECORDS["helix"].frame(layer, Resampling(Settings(), True))
    assert rows["panel"].n_unique() == 6  # 60 numbers do not go round a period of 100
    clock = np.column_stack([f(2 * np.pi * numbers / 10) for f in (np.sin, np.cos)])
    helix, heap = (rows.filter(panel=f"{name}: period 10")["x", "y"].to_numpy() for name in planted)
    assert abs(helix - clock).max() < 0.2 and np.vecdot(heap, clock).mean() < 0.1


def test_the_report_counts_winners_and_gives_reasons():
    rng, numbers = np.random.default_rng(0), np.arange(1.0, 41)
    planted = {"a": planted_code(rng, "log", numbers), "b": noise(rng, 40), "c": noise(rng, 3)}
    rows = [
        r for task, code in planted.items() for r in framed(code, numbers[: len(code)], task=task)
    ]
    found, con = table(layer_of(rows), "codes"), duckdb.connect()
    con.register("codes", found.with_columns(model=pl.lit("m"), layer=1))
    won = only(found, outcome="wins")
    assert contests(con)["m", "digit"] == [
        (
            1,
            f"Log wins in 1 of 3 tasks: R² {won['r2']:.2f}, "
            f"with a lead of {won['lead']:.2f} over {won['rival']}.",
            "Needs at least 4 numbers, found 3 in 1 of 3 tasks. "
            "No code clearly beats the mean in 1 of 3 tasks.",
        )
    ]
