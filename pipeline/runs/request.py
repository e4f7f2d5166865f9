"""One model's extraction as it is asked for: plain data, which can travel to a worker."""

from dataclasses import dataclass
from pathlib import Path

from ..messages import refuse_if_any
from ..store.contents import Contents
from ..store.records import Identity, ModelRecord
from ..store.writer import writing_model
from ..study.models import ModelSpec
from .plan import Plan, make_plan

REPLACE_REMEDY = (
    "Nothing was changed. Pass --replace to remove just the rows concerned and compute them "
    "again, or keep both by using another --warehouse or model name."
)


@dataclass(frozen=True)
class Request:
    root: Path
    contents: Contents
    spec: ModelSpec
    weights: str
    folder_stamp: str | None
    replace: bool
    max_memory: float | None

    def identity(self, stored: ModelRecord | None) -> Identity:
        """Its dtype is None while the study leaves that open and no stored vector settles it."""
        settings = self.spec.settings
        fixed = (self.weights, settings.pooling)
        rest = (settings.start_token, self.spec.twin_seed)
        if settings.dtype != "auto":
            return Identity(*fixed, settings.dtype, *rest)
        if (
            stored
            and stored.parts
            and stored.identity == Identity(*fixed, stored.identity.dtype, *rest)
        ):
            return stored.identity
        return Identity(*fixed, None, *rest)

    def plan(self, stored: ModelRecord | None, n_layers: int, *, locked: bool = False) -> Plan:
        """Refuses if stored rows would be lost without --replace.

        `locked` says that the caller is the model's only writer already.
        """
        plan = make_plan(
            self.root,
            self.spec.name,
            stored,
            self.identity(stored),
            self.spec.layer_numbers(n_layers),
            self.contents.stimuli,
            self.contents.summary.tasks,
            thorough=self.replace,
        )
        if plan.conflicts and not self.replace:
            if not locked:  # what looks like a conflict may be another writer's work under way
                with writing_model(self.root, self.spec.name) as settled:
                    return self.plan(settled, n_layers, locked=True)
            refuse_if_any(f"{self.root} conflicts with this study:", plan.conflicts, REPLACE_REMEDY)
        return plan
