"""A user's own metric, from its function to the report."""

import os
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import stats

from numgeom.analyses import chart, metric
from numgeom.analyses.inference.layer import load_layer
from numgeom.analyses.inference.tasks import split_tasks
from numgeom.pipeline import InputError, Warehouse, analyze
from numgeom.pipeline.runs.analysis.own_metrics import own_metrics
from tests.analyses.metrics.running import imported_tables, only, tables_of
from tests.analyses.planted import as_frame, world
from tests.pipeline.analysis.changing import add_model, computed, watch_work
from tests.support import vectors_warehouse

SOURCE = """
import numpy as np
from numgeom.analyses import metric

POWER = 1
open("ran", "w").close()

@metric(scope="task", alternative="greater")
def reach(centroids, numbers):
    "How far the <b>ends</b> lie apart."
    return np.linalg.norm(centroids[-1] - centroids[0]) ** POWER
"""


def ends(centroids, numbers):
    return np.linalg.norm(centroids[-1] - centroids[0])


@pytest.mark.parametrize("alternative", ["greater", "less", "two-sided"])
@pytest.mark.parametrize("unit", [1, 1e-12])
def test_value_null_and_interval_match_scipy(tmp_path, alternative, unit):
    def scaled(centroids, numbers):
        return unit * ends(centroids, numbers)

    numbers = np.arange(1.0, 6)
    frame = as_frame(world("tokens", tasks=1, numbers=numbers, width=16), numbers)
    warehouse, mine = vectors_warehouse(tmp_path, frame), metric(alternative=alternative)(scaled)
    row = only(tables_of(warehouse, [mine], draws_elsewhere=4999)["scaled"])
    (task,) = split_tasks(load_layer(warehouse.connect(), "planted", 1))["digit"]
    exact = stats.permutation_test(
        [np.arange(5)],
        lambda order: ends(task.centroids[order], numbers),
        permutation_type="pairings",
        alternative=alternative,
    )
    assert row["value"] / unit == pytest.approx(exact.statistic)
    assert row["null_value"] / unit == pytest.approx(exact.null_distribution.mean(), rel=0.01)
    assert row["p"] == row["q"] == pytest.approx(exact.pvalue, abs=0.04)
    grid = task.vectors.reshape(5, 5, -1)
    pseudo = [-4 * ends(np.delete(grid, i, axis=1).mean(axis=1), numbers) for i in range(5)]
    low, high = stats.ttest_1samp(pseudo, 0).confidence_interval()
    assert (row["value_high"] - row["value"]) / unit == pytest.approx((high - low) / 2)


def test_pairs_gaps_and_functions_that_misbehave(tmp_path):
    @metric(scope="pair", alternative="less")
    def gap(centroids, other_centroids, numbers):
        difference = centroids - other_centroids
        return len(numbers) + np.linalg.norm(difference - difference.mean(axis=0))

    @metric()
    def spoil(centroids, numbers):
        spread, centroids[:] = centroids.std(), 0
        return spread if len(numbers) == 9 else np.nan

    frame = as_frame(world("shifted", tasks=2)).filter(
        (pl.col("task") == "task0") | (pl.col("number") > 2)
    )
    tables = imported_tables(tmp_path, frame, metrics=[spoil, gap])
    assert tables["gap"].select("task", "other", pl.col("value").floor(), "p").rows() == [
        ("task0", "task1", 7, 0.005),
        ("task1", "task0", 7, 0.005),
    ]
    assert tables["spoil"]["note"].to_list() == [
        "shuffling the numbers does not change this value",
        "the function gives nan",
    ]
    assert spoil(np.eye(9), range(9)) == pytest.approx(np.eye(9).std())


@pytest.mark.slow
def test_from_a_study_file_to_the_report_and_never_from_the_warehouse(
    numgeom, tmp_path, monkeypatch
):
    root, work = add_model(tmp_path, "m1"), watch_work(monkeypatch)
    (tmp_path / "mine.py").write_text(SOURCE)
    (tmp_path / "study.toml").write_text('metrics = ["mine.py"]')

    def run(*study):
        work.clear()
        result = numgeom("analyze", *study, "--warehouse", root)
        assert result.code == 0, result.err
        return result.err, {name for _, _, name in computed(work)}

    run("study.toml")
    first = Warehouse(root).sql("FROM reach")
    assert first.columns[4:] == [
        "value",
        "value_low",
        "value_high",
        "null_value",
        "p",
        "q",
        "draws",
        "note",
    ]
    assert (root / "figures/m1/reach-digit.svg").is_file()
    assert "the &lt;b&gt;ends&lt;/b&gt; lie apart" in (root / "report.html").read_text()
    assert chart(Warehouse(root).connect(), "reach").to_dict()["datasets"]["rows"]
    (tmp_path / "mine.py").write_text(SOURCE.replace("POWER = 1", "POWER = 2"))
    assert run("study.toml")[1] == {"reach"}
    assert Warehouse(root).sql("FROM reach")["value"].to_list() == pytest.approx(
        list(first["value"] ** 2)
    )

    (tmp_path / "ran").unlink()
    shutil.rmtree(root / "figures")
    run()
    assert (root / "figures/m1/reach-digit.svg").is_file()
    assert numgeom("export", "out", "--warehouse", root).code == 0
    assert Warehouse("out").sql("FROM reach").height == 4
    add_model(tmp_path, "m2")
    assert "Your metric reach is left out" in run()[0]
    assert not (tmp_path / "ran").exists() and not (root / "metrics/reach.parquet").exists()


@pytest.mark.slow
def test_a_function_that_raises_costs_only_its_table(tmp_path):
    @metric()
    def wrong(centroids, numbers):
        return centroids.mean(axis=0)

    root = add_model(tmp_path, "m1")
    with pytest.raises(RuntimeError, match="wrong must give one number, not ndarray"):
        analyze(warehouse=root, metrics=[wrong])
    assert Warehouse(root).sql("FROM effects").height == 4


def test_a_metric_is_computed_whenever_it_is_named(tmp_path):
    root, factor = add_model(tmp_path, "m1"), tmp_path / "factor.txt"

    @metric(version=3)
    def scaled(centroids, numbers):
        return float(factor.read_text()) * len(numbers)

    for text, value in (("1", 9), ("2", 18)):
        factor.write_text(text)
        assert set(analyze(warehouse=root, metrics=[scaled], only="scaled")["scaled"]["value"]) == {
            value
        }


def test_what_is_no_metric_is_refused_by_name(tmp_path):
    def effects(centroids, numbers): ...

    (tmp_path / "empty.py").write_text("x = 1")
    (tmp_path / "broken.py").write_text("x = (")
    for entries, message in [
        ([ends], "'ends' is not a metric"),
        ([metric()(effects)], "effects is the name of a built-in"),
        ([tmp_path / "empty.py"], "has no function with @metric"),
        ([tmp_path / "broken.py"], "SyntaxError"),
    ]:
        with pytest.raises(InputError, match=message):
            own_metrics(entries)
    with pytest.raises(ValueError, match="must take .centroids, other_centroids, numbers"):
        metric(scope="pair")(ends)
    with pytest.raises(ValueError, match="cannot name a table"):
        metric()(lambda centroids, numbers: 0)
    with pytest.raises(ValueError, match="scope must be one of"):
        metric(scope="layer")


@pytest.mark.slow
def test_a_built_in_metric_is_one_new_file(tmp_path):
    root = add_model(tmp_path, "m1", layers=[2])
    (tmp_path / "more").mkdir()
    (tmp_path / "more/reach.py").write_text(SOURCE)
    script = (
        "from numgeom.analyses import metrics; metrics.__path__.append('more')\n"
        "from numgeom.pipeline import analyze; analyze(warehouse='warehouse')"
    )
    one_process = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=one_process, check=True)
    assert Warehouse(root).sql("FROM reach WHERE q IS NOT NULL").height == 2
    assert (root / "figures/m1/reach-digit.svg").is_file()
    assert 'id="figure-reach"' in (root / "report.html").read_text()
