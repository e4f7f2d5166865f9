"""What a dataset supplies to the driver: what one model lacks of it, and how to compute that."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from ..forward.passes import Runner
from ..forward.scoring import Scorer
from ..forward.tokens import Splitter
from ..models.architecture import Architecture
from ..models.resources import Budget
from ..store.datasets import Unit
from ..store.edit_versions import awaited
from ..store.records import ModelRecord, Part
from ..store.writer import Addition
from ..tracing.swapping import Tracer
from .plan import Plan
from .request import Request


class Inspected(NamedTuple):
    """A model, as far as it is known without its weights."""

    architecture: Architecture
    splitter: Splitter


class Cost(NamedTuple):
    budget: Budget
    work: str  # such as "990 sentences at 13 layers"
    seconds: float
    size: float  # of the rows on disk, in bytes
    rows: str  # what they are, such as "vectors"


class Loaded(NamedTuple):
    runner: Runner
    budget: Budget
    scorer: Scorer | None = None  # for a job that uses the model's head
    tracer: Tracer | None = None


class Change(NamedTuple):
    """One commit: a crash loses only the one under way."""

    add: Iterable[Addition]
    remove: Sequence[Part] = ()
    settles: Sequence[Unit] = ()  # units that the record then no longer wants


def storing(plan: Plan, wanted: Mapping[Unit, str], rows: Mapping[Unit, pl.DataFrame]) -> Change:
    """A renewed unit's new file takes the place of its old one, in the same commit."""
    renewed = {unit: plan.renewed[unit] for unit in rows if unit in plan.renewed}
    inputs = {**wanted, **{unit: own.inputs for unit, (_, own) in renewed.items()}}
    additions = [Addition(unit, own, inputs[unit]) for unit, own in rows.items()]
    return Change(additions, [part for part, _ in renewed.values()], [*map(awaited, renewed)])


@dataclass(eq=False)
class Job(ABC):
    """One dataset of one model. It holds no weights, so that they go when the driver is done."""

    architecture: Architecture
    notices: list[str]
    remark: str = field(default="", init=False)  # on what only the loaded weights showed

    @abstractmethod
    def plan(self, request: Request, stored: ModelRecord | None) -> Plan:
        """What is missing, and what is outdated."""

    @abstractmethod
    def cost(self, request: Request, plan: Plan, dtype: str | None) -> Cost:
        """Of the missing rows, on this machine."""

    @abstractmethod
    def try_shortcuts(self, request: Request, plan: Plan, model: Any, plain: Loaded) -> Loaded:
        """The fastest way to compute that is right for this model."""

    @abstractmethod
    def compute(
        self, request: Request, record: ModelRecord, plan: Plan, loaded: Loaded
    ) -> Iterator[Change]:
        """The missing rows, computed as they are asked for."""
