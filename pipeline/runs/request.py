"""What a command asks of one model: plain data, which can travel to a worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..models.sources import Weights
from ..store.contents import Contents
from ..store.layout import record_path
from ..store.records import Identity, ModelRecord, read_model
from ..study.models import ModelSpec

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

    def stored(self) -> ModelRecord | None:
        return read_model(record_path(self.root, self.spec.name))

    def matches(self, stored: ModelRecord) -> bool:
        """Whether the record is that of this very model, with no change under way."""
        return (
            not (stored.adding or stored.removing)
            and stored.identity == self.identity(stored)
            and all(getattr(stored, key) == value for key, value in self.origin().items())
            and stored.training == (self.spec.step, self.spec.series)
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
            settings.chat,
            settings.system,
            settings.site,
        )
        if stored and stored.parts and not stored.identity.differences(identity):
            return stored.identity
        return identity

    def differences(self, stored: ModelRecord) -> list[str]:
        """How the stored model's identity differs from this one's."""
        return stored.identity.differences(self.identity(stored))

    def origin(self) -> dict[str, Any]:
        """The fields of the model's record that say where it is from."""
        spec, weights = self.spec, self.weights
        return {
            "requested_revision": spec.revision,
            "folder_stamp": weights.own.stamp,
            "base": weights.base.name if weights.adapter else None,
            "base_stamp": weights.base.stamp if weights.adapter else None,
        }
