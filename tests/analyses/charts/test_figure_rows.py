"""The rows behind the figures, against the views, the metric tables and SciPy."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.decomposition import PCA

from numgeom.analyses import chart, chart_data, size_effect
from numgeom.analyses.charts.centroids import marked_sentence
from numgeom.analyses.charts.figure import Subject
from numgeom.analyses.charts.maps import bands
from numgeom.analyses.inference.outline import Outline, read_models, read_outline
from numgeom.analyses.metrics import effect_points, task_map
from numgeom.analyses.registry import FIGURES
from tests.analyses.charts.studies import ODD_MODEL, analysed

HERE = "model = 'trained' AND layer = 2 AND format = 'word'"
POINTS = {
    "distance": "SELECT distance, avg(cosine) FROM pairs GROUP BY 1",
    "size": """SELECT size, avg((cosine - low) / (high - low)) FROM pairs,
               (SELECT min(cosine) AS low, max(cosine) AS high FROM pairs) GROUP BY 1""",
    "ratio": "SELECT ratio, cosine FROM pairs WHERE ratio IS NOT NULL",
}


@pytest.fixture
def con(tmp_path_factory):
    return analysed("regular", tmp_path_factory)


def one(con, query):
    return con.sql(query).fetchall()[0][0]


@pytest.mark.parametrize("effect", POINTS)
@pytest.mark.parametrize(
    ("design", "model", "layer", "task"),
    [("regular", "trained", 2, "successor"), ("ragged", ODD_MODEL, 3, "=1+1")],
)
def test_effects_show_the_similarities_and_their_fit(
    tmp_path_factory, design, model, layer, task, effect
):
    con = analysed(design, tmp_path_factory)
    rows = chart_data(con, "effects", model, layer=layer).filter(task=task, effect=effect)
    pairs = "FROM similarities WHERE model = ? AND layer = ? AND task = ? AND format = 'digit'"
    query = f"WITH pairs AS ({pairs}) {POINTS[effect]} ORDER BY ALL"
    expected = np.array(con.execute(query, [model, layer, task]).fetchall())
    np.testing.assert_allclose(
        rows.filter(part="point").select("x", "y").sort("x", "y"), expected, atol=1e-9
    )

    scaled = np.log if effect == "ratio" else np.asarray
    fit, line = stats.linregress(scaled(expected[:, 0]), expected[:, 1]), rows.filter(part="line")
    assert line["x"][[0, -1]].to_list() == pytest.approx([expected[0, 0], expected[-1, 0]])
    np.testing.assert_allclose(line["y"], fit.intercept + fit.slope * scaled(line["x"].to_numpy()))
    assert rows.filter(part="result")["r"].item() == pytest.approx(fit.rvalue)


@pytest.mark.parametrize("design", ["regular", "hundred"])
def test_a_point_of_the_effects_names_its_pair_or_counts_them(design, tmp_path_factory):
    con, model = analysed(design, tmp_path_factory), "trained" if design == "regular" else "m"
    points = chart_data(con, "effects", model).filter(part="point")
    pairs = con.table("similarities").pl().filter(model=model, format="digit")
    pairs = pairs.filter(layer=points["layer"][0]).with_columns(
        smaller="size", larger=pl.col("size") + pl.col("distance")
    )
    named = points.drop_nulls(["smaller", "larger", "cosine"])
    found = named.join(pairs, ["task", "smaller", "larger"], suffix="_stored")
    assert len(found) == len(named) > 0 and set(named["pairs"]) == {1}
    np.testing.assert_allclose(found["cosine"], found["cosine_stored"], atol=1e-9)
    counts = points.filter(effect="distance").group_by("task").agg(pl.sum("pairs"))
    assert set(counts.rows()) <= set(pairs.group_by("task").len().rows())
    assert (
        points.select(pl.coalesce("distance", "ratio", "smaller") == pl.col("x")).to_series().all()
    )
    assert points.select(pl.coalesce("cosine", "scaled_cosine") == pl.col("y")).to_series().all()


def test_a_pair_of_named_numbers_is_given_by_name():
    rows = pl.DataFrame({"format": "m", "effect": "ratio", "part": "point", "x": [2.0, 2.5]})
    rows = rows.with_columns(smaller=pl.Series([1.0, None]), larger=pl.Series([2.0, None]))
    outline = Outline({}, ["m"], [1.0, 2.0], {"m": {1.0: "A", 2.0: "B"}})
    assert effect_points._with_names(rows, outline)["pair"].to_list() == ["A and B", None]


@pytest.mark.parametrize("numbers", [[1, 2, 3, 4, 5], [1, 2, 4, 8, 9, 10], [-3, 0, 0.5, 40, 41]])
def test_an_even_lines_size_effect_is_that_of_its_similarities(numbers):
    numbers = np.array(numbers, dtype=float)
    expected = size_effect(-abs(numbers[:, None] - numbers), numbers).r.value
    assert effect_points._even_line_r(numbers) == pytest.approx(expected)


def test_the_size_effect_stands_beside_an_even_line_and_not_beside_shuffles(con):
    rows = chart_data(con, "profiles", "trained").filter(measure="Size effect r")
    assert "null" not in rows["series"]
    assert rows.filter(series="even line")["value"].to_list() == pytest.approx([1, 1])


@pytest.mark.parametrize("name", ["claims", "verdicts"])
def test_verdicts_come_with_the_p_that_they_use(con, name):
    rows = chart_data(con, name, "trained", format="word").filter(model="trained", layer=2)
    stored = con.sql(f"SELECT p FROM claims WHERE {HERE} AND p IS NOT NULL").pl()["p"]
    assert sorted(rows["p"].drop_nulls()) == sorted(stored) != []
    spec = chart(con, name, "trained").to_json(validate=False)
    assert '"field": "p"' in spec and '"field": "q"' not in spec


@pytest.mark.parametrize("name", ["effects", "profiles"])
def test_a_saved_figure_has_the_caution_on_the_size_effect(con, name):
    subtitle = chart(con, name, "trained").to_dict(validate=False)["title"]["subtitle"]
    assert "An evenly spaced line has a size effect too" in " ".join(subtitle)


@pytest.mark.parametrize("name", ["profiles", "verdicts"])
def test_a_twin_is_spoken_of_only_where_there_is_one(con, name, tmp_path_factory):
    assert "twin" in chart(con, name, "trained")["description"]
    alone = chart(analysed("one_task", tmp_path_factory), name)["description"]
    for absent in ("twin", "pseudo", "layer 0"):
        assert absent not in alone + FIGURES[name].reading


@pytest.mark.parametrize(
    ("name", "measure", "source"),
    [
        ("profiles", "Ratio effect r", "ratio_r FROM effects WHERE true"),
        ("alignment", "RSA", "rsa FROM alignment WHERE other_format = 'digit'"),
    ],
)
def test_a_figure_of_means_has_each_tasks_own_value_for_the_report(con, name, measure, source):
    figure, model = FIGURES[name], read_models(con)[0]
    tables = {t: con.table(t).pl() for t in ("effects", "compression", "alignment")}
    rows = figure.task_rows(Subject(read_outline(con), model, [2], tables))
    drawn = rows.filter(task="parity", measure=measure, layer=2, format="word")["value"][0]
    assert drawn == one(con, f"SELECT {source} AND task = 'parity' AND {HERE}")


def test_thousands_of_pairs_are_binned_but_the_fit_uses_all(tmp_path_factory):
    con = analysed("hundred", tmp_path_factory)
    rows = chart_data(con, "effects").filter(task="a", effect="ratio")
    points = rows.filter(part="point")
    assert 30 < len(points) <= 40
    assert "bins" in points["note"][0]
    pairs = "FROM similarities WHERE task = 'a'"
    assert rows.filter(part="result")["r"].item() == pytest.approx(
        one(con, f"SELECT corr(cosine, ln(ratio)) {pairs}")
    )
    assert points["y"][-1] == pytest.approx(
        one(con, f"SELECT avg(cosine) {pairs} AND ln(ratio) > ln(99) - (ln(99) - ln(99 / 98)) / 40")
    )


def test_the_drawn_category_axis_has_the_tables_angle(con):
    rows = chart_data(con, "axes", "trained")
    angle = one(con, "SELECT angle FROM axes WHERE model = 'trained' AND layer = 2")
    end = rows.filter(part="axis", label="even")
    assert np.degrees(np.arctan2(end["y"].item(), end["x"].item())) == pytest.approx(angle)
    assert f"{angle:.1f}°" in rows["panel"][0]
    assert np.ptp(rows.filter(part="frame")["x"].to_numpy()) == pytest.approx(
        np.ptp(rows.filter(part="frame")["y"].to_numpy())
    )

    # The sentences in the picture give the same two axes again.
    dots = rows.filter(part="sentence")
    assert stats.linregress(dots["number"], dots["x"]).slope > 0
    assert stats.linregress(dots["number"], dots["y"]).slope == pytest.approx(0, abs=1e-12)
    dx, dy = (
        dots.filter(label="even")[c].mean() - dots.filter(label="odd")[c].mean() for c in "xy"
    )
    assert np.degrees(np.arctan2(dy, dx)) == pytest.approx(angle)
    assert set(rows.filter(part="centroid")["task"]) == {"parity", "quantity"}


def test_density_projects_all_sentences_and_leaves_pseudo_ones_out_of_its_regions(con):
    rows = chart_data(con, "density", "trained")
    stored = con.sql("FROM unit_embeddings WHERE model = 'trained' AND layer = 2").pl()
    pca = PCA(2, svd_solver="full")
    scores = pca.fit_transform(np.array(stored["vector"].to_list()))
    stored = stored.with_columns(x=scores[:, 0], y=scores[:, 1]).filter(format="word", number=3)
    np.testing.assert_allclose(
        rows.filter(part="centroid", format="word", number=3).select("x", "y"),
        stored.filter(task="quantity").select("x", "y").mean(),
    )
    assert f"{pca.explained_variance_ratio_[0]:.1%}" in rows["panel"][0]
    kde = stats.gaussian_kde(
        stored.filter(pl.col("task") != "pseudo_sentence").select("x", "y").to_numpy().T
    )
    edge = kde(rows.filter(part="region", format="word", band="3").select("x", "y").to_numpy().T)
    np.testing.assert_allclose(edge, edge.mean(), rtol=0.05)


def test_many_numbers_share_ten_regions():
    pooled = bands([float(number) for number in range(100)])
    assert list(pooled)[:2] == ["0 to 9", "10 to 19"]
    assert sum(pooled.values(), []) == list(range(100))
    assert len(bands([0.333331, 0.333332])) == 2


def test_the_map_has_every_centroid_with_its_number_and_a_sentence(con):
    marks = chart_data(con, "tsne", "trained").filter(part="centroid")
    assert len(marks.unique(["task", "format", "number"])) == 4 * 2 * 7
    assert marks["numeral"].cast(pl.Float64).to_list() == marks["number"].to_list()
    example = marks.filter(task="parity", format="word", number=3)["example"].item()
    assert example == "Frame 0 of parity has [three] in it"


def test_a_map_of_too_many_centroids_says_what_it_leaves_out(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(task_map, "MOST_CENTROIDS", 20)
    marks = chart_data(analysed("hundred", tmp_path_factory), "tsne").filter(part="centroid")
    assert sorted(set(marks["number"])) == list(range(0, 100, 11))
    assert "10 of the 100 numbers" in marks["note"][0]


def test_an_example_is_cut_around_its_target():
    rows = pl.DataFrame(
        {
            "text": ["🍎" * 500 + "3" + "b" * 500, None],
            "span_start": [500, None],
            "span_stop": [501, None],
        }
    )
    assert rows.select(marked_sentence()).to_series().to_list() == [
        f"…{'🍎' * 90}[3]{'b' * 90}…",
        None,
    ]


@pytest.mark.parametrize(
    ("name", "where", "source"),
    [
        (
            "subspaces",
            {"measure": "overlap", "task": "parity", "other": "quantity"},
            "overlap FROM overlap WHERE task = 'parity' AND other = 'quantity'",
        ),
        (
            "subspaces",
            {"measure": "svcca", "task": "parity", "other": "quantity"},
            "svcca FROM svcca WHERE task = 'parity' AND other = 'quantity'",
        ),
        (
            "transfer_pairs",
            {"measure": "map_r2", "task": "parity", "other": "quantity"},
            "map_r2 FROM transfer WHERE task = 'parity' AND other = 'quantity'",
        ),
        (
            "profiles",
            {"measure": "Size effect r", "series": "this model", "layer": 2},
            "avg(size_r) FROM effects WHERE task IN ('quantity', 'successor')",
        ),
        (
            "profiles",
            {"measure": "Size effect r", "series": "pseudo sentences", "layer": 2},
            "size_r FROM effects WHERE task = 'pseudo_sentence'",
        ),
        (
            "profiles",
            {"measure": "Subspace overlap", "series": "this model", "layer": 2},
            "avg(overlap) FROM overlap WHERE task <> other",
        ),
        (
            "profiles",
            {"measure": "SVCCA", "series": "null", "layer": 2},
            "avg(null_svcca) FROM svcca WHERE task <> other",
        ),
        (
            "transfer",
            {"measure": "R² with a linear map", "series": "this layer", "task": "parity"},
            "avg(map_r2) FROM transfer WHERE other = 'parity' AND task <> other",
        ),
        (
            "transfer",
            {"measure": "Held-out overlap", "series": "within the task", "task": "parity"},
            "heldout_overlap FROM transfer WHERE other = 'parity' AND task = other",
        ),
        (
            "probes",
            {
                "measure": "Parity R², other formats, frozen",
                "series": "this layer",
                "task": "parity",
            },
            "frozen_r2 FROM probes WHERE task = 'parity' AND target = task "
            "AND other_format = 'digit'",
        ),
        (
            "probes",
            {
                "measure": "Log magnitude R², other tasks, re-centred",
                "series": "this layer",
                "task": "quantity",
            },
            "r2 FROM probes WHERE task = 'quantity' AND other = 'successor' AND target <> 'parity'",
        ),
        (
            "rdm_fits",
            {"measure": "parity: ρ", "series": "null", "task": "parity"},
            "null_rho FROM rdm_fits WHERE task = 'parity' AND predictor = 'parity'",
        ),
        (
            "alignment",
            {"measure": "RSA", "series": "this layer", "partner": "twin"},
            "avg(rsa) FROM alignment WHERE other_model = 'twin' "
            "AND task IN ('quantity', 'successor')",
        ),
        (
            "variance",
            {"source": "number × task", "series": "this layer"},
            "interaction_share FROM variance WHERE true",
        ),
        (
            "claims",
            {"claim": "Tasks share a shape", "series": "this layer"},
            "effect_size FROM claims WHERE claim = 'shared_shape'",
        ),
    ],
)
def test_a_mark_is_the_value_in_its_table(con, name, where, source):
    drawn = chart_data(con, name, "trained", format="word").filter(**where)["value"].item()
    assert drawn is not None
    assert drawn == pytest.approx(one(con, f"SELECT {source} AND {HERE}"))


def test_the_spectrum_is_the_periodicity_table(tmp_path_factory):
    con = analysed("hundred", tmp_path_factory)
    stored = con.sql("SELECT task, period, share, null_share, q FROM periodicity ORDER BY ALL")
    drawn = chart_data(con, "periodicity").select("task", "period", "value", "null", "q")
    assert len(drawn) > 2 * 40
    assert drawn.rows() == stored.fetchall()


def test_controls_stand_beside_the_twin_layer_0_and_pseudo_sentences(con):
    rows = chart_data(con, "compression", "trained").filter(
        measure="Weight of distance", task="pseudo_sentence"
    )
    assert set(rows.select("series", "model", "layer").rows()) == {
        ("this layer", "trained", 2),
        ("layer 0", "trained", 0),
        ("random twin", "twin", 2),
    }
    for model, layer, value in rows.select("model", "layer", "value").rows():
        stored = con.table("compression").pl().filter(model=model, layer=layer, format="digit")
        assert value == stored.filter(task="pseudo_sentence")["beta_distance"].item()
    of_twin = chart_data(con, "compression", "twin", layer=0)
    assert set(of_twin["series"]) == {"this layer", "trained model", "null"}
