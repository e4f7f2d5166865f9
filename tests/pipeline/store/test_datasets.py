"""Answers and interventions are planned, verified and shared as vectors are."""

import shutil

import duckdb
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pytest

from numgeom.pipeline import InputError, Warehouse, extract
from numgeom.pipeline.store.catalog import read_catalog
from numgeom.pipeline.store.datasets import ANSWERS, DATASETS, INTERVENTIONS, Unit
from numgeom.pipeline.store.verification import verify
from numgeom.pipeline.store.views import open_views, script_for
from tests.pipeline.store.questions import ALL, ASKED, EDITED, store
from tests.support import slow, small_study, snapshot
from tests.surface import DATA

NEXT = Unit(ANSWERS, "next", "digit")


def rows(folder, view):
    return Warehouse(folder).sql(f"FROM {view} ORDER BY ALL").rows()


def distinct(folder, view, columns):
    return set(Warehouse(folder).sql(f"SELECT DISTINCT {columns} FROM {view}").rows())


@pytest.fixture(params=["with vectors", "alone"])
def root(request, small, qwen, tmp_path):
    folder = small if request.param == "with vectors" else tmp_path / "asked"
    assert store(folder, qwen) == list(ALL)
    return folder


def test_views_have_the_declared_columns_whether_empty_or_not(root, small_original):
    for folder in (root, small_original):
        for name, dataset in DATASETS.items():
            described = Warehouse(folder).sql(f"DESCRIBE {name}")[:, :2].rows()
            assert described == list(dataset.columns.items())
    assert (len(rows(root, ANSWERS)), len(rows(root, INTERVENTIONS))) == (12, 36)
    assert rows(small_original, ANSWERS) == []
    assert verify(root) == []


def test_plain_readers_get_every_key(root):
    folder = root / ANSWERS
    for found in (
        duckdb.sql(f"FROM '{folder}/**/*.parquet'").pl().to_dicts(),
        pl.read_parquet(folder).to_dicts(),
        ds.dataset(folder, partitioning="hive").to_table().to_pylist(),
        pd.read_parquet(folder).to_dict("records"),
    ):
        keys = sorted((r["model"], r["question"], r["format"], r["number"]) for r in found)
        assert keys == [row[:4] for row in rows(root, ANSWERS)]


def test_unfinished_units_are_shown_left_out_and_alone_computed(small, qwen, numgeom):
    store(small, qwen, most=8)  # all answers, layer 1 in digits, and one edit of layer 3
    (finding,) = verify(small)
    assert finding.problem == "unfinished: interventions for 1 question (next) at layers 1, 3"
    assert finding.problem.split(": ")[1] in numgeom("status", "--warehouse", small).out
    assert len(rows(small, INTERVENTIONS)) == 12
    with open_views(script_for(read_catalog(small), {}, whole_layers=True)) as analysed:
        assert analysed.sql("SELECT DISTINCT layer FROM interventions").fetchall() == [(1,)]
    assert store(small, qwen, ASKED) == []
    extract(small_study(qwen, numbers=[1, 2, 3, 4, 5, 6, 12]), warehouse=small)
    assert verify(small) == [finding]
    assert store(small, qwen) == list(ALL)[8:]
    assert verify(small) == []


def test_asking_for_less_keeps_what_is_stored_and_drops_what_was_not(small, qwen):
    store(small, qwen, most=8)
    assert store(small, qwen, dict(list(ALL.items())[:5])) == []
    assert verify(small) == []
    assert len(rows(small, INTERVENTIONS)) == 12


def test_only_a_changed_fingerprint_is_redone_and_only_with_replace(root, qwen):
    before, unit = snapshot(root), next(iter(EDITED))
    assert store(root, qwen) == []
    with pytest.raises(InputError, match="(?s)has changed: interventions.*--replace"):
        store(root, qwen, ALL | {unit: "new"})
    assert snapshot(root) == before
    assert store(root, qwen, ALL | {unit: "new"}, replace=True) == [unit]
    assert [row[10] for row in rows(root, INTERVENTIONS)].count("new") == 3
    assert len(rows(root, INTERVENTIONS)) == 36


def test_edits_go_with_the_answers_that_they_were_measured_against(root, qwen):
    assert store(root, qwen, ASKED | {NEXT: "new"}, replace=True) == [NEXT]
    assert distinct(root, INTERVENTIONS, "format") == {("word",)}
    store(root, qwen, {NEXT: "newer"}, replace=True)
    assert distinct(root, "answers WHERE question = 'next'", "format, text") == {("digit", "newer")}
    assert rows(root, INTERVENTIONS) == verify(root) == []


def test_other_weights_replace_every_dataset(root, other_qwen):
    study = small_study({"source": other_qwen, "name": "qwen"})
    with pytest.raises(InputError, match="weights was"):
        extract(study, warehouse=root)
    extract(study, warehouse=root, replace=True)
    assert rows(root, ANSWERS) == rows(root, INTERVENTIONS) == []


def test_vectors_join_answers(qwen, tmp_path):
    store(tmp_path, qwen)
    assert rows(tmp_path, "(SELECT model, layers FROM models)") == [("qwen", [])]
    extract(small_study(qwen), warehouse=tmp_path)
    assert [len(rows(tmp_path, view)) for view in DATASETS] == [360, 12, 36, 0]
    assert verify(tmp_path) == []


@pytest.mark.parametrize("remedy", ["replace", "import"])
def test_damage_is_named_and_mended(remedy, root, qwen, numgeom):
    numgeom("export", "copy", "--warehouse", root)
    before, path = rows(root, ANSWERS), "answers/model=qwen/question=next/part-0000?.parquet"
    file = min(root.glob(path))
    file.write_bytes(b"")
    assert [(root / f.file, f.problem) for f in verify(root)] == [(file, "truncated")]
    assert len(rows(root, ANSWERS)) == 9
    if remedy == "replace":
        assert store(root, qwen, replace=True) == [NEXT]
    else:
        assert numgeom("import", "copy", "--warehouse", root).code == 0
    assert (rows(root, ANSWERS), verify(root)) == (before, [])


@pytest.mark.parametrize(
    "options", [(), slow(("--partition-by", "model,layer,task,format,number"))]
)
def test_export_and_import_keep_rows_and_fingerprints(options, root, qwen, numgeom, tmp_path):
    assert numgeom("export", "out.zip", "--warehouse", root, *options).code == 0
    assert numgeom("import", "out.zip", "--warehouse", "new").code == 0
    for view in DATASETS:
        assert rows("new", view) == rows(root, view)
    assert "added 0 rows" in numgeom("import", "out.zip", "--warehouse", "new").err
    assert store(tmp_path / "new", qwen) == verify(tmp_path / "new") == []
    store(root, qwen, ASKED | {NEXT: "new"}, replace=True)
    before = snapshot(root)
    refused = numgeom("import", "out.zip", "--warehouse", root)
    assert refused.code == 2 and "other inputs: answers for 1 question (next)" in refused.err
    assert snapshot(root) == before


def test_subsets_take_whole_units_and_merge_again(small, qwen, numgeom, tmp_path):
    store(small, qwen)
    subset = ("--layer", 3, "--format", "word", "--task", "adding")
    assert numgeom("export", "some", "--warehouse", small, *subset).code == 0
    assert distinct("some", ANSWERS, "format") == {("word",)}
    assert distinct("some", INTERVENTIONS, "format, layer, task") == {
        ("word", 3, None),
        ("word", 3, "adding"),
    }
    assert verify(tmp_path / "some") == []
    assert "added 0 rows" in numgeom("import", "some", "--warehouse", small).err
    assert "are left out" in numgeom("export", "few", "--warehouse", small, "--number", 3).err
    assert rows("few", ANSWERS) == rows("few", INTERVENTIONS) == verify(tmp_path / "few") == []


def test_a_folder_that_reads_as_a_question_column_bars_only_questions(small, qwen, tmp_path):
    moved = shutil.copytree(small, tmp_path / "dose=1" / "w")
    assert len(rows(moved, "embeddings")) == 360
    with pytest.raises(InputError, match="dose=1"):
        store(moved, qwen)


def test_format_1_gains_answers_and_a_new_version(qwen, tmp_path):
    old = shutil.copytree(DATA / "format-1", tmp_path / "old")
    assert read_catalog(old).study.format_version == 1
    vectors = rows(old, "embeddings")
    store(old, qwen)
    assert read_catalog(old).study.format_version == 3
    assert (rows(old, "embeddings"), verify(old)) == (vectors, [])
