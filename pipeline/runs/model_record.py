"""A model's record, as a job that is about to write for it leaves it."""

import math
from dataclasses import replace
from importlib.metadata import version

from ..forward.chat import template_of
from ..forward.passes import Runner
from ..forward.tokens import load_tokenizer
from ..messages import InputError
from ..models.architecture import Architecture
from ..models.loading import weight_signature
from ..store.records import MISREADINGS, RULES, ModelRecord
from .plan import Plan
from .request import Request

_LIBRARIES = ("numgeom", "torch", "transformers", "tokenizers", "pyarrow")


def updated_record(
    request: Request,
    architecture: Architecture,
    stored: ModelRecord | None,
    plan: Plan,
    runner: Runner | None,
) -> ModelRecord:
    """`runner` is None if nothing will be computed."""
    spec, parts = request.spec, stored.parts if stored else []
    cleared = set(plan.cleared)
    record = ModelRecord(
        spec.name,
        spec.source,
        request.identity(stored),
        architecture.n_layers,
        architecture.width,
        plan.layers,
        wanted=plan.wanted,
        model_type=architecture.config.model_type,
        unreadable=list(architecture.depth[1]),
        step=spec.step,
        series=spec.series,
        **request.origin(),
        parts=[replace(p, rules=RULES) if p in cleared else p for p in parts],
        next_part=stored.next_part if stored else 0,
    )
    if spec.settings.chat:
        record.chat_template = template_of(spec.name, load_tokenizer(spec, architecture))
    if stored and len(plan.discard) < len(stored.parts):  # some rows stay, with their history
        if (
            not (stored.model_type or stored.identity.correction)
            and architecture.layers
            and architecture.layers.shifted
        ):
            raise InputError(
                f"numgeom 0.1.0 misread {spec.name}, as {MISREADINGS['layers']}. Nothing was "
                f"changed. Run `numgeom remove` on it, and then this command again."
            )
        record.devices, record.libraries = stored.devices, stored.libraries
        record.twin_signature = stored.twin_signature
        if plan.of_vectors:  # `ask` does not compare the stored sentences with the study's
            record.mark_checked()
    if runner is None:
        return record
    record.identity = replace(record.identity, dtype=str(runner.dtype).removeprefix("torch."))
    record.devices = list(dict.fromkeys([*record.devices, runner.device.type]))
    libraries = {name: version(name) for name in _LIBRARIES}
    record.libraries += [] if libraries in record.libraries else [libraries]
    if spec.twin_seed is not None:
        signature, before = weight_signature(runner.body), record.twin_signature
        if before is not None and not math.isclose(signature, before, abs_tol=1e-3):
            raise InputError(
                f"With these library versions, the seed of {spec.name} gives other weights "
                "than those stored. Use another twin_seed, or the versions in `models`."
            )
        record.twin_signature = signature
    return record
