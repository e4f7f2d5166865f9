"""What a command wants stored for each model: one need for each dataset.

A need is plain data, which can travel to a worker. It tells without torch or the network whether
a model has it all, and otherwise prepares the `Job` that computes the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Protocol

from ..store.datasets import INTERVENTIONS
from ..store.records import ModelRecord
from .plan import checked_plan, plan_units, plan_vectors
from .question_units import Depth, Editing, Questionnaire
from .request import Request
from .trace_units import Tracing, plan_traces

if TYPE_CHECKING:
    from .job import Inspected, Job


class Need(Protocol):
    uses_head: ClassVar[bool]

    def is_met(self, request: Request, stored: ModelRecord, depth: Depth) -> bool: ...

    def prepare(self, request: Request, model: "Inspected") -> "Job | None": ...


def unmet(request: Request, needs: Sequence[Need]) -> list[Need]:
    stored = request.stored()
    if not (stored and stored.n_layers is not None and request.matches(stored)):
        return list(needs)
    depth = (stored.n_layers, stored.unreadable)
    return [need for need in needs if not need.is_met(request, stored, depth)]


def _was_edited(stored: ModelRecord) -> bool:
    """If not, only the model can show whether it takes edits."""
    return any(unit.dataset == INTERVENTIONS for unit in stored.wanted)


@dataclass(frozen=True)
class Vectors:
    editing: Editing | None = None  # whose task edits need vectors at the edited layers
    at_study_layers: bool = True
    uses_head: ClassVar[bool] = False

    def is_met(self, request: Request, stored: ModelRecord, depth: Depth) -> bool:
        # Rows of 0.1.0 can be checked only with the model at hand.
        if stored.is_unchecked or (self.editing and not _was_edited(stored)):
            return False
        planner = partial(plan_vectors, layers=self._layers(request, depth, editable=True))
        return checked_plan(request, planner, stored).changes_nothing(stored)

    def prepare(self, request: Request, model: "Inspected") -> "Job | None":
        from .vector_job import prepare_vectors

        architecture = model.architecture
        layers = self._layers(request, architecture.depth, architecture.editable)
        return prepare_vectors(request, model, layers) if layers or self.at_study_layers else None

    def _layers(self, request: Request, depth: Depth, editable: bool) -> list[int]:
        read = request.spec.layer_numbers(*depth) if self.at_study_layers else []
        edited = (
            self.editing.layer_numbers(request.spec, depth) if self.editing and editable else []
        )
        return sorted({*read, *edited})


@dataclass(frozen=True)
class Questions:
    """Answers, and edits if those are asked for."""

    asked: Questionnaire
    uses_head: ClassVar[bool] = True

    def is_met(self, request: Request, stored: ModelRecord, depth: Depth) -> bool:
        if editing := self.asked.editing:
            if not _was_edited(stored):
                return False
            editing.check_directions(request.spec, depth, stored.width)
        planner = partial(plan_units, wanted=self.asked.units(request.spec, depth))
        return checked_plan(request, planner, stored).changes_nothing(stored)

    def prepare(self, request: Request, model: "Inspected") -> "Job":
        from .question_job import QuestionJob
        from .question_preparation import encode_questions

        prepared, notices = encode_questions(request.spec, model, self.asked)
        return QuestionJob(model.architecture, notices, prepared)


@dataclass(frozen=True)
class Traces:
    """They are measured against the answers, so `Questions` comes before."""

    tracing: Tracing
    uses_head: ClassVar[bool] = True

    def is_met(self, request: Request, stored: ModelRecord, depth: Depth) -> bool:
        planner = partial(plan_traces, wanted=self.tracing.units(request.spec.name, depth[0]))
        is_whole = checked_plan(request, planner, stored).changes_nothing(stored)
        return is_whole and Questions(self.tracing.asked).is_met(request, stored, depth)

    def prepare(self, request: Request, model: "Inspected") -> "Job | None":
        from .trace_job import prepare_traces

        return prepare_traces(request, model, self.tracing)
