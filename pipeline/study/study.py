"""A study: which numbers, in which sentences, read by which models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import TypeAdapter, ValidationError

from ...analyses.settings import Choices, Settings
from ..messages import InputError, collecting_notices
from ..stimuli.settings import BUILTIN_CORPUS
from .assembly import assemble
from .loading import (
    anchor_paths,
    names_tables,
    note_lost_spellings,
    overlay,
    read_study_file,
    validate,
)
from .models import model_specs
from .predictors import predictor_settings
from .settings import Layers, ModelSettings


class Study:
    """A built-in study or a study file, with any settings laid over it.

    `Study("default", models=["openai-community/gpt2"], layers="paper")` takes the settings of a
    study file as keywords; their paths are relative to the working folder. With no source,
    the keywords are the whole study.
    """

    def __init__(self, source: str | Path | None = None, /, **settings: Any) -> None:
        faults: list[str] = []
        base = {} if source is None else read_study_file(source, faults)
        own = anchor_paths(settings, Path.cwd())
        # Tables that stand in for a study's questions are known to a warehouse by their own names.
        stand_in = names_tables(own.get("questions")) and "name" not in own
        self._tables = ", ".join(Path(file).name for file in own["questions"]) if stand_in else None
        if own.get("stimuli") and "name" not in own:
            own["name"] = Path(str(own["stimuli"][0])).stem
        elif stand_in:
            own["name"] = Path(own["questions"][0]).stem
        self._origin = "The study" if source is None else f"Study {source}"
        self._settings = validate(raw := overlay(base, own, faults), self._origin, faults)
        note_lost_spellings(raw, self._settings)
        self._models = model_specs(self._settings, self._origin)

    def __repr__(self) -> str:
        return f"<Study {self.name!r}>"

    @property
    def name(self) -> str:
        """The name of its warehouse folder."""
        return self._settings.name

    def stimuli(self) -> pl.DataFrame:
        """The sentences and their marks, with the columns of the `stimuli` view."""
        return assemble(self._settings)[0]


def as_study(study: Study | str | Path) -> Study:
    return study if isinstance(study, Study) else Study(study)


def analysis_settings(study: Study, stimuli: pl.DataFrame | None = None) -> dict[str, Any]:
    """The fields of `analyses.settings.Settings`, with the predictors read in for these stimuli."""
    settings = study._settings
    choices = settings.model_dump(include=set(Choices.model_fields))
    return Settings(**choices, **predictor_settings(settings, stimuli)).stored()


def provenance(study: Study) -> dict[str, Any]:
    """The resolved settings, with each path cut to its last part.

    Questions are left out: no vector depends on them, and `answers` holds their texts.
    """
    content = study._settings.model_dump(
        mode="json", exclude={"questions", "interventions", "trace"}
    )
    for key in ("stimuli", "metrics"):
        content[key] = [Path(path).name for path in content[key]]
    content["predictors"] = {
        name: Path(p["file"]).name for name, p in content["predictors"].items()
    }
    for entry in [*content["models"], content["corpus"] or {"source": BUILTIN_CORPUS}]:
        for key in ("source", "base"):
            if Path(entry.get(key) or "").is_absolute():
                entry[key] = Path(entry[key]).name
    return content


def with_options(
    source: str,
    *,
    models: Sequence[str] | None,
    stimuli: Sequence[Path] | None,
    layers: str | None,
    encoding: str | None = None,
    questions: Sequence[Path] | None = None,
    traces: bool = False,
) -> Study:
    """A study as the command line changes it. A model that it has too keeps its settings."""
    options: dict[str, Any] = {"stimuli": list(stimuli)} if stimuli else {}
    options |= {"encoding": encoding} if encoding else {}
    options |= {"questions": list(questions)} if questions else {}
    if layers:
        _check_layers(layers)
        if traces:
            options["trace"], layers = {"layers": layers}, None
    if models or layers:
        with collecting_notices():  # the changed study gives them
            study = Study(source)
        entries: list[Any] = list(study._settings.models)
        if models:
            asked = anchor_paths({"models": list(dict.fromkeys(models))}, Path.cwd())["models"]
            entries = [entry for model in asked for entry in _entries_for(model, study)]
        dropped = {"layers"} if layers else set()
        options["models"] = [
            e if isinstance(e, str) else e.model_dump(exclude_unset=True, exclude=dropped)
            for e in entries
        ]
        options |= {"layers": layers, "interventions": {"layers": layers}} if layers else {}
    return Study(source, **options)


def _check_layers(text: str) -> None:
    try:
        TypeAdapter(Layers).validate_python(text)
    except ValidationError:
        raise InputError(
            f"--layers: '{text}' is not all, paper or a list such as 0,6,10."
        ) from None


def _entries_for(model: str, study: Study) -> Sequence[ModelSettings | str]:
    entries = study._settings.models
    named = [
        entry for entry in entries if model in (entry.source, entry.name or Path(entry.source).name)
    ]
    return named or [model]
