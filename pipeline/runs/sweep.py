"""Going through a study's models: check them all, then run each, here or on a cluster."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ByteSize, TypeAdapter, ValidationError

from ..messages import (
    CannotAnswerError,
    FailedModelsError,
    InputError,
    bullets,
    counted,
    explain,
    notice,
    refuse_if_any,
)
from ..models.sources import resolve_weights
from ..names import name_faults
from ..store.contents import Contents, check_writable, is_stored, store_contents, stored_models
from ..store.files import locked
from ..store.layout import default_folder, locate, record_path
from ..store.misread_models import misreading
from ..store.records import ModelRecord, read_model
from ..store.stimulus_set import read_stimuli
from ..store.warehouse import Warehouse
from ..store.writer import set_aside, stray_files
from ..study.study import Study
from .drift import unnamed_models
from .executor import workers
from .request import REPLACE_REMEDY, Request

T = TypeVar("T")


@dataclass
class Sweep:
    study: Study
    root: Path
    replace: bool
    max_memory: float | None
    scheduler: str | None
    failures: dict[str, Exception] = field(default_factory=dict)
    stored_any: bool = False

    def check(
        self, contents: Contents, check: Callable[[Request], T | None]
    ) -> list[tuple[Request, T]]:
        """The jobs: each model's request, and what `check` prepared unless that is None."""
        records, jobs = stored_models(self.root), []
        names = [record.name for record in records] + contents.study.models
        refuse_if_any(f"{self.root} cannot hold these models:", name_faults("model", names))
        if text := unnamed_models(self.study.name, contents.study.models, records):
            notice(text)
        for spec in self.study._models:
            try:
                weights = resolve_weights(spec, records)
                request = Request(self.root, contents, spec, weights, self.replace, self.max_memory)
                if (prepared := check(request)) is not None:
                    jobs.append((request, prepared))
            except InputError as error:
                self.failures[spec.name] = error
        # A sweep on a cluster goes on without a bad model; here its user is at hand to mend it.
        if self.failures and not self.scheduler:
            raise InputError("\n".join(dict.fromkeys(map(str, self.failures.values()))))
        return jobs

    def forecast(self, jobs: list[tuple[Request, Any]], expect: Callable[..., Any]) -> None:
        """Say what the jobs will cost on this machine, and refuse if the disks lack the room.

        `expect(request, prepared, stored)` gives a `Forecast`, or None if nothing is missing. Each
        job then keeps to the dtype that was named, whatever memory is free by its turn.
        """
        from ..models.resources import check_disk

        disk = []
        for index, (request, prepared) in enumerate([] if self.scheduler else jobs):
            if expected := expect(request, prepared, stored_record(request)):
                notice(expected.text)
                disk += expected.disk
                jobs[index] = (request, dataclasses.replace(prepared, dtype=expected.budget.dtype))
        check_disk(disk)

    def run(
        self, function: Callable[..., str], jobs: list[tuple[Request, Any]], *more: Any
    ) -> None:
        """Call `function(request, *more, prepared)`. A cluster's worker prepares for itself."""
        run = self._on_cluster if self.scheduler else _here
        for name, outcome in run(function, jobs, more):
            if not isinstance(outcome, Exception):
                self.stored_any = True
                notice(outcome)
            else:
                self.failures[name] = outcome
                if not isinstance(outcome, CannotAnswerError):
                    notice(f"{name} failed.")

    def _on_cluster(
        self, function: Callable[..., str], jobs: list[tuple[Request, Any]], more: Sequence[Any]
    ) -> Iterator[tuple[str, Any]]:
        with workers(self.scheduler, self.root) as run:
            notice(f"Sending {counted(len(jobs), 'model')} to {self.scheduler}.")
            for index, outcome in run(function, [(request, *more) for request, _ in jobs]):
                yield jobs[index][0].spec.name, outcome

    def finish(self, contents: Contents) -> Warehouse:
        if self.failures:
            raise _summary_of(self.failures, len(self.study._models), self.stored_any)
        _settle(self.root, contents, self.replace)
        return Warehouse(self.root)


def start_sweep(
    study: Study,
    warehouse: str | PathLike[str] | None,
    replace: bool,
    max_memory: str | None,
    scheduler: str | None,
) -> Sweep:
    if not study._models:
        raise InputError(f"Study {study.name} names no model. Add `models`, or pass --model.")
    limit = memory_size(max_memory) if max_memory else None
    root = locate(warehouse or default_folder(study.name))
    check_writable(root)
    notice(f"Warehouse: {root}")
    return Sweep(study, root, replace, limit, scheduler)


def memory_size(text: str) -> float:
    size = str(text).strip().lower()
    # The library would take a bare 6, or the 6 of 6,5GB, for bytes, and knows 6GiB but not 6Gi.
    if size.replace(".", "", 1).lstrip("0123456789").strip().isalpha():
        with suppress(ValidationError):
            if limit := TypeAdapter(ByteSize).validate_python(size + "b" * size.endswith("i")):
                return float(limit)
    raise InputError(f"--max-memory: '{text}' is not a size such as 6GB or 900MB.")


def stored_record(request: Request) -> ModelRecord | None:
    return read_model(record_path(request.root, request.spec.name))


def is_current(request: Request, stored: ModelRecord) -> bool:
    """Whether the record is that of this very model, with no change under way."""
    return (
        not (stored.adding or stored.removing)
        and stored.identity == request.identity(stored)
        and all(getattr(stored, key) == value for key, value in request.origin().items())
        and stored.training == (request.spec.step, request.spec.series)
        and not misreading(request.root, stored)  # a new record settles a mere suspicion
    )


def _here(
    function: Callable[..., str], jobs: list[tuple[Request, Any]], more: Sequence[Any]
) -> Iterator[tuple[str, Any]]:
    while jobs:
        request, prepared = jobs.pop(0)
        try:
            yield request.spec.name, function(request, *more, prepared)
        except OSError:  # a full disk would fail every other model too
            raise
        except Exception as error:
            yield request.spec.name, error.with_traceback(None)  # whose frames hold the weights


def _settle(root: Path, contents: Contents, replace: bool) -> None:
    """Store the study, whose settings may be new though no vector is."""
    if not is_stored(root, contents) or read_stimuli(root) is None:
        store_contents(root, contents, replace=replace, remedy=REPLACE_REMEDY)
    if replace:
        with locked(root, "study"):
            set_aside(root, stray_files(root))


def _summary_of(failures: dict[str, Exception], models: int, stored_any: bool) -> Exception:
    if not stored_any and all(isinstance(error, InputError) for error in failures.values()):
        return InputError("\n".join(map(str, failures.values())))
    reasons = [f"{name}: {explain(error)}" for name, error in failures.items()]
    return FailedModelsError(
        f"{len(failures)} of {counted(models, 'model')} failed:\n{bullets(reasons)}\n"
        "What was stored is kept, and the same command carries on from there."
    )
