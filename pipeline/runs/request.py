"""What a command asks of one model: plain data, which can travel to a worker."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..messages import refuse_if_any
from ..models.sources import Weights
from ..store.contents import Contents
from ..store.datasets import Unit
from ..store.layout import record_path
from ..store.misread_models import misreading
from ..store.records import Identity, ModelRecord, read_model
from ..store.writer import writing_model
from ..study.models import ModelSpec
from .plan import Plan, make_plan, plan_units

REPLACE_REMEDY = (
    "Nothing was changed. Pass --replace to remove just the rows concerned and compute them "
    "again, or keep both by using another --warehouse or model name."
)


@dataclass(frozen=True)
class Request:
    root: Path
    contents: Contents
    spec: ModelSpec
    weights: Weights
    replace: bool
    max_memory: float | None
    dtype: str | None = None  # as forecast; it then holds, whatever memory is free by its turn
    dry_run: bool = False  # its plans list their conflicts, and are not refused

    def stored(self) -> ModelRecord | None:
        return read_model(record_path(self.root, self.spec.name))

    def matches(self, stored: ModelRecord) -> bool:
        """Whether the record is that of this very model, with no change under way."""
        return (
            not (stored.adding or stored.removing)
            and stored.identity == self.identity(stored)
            and all(getattr(stored, key) == value for key, value in self.origin().items())
            and stored.training == (self.spec.step, self.spec.series)
            and not misreading(self.root, stored)  # a new record settles a mere suspicion
        )

    def identity(self, stored: ModelRecord | None) -> Identity:
        """Its dtype is None while the study leaves that open and no stored vector settles it."""
        settings, weights = self.spec.settings, self.weights
        identity = Identity(
            weights.base.version,
            settings.pooling,
            None if settings.dtype == "auto" else settings.dtype,
            settings.start_token,
            self.spec.twin_seed,
            weights.adapter.version if weights.adapter else None,
            weights.correction,
        )
        if stored and stored.parts and not stored.identity.differences(identity):
            return stored.identity
        return identity

    def origin(self) -> dict[str, Any]:
        """The fields of the model's record that say where it is from."""
        spec, weights = self.spec, self.weights
        return {
            "requested_revision": spec.revision,
            "folder_stamp": weights.own.stamp,
            "base": weights.base.name if weights.adapter else None,
            "base_stamp": weights.base.stamp if weights.adapter else None,
        }

    def plan(
        self,
        stored: ModelRecord | None,
        n_layers: int,
        unreadable: Collection[int] = (),
        *,
        locked: bool = False,
    ) -> Plan:
        """For vectors. Refuses if stored rows would be lost without --replace.

        `locked` says that the caller is the model's only writer already.
        """
        layers, contents = self.spec.layer_numbers(n_layers, unreadable), self.contents
        return self._checked(
            make_plan, stored, locked, layers, contents.stimuli, contents.summary.tasks
        )

    def plan_units(
        self, stored: ModelRecord | None, wanted: Mapping[Unit, str], *, locked: bool = False
    ) -> Plan:
        """Likewise for answers and interventions, given with their fingerprints."""
        return self._checked(plan_units, stored, locked, wanted)

    def _checked(
        self, planner: Callable[..., Plan], stored: ModelRecord | None, locked: bool, *asked: Any
    ) -> Plan:
        name, identity = self.spec.name, self.identity(stored)
        plan = planner(self.root, name, stored, identity, *asked, thorough=self.replace)
        if plan.conflicts and not (self.replace or self.dry_run):
            if not locked:  # what looks like a conflict may be another writer's work under way
                with writing_model(self.root, name) as settled:
                    return self._checked(planner, settled, True, *asked)
            refuse_if_any(f"{self.root} conflicts with this study:", plan.conflicts, REPLACE_REMEDY)
        return plan
