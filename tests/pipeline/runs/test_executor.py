"""Worker processes on this machine."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from numgeom.pipeline.messages import FailedModelsError
from numgeom.pipeline.runs.executor import workers

pytestmark = pytest.mark.slow


def outcomes(function, jobs, tmp_path):
    with workers(None, tmp_path, 2) as run:
        return dict(run(function, jobs))


def test_workers_that_grow_are_kept_for_the_next_run(tmp_path):
    def grow(megabytes):
        sys.__dict__.setdefault("ballast", b"")
        sys.ballast = max(sys.ballast, b"x" * megabytes * 2**20, key=len)
        time.sleep(0.6)
        return os.getpid()

    ids = set()
    for megabytes in (0, 400, 0):
        ids.update(outcomes(grow, [(megabytes,)] * 4, tmp_path).values())
    assert len(ids) <= 2 and all(map(psutil.pid_exists, ids))


def test_jobs_are_taken_late_and_an_error_is_an_outcome(tmp_path):
    taken, found = [], {}
    with workers(None, tmp_path, 2) as run:
        for index, outcome in run(lambda n: 12 // n, (taken.append(n) or (n,) for n in range(20))):
            assert len(taken) <= len(found) + 4
            found[index] = outcome
    assert isinstance(found.pop(0), ZeroDivisionError)
    assert found == {n: 12 // n for n in range(1, 20)}


def test_a_killed_worker_is_named_and_the_next_run_works(tmp_path):
    with pytest.raises(FailedModelsError, match="A worker process was killed"):
        outcomes(os._exit, [(1,)] * 9, tmp_path)
    idle = psutil.Process(outcomes(os.getpid, [()], tmp_path)[0])
    idle.kill()
    idle.wait(60)
    assert outcomes(abs, [(-1,)], tmp_path) == {0: 1}


def test_a_run_that_is_left_ends_its_workers(tmp_path):
    with workers(None, tmp_path, 2) as run:
        results = run(lambda seconds: time.sleep(seconds) or os.getpid(), [(0,), (600,), (600,)])
        worker = psutil.Process(next(results)[1])
        results.close()
    worker.wait(60)
    assert not worker.is_running()


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "from pathlib import Path\n"
        "from numgeom.pipeline.runs.executor import workers\n"
        "class Mine(Exception): ...\n"
        "def fail(text): raise Mine(text)\n"
        "with workers(None, Path(), 2) as run:\n"
        "    print([isinstance(error, Mine) for _, error in run(fail, ['a', 'b'])])\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("[True, True]\n", "")
