"""From the study's model entries to the models that get stored: checkpoints and twins."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from ...analyses.settings import paper_layer
from ..messages import InputError, refuse_if_any, series
from ..names import name_faults
from .checkpoints import (
    before_step,
    checkpoints_in,
    read_step,
    series_of,
    steps_restart,
    unfinished_among,
)
from .model_folders import holds_model
from .settings import ModelSettings, StudySettings

UNREADABLE = "does not keep one state of its own width for each token"


@dataclass(frozen=True)
class ModelSpec:
    """One model as it will be stored."""

    name: str
    settings: ModelSettings
    revision: str | None  # of a folder: one of its subfolders
    twin_seed: int | None
    layers: str | list[int]
    step: int | None = None
    series: str | None = None
    # On a run's first checkpoint: those that are left out as unfinished, and why.
    unfinished: tuple[tuple[str, str], ...] = ()

    @property
    def folder(self) -> Path | None:
        path = Path(self.settings.source)
        return path / (self.revision or "") if path.is_absolute() else None

    @property
    def source(self) -> str:
        """As stored: a warehouse holds no absolute path."""
        return Path(self.settings.source).name if self.folder else self.settings.source

    @property
    def why_unread(self) -> str:
        """At a layer that gives no vectors."""
        site = self.settings.site
        return f"has no block with a site '{site}'" if site else UNREADABLE

    def layer_numbers(self, n_layers: int, unreadable: Collection[int] = ()) -> list[int]:
        if self.layers == "all":
            return [layer for layer in range(n_layers + 1) if layer not in unreadable]
        layers = [paper_layer(n_layers)] if isinstance(self.layers, str) else self.layers
        if beyond := [layer for layer in layers if layer > n_layers]:
            raise InputError(
                f"layers: {self.name} has no layer {series(beyond)}. "
                f"Its layers run from 0 to {n_layers}."
            )
        if odd := [layer for layer in layers if layer in unreadable]:
            others = [layer for layer in range(n_layers + 1) if layer not in unreadable]
            raise InputError(
                f"layers: at layer {series(odd)}, {self.name} {self.why_unread}. "
                f"Choose from: {series(others, 100)}."
            )
        return layers


def model_specs(study: StudySettings, origin: str) -> list[ModelSpec]:
    specs: list[ModelSpec] = []
    faults = []
    for index, entry in enumerate(study.models):
        try:
            specs += _entry_specs(entry, entry.layers or study.layers)
        except ValueError as error:
            faults.append(f"models[{index}].{error}")
    names = Counter(spec.name for spec in specs)
    faults += [
        f"models: {count} models are called '{name}'. Give each its own `name`."
        for name, count in names.items()
        if count > 1
    ]
    refuse_if_any(f"{origin} cannot be used:", faults + name_faults("model", names))
    return specs


def _entry_specs(entry: ModelSettings, layers: str | list[int]) -> list[ModelSpec]:
    usual = "-".join([Path(entry.source).name, *(entry.site or "").split()])  # gpt2-head-1
    base, revisions = entry.name or usual, _revisions(entry)
    if entry.step and len(entry.step) != len(revisions):
        raise ValueError(f"step: give one for each of the {len(revisions)} checkpoints, or none.")
    # Checkpoints that a pattern finds get NAME@REVISION even if there is only one so far.
    single = len(revisions) == 1 and entry.revision == revisions
    specs, unfinished = [], _unfinished(entry, revisions)
    by_epoch = steps_restart([revision for revision in revisions if revision])
    for place, revision in enumerate(revisions):
        if revision in unfinished:
            continue
        plain = revision is None or (entry.name is not None and single)
        step, run = _place_in_training(entry, revision, entry.source if single else base, by_epoch)
        if entry.step:
            step, run = entry.step[place], run or (Path(entry.source).name if single else base)
        name = base if plain else f"{base}@{revision}"
        specs.append(ModelSpec(name, entry, revision, None, layers, step, entry.series or run))
    specs[0] = first = replace(specs[0], unfinished=tuple(unfinished.items()))
    # Checkpoints share an architecture, so one twin serves them all.
    return specs + [
        ModelSpec(f"{base}-random-{seed}", entry, first.revision, seed, layers, None, first.series)
        for seed in entry.twin_seed
    ]


def _revisions(entry: ModelSettings) -> list[str | None]:
    folder = Path(entry.source)
    if not folder.is_absolute():
        return [None if revision == "main" else revision for revision in entry.revision] or [None]
    if not entry.revision:
        return [None] if holds_model(folder) else [*checkpoints_in(folder)] or [None]
    found: list[str | None] = []
    for pattern in entry.revision:
        if not (matches := [None] if pattern == "main" else checkpoints_in(folder, pattern)):
            raise ValueError(
                f"revision: a local folder's revisions are its subfolders, and {folder} has no "
                f"'{pattern}'. Remove the setting, or name the checkpoint's own folder."
            )
        found += matches
    return list(dict.fromkeys(found))


def _unfinished(entry: ModelSettings, revisions: list[str | None]) -> dict[str, str]:
    """The checkpoints to leave out, and why.

    One that is named outright stays, to be refused, and so do all if none is finished.
    """
    run = Path(entry.source)
    found = unfinished_among(run, [name for name in revisions if name]) if run.is_absolute() else {}
    found = {name: reason for name, reason in found.items() if name not in entry.revision}
    return found if len(found) < len(revisions) else {}


def _place_in_training(
    entry: ModelSettings, revision: str | None, run: str, by_epoch: bool
) -> tuple[int | None, str | None]:
    """The step and the series, as far as the names tell."""
    folder = Path(entry.source)
    if revision is not None:
        return read_step(revision), series_of(Path(run).name, revision, with_epoch=by_epoch)
    if folder.is_absolute() and (step := read_step(folder.name)) is not None:
        return step, before_step(folder.name) or folder.parent.name
    return None, None
