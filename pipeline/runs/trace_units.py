"""What `trace` wants of a model: plain data, which can travel to a worker."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ...analyses.settings import paper_layer
from ...analyses.tracing.names import LENS
from ..messages import InputError, series
from ..store.catalog import units_text
from ..store.datasets import TRACES, Unit
from ..store.edit_versions import Inputs, edit_inputs, inputs_text, read_inputs
from ..store.records import ModelRecord
from ..study.settings import TraceSettings
from .plan import Plan, plan_units
from .question_units import Questionnaire
from .request import Request

_VERSION = 1  # raise it when the same swaps would get other rows
CIRCUITS = "circuits"  # the group of the heads that are swapped together


@dataclass(frozen=True)
class Tracing:
    """A file holds one layer's sites, and names them in its `inputs` as edits are named."""

    asked: Questionnaire
    settings: TraceSettings

    def blocks(self, model: str, count: int) -> list[int]:
        layers = self.settings.layers
        if isinstance(layers, str):
            return list(range(count)) if layers == "all" else [min(paper_layer(count), count - 1)]
        if beyond := [block for block in layers if block >= count]:
            raise InputError(
                f"trace.layers: {model} has no block {series(beyond)}. "
                f"Its blocks run from 0 to {count - 1}."
            )
        return layers

    def units(
        self, model: str, count: int, answers: Collection[Unit] | None = None
    ) -> dict[Unit, str]:
        """For a model of `count` blocks, in the order of work, each with its `inputs`."""
        blocks, sites, wanted = self.blocks(model, count), self.settings.sites, {}
        for unit, prompts in self.asked.fingerprints.items():
            if answers is None or unit in answers:
                own = unit._replace(dataset=TRACES)
                names = {own._replace(layer=k): [LENS, *map(" ".join, sites)] for k in blocks}
                names[own._replace(layer=count)] = [LENS]
                if ("head", "blank") in sites:  # they are chosen anew when a block is added
                    names[own._replace(group=CIRCUITS)] = [f"block {k}" for k in blocks]
                made_from = edit_inputs(prompts, [_VERSION, self.settings.pairs])
                wanted |= {
                    unit: inputs_text(unit, Inputs(made_from, dict.fromkeys(held, 1)))
                    for unit, held in names.items()
                }
        return wanted


def plan_traces(request: Request, stored: ModelRecord | None, wanted: Mapping[Unit, str]) -> Plan:
    """All layers of a question must have the same pairs, also those that are not asked for now."""
    plan = plan_units(request, stored, wanted)
    now = {unit.answers: read_inputs(unit, text).fingerprint for unit, text in wanted.items()}
    others = [
        part
        for part in (stored.parts_of(TRACES) if stored else [])
        if part.unit.answers in now and part not in plan.discard
        if read_inputs(part.unit, part.inputs).fingerprint != now[part.unit.answers]
    ]
    if others:
        text = units_text(part.unit for part in others)
        plan.conflicts.append(f"{request.spec.name}: these were made from other pairs: {text}")
        plan.discard += others
        plan.removed_rows += sum(part.rows for part in others)
    return plan
