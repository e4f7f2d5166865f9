"""The one test of whether stored rows still follow from their inputs. It needs no model.

Rows that fail it are *outdated*. They stay in the views, and every reader names them.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ..messages import series
from .corrections import correction_of
from .datasets import ANSWERS, EMBEDDINGS, INTERVENTIONS, Unit
from .edit_versions import OWN, edit_inputs, edits_of, read_inputs, task_fingerprints
from .layout import STIMULI_FILE
from .records import ModelRecord, Part, StudyRecord
from .scopes import Scope, topic_of
from .stimulus_set import Summary


class Reason(NamedTuple):
    why: str  # completes "These rows are outdated, as"
    of_study: bool = False  # only this warehouse's record of its studies shows it
    whole_file: bool = True  # or else some of the file's rows are right
    is_doubt: bool = False  # they may be right, and a run with the model at hand can tell


DROPPED = Reason("their study no longer asks for them", of_study=True)
CHANGED_QUESTION = Reason("their question has changed", of_study=True)
NAMESAKES = Reason("the models were asked different questions under one name")
OTHER_SEED = Reason("they were made with another seed", of_study=True)
SUPERSEDED = Reason("the directions, the seed or the format's cycle has changed", of_study=True)
CHANGED_TASK = Reason("their task's sentences have changed", of_study=True)
DROPPED_TASK = Reason("their task is no longer stored")
EARLIER_SENTENCES = Reason("they were made from their task's earlier sentences")
LEFT_BEHIND = Reason("their study has changed or dropped these sentences", of_study=True)


@dataclass(frozen=True)
class Currency:
    root: Path
    study: StudyRecord
    stimuli: Summary
    models: Sequence[tuple[ModelRecord, Sequence[Part]]]  # each with its finished files

    def outdated(self) -> dict[str, dict[Part, Reason]]:
        """By model, for those that have any."""
        found = {record.name: self._of_model(record, parts) for record, parts in self.models}
        return {name: own for name, own in found.items() if own}

    def _of_model(self, record: ModelRecord, parts: Sequence[Part]) -> dict[Part, Reason]:
        scopes = [scope for scope in self.study.scopes if record.name in scope.models]
        prompts = {part.unit: part.inputs for part in parts if part.dataset == ANSWERS}
        seeds = self._seeds(scopes, parts)
        found: dict[Part, Reason] = {}
        of_answers: dict[Unit, Reason] = {}  # all that is measured against them shares their fate
        for part in sorted(parts, key=lambda part: part.dataset != ANSWERS):
            reason = _dropped(scopes, part) or of_answers.get(part.unit.answers)
            if not reason and (found_by := correction_of(self.root, record, part)):
                reason = Reason(found_by.why, is_doubt=found_by.is_doubt)
            doubt, reason = (reason, None) if reason and reason.is_doubt else (None, reason)
            if part.dataset == EMBEDDINGS:
                reason = reason or (LEFT_BEHIND if part.task in self._changed_tasks else None)
            elif part.dataset == ANSWERS:
                reason = reason or self._of_answers(part)
            elif part.dataset == INTERVENTIONS and not reason:
                answers = part.unit.answers
                reason = self._of_edits(part, prompts.get(answers), seeds.get(answers))
            if reason := reason or doubt:
                of_answers |= {part.unit: reason} if part.dataset == ANSWERS else {}
                found[part] = reason
        return found

    def _of_answers(self, part: Part) -> Reason | None:
        """A name is one question for all models, and the study that asked it last says which."""
        for scope in reversed(self.study.scopes):
            if scope.asks(topic_of(part.unit)):
                now = scope.prompts[part.question][part.format]
                return CHANGED_QUESTION if part.inputs != now else None
        return NAMESAKES if len(self._versions[part.unit]) > 1 else None

    def _of_edits(self, part: Part, prompts: str | None, seed: int | None) -> Reason | None:
        held = read_inputs(part.unit, part.inputs)

        def differs(more: object) -> bool:
            return prompts is not None and held.fingerprint != edit_inputs(prompts, more)

        if any(part.path in scope.superseded for scope in self.study.scopes):
            return SUPERSEDED
        if part.group == OWN and seed is not None and differs(seed):
            return OTHER_SEED
        if part.task and (sentences := self._sentences) is not None:
            if (part.task, part.format) not in sentences:
                return DROPPED_TASK
            if differs(sentences[part.task, part.format]):
                return EARLIER_SENTENCES
            if part.task in self._changed_tasks:
                return CHANGED_TASK
        edits = edits_of(part.group)
        if names := [e.name for e in edits if held.versions.get(e.name, e.version) != e.version]:
            return Reason(f"this release defines {series(names)} otherwise", whole_file=False)
        return None

    def _seeds(self, scopes: Sequence[Scope], parts: Sequence[Part]) -> Mapping[Unit, int]:
        """By unit of answers. Where no study says, only a mixture shows that one has changed."""
        held: dict[Unit, set[str]] = defaultdict(set)
        for part in parts:
            if part.dataset == INTERVENTIONS and part.group == OWN:
                held[part.unit.answers].add(read_inputs(part.unit, part.inputs).fingerprint)
        seeds = {u: self.study.analysis.get("seed", 0) for u, own in held.items() if len(own) > 1}
        for scope in scopes:
            if scope.seed is not None:
                seeds |= {unit: scope.seed for unit in held if scope.asks(topic_of(unit))}
        return seeds

    @cached_property
    def _versions(self) -> Mapping[Unit, set[str]]:
        versions = defaultdict(set)
        for part in (p for _, parts in self.models for p in parts if p.dataset == ANSWERS):
            versions[part.unit].add(part.inputs)
        return versions

    @cached_property
    def _changed_tasks(self) -> set[str]:
        stored = {(task, digest) for task, (_, digest) in self.stimuli.tasks.items()}
        return {t for scope in self.study.scopes for t, _ in stored & scope.changed_tasks.items()}

    @cached_property
    def _sentences(self) -> Mapping[tuple[str, str], str] | None:
        """Of the tasks that have edits. None if the file is damaged, which `verify` says."""
        tasks = {p.task for _, parts in self.models for p in parts if p.dataset == INTERVENTIONS}
        columns = ["task", "format", "number", "stimulus_id"]
        try:
            stimuli = pl.read_parquet((self.root / STIMULI_FILE).read_bytes(), columns=columns)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None
        return task_fingerprints(stimuli, sorted(tasks))


def _dropped(scopes: Sequence[Scope], part: Part) -> Reason | None:
    topic = topic_of(part.unit)
    once = any(topic in scope.dropped for scope in scopes)
    return DROPPED if once and not any(scope.asks(topic) for scope in scopes) else None
