"""`analyze` redoes only what changed, and gives what a fresh run gives."""

import json
import shutil
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from numgeom.analyses import chart_data
from numgeom.analyses.registry import FIGURES, METRICS
from numgeom.pipeline import InputError, Study, Warehouse, analyze
from numgeom.pipeline.runs.analysis import table_steps
from numgeom.pipeline.runs.analysis.steps import CACHE, Step
from numgeom.pipeline.store.analysis import stored_files
from numgeom.pipeline.store.stimulus_set import read_stimuli, write_stimuli
from tests.pipeline.analysis.changing import add_model, assert_same_tables, computed, watch_work
from tests.support import outputs_of, snapshot


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    add_model(folder, "m1")
    analyze(warehouse=add_model(folder, "m2"))
    return folder


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy") / "warehouse"


@pytest.fixture
def work(monkeypatch):
    return watch_work(monkeypatch)


def state(numgeom, root):
    result = numgeom("status", "--warehouse", root, "--output-format", "json")
    return json.loads(result.out)[0]["metrics"], result.err


def test_nothing_changed_means_no_work_even_without_the_cache(root, work):
    shutil.rmtree(root / CACHE)
    before = snapshot(root)
    assert analyze(warehouse=root)["effects"].height == 8
    assert work == [] and snapshot(root) == before


@pytest.mark.slow
def test_a_new_model_costs_only_its_own_layers_and_pairs(root, work, tmp_path):
    add_model(root.parent, "m3")
    old = root / "figures/m1/variance-digit.svg"
    written = old.stat().st_mtime_ns
    grown = analyze(warehouse=root)
    assert {model for model, _, _ in computed(work)} == {"m3"}
    assert [job[0] for job in work].count("_pair_job") == 2 * 2
    # The new model's two figures, and the alignment of the two others.
    assert sum(len(job[2]) for job in work if job[0] == "_draw_each") == 2 + 2
    assert old.stat().st_mtime_ns == written
    assert_same_tables(grown, analyze(warehouse=root, output=tmp_path / "fresh"))
    assert stored_files(root) == stored_files(tmp_path / "fresh")


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting, layers, some, none",
    [
        ({"rank": 2}, {1, 2}, {"overlap", "svcca"}, {"effects", "claims", "dimensionality"}),
        ({"draws": 19}, {2}, {"effects", "claims"}, {"overlap", "variance", "task_map"}),
        ({"draws_elsewhere": 19}, {1}, {"effects", "claims"}, {"overlap", "variance"}),
        ({"seed": 1}, {1, 2}, {"effects", "task_map"}, {"transfer", "density"}),
    ],
)
def test_a_setting_costs_only_what_reads_it(root, work, tmp_path, setting, layers, some, none):
    changed = analyze(Study(**setting), warehouse=root)
    names = {name for _, _, name in computed(work)}
    assert {layer for _, layer, _ in computed(work)} == layers
    assert some <= names and not none & names
    assert_same_tables(changed, analyze(warehouse=root, output=tmp_path / "fresh"))


def test_a_corrected_measure_is_stale_and_is_redone_alone(root, work, numgeom, monkeypatch):
    assert state(numgeom, root)[0] == "current"
    monkeypatch.setitem(METRICS, "sparseness", replace(METRICS["sparseness"], version=99))
    metrics, said = state(numgeom, root)
    assert metrics == "stale" and "computes sparseness differently" in said
    assert "stale" in numgeom("sql", "FROM summaries", "--warehouse", root).err
    analyze(warehouse=root)
    assert {name for _, _, name in computed(work)} == {"sparseness"}
    assert "_draw_each" not in [job[0] for job in work]
    assert state(numgeom, root)[0] == "current"


def test_a_damaged_cache_or_result_is_made_again(root):
    before, damaged = outputs_of(root), sorted((root / CACHE).iterdir())[::7]
    for file in damaged:
        file.write_bytes(file.read_bytes()[:-3] + b"cut")
    (root / "metrics/effects.parquet").write_bytes(b"cut")
    analyze(warehouse=root)
    assert outputs_of(root) == before
    assert not any(file.read_bytes().endswith(b"cut") for file in damaged)


@pytest.mark.slow
def test_a_failing_metric_costs_only_itself(root, numgeom, monkeypatch):
    before = analyze(warehouse=root)
    with monkeypatch.context() as patch:
        broken = replace(METRICS["variance"], compute=lambda *_: 1 / 0, version=99)
        patch.setitem(METRICS, "variance", broken)
        result = numgeom("analyze", "--warehouse", root)
        assert result.code == 1 and "variance: m1, layer 1: ZeroDivisionError" in result.err
        assert "variance failed" in state(numgeom, root)[1]
    assert "ZeroDivisionError" in (root / "report.html").read_text()
    assert Warehouse(root).sql("FROM variance").is_empty()
    assert_frame_equal(Warehouse(root).sql("FROM claims"), before["claims"])
    assert_same_tables(analyze(warehouse=root), before)


@pytest.mark.slow
def test_a_failing_figure_costs_only_itself(root, monkeypatch):
    add_model(root.parent, "m3")
    monkeypatch.setitem(FIGURES, "variance", replace(FIGURES["variance"], rows=lambda _: 1 / 0))
    with pytest.raises(RuntimeError, match="figure variance: ZeroDivisionError"):
        analyze(warehouse=root)
    assert [path.name for path in (root / "figures/m3").glob("*.svg")] == ["alignment-digit.svg"]


@pytest.mark.slow
def test_the_pairs_of_models_are_chosen_and_stored(root, work, numgeom):
    def pairs():
        query = "SELECT DISTINCT model || other_model FROM alignment WHERE model < other_model"
        return sorted(Warehouse(root).sql(query).to_series())

    add_model(root.parent, "m10")
    assert numgeom("analyze", "--warehouse", root, "--model-pairs", "neighbours").code == 0
    assert pairs() == ["m10m2", "m1m2"]
    analyze(warehouse=root)
    assert pairs() == ["m10m2", "m1m2"]
    analyze(Study(model_pairs="m1"), warehouse=root)
    assert pairs() == ["m1m10", "m1m2"]
    with pytest.raises(InputError, match="Did you mean 'neighbours'"):
        analyze(warehouse=root, model_pairs="neighbors")


@pytest.mark.parametrize("name", ["tsne", "effects", "density"])
def test_charts_draw_the_stored_records_and_read_no_vector(root, name):
    con = Warehouse(root).connect()
    for record in ("task_map", "effect_pairs", "density"):
        con.execute(f"DROP VIEW figures.{record}")
    from_vectors = chart_data(con, name, "m1")
    con = Warehouse(root).connect()
    shutil.rmtree(root / "embeddings")
    assert_frame_equal(chart_data(con, name, "m1"), from_vectors)


def test_a_warehouse_that_changes_meanwhile_says_so(root, numgeom, monkeypatch):
    real = table_steps.load_layer

    def after_a_removal(*arguments):
        monkeypatch.setattr(table_steps, "load_layer", real)
        assert numgeom("remove", "m2", "--yes", "--warehouse", root).code == 0
        return real(*arguments)

    monkeypatch.setattr(table_steps, "load_layer", after_a_removal)
    before = stored_files(root)
    with pytest.raises(InputError, match="changed while it was being analysed"):
        analyze(Study(seed=1), warehouse=root)
    assert stored_files(root) == before


@pytest.mark.parametrize(
    "path",
    [
        "report.html",
        "metrics/effects.parquet",
        "metrics/manifest.json",
        "figures/m1/variance-digit.svg",
    ],
)
def test_a_users_file_in_the_output_folder_is_never_overwritten(root, tmp_path, path):
    mine = tmp_path / "paper" / path
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    shutil.copytree(root / CACHE, tmp_path / "paper" / CACHE)
    with pytest.raises(InputError, match="would be overwritten"):
        analyze(warehouse=root, output=tmp_path / "paper")
    assert [name for name in snapshot(tmp_path / "paper") if CACHE not in name] == [path]
    assert mine.read_text() == "mine"


@pytest.mark.slow
def test_the_output_folder_may_be_reused_but_is_no_other_warehouse(root, tmp_path):
    shutil.copytree(root / CACHE, tmp_path / "out" / CACHE)
    analyze(warehouse=root, output=tmp_path / "out")
    assert set(analyze(Study(rank=2), warehouse=root, output=tmp_path / "out")["svcca"]["k"]) == {2}
    with pytest.raises(InputError, match="is another warehouse"):
        analyze(warehouse=root, output=add_model(tmp_path / "other", "m1"))


@pytest.mark.slow
def test_changed_variables_make_the_tables_stale_and_are_analysed(numgeom, root, work):
    write_stimuli(root, read_stimuli(root).with_columns(cycle=pl.lit(12, pl.Int32)), None)
    metrics, warning = state(numgeom, root)
    assert metrics == "stale" and "the variables have changed" in warning
    analyze(warehouse=root)
    assert {model for model, _, _ in computed(work)} == {"m1", "m2"}


def test_a_long_step_is_cut_into_pieces_that_keep_its_order():
    step = Step(dict(zip("abcde", range(5), strict=True)), tuple, 50)
    pieces = step.pieces(20)
    assert ["".join(piece.parts) for piece in pieces] == ["ab", "cd", "e"]
    assert [piece.weight for piece in pieces] == [20, 20, 10]
    assert step.pieces(50) == [step]
