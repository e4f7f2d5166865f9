"""Whenever `analyze` stops, the stored analysis is the old one or the new one, whole."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from numgeom.analyses.report import outputs
from numgeom.pipeline import Study, analyze
from numgeom.pipeline.runs.analysis.steps import CACHE
from numgeom.pipeline.store import analysis, files
from numgeom.pipeline.store.verification import verify
from tests.pipeline.analysis.changing import add_model, computed, watch_work
from tests.support import draw_few_figures, forking

NEW = Study(seed=1, rank=2)


@pytest.fixture(scope="module")
def before_and_after(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kills")
    analyze(warehouse=add_model(folder, "m1"))
    old = add_model(folder, "m2")
    new = shutil.copytree(old, folder / "new")
    analyze(NEW, warehouse=new)
    return old, new


def which(root, before_and_after):
    """0 for the old analysis and 1 for the new, if every file is that one's."""
    assert verify(root) == []
    found = [root / "report.html", *root.glob("figures/**/*.*"), *root.glob("metrics/**/*.parquet")]
    sums = {path.relative_to(root).as_posix(): files.checksum(path) for path in found}
    return [analysis.stored_files(folder) for folder in before_and_after].index(sums)


@pytest.fixture
def root(before_and_after, tmp_path):
    """The old analysis, with the new one's results in the cache."""
    root = shutil.copytree(before_and_after[0], tmp_path / "copy")
    shutil.copytree(before_and_after[1] / CACHE, root / CACHE, dirs_exist_ok=True)
    return root


@pytest.mark.slow
@pytest.mark.parametrize("last", ["effects.parquet", ".svg", "report.html", "manifest.json.tmp"])
def test_a_full_disk_leaves_the_old_analysis(root, before_and_after, numgeom, monkeypatch, last):
    def fill(path):
        if path.name.endswith(last):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(analysis, "flush", fill)
        patch.setattr(files, "flush", fill)
        result = numgeom("analyze", "--warehouse", root)
    assert result.code == 1 and "Make room" in result.err
    assert which(root, before_and_after) == 0
    assert not list(root.glob(".staging/**/*.*"))


@pytest.mark.slow
@pytest.mark.parametrize("renames", [0, 1, 9, 24])
def test_a_stop_while_the_files_move_in_leaves_the_new_one(
    root, before_and_after, monkeypatch, renames
):
    real, left = Path.replace, iter(range(renames + 1))

    def stopping(path, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return real(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stopping)
        analyze(NEW, warehouse=root)
    assert which(root, before_and_after) == 1


def analyze_new(root, started):
    draw_few_figures(pytest.MonkeyPatch())
    bundle = Path(root.parent, "bundle.js").read_text()
    outputs.vega_bundle = lambda: bundle
    started.set()
    analyze(NEW, warehouse=root)


@pytest.mark.slow
def test_twenty_kills_at_random_times(before_and_after, tmp_path, monkeypatch):
    context = forking()
    (tmp_path / "bundle.js").write_text(outputs.vega_bundle())

    def run(root, seconds):
        process = context.Process(target=analyze_new, args=(root, started := context.Event()))
        process.start()
        started.wait()
        start = time.monotonic()
        process.join(seconds)
        process.kill()
        process.join()
        return process.exitcode, time.monotonic() - start

    code, whole = run(shutil.copytree(before_and_after[0], tmp_path / "timed"), None)
    assert code == 0
    chance, kills, work = random.Random(0), 0, watch_work(monkeypatch)
    costs = []
    while kills < 20:
        root = shutil.copytree(before_and_after[0], tmp_path / f"{kills}-{chance.random()}")
        code, took = run(root, whole * chance.random() ** 0.5)
        whole, kills = (whole, kills + 1) if code == -signal.SIGKILL else (took, kills)
        assert which(root, before_and_after) in (0, 1)
        if kills % 4 == 0:
            work.clear()
            analyze(NEW, warehouse=root)
            costs.append(len(computed(work)))
            assert which(root, before_and_after) == 1
    assert min(costs) == 0  # a late kill loses no table


SLEEPER = """
import os, time
from numgeom.analyses import metric

@metric()
def sleeper(centroids, numbers):
    open(f"worker-{os.getpid()}", "w").close()
    time.sleep(300)
"""
IN_PROCESSES = """
from numgeom.pipeline.cli import main
from numgeom.pipeline.runs.analysis.steps import Worker
Worker.processes = lambda *_: 2
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["worker", "parent"])
def test_a_killed_process_takes_the_others_with_it(root, before_and_after, tmp_path, victim):
    (tmp_path / "mine.py").write_text(SLEEPER)
    (tmp_path / "study.toml").write_text('metrics = "mine.py"')
    command = [sys.executable, "-c", IN_PROCESSES, "analyze", "study.toml", "--warehouse", root]
    parent = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    while len(marks := list(tmp_path.glob("worker-*"))) < 2 and parent.poll() is None:
        time.sleep(0.1)
    workers = [psutil.Process(int(mark.name.split("-")[1])) for mark in marks]
    os.kill(parent.pid if victim == "parent" else workers[0].pid, signal.SIGKILL)
    said = parent.communicate(timeout=120)[1]  # the workers hold this pipe until they end
    assert all(
        not w.is_running() or w.status() == "zombie" for w in psutil.wait_procs(workers, 5)[1]
    )
    if victim == "worker":
        assert parent.returncode == 1 and "Finished work is kept" in said
        assert "Traceback" not in said
    assert which(root, before_and_after) == 0
