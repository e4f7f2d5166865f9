"""`analyze --only` gives the tables of a whole analysis, and never passes old ones off as new."""

import shutil

import pytest
from polars.testing import assert_frame_equal

from numgeom.analyses import metric
from numgeom.analyses.registry import METRICS
from numgeom.pipeline import InputError, Study, Warehouse, analyze
from numgeom.pipeline.store.analysis import staleness, stored_files
from numgeom.pipeline.store.catalog import read_catalog
from numgeom.pipeline.store.verification import verify
from tests.pipeline.analysis.changing import add_model, computed, watch_work


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    add_model(folder, "m1")
    return folder, analyze(warehouse=add_model(folder, "m2"))


@pytest.fixture
def analysed(whole, tmp_path):
    return shutil.copytree(whole[0], tmp_path / "copy") / "warehouse"


@pytest.mark.parametrize("name", ["probes", "alignment", "claims", "contrasts"])
def test_a_table_alone_equals_that_of_a_whole_analysis(whole, tmp_path, name):
    tables = analyze(warehouse=whole[0] / "warehouse", output=tmp_path, only=name)
    assert tables[name].height
    assert_frame_equal(tables[name], whole[1][name], check_exact=True)


def test_every_table_that_draws_on_others_names_them(whole, analysed):
    for name in whole[1]:
        if METRICS[name].finish:
            assert_frame_equal(analyze(warehouse=analysed, only=name)[name], whole[1][name])


@pytest.mark.slow
def test_nothing_else_is_computed_or_drawn(tmp_path, monkeypatch, numgeom):
    root, work = add_model(tmp_path, "m1"), watch_work(monkeypatch)
    result = numgeom("analyze", "--warehouse", root, "--only", "probes", "--only", "effects")
    assert result.code == 0, result.err
    assert {name for _, _, name in computed(work)} == {"probes", "effects", "cautions"}
    assert {job[0] for job in work} == {"_layer_job"}
    assert set(stored_files(root)) == {
        f"metrics/{name}.parquet" for name in ("probes", "effects", "cautions")
    }
    assert "stale" not in numgeom("sql", "FROM probes", "--warehouse", root).err
    assert "partial" in numgeom("status", "--warehouse", root).out
    work.clear()
    analyze(warehouse=root)
    assert not {name for _, _, name in computed(work)} & {"probes", "effects"}
    assert (root / "report.html").is_file()


def test_the_rest_of_an_older_analysis_stays_and_counts_as_stale(analysed, numgeom):
    def warning(query):
        return numgeom("sql", query, "--warehouse", analysed).err

    before = stored_files(analysed)
    add_model(analysed.parent, "m3")
    analyze(warehouse=analysed, only="probes")
    after = stored_files(analysed)
    changed = {path for path in after if after[path] != before[path]}
    assert changed - {"metrics/cautions.parquet"} == {"metrics/probes.parquet"}
    assert Warehouse(analysed).sql("FROM probes")["model"].n_unique() == 3
    assert "stale" not in warning("FROM probes")
    assert "stale" in warning("FROM effects") and "stale" in warning("FROM probes, summaries")
    assert verify(analysed) == []


def test_a_table_with_other_settings_is_stale_when_the_first_ones_return(analysed):
    before = stored_files(analysed)
    analyze(Study(seed=1), warehouse=analysed, only="probes")
    analyze(Study(), warehouse=analysed, only="effects")
    assert "settings have changed" in staleness(read_catalog(analysed), ["probes"])
    assert "settings have changed" in staleness(read_catalog(analysed))
    analyze(warehouse=analysed)
    assert stored_files(analysed) == before and staleness(read_catalog(analysed)) is None


def test_tables_that_are_all_made_anew_are_current(tmp_path):
    analyze(warehouse=add_model(tmp_path, "m1"), only="probes")
    analyze(warehouse=(root := add_model(tmp_path, "m2")), only="probes")
    assert staleness(read_catalog(root)) is None


@pytest.mark.slow
def test_a_report_is_stale_once_a_table_that_it_shows_has_changed(analysed, numgeom):
    factor = [1]

    @metric()
    def mine(centroids, numbers):
        return factor[0] * centroids[0, 0]

    analyze(warehouse=analysed, metrics=[mine])
    analyze(warehouse=analysed, metrics=[mine], only="mine")
    assert staleness(read_catalog(analysed)) is None
    factor[0] = -100
    analyze(warehouse=analysed, metrics=[mine], only="mine")
    analyze(warehouse=analysed, only="probes")
    assert "since the report was drawn" in staleness(read_catalog(analysed))
    assert staleness(read_catalog(analysed), ["mine"]) is None
    assert "is left out" in numgeom("export", "out", "--warehouse", analysed).err
    analyze(warehouse=analysed)
    assert staleness(read_catalog(analysed)) is None


@pytest.mark.parametrize(
    "options, message",
    [
        ({"only": "probe"}, "Did you mean 'probes'"),
        ({"only": ["behaviour"]}, "needs answers"),
        ({"only": "probes", "image_formats": ["png"]}, "draws nothing"),
    ],
)
def test_what_cannot_be_computed_is_refused(analysed, options, message):
    with pytest.raises(InputError, match=message):
        analyze(warehouse=analysed, **options)
