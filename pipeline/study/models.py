"""From the study's model entries to the models that get stored: checkpoints and twins."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ...analyses.settings import paper_layer
from ..messages import InputError, refuse_if_any, series
from ..names import name_faults
from .settings import ModelSettings, StudySettings


@dataclass(frozen=True)
class ModelSpec:
    """One model as it will be stored."""

    name: str
    settings: ModelSettings
    revision: str | None
    twin_seed: int | None
    layers: str | list[int]

    @property
    def folder(self) -> Path | None:
        path = Path(self.settings.source)
        return path if path.is_absolute() else None

    @property
    def source(self) -> str:
        """As stored: a warehouse holds no absolute path."""
        return self.folder.name if self.folder else self.settings.source

    def layer_numbers(self, n_layers: int) -> list[int]:
        if isinstance(self.layers, str):
            return [paper_layer(n_layers)] if self.layers == "paper" else list(range(n_layers + 1))
        if beyond := [layer for layer in self.layers if layer > n_layers]:
            raise InputError(
                f"layers: {self.name} has no layer {series(beyond)}. "
                f"Its layers run from 0 to {n_layers}."
            )
        return self.layers


def model_specs(study: StudySettings, origin: str) -> list[ModelSpec]:
    specs, faults = [], []
    for index, entry in enumerate(study.models):
        if entry.revision and Path(entry.source).is_absolute():
            faults.append(
                f"models[{index}].revision: a local folder has no revisions. Remove the setting, "
                "or name the checkpoint's own folder."
            )
        base = entry.name or Path(entry.source).name
        layers = entry.layers or study.layers
        revisions = [None if revision == "main" else revision for revision in entry.revision]
        for revision in revisions or [None]:
            plain = revision is None or (entry.name is not None and len(revisions) == 1)
            name = base if plain else f"{base}@{revision}"
            specs.append(ModelSpec(name, entry, revision, None, layers))
        # Checkpoints share an architecture, so one twin serves them all.
        first = revisions[0] if revisions else None
        specs += [
            ModelSpec(f"{base}-random-{seed}", entry, first, seed, layers)
            for seed in entry.twin_seed
        ]
    names = Counter(spec.name for spec in specs)
    faults += [
        f"models: {count} models are called '{name}'. Give each its own `name`."
        for name, count in names.items()
        if count > 1
    ]
    refuse_if_any(f"{origin} cannot be used:", faults + name_faults("model", names))
    return specs
