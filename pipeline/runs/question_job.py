"""The datasets `answers` and `interventions`: what one model lacks, and how it is computed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from ..forward.edits import choose_donors
from ..forward.pairing import Pairing
from ..forward.scoring_shortcuts import choose_scorer
from ..forward.spans import Centroids, orthonormal
from ..messages import InputError
from ..progress import progress
from ..store.catalog import damage, finished_units
from ..store.datasets import EMBEDDINGS, Unit
from ..store.edit_versions import OWN, TASK
from ..store.parts import read_part, vectors_of
from ..store.records import ModelRecord, Part
from . import kept_rows
from .job import Change, Cost, Job, Loaded, storing
from .old_rows import fault_of_adapter, fault_of_blocks, fault_of_scores
from .plan import Plan, plan_units
from .question_preparation import (
    NOT_EDITABLE,
    PreparedQuestions,
    cost_of,
    edited_layers,
    unit_work,
)
from .question_rows import Examination
from .question_units import Questionnaire
from .request import Request


@dataclass(eq=False)
class QuestionJob(Job):
    prepared: PreparedQuestions

    def plan(self, request: Request, stored: ModelRecord | None) -> Plan:
        @cache
        def of_model() -> str | None:
            architecture = self.architecture
            return fault_of_adapter(architecture) or fault_of_blocks(request.spec, architecture)

        def check(part: Part) -> str | None:
            encoded = self.prepared.encoded[part.unit.answers]
            return of_model() or fault_of_scores(request.root, part, encoded)

        plan = plan_units(request, stored, self.prepared.wanted, check)
        plan.kept = kept_rows.of_changed_questions(request, self.prepared, plan)
        plan.removed_rows -= sum(rows.height for rows in plan.kept.values())
        plan.kept |= kept_rows.of_renewed_units(request.root, plan)
        return plan

    def cost(self, request: Request, plan: Plan, dtype: str | None) -> Cost:
        return cost_of(request, self.prepared, plan, dtype)

    def try_shortcuts(self, request: Request, plan: Plan, model: Any, plain: Loaded) -> Loaded:
        name, architecture, prepared = request.spec.name, self.architecture, self.prepared
        # Judged on all that is wanted, so that a resumed run takes the same shortcuts.
        prompts = prepared.tokens(prepared.wanted)
        layers = edited_layers(prepared.wanted)
        depth = plain.budget.probe_depth(architecture, architecture.n_layers)
        scorer = choose_scorer(name, model, plain.runner, architecture, prompts, layers, depth)
        if layers and scorer.runner.blocks is None:
            self.prepared = prepared.without_edits()
            self.remark = f" Its edits are left out, as {NOT_EDITABLE}."
        return Loaded(scorer.runner, plain.budget, scorer)

    def compute(
        self, request: Request, record: ModelRecord, plan: Plan, loaded: Loaded
    ) -> Iterator[Change]:
        """The answers to a question in a format, then its edits layer by layer."""
        assert loaded.scorer is not None
        prepared, asked = self.prepared, self.prepared.asked
        work = {unit: unit_work(prepared, plan, unit) for unit in plan.units}
        total, done, share = sum(work.values()) or 1, 0.0, 0.0
        with progress(request.spec.name) as report:

            def report_step(part: float) -> None:
                report((done + part * share) / total)

            for answers, group in groupby(plan.units, key=lambda unit: unit.answers):
                own, encoded = list(group), prepared.encoded[answers]
                examine = partial(
                    Examination,
                    request.spec.name,
                    loaded.scorer,
                    pooling=request.spec.settings.pooling,
                    seed=asked.editing.seed if asked.editing else 0,
                    max_states=loaded.budget.chunk_rows // 2,  # a pass copies them
                    cycle=asked.editing.cycles.get(answers.format) if asked.editing else None,
                    neutral=prepared.neutral,
                )
                as_asked, layers = Pairing(encoded, choose_donors(encoded)), edited_layers(own)
                editor = examine(prepared.paired[answers] if layers else as_asked, layers=layers)
                asker = examine(as_asked, layers=[]) if editor.is_widened else editor
                for whole, step in groupby(own, key=lambda unit: unit.whole):
                    step = list(step)
                    share = sum(work[unit] for unit in step)
                    if whole == answers:
                        rows = {answers: asker.answers(report_step, plan.kept.get(answers))}
                    else:
                        bases = {unit: _basis(request, asked, record, unit) for unit in step}
                        names = {unit: prepared.edits(unit) for unit in step}
                        rows = editor.interventions(bases, report_step, names, plan.kept)
                    yield storing(plan, prepared.wanted, rows)
                    done += share


def _basis(
    request: Request, asked: Questionnaire, record: ModelRecord, unit: Unit
) -> np.ndarray | None:
    assert asked.editing is not None
    if unit.group == OWN:
        return None
    if unit.group != TASK:
        return orthonormal(np.asarray(asked.editing.direction(unit.group, unit.layer)))
    vectors = Unit(EMBEDDINGS, layer=unit.layer, task=unit.task)
    own = replace(record, parts=[part for part in record.parts if part.unit == vectors])
    parts = finished_units(request.root, own, request.contents.summary.tasks).get(vectors)
    if not parts or any(damage(request.root, part, thorough=True) for part in parts):
        raise InputError(
            f"{record.name}: the vectors of task {unit.task} at layer {unit.layer} are damaged, or "
            "changed during this run. Run the same command again, with --replace."
        )
    rows = pl.concat(read_part(request.root, p, ["format", "number", "vector"]) for p in parts)
    rows = rows.filter(format=unit.format)
    return Centroids(rows["number"].to_list(), vectors_of(rows)).span
