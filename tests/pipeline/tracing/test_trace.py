"""The command: what it refuses, what it computes again, and how its rows travel."""

import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from numgeom.pipeline import InputError, Warehouse, run, trace
from numgeom.pipeline.models import loading
from numgeom.pipeline.runs import trace_job
from tests.pipeline.models.families import save_family
from tests.pipeline.tracing.test_swaps import FRAMES, study_of
from tests.support import few_figures, snapshot  # noqa: F401

ORDERED = "FROM traces ORDER BY question, component, layer, unit, position, size, item, number"
SOME = {"layers": [1, 2], "components": ["state", "head"]}


def assert_same(ours, theirs):
    assert_frame_equal(ours.sql(ORDERED), theirs.sql(ORDERED), rel_tol=0, abs_tol=1e-4)


@pytest.fixture(scope="module")
def original(qwen, tmp_path_factory):
    return trace(study_of(qwen, trace=SOME), warehouse=tmp_path_factory.mktemp("some"))


@pytest.fixture
def traced(original, tmp_path):
    return Warehouse(shutil.copytree(original.path, tmp_path / "traced"))


@pytest.fixture
def computed(monkeypatch):
    """The component, layer and position of all that is computed."""
    found, rows_of = set(), trace_job.trace_rows

    def watch(*arguments):
        rows = rows_of(*arguments)
        found.update(rows["component", "layer", "position"].rows())
        return rows

    monkeypatch.setattr(trace_job, "trace_rows", watch)
    return found


@pytest.mark.parametrize(
    ("sites", "words"),
    [
        ({"components": ["mpl"]}, "there is no component 'mpl'.*mlp"),
        ({"positions": "end"}, "there is no position 'end'"),
        ({"layers": [1, 4]}, "has no block 4. Its blocks run from 0 to 3"),
        ({"pairs": 0}, "trace.pairs"),
        ({"heads": 1}, "heads"),
    ],
)
def test_what_is_unknown_is_refused_before_the_weights(sites, words, qwen, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_pretrained", lambda *_: pytest.fail("it loaded"))
    with pytest.raises(InputError, match=f"(?s){words}"):
        trace(study_of(qwen, trace=sites), warehouse=tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_a_lacking_component_is_named_before_the_weights(tmp_path, monkeypatch, capsys):
    def stop(*_):
        raise InputError("the weights were asked for")

    monkeypatch.setattr(loading, "_pretrained", stop)
    with pytest.raises(InputError, match="asked for"):
        trace(study_of(save_family(tmp_path / "lfm2", "lfm2")), warehouse=tmp_path / "none")
    said = capsys.readouterr().err
    assert "no attention to swap in block 2, 3" in said and "no MLP" not in said


def test_a_shortcut_that_answers_and_swaps_both_drop_is_named_once(tmp_path, capsys):
    study = study_of(
        save_family(tmp_path / "mamba", "mamba"), numbers=[1, 2], trace={"layers": [3]}
    )
    trace(study, warehouse=tmp_path / "w")
    assert capsys.readouterr().err.count("shared prefixes would change") == 1


def test_a_second_run_does_nothing(traced, qwen, capsys):
    before = snapshot(traced.path)
    trace(study_of(qwen, trace=SOME), warehouse=traced.path)
    assert "nothing to do" in capsys.readouterr().err
    assert snapshot(traced.path) == before


def test_only_missing_sites_are_computed(traced, qwen, computed, tmp_path):
    more = {"layers": [1, 3], "components": ["head", "mlp"], "positions": ["blank"]}
    trace(study_of(qwen, trace=more), warehouse=traced.path)
    new = {
        ("mlp", 1),
        ("head", 3),
        ("mlp", 3),
        ("lens", 3),
        ("best_heads", None),
        ("random_heads", None),
    }
    assert computed == {(*site, "blank") for site in new}
    # The best heads are now chosen among all three blocks, as if all had been asked for at once.
    fresh = trace(
        study_of(qwen, trace={"layers": [1, 2, 3], "components": "head"}),
        warehouse=tmp_path / "fresh",
    )
    query = "FROM traces WHERE size IS NOT NULL ORDER BY component, size, item, number"
    assert_frame_equal(traced.sql(query), fresh.sql(query), rel_tol=0, abs_tol=1e-4)
    assert traced.sql("FROM traces WHERE component = 'state' AND layer = 1").height


def test_a_stopped_run_carries_on(original, qwen, computed, tmp_path, monkeypatch):
    study, watch = study_of(qwen, trace=SOME), trace_job.trace_rows

    def stop(*arguments):
        if computed:
            raise KeyboardInterrupt
        return watch(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trace_job, "_rounds", lambda work, _: ([unit] for unit in work))
        patch.setattr(trace_job, "trace_rows", stop)
        trace(study, warehouse=tmp_path)
    computed.clear()
    assert_same(trace(study, warehouse=tmp_path), original)
    assert {layer for _, layer, _ in computed} == {2, 4, None}


def test_another_sample_replaces_every_layer(traced, qwen):
    study = study_of(qwen, trace={"layers": [1], "components": "state", "pairs": 3})
    with pytest.raises(InputError, match="made from other pairs"):
        trace(study, warehouse=traced.path)
    rows = trace(study, warehouse=traced.path, replace=True).sql("FROM traces")
    assert set(rows["layer"]) == {1, 4}
    assert sorted(rows["item", "number"].unique().group_by("item").len()["len"]) == [1, 2]


def test_a_changed_question_takes_its_traces_along(traced, qwen, tmp_path):
    question = {"answer": "n + 1", "templates": [FRAMES[0], "See [{{ n }}] then ___ more"]}
    study = study_of(qwen, question | {"choices": [2, 3, 4, 12]}, trace=SOME)
    with pytest.raises(InputError, match="traces for 1 question"):
        trace(study, warehouse=traced.path)
    assert_same(
        trace(study, warehouse=traced.path, replace=True), trace(study, warehouse=tmp_path / "new")
    )


def test_no_pair_chooses_its_own_heads(original):
    rows = original.sql("FROM traces").with_columns(moved=pl.col("margin") - pl.col("base_margin"))
    for item in rows["item"].unique():
        others = rows.filter(pl.col("item") != item, component="head")
        ranked = (
            others.group_by("layer", "unit").agg(pl.sum("moved")).sort("moved", descending=True)
        )
        best = [f"{layer}.{unit}" for layer, unit, _ in ranked.rows()]
        chosen = rows.filter(item=item, component="best_heads")
        assert set(chosen["size"]) == {1, 2, 4, 8}
        assert all(heads == best[:size] for size, heads in chosen["size", "heads"].rows())


def test_frames_that_differ_only_after_the_blank_choose_no_heads_for_each_other(qwen, tmp_path):
    question = {"answer": "n + 1", "templates": [FRAMES[0], f"{FRAMES[0]} too"], "choices": "2..5"}
    study = study_of(qwen, question, numbers="1..4", trace={"layers": [3], "components": "head"})
    assert set(trace(study, warehouse=tmp_path).sql("FROM traces")["component"]) == {"head", "lens"}


def test_traces_are_verified_exported_imported_and_removed(traced, numgeom, tmp_path):
    assert numgeom("export", tmp_path / "shared.zip", "--warehouse", traced.path).code == 0
    assert numgeom("import", tmp_path / "shared.zip", "--warehouse", "copy").code == 0
    assert_same(Warehouse("copy"), traced)
    assert numgeom("verify", "--warehouse", "copy").code == 0
    file = min((traced.path / "traces").rglob("*.parquet"))
    file.write_bytes(file.read_bytes()[:-1] + b"!")
    said = numgeom("verify", "--warehouse", traced.path)
    assert said.code == 1 and file.name in said.out + said.err
    assert numgeom("remove", "--question", "q", "--yes", "--warehouse", "copy").code == 0
    assert not list((tmp_path / "copy").rglob("traces/**/*.parquet"))


@pytest.mark.slow
def test_run_traces_only_a_study_that_says_so(original, qwen, tmp_path):
    settings = {"interventions": {"edits": []}, "draws": 19}
    assert run(study_of(qwen, **settings), warehouse=tmp_path).sql("FROM traces").is_empty()
    warehouse = run(study_of(qwen, trace=SOME, **settings), warehouse=tmp_path)
    assert_same(warehouse, original)
    assert warehouse.sql("FROM site_effects").height == 2 * (3 + 4)


@pytest.mark.slow
def test_a_cluster_gives_the_same_rows(original, qwen, cluster, tmp_path):
    assert_same(
        trace(study_of(qwen, trace=SOME), warehouse=tmp_path, scheduler=cluster.scheduler.address),
        original,
    )
