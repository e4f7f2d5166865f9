"""Real processes that are killed, run out of disk or write side by side."""

import os
import random
import resource
import shutil
import signal
import sys

import polars as pl
import pytest

from numgeom.pipeline import InputError, Warehouse, extract
from numgeom.pipeline.models import resources
from numgeom.pipeline.store.verification import verify
from tests.support import assert_same_rows, forking, plain_rows, small_study

KEY = ["model", "layer", "task", "format", "number", "item"]
CHUNK_BYTES = 16_000  # 25 stimuli, so that a run stores three times


@pytest.fixture(scope="module")
def processes():
    return forking()


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(resources, "_CHUNK_BYTES", CHUNK_BYTES)


def child(study, folder, replace=False, step=None, fault=None, steps=None):
    """Extract, and meet `fault` just before the `step`-th change to the warehouse's files."""
    resources._CHUNK_BYTES = CHUNK_BYTES
    count = 0

    def watch(event, arguments):
        nonlocal count
        changing = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir") or (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        )
        if changing and str(arguments[0]).startswith(str(folder)):
            count += 1
            if count == step and fault == "full":  # from here, the system refuses to write
                signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
                resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
            elif count == step:
                os.kill(os.getpid(), fault)

    sys.addaudithook(watch)
    extract(study, warehouse=folder, replace=replace)
    if steps is not None:
        steps.value = count


def run_child(processes, *arguments, **options):
    process = processes.Process(target=child, args=arguments, kwargs=options)
    process.start()
    process.join()
    return process.exitcode


def readable_rows(folder):
    """What a plain reader finds: it must meet no broken file and no duplicate."""
    files = [path for path in (folder / "embeddings").rglob("*") if path.is_file()]
    assert all(path.suffix == ".parquet" for path in files)
    rows = plain_rows(folder) if files else pl.DataFrame(schema=[*KEY, "vector"])
    assert not rows.select(KEY).is_duplicated().any()
    return rows


def edited(qwen):
    tasks = small_study()._settings.model_dump(exclude_unset=True)["tasks"]
    tasks["owning"]["templates"][0] = "I own [{{ n }}] dogs"
    return small_study(qwen, tasks=tasks)


@pytest.mark.slow
@pytest.mark.parametrize(("change", "kills"), [("none", 10), ("template", 6), ("weights", 6)])
def test_a_resumed_run_ends_with_the_rows_of_an_undisturbed_one(
    change, kills, processes, qwen, other_qwen, small_original, tmp_path
):
    study = {
        "none": small_study(qwen),
        "template": edited(qwen),
        "weights": small_study({"source": other_qwen, "name": "qwen"}),
    }[change]
    replace = change != "none"

    def start(name):
        return shutil.copytree(small_original, tmp_path / name) if replace else tmp_path / name

    steps = processes.Value("i")
    assert run_child(processes, study, start("clean"), replace, steps=steps) == 0
    clean, old = plain_rows(tmp_path / "clean"), plain_rows(small_original)
    moments = random.Random(change).sample(range(1, steps.value - 12), kills + 2)
    for step, fault in zip(
        moments, [signal.SIGKILL] * kills + [signal.SIGINT, "full"], strict=True
    ):
        folder = start(f"step{step}")
        assert run_child(processes, study, folder, replace, step, fault) != 0
        left = readable_rows(folder)
        if change == "weights" and left.height:  # all old or all new, never some of each
            assert left.join(old, on=[*KEY, "vector"]).height in (0, left.height)
        try:
            shown = Warehouse(folder).sql("SELECT count(*) FROM embeddings GROUP BY layer, task")
            assert set(shown.to_series()) == {36}
        except InputError as error:
            assert "no finished vectors" in str(error)
        extract(study, warehouse=folder, replace=replace)
        assert_same_rows(plain_rows(folder), clean, tolerance=1e-6)
        assert verify(folder) == []


@pytest.mark.slow
def test_an_interrupted_run_is_shown_and_left_out(processes, qwen, other_qwen, small, numgeom):
    assert run_child(processes, small_study(qwen, other_qwen), small, step=70, fault=signal.SIGKILL)
    status = numgeom("status", "--warehouse", small, "--output-format", "csv").out.splitlines()
    assert [line.split(",")[:2] for line in status[1:]] == [
        ["other", "unfinished"],
        ["qwen", "complete"],
    ]
    analysis = numgeom("analyze", "--warehouse", small)
    assert analysis.code == 0
    assert "other is unfinished" in analysis.err
    assert Warehouse(small).sql("SELECT DISTINCT model FROM effects").item() == "qwen"
    assert numgeom("verify", "--warehouse", small).code == 1


@pytest.mark.slow
def test_writers_work_side_by_side_while_others_read(processes, qwen, other_qwen, tmp_path):
    folder = tmp_path / "shared"
    writers = [
        processes.Process(target=child, args=(small_study(model), folder))
        for model in (qwen, other_qwen, qwen)
    ]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        readable_rows(folder)
        if (folder / "embeddings").exists():
            try:
                counts = Warehouse(folder).sql(
                    "SELECT count(*) FROM embeddings GROUP BY model, layer, task"
                )
                assert set(counts.to_series()) == {36}
            except InputError as error:
                assert "no finished vectors" in str(error)
    assert [writer.exitcode for writer in writers] == [0, 0, 0]
    alone = extract(small_study(qwen, other_qwen), warehouse=tmp_path / "alone")
    assert_same_rows(plain_rows(folder), plain_rows(alone.path))
    assert verify(folder) == []
