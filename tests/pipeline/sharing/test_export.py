import hashlib
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from numgeom.pipeline import Warehouse, analyze, extract
from numgeom.pipeline.store.verification import verify
from numgeom.sql import VIEWS
from tests.support import (
    assert_same_rows,
    plain_rows,
    small_study,
    snapshot,
    vectors_warehouse,
)

FIVE = ("--partition-by", "model,layer,task,format,number")


@pytest.fixture(scope="module")
def analysed(small_original, tmp_path_factory):
    folder = shutil.copytree(small_original, tmp_path_factory.mktemp("analysed") / "small")
    return folder, analyze(warehouse=folder)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), [("out", ()), ("out.zip", FIVE)])
def test_export_move_import_and_analyze_gives_the_same_metrics(
    name, options, analysed, numgeom, tmp_path
):
    folder, tables = analysed
    assert numgeom("export", name, "--warehouse", folder, *options).code == 0
    (tmp_path / "far").mkdir()
    moved = shutil.move(tmp_path / name, tmp_path / "far")
    assert numgeom("import", moved).code == 0
    assert_same_rows(plain_rows(tmp_path / "warehouse/small"), plain_rows(folder), 0)
    for table, frame in analyze().items():
        assert_frame_equal(frame, tables[table], rel_tol=1e-9, abs_tol=1e-12)
    before = snapshot("warehouse")
    assert "added 0 rows; skipped 360" in numgeom("import", moved).err
    assert snapshot("warehouse") == before


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), FIVE])
def test_an_export_serves_without_numgeom(options, analysed, numgeom, tmp_path, monkeypatch):
    numgeom("export", "out", "--warehouse", analysed[0], *options)
    monkeypatch.chdir(tmp_path / "out")
    files = snapshot(".")
    bare = duckdb.connect().execute(files["views.sql"].decode())
    for view in [*VIEWS, *(() if options else analysed[1])]:
        query = f"FROM {view} ORDER BY ALL"
        assert_frame_equal(bare.sql(query).pl(), Warehouse(analysed[0]).sql(query))
    sums = dict(
        reversed(line.split("  ")) for line in files.pop("SHA256SUMS").decode().splitlines()
    )
    assert sums == {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    card = files["README.md"].decode()
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    part = next(Path("embeddings").rglob("*.parquet"))
    for litter in ("._" + part.name, ".DS_Store", "Thumbs.db"):
        part.with_name(litter).write_bytes(b"litter")
    examples = "\n".join(re.findall(r"(?s)```python\n(.*?)```", card))
    assert (
        "qwen"
        in subprocess.run(
            [sys.executable, "-c", examples], capture_output=True, text=True, check=True
        ).stdout
    )
    assert verify(tmp_path / "out") == []
    assert ("numgeom import" in numgeom("sql", "from models", "--warehouse", ".").err) == bool(
        options
    )


def test_a_subset_is_a_warehouse_and_subsets_merge(analysed, numgeom, tmp_path):
    source = ("--warehouse", analysed[0], "--layer", "1,4", "--task", "owning", "--format", "word")
    numgeom("export", "low", *source, "--number", "1..3")
    numgeom("export", "high", *source, "--number", "3", "--number", "12")
    expected = plain_rows(analysed[0]).filter(
        pl.col("layer").is_in([1, 4]), task="owning", format="word"
    )
    assert_same_rows(plain_rows(tmp_path / "low"), expected.filter(pl.col("number") <= 3), 0)
    assert not (tmp_path / "low/metrics").exists()
    assert numgeom("import", "high", "--warehouse", "low").code == 0
    assert_same_rows(
        plain_rows(tmp_path / "low"), expected.filter(~pl.col("number").is_in([4.0, 5.0])), 0
    )
    assert verify(tmp_path / "low") == []


@pytest.mark.slow
def test_a_read_only_export_is_read_and_never_written(small, numgeom, tmp_path):
    numgeom("export", "out", "--warehouse", small)
    paths = [tmp_path / "out", *(tmp_path / "out").rglob("*")]
    for path in paths:
        path.chmod(0o555)
    for command in (
        ["status"],
        ["verify"],
        ["sql", "from centroids"],
        ["export", "again"],
        ["analyze"],
    ):
        assert numgeom(*command, "--warehouse", "out").code == 0
    assert sorted(paths[1:]) == sorted((tmp_path / "out").rglob("*"))
    assert (tmp_path / "results/out/report.html").is_file()
    for path in paths:
        path.chmod(0o755)


def test_export_refusals(small, numgeom, tmp_path):
    (tmp_path / "taken.zip").write_text("mine")
    for arguments, message in (
        (["taken.zip"], "exists already"),
        ([small / "inside"], "inside the warehouse"),
        (["out", "--model", "gpt2"], "--model gpt2: it has qwen"),
        (["out", "--partition-by", "task"], "--partition-by is"),
    ):
        result = numgeom("export", *arguments, "--warehouse", small)
        assert result.code == 2 and message in result.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["small", "taken.zip"]


def test_users_text_stays_text_in_the_card(numgeom, tmp_path):
    row = {"model": "<b>|x", "layer": 0, "task": "[t](u)", "format": "f", "number": 1, "item": 0}
    warehouse = vectors_warehouse(tmp_path, pl.DataFrame([row | {"vector": [1.0]}]))
    numgeom("export", "out", "--warehouse", warehouse.path)
    card = (tmp_path / "out/README.md").read_text()
    assert r"\<b\>\|x" in card and r"\[t\](u)" in card


@pytest.mark.parametrize("conflict", ["identity", "stimuli"])
def test_a_conflict_changes_nothing(conflict, qwen, other_qwen, small, numgeom, tmp_path):
    first = {"source": other_qwen, "name": "a-new-model"}
    study = {
        "identity": small_study(first, {"source": qwen, "pooling": "last"}),
        "stimuli": small_study(first, tasks={"owning": {"templates": "Other [{{ n }}]"}}),
    }[conflict]
    extract(study, warehouse="theirs")
    before = snapshot(small)
    result = numgeom("import", "theirs", "--warehouse", small)
    assert result.code == 2
    assert ("pooling was mean" if conflict == "identity" else "changed: task owning") in result.err
    assert snapshot(small) == before


def test_an_export_mends_a_damaged_warehouse_but_is_refused_when_damaged(small, numgeom, tmp_path):
    numgeom("export", "out", "--warehouse", small)
    part = "embeddings/model=qwen/layer=1/task=adding/part-00000.parquet"
    (small / part).write_bytes(b"")
    assert numgeom("import", "out", "--warehouse", small).code == 0
    assert verify(small) == []
    (tmp_path / "out" / part).write_bytes(
        np.random.default_rng(0).bytes((tmp_path / "out" / part).stat().st_size)
    )
    result = numgeom("import", "out", "--warehouse", "new")
    assert result.code == 2 and f"{part} is altered" in result.err
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "member", ["../escaped", "a/../../escaped", "..\\escaped", "absolute", "link"]
)
def test_archives_cannot_write_outside(member, small, numgeom, tmp_path):
    numgeom("export", "out.zip", "--warehouse", small)
    info = zipfile.ZipInfo(str(tmp_path / "escaped") if member == "absolute" else member)
    info.external_attr = (0o120777 if member == "link" else 0o644) << 16
    with zipfile.ZipFile(tmp_path / "out.zip", "a") as archive:
        archive.writestr(info, str(tmp_path))
    result = numgeom("import", "out.zip")
    assert result.code == 2 and "lead out" in result.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.zip", "small"]


def test_checksums_have_unix_line_ends_on_windows_too(small, numgeom, tmp_path, monkeypatch):
    write = Path.write_text

    def as_on_windows(path, text, encoding=None, errors=None, newline="\r\n"):
        return write(path, text, encoding, errors, newline)

    monkeypatch.setattr(Path, "write_text", as_on_windows)
    assert numgeom("export", "out", "--warehouse", small).code == 0
    sums = (tmp_path / "out/SHA256SUMS").read_bytes()
    assert b"\n" in sums and b"\r" not in sums
