"""What a warehouse records of a study that runs into it, beside what other studies left there."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ...analyses.settings import Choices, Settings
from ..messages import InputError, collecting_notices
from ..stimuli.questions import Prompt
from ..stimuli.sampling import PSEUDO, REAL
from ..stimuli.tables import table_format
from ..store.catalog import Catalog
from ..store.datasets import INTERVENTIONS
from ..store.edit_versions import OWN, TASK, edit_inputs, read_inputs
from ..store.records import ModelRecord, StudyRecord
from ..store.scopes import Scope, scope_named, topic_of
from ..store.stimulus_set import CONTENT, digest
from ..study.assembly import assemble, assemble_questions, has_sentences, study_formats
from ..study.settings import StudySettings
from ..study.study import Study, analysis_settings
from .question_units import Directions, Questionnaire, direction_at, usual_tasks

_OF_PREDICTORS = ("predictors", "predictor_limits", "noise_ceilings")


def scope_name(study: Study) -> str:
    """Tables that stand in for a study's questions add to a warehouse, as a study of their own."""
    return study._tables or study.name


def earlier_scopes(study: Study, old: StudyRecord | None) -> list[Scope]:
    """The stored ones. Settings that none of them gives are those of the warehouse's own study."""
    if old is None:
        return []
    scopes = old.scopes or [Scope(old.name, tasks=list(old.study.get("tasks") or ()))]
    given, usual = {key for scope in scopes for key in scope.settings}, Settings().stored()
    unowned = [k for k, value in old.analysis.items() if k not in given and value != usual.get(k)]
    if not unowned or old.name == scope_name(study):
        return scopes
    if not (owner := scope_named(scopes, old.name)):
        return [Scope(old.name, unowned), *scopes]
    return [replace(s, settings=s.settings + unowned) if s is owner else s for s in scopes]


def given_settings(study: Study) -> list[str]:
    settings = study._settings
    given = [key for key in Choices.model_fields if key in settings.model_fields_set]
    return given + [*_OF_PREDICTORS] * ("predictors" in settings.model_fields_set)


def settings_beside(
    study: Study, old: StudyRecord | None, stimuli: pl.DataFrame | None
) -> tuple[dict[str, Any], list[str]]:
    """The study's analysis settings, and the names of those that it leaves as another set them."""
    own = analysis_settings(study, stimuli)
    if old is None:
        return own, []
    others = (s for s in earlier_scopes(study, old) if s.study != scope_name(study))
    left = {key for scope in others for key in scope.settings} - {*given_settings(study)}
    kept = {k: value for k, value in old.analysis.items() if k in left and value != own.get(k)}
    return own | kept, list(kept)


def written_sentences(study: Study) -> set[tuple[Any, ...]]:
    """The task, format and `CONTENT` of those that no corpus gives."""
    settings = study._settings.model_copy(update={"corpus": None})
    if not (settings.tasks or settings.stimuli):
        return set()
    with collecting_notices():  # `extract` gives them
        return set(assemble(settings)[0].select("task", "format", *CONTENT).rows())


def with_changed_tasks(scope: Scope, study: Study, stored: pl.DataFrame) -> Scope:
    """For a run that leaves the stored sentences as they are."""
    sampled = [PSEUDO, REAL] if study._settings.corpus else []
    own = stored.filter(pl.col("task").is_in(scope.tasks), ~pl.col("task").is_in(sampled))
    try:
        written = written_sentences(study) if own.height else set()
    except InputError:  # `extract` says why
        return scope
    now: dict[tuple[str, str], set[tuple[Any, ...]]] = defaultdict(set)
    for task, format, *content in written:
        now[task, format].add(tuple(content))
    groups = own.partition_by("task", "format", as_dict=True)
    names = [key[0] for key, rows in groups.items() if set(rows[CONTENT].rows()) != now[key]]
    changed = {task: digest(own.filter(task=task)) for task in dict.fromkeys(names)}
    return replace(scope, changed_tasks=changed)


def cycles_of(settings: StudySettings, formats: Iterable[str]) -> dict[str, int]:
    known = study_formats(settings)
    return {
        name: cycle for name in sorted({*formats}) if (cycle := table_format(known, name).cycle)
    }


def with_questions(
    scope: Scope,
    study: Study,
    stimuli: pl.DataFrame,
    records: Sequence[ModelRecord],
    prompts: Sequence[Prompt] | None = None,
    directions: Directions | None = None,
) -> Scope:
    """A run that asks gives its `prompts`, and one that also edits its `directions`.

    Any other run only notes how the questions that the study has asked before now stand.
    """
    settings, named = study._settings, [spec.name for spec in study._models]
    models = scope.models if prompts is None else list(dict.fromkeys(scope.models + named))
    if prompts is None:
        if not (scope.prompts or scope.dropped):
            return scope
        try:
            with collecting_notices():  # `ask` gives them
                prompts = assemble_questions(settings) if settings.questions else []
        except InputError:
            return scope
        prompts = [prompt for prompt in prompts if scope.answers_for(prompt.question)]
    asked: dict[str, dict[str, str]] = {}
    for unit, inputs in Questionnaire(prompts, None).fingerprints.items():
        asked.setdefault(unit.question, {})[unit.format] = inputs
    now = replace(scope, models=models, prompts=asked)
    records = [record for record in records if record.name in models]
    if directions is not None or scope.seed is not None:
        tasks = settings.interventions.tasks
        if tasks is None:
            tasks = usual_tasks(stimuli) if has_sentences(settings) else []
        cycles = cycles_of(settings, (prompt.format for prompt in prompts))
        now = replace(now, seed=settings.seed, edit_tasks=tasks, cycles=scope.cycles | cycles)
        now = replace(now, superseded=_superseded(scope, now, records, named, directions or {}))
    stored = {topic_of(part.unit) for record in records for part in record.parts}
    once = {topic for topic in stored if scope.asks(topic) or topic in scope.dropped}
    if scope.seed is None and directions is not None:
        # Release 0.2.0 noted no study, so the first to edit a question takes over its tasks.
        old = (p.unit for record in records for p in record.parts if p.task and not p.rules)
        once |= {topic_of(unit) for unit in old if now.asks(topic_of(unit.answers))}
    return replace(now, dropped=sorted(topic for topic in once if not now.asks(topic)))


def _superseded(
    before: Scope,
    now: Scope,
    records: Sequence[ModelRecord],
    named: Collection[str],
    directions: Directions,
) -> dict[str, int | None]:
    """Directions are judged only in the models and layers for which they are given."""
    found: dict[str, int | None] = {}
    for record in records:
        for part in record.parts_of(INTERVENTIONS):
            if part.group == TASK or not now.asks(topic_of(part.unit)):
                if part.path in before.superseded:
                    found[part.path] = before.superseded[part.path]
                continue
            given = directions.get(part.group, {}) if record.name in named else {}
            if (rows := direction_at(given, part.layer)) is not None:
                prompts = now.prompts[part.question][part.format]
                inputs = edit_inputs(prompts, [now.seed, rows.tolist()])
                if read_inputs(part.unit, part.inputs).fingerprint != inputs:
                    found[part.path] = None
            elif before.seed is not None:
                then, today = (
                    scope.cycles.get(part.format, 0) if part.group == OWN else scope.seed
                    for scope in (before, now)
                )
                known = part.group != OWN or before.asks(topic_of(part.unit)) or then
                made_with = before.superseded.get(part.path, then if known else today)
                if made_with != today:
                    found[part.path] = made_with
    return found


def with_scope(scopes: Sequence[Scope], own: Scope, *, last: bool) -> list[Scope]:
    """The `last` of them says what a question is, where two have one of the same name."""
    if last or not scope_named(scopes, own.study):
        return [*(scope for scope in scopes if scope.study != own.study), own]
    return [own if scope.study == own.study else scope for scope in scopes]


def as_of(study: Study, catalog: Catalog, stimuli: pl.DataFrame) -> Catalog:
    """The catalog as the next run of this study would find it. A study of settings has no say."""
    scopes = catalog.study.scopes
    if not (study._settings.questions and (own := scope_named(scopes, scope_name(study)))):
        return catalog
    own = with_questions(own, study, stimuli, [model.record for model in catalog.models])
    return replace(
        catalog, study=replace(catalog.study, scopes=with_scope(scopes, own, last=False))
    )
