"""Running jobs on a Dask cluster that shares the warehouse's file system."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..messages import InputError, first_line, notice


@contextmanager
def connected(address: str) -> Iterator[Any]:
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
    with client:
        if not client.nthreads():
            notice(f"Waiting for workers to join {address}.")
        yield client


def run_on(
    client: Any, shared: Path, function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]
) -> Iterator[tuple[int, Any]]:
    """Each job's index and its result or its exception, as they finish.

    Dask runs the job of a lost worker again elsewhere. `shared` is a folder that every worker
    must see; one that does not would quietly fill a disk of its own.
    """
    from distributed import as_completed

    nearest = next(folder for folder in (shared, *shared.parents) if folder.is_dir())
    marker = nearest / f".numgeom-{uuid.uuid4().hex}"
    # A folder that exists with content proves itself, and may be read-only.
    proof = next(nearest.glob("study.json"), marker)
    try:
        if proof == marker:
            marker.touch()
        futures = {
            client.submit(
                _checked, version("numgeom"), proof, function, _Opaque(job), pure=False
            ): index
            for index, job in enumerate(jobs)
        }
        for future in as_completed(list(futures), loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = error
            yield futures.pop(future), outcome
    finally:
        if proof == marker:
            marker.unlink(missing_ok=True)


class _Opaque:
    """Keeps Dask from searching the arguments for its own keys and collections."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments


def _checked(expected: str, proof: Path, function: Callable[..., Any], job: _Opaque) -> Any:
    if version("numgeom") != expected:
        raise InputError(f"A worker has numgeom {version('numgeom')}; install {expected} there.")
    if not proof.exists():
        raise InputError(
            f"A worker cannot see {proof.parent}. Use a folder that all of them share."
        )
    return function(*job.arguments)
