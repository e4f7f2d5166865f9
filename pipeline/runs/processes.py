"""Worker processes on this machine.

The pool is the standard library's, because joblib's own takes libraries that load late for a
memory leak, and restarts the worker. joblib still starts the processes and pickles the jobs: so
a script needs no `__main__` guard, and a job may hold a function that no worker can import.
"""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from multiprocessing.connection import Connection
from typing import Any

from ..messages import FailedModelsError

Arguments = tuple[Any, ...]  # of one call of a function

_IDLE_SECONDS = 300  # then a notebook gets the workers' memory back
_THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL")
_computing = threading.Event()  # in a worker


class _Pool(ProcessPoolExecutor):
    """Its workers end when a pipe closes: on `end`, or because this process was killed."""

    def __init__(self, size: int) -> None:
        from joblib.externals.loky.backend import get_context

        context: Any = get_context("loky")
        theirs, self._lifeline = context.Pipe(duplex=False)
        self.size = size
        super().__init__(size, context, _start_worker, (theirs,))

    def end(self) -> None:
        self._lifeline.close()
        self.shutdown(wait=False, cancel_futures=True)


_idle: dict[_Pool, threading.Timer] = {}  # each with the timer that will end it


def run_in_processes(
    processes: int, function: Callable[..., Any], jobs: Iterable[Arguments]
) -> Iterator[tuple[int, Any]]:
    from joblib import wrap_non_picklable_objects

    pool, waiting = _pool_of(processes), enumerate(jobs)
    running: dict[Future[Any], int] = {}

    def submit(count: int) -> None:
        for index, job in islice(waiting, count):
            call = wrap_non_picklable_objects(partial(_compute, function, job), False)
            running[pool.submit(call)] = index

    try:
        # A job waits ready for each worker, unless a larger pool would start it at once.
        submit(2 * processes if pool.size == processes else processes)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
                submit(1)
    except BrokenExecutor:
        pool.end()
        raise FailedModelsError(
            "A worker process was killed, most likely for lack of memory. Finished work is kept. "
            "Run the same command again, with LOKY_MAX_CPU_COUNT=1 to use one process."
        ) from None
    except BaseException:  # such as Ctrl-C: nobody waits for the jobs that are running
        pool.end()
        raise
    _idle[pool] = timer = threading.Timer(_IDLE_SECONDS, _end_if_idle, [pool])
    timer.daemon = True
    timer.start()


def outcome_of(function: Callable[..., Any], job: Arguments) -> Any:
    try:
        return function(*job)
    except Exception as error:  # one job's failure must not cost the others' results
        return error


def _pool_of(processes: int) -> _Pool:
    """The last run's pool if it serves, as new workers spend seconds on their imports."""
    for pool in list(_idle):
        if timer := _idle.pop(pool, None):
            timer.cancel()
            with suppress(BrokenExecutor):  # a worker was killed while it was idle
                if pool.size >= processes and pool.submit(os.getpid).result():
                    return pool
            pool.end()
    return _Pool(processes)


def _end_if_idle(pool: _Pool) -> None:
    if _idle.pop(pool, None):
        pool.end()


def _start_worker(lifeline: Connection) -> None:
    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        _computing.wait(1)  # the pool would wait for ever for the rest of a half-sent result
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    # For the libraries that load later: the other cores belong to the other workers.
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in _THREAD_SETTINGS})


def _compute(function: Callable[..., Any], job: Arguments) -> Any:
    _computing.set()
    try:
        return outcome_of(function, job)
    finally:
        _computing.clear()
