"""Where a study has moved on from what its warehouse holds. No corpus or weights are read."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from ..messages import InputError, collecting_notices, first_line, series
from ..stimuli.sampling import PSEUDO, REAL
from ..store.catalog import Catalog, StoredModel
from ..store.datasets import ANSWERS, INTERVENTIONS
from ..store.edit_versions import OWN, TASK, read_inputs
from ..store.misread_models import correction_for
from ..store.records import MISREADINGS, Identity, ModelRecord, Part, StudyRecord
from ..store.scopes import scope_named
from ..store.stimulus_set import CONTENT, read_stimuli
from ..study.assembly import assemble_questions
from ..study.models import ModelSpec
from ..study.study import Study, provenance
from .question_units import Editing, Questionnaire
from .study_record import scope_name, settings_beside, written_sentences

_STORED = "The results are those of the stored sentences."


def drift(study: Study, catalog: Catalog, stimuli: pl.DataFrame) -> list[str]:
    """Stored sentences, models and questions that the study no longer describes."""
    names, records = [spec.name for spec in study._models], [m.record for m in catalog.models]
    found = [
        _other_sentences(study, catalog.study, stimuli) if stimuli.height else None,
        unnamed_models(study.name, names, records),
        _other_questions(study, catalog),
        unnamed_questions(study, catalog),
    ]
    return [text for text in found if text]


def pending(study: Study, catalog: Catalog) -> Iterator[str]:
    """What the study asks for, and the warehouse lacks or holds otherwise."""
    stored = {model.record.name: model for model in catalog.models}
    if new := [spec.name for spec in study._models if spec.name not in stored]:
        yield f"Study {study.name} names models that are not stored: {series(new)}."
    settings = study._settings
    for spec in study._models:
        if model := stored.get(spec.name):
            if differences := _differences(spec, model.record):
                yield f"{spec.name} has changed, and needs --replace: {'; '.join(differences)}."
            if settings.tasks or settings.stimuli or settings.corpus:
                yield from _new_layers(spec, model)
    asked, _ = settings_beside(study, catalog.study, read_stimuli(catalog.root))
    if changed := changed_settings(catalog.study.analysis, asked):
        yield f"Study {study.name} has other analysis settings than are stored: {series(changed)}."


def unnamed_models(study: str, named: Sequence[str], stored: Iterable[ModelRecord]) -> str | None:
    """None for a study that names no model: it gives only settings, which apply to all."""
    others = [record.name for record in stored if record.name not in named]
    if not (named and others):
        return None
    return (
        f"This run of {study} does not name these stored models, which stay and are analysed: "
        f"{series(others)}. To delete one: numgeom remove {shlex.quote(others[0])}"
    )


def unnamed_questions(study: Study, catalog: Catalog) -> str | None:
    """The answers and edits that are current, and that a fresh warehouse would not hold."""
    scope = scope_named(catalog.study.scopes, scope_name(study))
    if not (scope and scope.prompts) or scope.study != study.name:
        return None
    reasons = (found for own in catalog.outdated.values() for found in own.items())
    outdated = {part for part, why in reasons if not why.is_doubt}  # no run would settle a doubt
    parts = [p for p in catalog.parts(None, whole_layers=False) if p.question and p not in outdated]
    own = [part for part in parts if part.question in scope.prompts]
    kinds: dict[str, set[Any]] = {
        "questions": {part.question for part in parts} - scope.prompts.keys(),
        "answers in formats": {p.format for p in own if p.format not in scope.prompts[p.question]},
    }
    if scope.seed is not None:
        edited = {part for part in own if part.dataset == INTERVENTIONS}
        built_in = (read_inputs(p.unit, p.inputs) for p in edited if p.group in (OWN, TASK))
        names = {name for inputs in built_in for name in inputs.versions}
        kinds["edits"] = names - {*study._settings.interventions.needed_edits}
        kinds["edits of tasks"] = {part.task for part in edited} - {"", *scope.edit_tasks}
        kinds["edits at layers"] = set(_unnamed_layers(study, catalog, edited))
    if not (
        listed := [f"{kind} {series(sorted(names))}" for kind, names in kinds.items() if names]
    ):
        return None
    text = f"Study {study.name} does not name these, which stay and are analysed: "
    text += f"{'; '.join(listed)}."
    if questions := kinds["questions"]:
        text += f" To delete one: numgeom remove --question {shlex.quote(min(questions))}"
    return text


def _unnamed_layers(study: Study, catalog: Catalog, edited: set[Part]) -> Iterator[int]:
    editing = Editing(study._settings.interventions.layers, {}, 0, {})
    records = {model.record.name: model.record for model in catalog.models}
    for spec in study._models:
        if (record := records.get(spec.name)) and record.n_layers is not None:
            with suppress(InputError):  # a layer that the model lacks, which `intervene` refuses
                named = editing.layer_numbers(spec, (record.n_layers, record.unreadable))
                yield from {part.layer for part in edited.intersection(record.parts)} - {*named}


def changed_settings(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [key for key in {**now, **before} if before.get(key) != now.get(key)]


def _differences(spec: ModelSpec, record: ModelRecord) -> list[str]:
    settings = spec.settings
    dtype = None if settings.dtype == "auto" else settings.dtype
    asked = Identity(None, settings.pooling, dtype, settings.start_token, spec.twin_seed)
    asked = replace(asked, chat=settings.chat, system=settings.system, site=settings.site)
    settings_alone = replace(record.identity, weights=None, adapter=None, correction=None)
    differences = settings_alone.differences(asked)
    if spec.folder and not record.model_type and (kind := correction_for(spec.folder)):
        differences.append(f"numgeom 0.1.0 misread it, as {MISREADINGS[kind]}")
    before, now = (
        source + f"@{revision}" * bool(revision)
        for source, revision in (
            (record.source, record.requested_revision),
            (spec.source, spec.revision),
        )
    )
    return differences + [f"source was {before}, and is now {now}"] * (before != now)


def _new_layers(spec: ModelSpec, model: StoredModel) -> Iterator[str]:
    depth = model.record.n_layers
    try:
        asked = [] if depth is None else spec.layer_numbers(depth, model.record.unreadable)
    except InputError as error:
        yield str(error)
        return
    if new := [layer for layer in asked if layer not in model.record.layers]:
        yield f"{spec.name} has no vectors at these layers of the study: {series(new, 30)}."


def _other_sentences(study: Study, record: StudyRecord, stored: pl.DataFrame) -> str | None:
    before, now = record.study, provenance(study)
    if not (now["tasks"] or now["stimuli"] or now["corpus"]):  # it gives only settings
        return None
    if before.get("stimuli") and not now["stimuli"]:  # --stimuli stood in for its sentences
        return None
    try:
        written = written_sentences(study)
    except InputError as error:
        return f"The sentences of study {study.name} are unusable ({first_line(error)}). {_STORED}"
    if now["corpus"]:
        stored = stored.filter(~pl.col("task").is_in([PSEUDO, REAL]))
    if written == set(stored.select("task", "format", *CONTENT).rows()) and _sampling(
        before
    ) == _sampling(now):
        return None
    return (
        f"Study {study.name} has other sentences than the warehouse. {_STORED} "
        "To use the study's, run `numgeom extract` on it first."
    )


def _other_questions(study: Study, catalog: Catalog) -> str | None:
    stored = catalog.parts(ANSWERS, whole_layers=False)
    if not (stored and study._settings.questions):
        return None
    results = "The results are those of the stored ones."
    try:
        with collecting_notices():  # `ask` has given them
            now = Questionnaire(assemble_questions(study._settings), None).fingerprints
    except InputError as error:
        return f"The questions of study {study.name} are unusable ({first_line(error)}). {results}"
    changed = {part.question for part in stored if now.get(part.unit, part.inputs) != part.inputs}
    said = (part for own in catalog.outdated.values() for part in own if part.dataset == ANSWERS)
    changed -= {part.question for part in said}
    if not changed:
        return None
    return (
        f"Study {study.name} has changed these questions: {series(sorted(changed))}. {results} "
        "To use the study's, run `numgeom ask` or `numgeom intervene` on it with --replace."
    )


def _sampling(settings: dict[str, Any]) -> list[Any] | None:
    """What decides the corpus stimuli."""
    if not settings.get("corpus"):
        return None
    corpus = {key: value for key, value in settings["corpus"].items() if key != "licence"}
    return [corpus, *(settings[key] for key in ("numbers", "formats", "language"))]
