"""One dtype for the models that are compared most closely: a training run and its twins.

Left to itself, each would take the dtype that suits the card which it meets, and a change of
rounding would pass for an effect of training.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..models.loading import ONE_AT_A_TIME
from ..models.resources import choose_dtype
from ..store.contents import stored_models
from ..study.models import ModelSpec
from .executor import Run
from .job import Job
from .request import Request

_COMPUTED = ("float32", "bfloat16", "float16")  # imported vectors may name any other


def settle_dtypes(pending: Sequence[tuple[Request, Sequence[Job]]], run: Run) -> list[Request]:
    """Each request with its dtype: its own, or that of its stored kin, or one machine's choice."""
    own = {r.spec.name: r.identity(r.stored()).dtype for r, _ in pending}
    kin = {r.spec.name: _kin(r.spec.name, r.spec.series, r.spec.twin_seed) for r, _ in pending}
    settled = {
        _kin(record.name, record.series, record.identity.twin_seed): record.identity.dtype
        for record in stored_models(pending[0][0].root)
        if record.parts and record.name not in own and record.identity.dtype in _COMPUTED
    }
    settled = {kin[name]: dtype for name, dtype in own.items() if dtype} | settled
    undecided = {
        kin[request.spec.name]: (request.spec, jobs[0].architecture.parameters)
        for request, jobs in pending
        if jobs and kin[request.spec.name] not in settled
    }
    if undecided:
        [(_, chosen)] = run(_choose, [(undecided,)])
        # Any machine can compute in float32. Whatever is amiss, the models' own jobs will report.
        settled |= dict.fromkeys(undecided, "float32") if isinstance(chosen, Exception) else chosen
    return [replace(r, dtype=own[r.spec.name] or settled.get(kin[r.spec.name])) for r, _ in pending]


def _kin(name: str, series: str | None, twin_seed: int | None) -> str:
    """A model that is named as a series ends it."""
    return series or (name if twin_seed is None else name.removesuffix(f"-random-{twin_seed}"))


def _choose(models: dict[str, tuple[ModelSpec, int]]) -> dict[str, str]:
    with ONE_AT_A_TIME:  # a model that is running would make the card seem small
        return {key: choose_dtype(*model) for key, model in models.items()}
