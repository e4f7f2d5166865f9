"""What a model still lacks, and which of its stored rows are no longer wanted."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from ..messages import InputError, counted, refuse_if_any, series
from ..store.catalog import POINTER, PULL, Partition, damage, finished_units, units_text
from ..store.corrections import correction_of
from ..store.currency import SUPERSEDED
from ..store.datasets import ANSWERS, DATASETS, EMBEDDINGS, Unit
from ..store.edit_versions import Renewal, awaited, renewal
from ..store.layout import check_place, partition_folder, record_path
from ..store.records import RULES, ModelRecord, Part
from ..store.stimulus_set import CONTENT, current_rows
from ..store.writer import foreign_files, writing_model
from .request import REPLACE_REMEDY, Request


@dataclass
class Plan:
    layers: list[int]  # all whose vectors the model will hold
    missing: dict[Partition, pl.Series] = field(default_factory=dict)  # stimulus ids
    units: list[Unit] = field(default_factory=list)  # the missing answers and interventions
    wanted: list[Unit] = field(default_factory=list)  # all of those, for the model's record
    # Those of `units` whose stored file only lacks some edits, or holds outdated ones.
    renewed: dict[Unit, tuple[Part, Renewal]] = field(default_factory=dict)
    discard: list[Part] = field(default_factory=list)
    outdated: list[Part] = field(default_factory=list)  # those of them whose inputs changed
    # Of `units`, the stored rows that go into the new files as they are: see `kept_rows`.
    kept: dict[Unit, pl.DataFrame] = field(default_factory=dict)
    thin: list[Part] = field(default_factory=list)  # to be rewritten without their outdated rows
    # Files of an earlier release that may be wrong, and those that a `Check` found to be right.
    doubtful: list[Part] = field(default_factory=list)
    cleared: list[Part] = field(default_factory=list)
    removed_rows: int = 0
    of_vectors: bool = False
    foreign: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # what only --replace may settle

    @property
    def has_work(self) -> bool:
        """Whether the model has rows to compute."""
        return bool(self.missing or self.units)

    def changes_nothing(self, stored: ModelRecord) -> bool:
        same_record = (self.layers, self.wanted) == (stored.layers, stored.wanted)
        return same_record and not (self.has_work or self.conflicts or self.doubtful)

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


Planner = Callable[[Request, ModelRecord | None], Plan]
Check = Callable[[Part], str | None]  # why a doubtful file is wrong, if it is


def checked_plan(
    request: Request, planner: Planner, stored: ModelRecord | None, *, locked: bool = False
) -> Plan:
    """Refuses if stored rows would be lost without --replace.

    `locked` says that the caller is the model's only writer already.
    """
    plan = planner(request, stored)
    if plan.conflicts and not request.replace:
        if not locked:  # what looks like a conflict may be another writer's work under way
            with writing_model(request.root, request.spec.name) as settled:
                return checked_plan(request, planner, settled, locked=True)
        refuse_if_any(f"{request.root} conflicts with this study:", plan.conflicts, REPLACE_REMEDY)
    return plan


def _survey(request: Request, stored: ModelRecord | None, datasets: Collection[str]) -> Plan:
    """What stands in the way of any writer of these datasets. --replace also reads checksums."""
    root, name, thorough = request.root, request.spec.name, request.replace
    plan = Plan(stored.layers if stored else [], wanted=stored.wanted if stored else [])
    folders = [partition_folder(dataset, model=name) for dataset in datasets]
    plan.foreign = foreign_files(root, folders, [stored] if stored else [])
    if not thorough:  # other files hold no rows, and need not stop the work
        plan.foreign = [path for path in plan.foreign if path.endswith(".parquet")]
    if stored is None and record_path(root, name).exists():
        plan.conflicts.append(f"{name}: its record, {record_path(root, name).name}, is damaged")
    if plan.foreign:
        plan.conflicts.append(
            f"{name}: files that numgeom has no record of: {series(plan.foreign, 3)}"
        )
    if stored and stored.parts and (differences := request.differences(stored)):
        plan.conflicts += [f"{name}: {difference}" for difference in differences]
        plan.discard = list(stored.parts)  # of every dataset: one name never holds two identities
    elif stored:
        for part in stored.parts_of(*datasets):
            if (fault := damage(root, part, thorough=thorough)) == POINTER:
                raise InputError(f"{root / part.path} is {POINTER}: {PULL}.")
            if fault:
                plan.conflicts.append(f"{name}: {part.path} is {fault}")
                plan.discard.append(part)
    plan.removed_rows = sum(part.rows for part in plan.discard)
    return plan


def _discard_wrong(
    request: Request,
    stored: ModelRecord,
    parts: Iterable[Part],
    plan: Plan,
    check: Check | None,
    superseded: Collection[str] = (),
) -> None:
    """The files that are wrong though their fingerprint fits. None of their rows is kept."""
    gone, wrong = set(plan.discard), defaultdict(list)
    for part in (part for part in parts if part not in gone):
        correction = correction_of(request.root, stored, part)
        why = correction and correction.why
        if correction and correction.is_doubt:
            why = check and check(part)
            (plan.cleared if check else plan.doubtful).extend([] if why else [part])
        if why := why or (part.path in superseded and SUPERSEDED.why):
            wrong[why].append(part)
    for why, own in wrong.items():
        text = units_text(part.unit for part in own)
        plan.conflicts.append(f"{stored.name}: these are outdated, as {why}: {text}")
        plan.discard += own
        plan.removed_rows += sum(part.rows for part in own)


def plan_units(
    request: Request,
    stored: ModelRecord | None,
    wanted: Mapping[Unit, str],
    check: Check | None = None,
) -> Plan:
    """Compare the stored answers and interventions with the fingerprints of the `wanted` ones.

    Stored units that are not named stay, unless their question has changed.
    """
    name, datasets = request.spec.name, {unit.dataset for unit in wanted}
    for dataset in datasets:
        check_place(request.root, DATASETS[dataset])
    plan = _survey(request, stored, datasets)
    damaged = set(plan.discard)
    parts = [part for part in (stored.parts if stored else []) if part.dataset != EMBEDDINGS]
    renewals = {
        part: found
        for part in parts
        if part.unit in wanted and (found := renewal(part.unit, part.inputs, wanted[part.unit]))
    }
    if stored:  # a wrong file that was made from other prompts must not lend its rows either
        old = {p for p in parts if p.rules < RULES and {p.unit, p.unit.answers} & wanted.keys()}
        own = (part for part in parts if part in renewals or part in old)
        noted = {path for scope in request.contents.study.scopes for path in scope.superseded}
        superseded = noted & {part.path for part in parts if part.unit in wanted}
        _discard_wrong(request, stored, own, plan, check, superseded)
    gone = set(plan.discard)
    wrong = {part.unit for part in gone - damaged}
    confirmed = {part.unit for part in renewals}
    changed = {part.unit for part in parts if part.unit in wanted} - confirmed
    edited = {unit.question for unit in changed if unit.dataset == ANSWERS}

    def is_outdated(unit: Unit) -> bool:
        if unit in wrong or unit.answers in wrong:
            return True
        if unit in wanted:
            return unit in changed
        return unit.question in edited and unit.answers not in confirmed

    if outdated := [part for part in parts if part not in gone and is_outdated(part.unit)]:
        text = units_text(part.unit for part in outdated)
        plan.conflicts.append(f"{name}: what these were made from has changed: {text}")
        plan.outdated = outdated
        plan.discard += outdated
        plan.removed_rows += sum(part.rows for part in outdated)
        gone.update(outdated)
    plan.renewed = {
        p.unit: (p, own) for p, own in renewals.items() if own.missing and p not in gone
    }
    if redefined := sorted({edit for _, own in plan.renewed.values() for edit in own.outdated}):
        plan.conflicts.append(f"{name}: these edits are now defined otherwise: {series(redefined)}")
    complete = confirmed - {part.unit for part in gone} - set(plan.renewed)
    plan.units = [unit for unit in wanted if unit not in complete]
    earlier = [u for u in plan.wanted if u.dataset not in datasets and not is_outdated(u)]
    plan.wanted = sorted([*earlier, *wanted, *map(awaited, plan.renewed)])
    return plan


def plan_vectors(
    request: Request, stored: ModelRecord | None, layers: Sequence[int], check: Check | None = None
) -> Plan:
    """Compare the stored vectors with the request's stimuli at these layers."""
    plan, contents = _survey(request, stored, [EMBEDDINGS]), request.contents
    plan.of_vectors, parts = True, stored.parts_of(EMBEDDINGS) if stored else []
    if stored:
        _discard_wrong(request, stored, parts, plan, check)
    # Layers that hold rows are kept whole, so that a change of the stimuli leaves none behind.
    held = parts if stored and not request.differences(stored) else []
    plan.layers = sorted({*layers, *(part.layer for part in held)})
    finished = finished_units(request.root, stored, contents.summary.tasks) if stored else {}
    complete = {(unit.layer, unit.task) for unit in finished if unit.dataset == EMBEDDINGS}
    complete -= {(part.layer, part.task) for part in plan.discard}
    doubtful = [p for p in set(parts) - set(plan.discard) if (p.layer, p.task) not in complete]
    present = _sift(request, sorted(doubtful, key=lambda part: part.path), plan)
    for (task,), rows in contents.stimuli.group_by("task", maintain_order=True):
        for layer in plan.layers:
            if (layer, task) not in complete:
                ids = rows["stimulus_id"]
                if kept := present.get((layer, task)):
                    ids = ids.filter(~ids.is_in(pl.concat(kept).implode()))
                if len(ids):
                    plan.missing[layer, task] = ids
    return plan


def _sift(request: Request, parts: Sequence[Part], plan: Plan) -> dict[Partition, list[pl.Series]]:
    """The ids of the parts' current rows. The plan notes which parts hold outdated ones."""
    if not parts:
        return {}
    from ..store.parts import read_part  # loads Arrow, which a finished run does without

    root, name, stimuli = request.root, request.spec.name, request.contents.stimuli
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
            f"{name}: {counted(outdated, 'stored row')} of changed or removed sentences"
        )
    return present
