"""Human data as people have it, and what is kept of it."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from numgeom.analyses import chart_data, rdm_fits
from numgeom.analyses.measures.permutation import shuffles
from numgeom.analyses.settings import Settings
from numgeom.pipeline import InputError, Study
from numgeom.pipeline.runs.analysis import scene
from numgeom.pipeline.study.study import analysis_settings
from tests.analyses.metrics.running import only, with_tables
from tests.support import vectors_warehouse

PAIRS = [[2, 3, 0.5], [2, 4, 1.25], [2, 10, 3], [3, 4, 0.75], [3, 10, 2], [4, 10, 1.5]]
LISTED = "".join(f"{a},{b},{value}\n" for a, b, value in PAIRS)
SQUARE = ",2,3,4,10\n2,0,0.5,1.25,3\n3,0.5,0,0.75,2\n4,1.25,0.75,0,1.5\n10,3,2,1.5,0\n"
SHAPES = {
    "pairs": "a,b,value\n" + LISTED,
    "missing pairs": "a,b,value\n2,5,NA\n3,5,\n4,5,NaN\n6,5,.\n" + LISTED,
    "words": "a,b,value\n" + LISTED.replace(",10,", ",Ten,"),
    "square": SQUARE,
    "padded": SQUARE.replace(",", ", "),
    "quoted": '"' + SQUARE.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "total": "a,b,value,subject\n" + LISTED.replace("\n", ",s1\n") + "18,41,9,Total",
    "title and corner": "Ratings, 2026\n\nnumber" + SQUARE + "\nCollected in May\n",
    "semicolons": SQUARE.replace(",", ";").replace("1.25", "1.250").replace(".", ","),
    "upper": ",2,3,4,10\n2,,0.5,1.25,3\n3,,,0.75,2\n4,,,,1.5\n10,,,,\n",
    "lower, ragged": ",2,3,4\n3,0.5\n4,1.25,0.75\n10,3,2,1.5\n",
    "zeros": ",4,2,10,3\n4,0,1.25,1.5,0.75\n2,0,0,3,0.5\n10,0,0,0,2\n3,0,0,0,0\n",
    "data frame": SQUARE.replace(",2,3,4,10", '"","X2","X3","X4","X10"'),
    "write.table": SQUARE[1:].replace(",", " "),
}


def settings_of(path, stimuli=None, **limits):
    return analysis_settings(Study(predictors={"human": {"file": path, **limits}}), stimuli)


def read(folder, text):
    (folder / "h.csv").write_text(text)
    return settings_of(folder / "h.csv")["predictors"]["human"]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_pairs(shape, tmp_path, capsys):
    assert read(tmp_path, SHAPES[shape]) == PAIRS
    assert "averaged" not in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "json"])
def test_a_matrix_in_other_files(suffix, tmp_path):
    names, path = ["2", "3", "4", "10"], tmp_path / f"h.{suffix}"
    frame = pd.DataFrame(squareform([value for *_, value in PAIRS]), names, names)
    if suffix == "xlsx":
        frame.to_excel(path, startrow=2, startcol=1)
    elif suffix == "parquet":
        frame.to_parquet(path)
    else:
        frame.reset_index().to_json(path, orient="records")
    assert settings_of(path)["predictors"]["human"] == PAIRS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("left,right,key,ms\n2,5,l,611\n6,3,a,587", "no column a, b, value.*left, right, key, ms"),
        ("who,x,y,ms\np1,2,3,600\np1,2,4,500", "no column a, b, value.*who, x, y, ms"),
        ("0,1,2\n1,0,3\n2,3,0", "A matrix needs the numbers"),
        ("x 2 3 4 5\n2 0 1 2 3\n3 0 1 2\n4 0 1", "row 3: is short"),
        (",2,3\n2,0,fast\n3,1,0", "row 2, column 3: value 'fast'"),
        ("a,b,value,subject\n2,3,1,s1\n2,4,1,", "row 3: has no subject"),
        ("a,b,value\n2,3,NA", "no pair"),
    ],
)
def test_faulty_tables(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(("first", "said"), [(0, "counts places"), (1, None), (20, "none of its")])
def test_headings_that_are_not_the_studys_numbers(first, said, tmp_path, capsys):
    names = range(first, first + 4)
    pd.DataFrame(squareform(np.arange(1, 7)), names, names).to_csv(tmp_path / "h.csv")
    settings_of(tmp_path / "h.csv", Study(numbers="1..4", tasks=["quantity"]).stimuli())
    assert said in capsys.readouterr().err if said else not capsys.readouterr().err


def test_tiny_and_huge_values_keep_their_fit(tmp_path):
    assert read(tmp_path, "a,b,value\n1,2,1.2345678901234567e-120\n1,3,2e200") == [
        [1, 2, 1.2345678901234567e-120],
        [1, 3, 2e200],
    ]
    points = np.random.default_rng(0).normal(size=(6, 4))
    for scale in (1e-200, 1e200):
        assert rdm_fits(points, {"p": pdist(points) * scale})["p"].unique_r2 == pytest.approx(1)


def test_trials_are_averaged_for_each_person_first(tmp_path, capsys):
    text = "person,a,b,value\np,2,3,1\np,3,2,2\np,2,3,3\nq,2,3,10"
    assert read(tmp_path, text) == [[2, 3, 6]]
    assert "4 values of 1 pair are averaged" in capsys.readouterr().err
    assert read(tmp_path, ",2,3\n2,0,1\n3,2,0") == [[2, 3, 1.5]]
    assert "in either order" in capsys.readouterr().err


def test_the_null_with_missing_pairs_is_that_of_relabelled_numbers():
    rng = np.random.default_rng(1)
    points, values = rng.normal(size=(7, 5)), squareform(rng.normal(size=21))
    values[0, :] = values[:, 0] = values[1, 2] = values[3, 5] = np.nan
    predictor = squareform(values, checks=False)
    among = squareform(values[1:, 1:], checks=False)
    known = ~np.isnan(among)

    def rho(order):
        return stats.spearmanr(pdist(points[1:][order])[known], among[known]).statistic

    fit = rdm_fits(points, {"h": predictor}, draws=4999, rng=0)["h"]
    np.testing.assert_allclose(fit.rho.null[:50], [rho(o) for o in shuffles(6, 4999, 0)[:50]])
    exact = stats.permutation_test(
        [np.arange(6)], lambda o: abs(rho(o)), permutation_type="pairings", alternative="greater"
    )
    assert (fit.n_pairs, fit.rho.value) == (13, pytest.approx(rho(np.arange(6))))
    assert fit.rho.p == pytest.approx(exact.pvalue, abs=3 * 0.5 / 4999**0.5)


DESIGNS = {
    ("all", "digit"): range(1, 8),
    ("few", "digit"): range(2, 7),
    ("all", "day"): range(1, 8),
}


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """Days on a circle and digits at random, beside reaction times of which a fifth is missing."""
    folder, rng = tmp_path_factory.mktemp("human"), np.random.default_rng(0)
    rows = []
    for (task, format), numbers in DESIGNS.items():
        for n in numbers:
            circle = [np.cos(2 * np.pi * n / 7), np.sin(2 * np.pi * n / 7), 1.0]
            vector = list(rng.normal(size=3) / 20 + (circle if format == "day" else [n / 7, 1, 0]))
            keys = {"model": "m", "layer": 1, "task": task, "format": format, "item": 0}
            rows.append(
                keys | {"number": n, "vector": vector, "cycle": 7 if format == "day" else None}
            )
    warehouse = vectors_warehouse(folder, pl.DataFrame(rows, infer_schema_length=None))
    trials = pd.DataFrame(
        (f"secret{person}", a, b, round(600 - 20 * (b - a) + rng.normal(0, 40)))
        for person in range(6)
        for a, b in combinations(range(1, 9), 2)
        for _ in range(rng.integers(5))
    ).set_axis(["participant", "a", "b", "value"], axis=1)
    trials.to_csv(folder / "h.csv")
    predictors = {"human": folder / "h.csv"}
    predictors["limited"] = {"file": folder / "h.csv", "tasks": "all", "formats": ["digit"]}
    stored = analysis_settings(Study(predictors=predictors), warehouse.sql("FROM stimuli"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scene, "METRICS", {"rdm_fits": scene.METRICS["rdm_fits"]})
        con, tables = with_tables(warehouse, Settings(**stored))
    return warehouse, trials, stored, con, tables["rdm_fits"]


@pytest.mark.parametrize("task", ["all", "few"])
def test_the_fit_and_its_ceiling_are_of_the_tasks_own_pairs(task, analysed):
    warehouse, trials, _, _, fits = analysed
    numbers = list(DESIGNS[task, "digit"])
    people = trials.pivot_table("value", ["a", "b"], "participant").loc[
        list(combinations(numbers, 2))
    ]

    def rho(first, second):
        return stats.spearmanr(first, second.round(9), nan_policy="omit").statistic

    vectors = warehouse.sql("FROM embeddings ORDER BY number").filter(task=task, format="digit")
    expected = {
        "rho": rho(pdist(vectors["vector"].to_list(), "cosine"), people.mean(axis=1)),
        "ceiling_low": np.mean(
            [rho(people[p], people.drop(columns=p).mean(axis=1)) for p in people]
        ),
        "ceiling_high": np.mean([rho(people[p], people.mean(axis=1)) for p in people]),
    }
    row = only(fits, predictor="human", task=task, format="digit")
    assert people.isna().any(axis=None)
    assert {key: row[key] for key in expected} == pytest.approx(expected)


def test_no_participant_is_stored(analysed):
    stored = json.dumps(analysed[2])
    assert "secret" not in stored and len(stored) < 3500


def test_a_folder_holds_a_file_for_each_participant(analysed, tmp_path):
    warehouse, trials, stored, *_ = analysed
    for name, own in trials.groupby("participant"):
        own.drop(columns="participant").to_csv(tmp_path / f"{name}.csv")
    found = settings_of(tmp_path, warehouse.sql("FROM stimuli"))
    for key in ("predictors", "noise_ceilings"):
        assert found[key]["human"] == stored[key]["human"]


def test_a_predictor_can_be_limited(analysed):
    warehouse, *_, fits = analysed
    assert fits.filter(predictor="limited").select("task", "format").rows() == [("all", "digit")]
    with pytest.raises(InputError, match="no task 'fwe'. Did you mean 'few'"):
        settings_of(warehouse.path.parent / "h.csv", warehouse.sql("FROM stimuli"), tasks=["fwe"])


def test_cyclic_formats_go_round(analysed):
    fits = analysed[-1]
    row = only(fits, predictor="circular_distance")
    centroids = analysed[0].sql("FROM embeddings ORDER BY number").filter(format="day")["vector"]
    around = [min(b - a, 7 - b + a) for a, b in combinations(range(7), 2)]
    expected = stats.spearmanr(pdist(centroids.to_list(), "cosine"), around).statistic
    assert (row["format"], row["rho"]) == ("day", pytest.approx(expected)) and expected > 0.9
    for name in ("parity", "log_distance"):
        row = only(fits, predictor=name, format="day")
        assert row["rho"] is None and "does not apply" in row["note"]


def test_a_true_model_exceeds_the_ceiling_with_the_mean_but_not_with_one_person(tmp_path):
    rng, numbers = np.random.default_rng(0), np.arange(1, 13)
    points = rng.normal(size=(len(numbers), 5))
    truth = pdist(points, "cosine")
    people = truth + rng.normal(0, 1.5 * truth.std(), (30, len(truth)))
    trials = [
        (who, *pair, value)
        for who, values in enumerate(people)
        for pair, value in zip(combinations(numbers, 2), values, strict=True)
    ]
    pd.DataFrame(trials, columns=["participant", "a", "b", "value"]).to_csv(tmp_path / "h.csv")
    keys = {"model": "m", "layer": 1, "task": "t", "format": "digit", "item": 0}
    rows = pl.DataFrame({"number": numbers, "vector": points.tolist()} | keys)
    warehouse = vectors_warehouse(tmp_path, rows)
    stored = settings_of(tmp_path / "h.csv", warehouse.sql("FROM stimuli"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scene, "METRICS", {"rdm_fits": scene.METRICS["rdm_fits"]})
        row = only(with_tables(warehouse, Settings(**stored))[1]["rdm_fits"], predictor="human")
    expected = np.mean([stats.spearmanr(truth, values).statistic for values in people])
    assert row["person_rho"] == pytest.approx(expected)
    assert row["ceiling_low"] < row["person_rho"] < row["ceiling_high"] < row["rho"] - 0.3


def test_the_chart_has_the_ceiling_on_the_side_of_the_fit(analysed):
    *_, con, fits = analysed
    row = only(fits, predictor="human", task="few")
    con.execute("CREATE VIEW claims AS FROM rdm_fits")  # by which a chart knows of an analysis
    marks = chart_data(con, "rdm_fits", model="m", layer=1, format="digit")
    band = only(marks, series="noise ceiling", task="few")
    beside = only(marks, measure=band["measure"], series="this layer", task="few")
    assert beside["value"] == row["person_rho"] < 0
    assert (band["low"], band["high"]) == (-row["ceiling_high"], -row["ceiling_low"])
