"""What a model still lacks, and which of its stored rows are no longer wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ..messages import counted, series
from ..store.catalog import Partition, complete_partitions, damage
from ..store.layout import partition_folder, record_path
from ..store.records import Identity, ModelRecord, Part
from ..store.stimulus_set import CONTENT, current_rows
from ..store.writer import foreign_files


@dataclass
class Plan:
    layers: list[int]  # all that the model will hold
    missing: dict[Partition, pl.Series] = field(default_factory=dict)  # stimulus ids
    discard: list[Part] = field(default_factory=list)
    thin: list[Part] = field(default_factory=list)  # to be rewritten without their outdated rows
    removed_rows: int = 0
    foreign: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # what only --replace may settle

    @property
    def missing_layers(self) -> list[int]:
        return sorted({layer for layer, _ in self.missing})

    @property
    def missing_vectors(self) -> int:
        return sum(map(len, self.missing.values()))

    def is_missing(self, stimuli: pl.DataFrame) -> pl.Series:
        """For each stimulus, whether any layer lacks it."""
        ids = pl.concat([pl.Series(dtype=pl.String), *self.missing.values()]).unique()
        return stimuli["stimulus_id"].is_in(ids.implode())


def make_plan(
    root: Path,
    name: str,
    stored: ModelRecord | None,
    identity: Identity,
    layers: Sequence[int],
    stimuli: pl.DataFrame,
    tasks: dict[str, list[int]],
    *,
    thorough: bool,
) -> Plan:
    """Compare the stored files with what is asked. `thorough` also reads their checksums."""
    parts = stored.parts if stored else []
    differences = stored.identity.differences(identity) if stored and parts else []
    # Layers that hold rows are kept whole, so that a change of the stimuli leaves none behind.
    held = set() if differences else {part.layer for part in parts}
    plan = Plan(sorted({*layers, *held}))
    plan.foreign = foreign_files(root, partition_folder(model=name), [stored] if stored else [])
    if not thorough:  # a file browser's own files hold no rows, and need not stop the work
        plan.foreign = [path for path in plan.foreign if path.endswith(".parquet")]
    if stored is None and record_path(root, name).exists():
        plan.conflicts.append(f"{name}: its record, {record_path(root, name).name}, is damaged")
    if plan.foreign:
        plan.conflicts.append(
            f"{name}: files that numgeom has no record of: {series(plan.foreign, 3)}"
        )
    if differences:
        plan.conflicts += [f"{name}: {difference}" for difference in differences]
        plan.discard = list(parts)
    else:
        for part in parts:
            if fault := damage(root, part, thorough=thorough):
                plan.conflicts.append(f"{name}: {part.path} is {fault}")
                plan.discard.append(part)
    plan.removed_rows = sum(part.rows for part in plan.discard)

    lost = {(part.layer, part.task) for part in plan.discard}
    complete = set(complete_partitions(root, stored, tasks)) - lost if stored else set()
    doubtful = [p for p in set(parts) - set(plan.discard) if (p.layer, p.task) not in complete]
    present = _sift(root, name, sorted(doubtful, key=lambda part: part.path), stimuli, plan)
    for (task,), rows in stimuli.group_by("task", maintain_order=True):
        for layer in plan.layers:
            if (layer, task) not in complete:
                ids = rows["stimulus_id"]
                if kept := present.get((layer, task)):
                    ids = ids.filter(~ids.is_in(pl.concat(kept).implode()))
                if len(ids):
                    plan.missing[layer, task] = ids
    return plan


def _sift(
    root: Path, name: str, parts: Sequence[Part], stimuli: pl.DataFrame, plan: Plan
) -> dict[Partition, list[pl.Series]]:
    """The ids of the parts' current rows. The plan notes which parts hold outdated ones."""
    if not parts:
        return {}
    from ..store.parts import read_part  # loads Arrow, which a finished run does without

    present: dict[Partition, list[pl.Series]] = {}
    outdated = 0
    for part in parts:
        if damage(root, part, thorough=True):
            plan.conflicts.append(f"{name}: {part.path} is altered")
            plan.discard.append(part)
            plan.removed_rows += part.rows
            continue
        kept = current_rows(read_part(root, part, CONTENT), stimuli)["stimulus_id"]
        present.setdefault((part.layer, part.task), []).append(kept)
        if len(kept) < part.rows:
            outdated += part.rows - len(kept)
            (plan.thin if len(kept) else plan.discard).append(part)
    if outdated:
        plan.removed_rows += outdated
        plan.conflicts.append(
            f"{name}: {counted(outdated, 'stored row')} of changed or removed stimuli"
        )
    return present
