"""What other programs and accidents do to an export."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pytest

from numgeom.pipeline import Warehouse, extract
from numgeom.pipeline.sharing.archives import EXPORT, scratch_folder
from numgeom.pipeline.store.datasets import DATASETS
from numgeom.pipeline.store.verification import verify
from tests.pipeline.store.questions import store
from tests.support import small_study, snapshot

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
LOAD = """
import datasets, json, sys
names = [None, *sys.argv[2:]]
print(json.dumps([datasets.load_dataset(sys.argv[1], n, split="train").to_list() for n in names]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("vectors", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_the_datasets_library_gets_every_key(vectors, small, qwen, numgeom, tmp_path):
    stored = [name for name in DATASETS if name != "traces"]
    root, names = (small, stored) if vectors else (tmp_path / "q", stored[1:])
    store(root, qwen)
    assert numgeom("export", "out", "--warehouse", root).code == 0
    loaded = subprocess.run(
        [sys.executable, "-c", LOAD, "out", *names[1:]],
        env=os.environ | {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        check=True,
    )
    for name, rows in zip(names, json.loads(loaded.stdout), strict=True):
        expected = Warehouse(root).sql(f"FROM {name}").to_dicts()
        for row in (row for row in rows if row.get("variables")):
            row["variables"] = json.loads(row["variables"])
        assert sorted(map(repr, rows)) == sorted(map(repr, expected))
        folder = tmp_path / "out" / name
        for table in (
            pl.read_parquet(folder),
            pd.read_parquet(folder),
            ds.dataset(folder, partitioning="hive").to_table(),
        ):
            assert table.shape == (len(rows), len(rows[0]))


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--no-hub-copy"]])
def test_exports_of_one_name_do_not_share_a_cache(flags, small, numgeom, tmp_path):
    import datasets

    for task in ("owning", "adding"):
        folder = tmp_path / task / "out"
        assert numgeom("export", folder, "--warehouse", small, "--task", task, *flags).code == 0
        rows = datasets.load_dataset(str(folder), split="train", cache_dir=str(tmp_path / "hf"))
        assert set(rows["task"]) == {task}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--no-hub-copy"]])
def test_the_datasets_library_gets_the_stimuli(flags, qwen, numgeom, tmp_path):
    tasks = {"sum": {"templates": "{{ n }} + {{ b }} [=]", "variables": {"b": [2]}}}
    root = extract(small_study(qwen, tasks=tasks, layers=[0]), warehouse=tmp_path / "w").path
    assert numgeom("export", "out", "--warehouse", root, *flags).code == 0
    loaded = subprocess.run(
        [sys.executable, "-c", LOAD, "out", "stimuli"],
        env=os.environ | {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        check=True,
    )
    rows = json.loads(loaded.stdout)[1]
    assert [row["text"] for row in rows] == list(Warehouse(root).sql("FROM stimuli")["text"])
    assert flags or json.loads(rows[0]["variables"]) == {"n": "1", "b": "2"}


def test_the_hub_copy_can_be_left_out(small, numgeom, tmp_path):
    numgeom("export", "out", "--warehouse", small, "--no-hub-copy")
    assert not (tmp_path / "out/hub").exists()
    assert "config_name: embeddings" not in (tmp_path / "out/README.md").read_text()


def test_a_file_browsers_litter_is_ignored(small, qwen, numgeom):
    for path in list(small.rglob("*")):
        for name in (".DS_Store", "Thumbs.db", "._" + path.name):
            path.with_name(name).write_bytes(b"litter")
    assert verify(small) == []
    assert numgeom("import", small, "--warehouse", "new").code == 0
    assert numgeom("import", "new", "--warehouse", small).code == 0
    before = snapshot(small)
    extract(small_study(qwen), warehouse=small)
    assert snapshot(small) == before
    assert numgeom("remove", "qwen", "--warehouse", small, "--yes").code == 0
    assert verify(small) == []


@pytest.mark.parametrize("name", ["qwen (conflicted copy).json", "qwen.sync-conflict-1.json"])
def test_a_conflicted_copy_is_named_and_is_no_model(name, small, numgeom):
    shutil.copy(small / "models/qwen.json", small / "models" / name)
    (finding,) = verify(small)
    assert finding[:2] == (f"models/{name}", "a copy of a record")
    assert "damaged" not in numgeom("status", "--warehouse", small).out
    assert numgeom("import", small, "--warehouse", "new").code == 0


@pytest.mark.parametrize("pointers", ["*.parquet", "part-*.parquet"])
def test_git_lfs_pointers_get_their_own_remedy(pointers, small, numgeom):
    for path in small.rglob(pointers):
        path.write_bytes(POINTER)
    for command in (["verify"], ["status"], ["sql", "FROM models"], ["analyze"], ["export", "out"]):
        said = numgeom(*command, "--warehouse", small).err
        assert "git lfs pull" in said and "--replace" not in said, command
    assert "git lfs pull" in numgeom("import", small, "--warehouse", "new").err


KILLED = """
import os, signal, sys
from numgeom.pipeline.cli import main
kill = lambda: os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(lambda event, _: event == "shutil.copyfile" and kill())
main(sys.argv[1:])
"""


def test_the_next_export_removes_what_a_killed_one_left(small, numgeom, tmp_path):
    command = [sys.executable, "-c", KILLED, "export", "to/first", "--warehouse", small]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    (left,) = (tmp_path / "to").iterdir()
    (tmp_path / "to/.numgeom-notes/mine").mkdir(parents=True)
    shutil.copytree(left, tmp_path / "kept")
    with scratch_folder(tmp_path / "to") as live:
        (live / EXPORT).mkdir()
        shutil.copytree(tmp_path / "kept", left)
        assert numgeom("export", "to/second", "--warehouse", small).code == 0
        names = {path.name for path in (tmp_path / "to").iterdir()}
        assert names == {"second", live.name, ".numgeom-notes"}
