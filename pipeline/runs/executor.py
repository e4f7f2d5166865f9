"""Running jobs here, in other processes, or on a Dask cluster that shares the file system."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from ..messages import InputError, first_line, notice
from .processes import Arguments, outcome_of, run_in_processes

# Gives each job's index and its result or its exception, as they finish. Jobs are taken from
# the iterable only shortly before they run, so it may make large ones on demand.
Run = Callable[[Callable[..., Any], Iterable[Arguments]], Iterator[tuple[int, Any]]]

_MOST_SUBMITTED = 256


@contextmanager
def workers(scheduler: str | None, shared: Path, processes: int = 1) -> Iterator[Run]:
    """`shared` is a folder that a cluster must see; a worker that does not would fill its own."""
    if scheduler is None:
        yield partial(_run_here, processes)
        return
    nearest = next(folder for folder in (shared, *shared.parents) if folder.is_dir())
    marker = nearest / f".numgeom-{uuid.uuid4().hex}"
    # A folder that exists with content proves itself, and may be read-only.
    proof = next(nearest.glob("study.json"), marker)
    with _client(scheduler) as client:
        try:
            if proof == marker:
                marker.touch()
            yield partial(_run_on, client, proof)
        finally:
            if proof == marker:
                marker.unlink(missing_ok=True)


def _run_here(
    processes: int, function: Callable[..., Any], jobs: Iterable[Arguments]
) -> Iterator[tuple[int, Any]]:
    if processes == 1:
        yield from ((index, outcome_of(function, job)) for index, job in enumerate(jobs))
    else:
        yield from run_in_processes(processes, function, jobs)


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install numgeom's `cluster` extra: pip install '.[cluster]'."
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({first_line(error)}). Check the address."
        ) from None
    if not client.nthreads():
        notice(f"Waiting for workers to join {address}.")
    return client


def _run_on(
    client: Any, proof: Path, function: Callable[..., Any], jobs: Iterable[Arguments]
) -> Iterator[tuple[int, Any]]:
    """Dask runs the job of a lost worker again elsewhere."""
    from distributed import as_completed

    waiting, indices, finished = enumerate(jobs), {}, as_completed(loop=client.loop)
    checked = partial(_checked, version("numgeom"), proof, function)

    def submit(count: int) -> None:
        for index, job in islice(waiting, count):
            future = client.submit(checked, _Opaque(job), pure=False)
            indices[future] = index
            finished.add(future)

    submit(_MOST_SUBMITTED)
    for future in finished:
        try:
            outcome = future.result()
        except Exception as error:
            outcome = error
        submit(1)
        yield indices.pop(future), outcome


class _Opaque:
    """Keeps Dask from searching the arguments for its own keys and collections."""

    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments


def _checked(expected: str, proof: Path, function: Callable[..., Any], job: _Opaque) -> Any:
    if version("numgeom") != expected:
        raise InputError(f"A worker has numgeom {version('numgeom')}; install {expected} there.")
    if not proof.exists():
        raise InputError(
            f"A worker cannot see {proof.parent}. Use a folder that all of them share."
        )
    return function(*job.arguments)
