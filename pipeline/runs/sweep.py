"""Going through a study's models: check them all, then run each, here or on a cluster."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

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
from ..store.layout import default_folder, locate
from ..store.stimulus_set import read_stimuli
from ..store.warehouse import Warehouse
from ..store.writer import set_aside, stray_files
from ..study.study import Study
from .drift import unnamed_models
from .executor import Run, workers
from .needs import Need, unmet
from .request import REPLACE_REMEDY, Request

if TYPE_CHECKING:
    from .job import Job


class _Pending(NamedTuple):
    """A model that lacks something."""

    request: Request
    needs: list[Need]
    jobs: "list[Job]"


@dataclass
class Sweep:
    study: Study
    root: Path
    replace: bool
    max_memory: float | None
    scheduler: str | None
    failures: dict[str, Exception] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # as they cannot answer
    stored_any: bool = False

    def fill(
        self, contents: Contents, needs: Sequence[Need], otherwise: Sequence[Need] = ()
    ) -> Warehouse:
        """Meet the needs of every model, and `otherwise` those of one that cannot answer."""
        records, pending = stored_models(self.root), []
        names = [record.name for record in records] + contents.study.models
        refuse_if_any(f"{self.root} cannot hold these models:", name_faults("model", names))
        if text := unnamed_models(self.study.name, contents.study.models, records):
            notice(text)
        for spec in self.study._models:
            try:
                weights = resolve_weights(spec, records)
                request = Request(self.root, contents, spec, weights, self.replace, self.max_memory)
                pending += self._check(request, needs, otherwise)
            except InputError as error:
                self.failures[spec.name] = error
        # A sweep on a cluster goes on without a bad model; here its user is at hand to mend it.
        if self.failures and not self.scheduler:
            raise InputError("\n".join(dict.fromkeys(map(str, self.failures.values()))))
        while pending:  # a second round is for models whose weights showed that they cannot answer
            pending = self._compute(pending, otherwise)
        return self._finish(contents)

    def _check(
        self, request: Request, needs: Sequence[Need], otherwise: Sequence[Need]
    ) -> list[_Pending]:
        if not (needs := unmet(request, needs)):
            notice(f"{request.spec.name}: nothing to do.")
            return []
        from .preparation import plan_jobs, prepare_jobs  # torch loads only when there is work

        try:
            jobs = prepare_jobs(request, needs)
        except CannotAnswerError as error:
            return self._ask_nothing(request, error, otherwise)
        plan_jobs(request, jobs, request.stored())
        texts = (text for job in jobs for text in (*job.architecture.notices, *job.notices))
        for text in dict.fromkeys(texts):
            notice(text)
        return [_Pending(request, needs, jobs)]

    def _ask_nothing(
        self, request: Request, reason: CannotAnswerError, otherwise: Sequence[Need]
    ) -> list[_Pending]:
        if otherwise:
            notice(f"{request.spec.name} is asked nothing, as {reason}.")
            return self._check(request, otherwise, ())
        notice(f"{request.spec.name} is left out, as {reason}.")
        self.left_out.append(request.spec.name)
        return []

    def _compute(self, pending: list[_Pending], otherwise: Sequence[Need]) -> list[_Pending]:
        """Gives what is then still to do."""
        remaining = []
        for request, outcome in self._on_cluster(pending) if self.scheduler else _here(pending):
            if isinstance(outcome, CannotAnswerError):
                remaining += self._ask_nothing(request, outcome, otherwise)
            elif isinstance(outcome, Exception):
                self.failures[request.spec.name] = outcome
                notice(f"{request.spec.name} failed.")
            else:
                self.stored_any = True
                notice(outcome)
        return remaining

    def _on_cluster(self, pending: list[_Pending]) -> Iterator[tuple[Request, str | Exception]]:
        from .driver import fill_model

        with workers(self.scheduler, self.root) as run:
            notice(f"Sending {counted(len(pending), 'model')} to {self.scheduler}.")
            pending = _with_dtypes(pending, run)
            for index, outcome in run(fill_model, [(own.request, own.needs) for own in pending]):
                yield pending[index].request, outcome

    def _finish(self, contents: Contents) -> Warehouse:
        # A model that was left out would count as unfinished for ever.
        names = [name for name in contents.study.models if name not in self.left_out]
        if not names:
            raise InputError(
                "No model of the study can answer. Name a causal or a masked model that was saved "
                "with its head, or change the questions."
            )
        if self.failures:
            raise _summary_of(self.failures, len(self.study._models), self.stored_any)
        study = dataclasses.replace(contents.study, models=names)
        _settle(self.root, dataclasses.replace(contents, study=study), self.replace)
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


def _with_dtypes(pending: list[_Pending], run: Run) -> list[_Pending]:
    from .dtypes import settle_dtypes

    requests = settle_dtypes([(own.request, own.jobs) for own in pending], run)
    return [own._replace(request=request) for own, request in zip(pending, requests, strict=True)]


def _here(pending: list[_Pending]) -> Iterator[tuple[Request, str | Exception]]:
    """First say what all models will cost, and refuse if the disks lack the room."""
    from ..models.resources import check_disk
    from .driver import fill_model
    from .preparation import forecast, plan_jobs

    with workers(None, pending[0].request.root) as run:
        pending, disk = _with_dtypes(pending, run), []
    for request, _, jobs in pending:
        if plans := plan_jobs(request, jobs, stored := request.stored()):
            expected = forecast(request, plans, stored)
            notice(expected.text)
            disk += expected.disk
    check_disk(disk)
    for request, needs, jobs in pending:
        try:
            yield request, fill_model(request, needs, jobs)
        except OSError:  # a full disk would fail every other model too
            raise
        except Exception as error:
            yield request, error.with_traceback(None)  # whose frames hold the weights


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
