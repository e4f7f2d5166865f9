"""Reading study files, laying one over another, and wording their faults."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ..limits import MAX_DIGITS, MAX_NESTING, MAX_STUDY_BYTES
from ..messages import InputError, notice, refuse_if_any, series, size_text, suggest
from ..stimuli.numbers import lost_spellings
from ..stimuli.sandbox import has_long_number
from ..stimuli.settings import (
    BUILTIN_CORPUS,
    CorpusSettings,
    QuestionSettings,
    SpellingSettings,
    TaskSettings,
    as_list,
)
from ..stimuli.variables import NUMBER_OR_RANGE
from ..tabular.encoding import read_text
from ..tabular.reading import SUFFIXES
from .builtin_studies import BUILTIN_STUDIES, builtin_file
from .settings import (
    InterventionSettings,
    ModelSettings,
    PredictorSettings,
    StudySettings,
    TraceSettings,
)

Raw = dict[str, Any]

_SECTIONS = {
    "models": ModelSettings,
    "tasks": TaskSettings,
    "spellings": SpellingSettings,
    "corpus": CorpusSettings,
    "questions": QuestionSettings,
    "interventions": InterventionSettings,
    "trace": TraceSettings,
    "predictors": PredictorSettings,
}
_FILE_SUFFIXES = (".txt", ".jsonl", ".ndjson", ".json", ".parquet", ".gz", ".md")
# A setting of a task or a question, and the inherited one that it makes untrue.
_OUTDATES = {"templates": "source", "answer": "correct", "correct": "answer"}
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:\.{_KEY_PART}){{{MAX_NESTING}}}")
_EXPECTED = {
    "model_type": "should be a table of settings",
    "dict_type": "should be a table of settings",
    "too_short": "should not be empty",
    "string_too_short": "should not be empty",
}


def read_study_file(source: str | Path, faults: list[str], chain: tuple[Path, ...] = ()) -> Raw:
    """A built-in study or a file, merged with what it extends. Paths come out absolute."""
    is_builtin = isinstance(source, str) and source in BUILTIN_STUDIES
    path = builtin_file(str(source)) if is_builtin else Path(source).expanduser().resolve()
    if path.is_dir():
        raise InputError(
            f"{path} is a folder, not a study. Name a warehouse with --warehouse (in Python, "
            "warehouse=), and a folder of tables with `extract --stimuli`."
        )
    if not path.is_file():
        raise InputError(
            f"'{source}' is neither a study file nor a built-in study. "
            + suggest(Path(source).name, BUILTIN_STUDIES)
        )
    if path in chain:
        raise InputError(f"{path} extends itself. Remove one `extends`.")
    if len(chain) > MAX_NESTING:
        raise InputError(f"{chain[0]} extends a chain of files past the limit of {MAX_NESTING}.")
    try:
        own = _read_toml(path)
    except tomllib.TOMLDecodeError as error:
        hint = (
            "A table of sentences goes after `extract --stimuli`, and `analyze` then takes the "
            "--warehouse that this fills."
        )
        if path.suffix == ".toml":
            hint = "Text goes in straight quotes, and Windows paths in single ones."
            if place := re.search(r"at line (\d+)", str(error)):  # repr shows a no-break space
                line = read_text(path).split("\n")[int(place[1]) - 1]
                hint = f"That line is {line[:100]!r}. {hint}"
        raise InputError(f"{source} is not valid TOML: {error}. {hint}") from None
    base: Raw = {}
    if (parent := own.pop("extends", None)) is not None:
        if parent in BUILTIN_STUDIES:
            base = read_study_file(parent, faults)
        elif (path.parent / str(parent)).is_file():
            base = read_study_file(path.parent / str(parent), faults, (*chain, path))
        else:
            faults.append(
                f"extends: there is no '{parent}'. {suggest(str(parent), BUILTIN_STUDIES)}"
            )
    own.setdefault("name", path.stem)
    return overlay(base, own if is_builtin else anchor_paths(own, path.parent), faults)


def _read_toml(path: Path) -> Raw:
    """Past these limits the parser, or the printing of a fault, takes gigabytes or gives up."""
    if path.stat().st_size > MAX_STUDY_BYTES:
        raise InputError(
            f"{path} is past the limit of {size_text(MAX_STUDY_BYTES)} for a study file. "
            "A table of sentences goes after `extract --stimuli`."
        )
    text = read_text(path)
    too_deep = InputError(f"{path} is nested past the limit of {MAX_NESTING} levels. Flatten it.")
    if _LONG_KEY.search(text):
        raise too_deep
    if has_long_number(text):
        raise InputError(
            f"{path} has a number past the limit of {MAX_DIGITS:,} digits. Stay below 1e15."
        )
    try:
        content = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [content]
    for _ in range(MAX_NESTING):
        nested = (value for value in level if isinstance(value, dict | list))
        level = [
            v for value in nested for v in (value.values() if isinstance(value, dict) else value)
        ]
    if level:
        raise too_deep
    return content


@cache
def builtin(section: str) -> Raw:
    """The default study's tasks or questions."""
    return read_study_file("default", [])[section]


def overlay(base: Raw, own: Raw, faults: list[str]) -> Raw:
    """Settings replace the base's; sections and predictors are merged by key."""
    if "stimuli" in own:  # a table stands in for the inherited sentences
        base = {key: value for key, value in base.items() if key not in ("tasks", "corpus")}
    merged = {**base, **own}
    for section in ("tasks", "questions"):
        if section in own and not (section == "questions" and names_tables(own[section])):
            inherited = base.get(section)
            inherited = inherited if isinstance(inherited, dict) else {}
            merged[section] = _merge_section(section, inherited, own[section], faults)
    if isinstance(corpus := own.get("corpus"), dict):
        inherited = base.get("corpus") or {}
        if "source" in corpus:  # the file, revision and licence were the old source's
            inherited = {k: v for k, v in inherited.items() if k in ("pseudo", "real", "seed")}
        merged["corpus"] = {**inherited, **corpus}
    elif corpus is False:
        merged["corpus"] = None
    for key in ("predictors", "interventions", "trace", "spellings"):
        if isinstance(own.get(key), dict) and isinstance(base.get(key), dict):
            merged[key] = {**base[key], **own[key]}
    return merged


def _merge_section(section: str, base: Raw, own: Any, faults: list[str]) -> Any:
    """Tasks or questions: a list picks some by name, and a table changes, adds and drops."""
    kind = section.removesuffix("s")
    if isinstance(own, list | tuple):
        known = {**builtin(section), **base}
        faults += [
            f"{section}: there is no {kind} '{name}'. {suggest(str(name), known)}"
            for name in own
            if str(name) not in known
        ]
        return {name: known[name] for name in map(str, own) if name in known}
    if not isinstance(own, dict):
        return {} if own is False else own
    merged = dict(base)
    for name, entry in own.items():
        if entry is False:
            if merged.pop(name, None) is None:
                faults.append(
                    f"{section}.{name}: there is no such {kind} to drop. {suggest(name, base)}"
                )
        elif isinstance(entry, dict):
            outdated = [_OUTDATES.get(key) for key in entry]
            inherited = base[name] if isinstance(base.get(name), dict) else {}
            merged[name] = {k: v for k, v in inherited.items() if k not in outdated} | entry
        else:
            merged[name] = entry
    return merged


def anchor_paths(own: Raw, folder: Path) -> Raw:
    """Make the paths among these settings absolute. Wrong types are left for validation."""

    def path(value: Any) -> Any:
        if not isinstance(value, str | Path):
            return value
        return str((folder / Path(value).expanduser()).resolve())

    def model(entry: Any) -> Any:
        if isinstance(entry, dict) and "source" in entry:
            return entry | {key: model(entry[key]) for key in ("source", "base") if key in entry}
        local = isinstance(entry, Path) or (
            isinstance(entry, str)
            and entry != ""
            and (
                re.match(r"[./~\\]|\w:", entry)
                or Path(path(entry.partition("@checkpoint")[0])).is_dir()
            )
        )
        return path(entry) if local else entry

    own = dict(own)
    for key, convert in (("stimuli", path), ("metrics", path), ("models", model)):
        if key in own:
            entries = own[key] if isinstance(own[key], list | tuple) else [own[key]]
            own[key] = [convert(entry) for entry in entries]
    if isinstance(own.get("questions"), str | Path | list | tuple):  # names, or tables
        own["questions"] = [
            path(entry) if isinstance(entry, Path) or _is_table(path(entry)) else entry
            for entry in as_list(own["questions"])
        ]
    if isinstance(own.get("predictors"), dict):
        own["predictors"] = {
            name: {**p, "file": path(p["file"])} if isinstance(p, dict) and "file" in p else path(p)
            for name, p in own["predictors"].items()
        }
    if isinstance(own.get("corpus"), str | Path):
        own["corpus"] = {"source": own["corpus"]}
    if isinstance(corpus := own.get("corpus"), dict) and "file" not in corpus:
        source = corpus.get("source", BUILTIN_CORPUS)
        if source != BUILTIN_CORPUS and isinstance(source, str | Path):
            local = Path(source).suffix.lower() in _FILE_SUFFIXES or Path(path(source)).exists()
            own["corpus"] = {**corpus, "source": path(source) if local else str(source)}
    return own


def _is_table(path: Any) -> bool:
    return isinstance(path, str) and Path(path).suffix.lower() in (*SUFFIXES, ".txt", ".xls")


def names_tables(questions: Any) -> bool:
    """Whether a `questions` setting, with its paths anchored, lists tables."""
    listed = isinstance(questions, list) and bool(questions)
    return listed and all(
        isinstance(entry, str) and Path(entry).is_absolute() for entry in questions
    )


def validate(raw: Raw, origin: str, faults: list[str]) -> StudySettings:
    """Refuse with every fault at once."""
    try:
        settings = StudySettings.model_validate(raw)
    except ValidationError as error:
        refuse_if_any(f"{origin} cannot be used:", faults + [_fault(e) for e in error.errors()])
        raise
    refuse_if_any(f"{origin} cannot be used:", faults)
    return settings


def note_lost_spellings(raw: Raw, settings: StudySettings) -> None:
    lists = {"numbers": as_list(raw.get("numbers", []))}
    questions = settings.questions if isinstance(settings.questions, dict) else {}
    for section, entries in (("tasks", settings.tasks), ("questions", questions)):
        for name, entry in entries.items():
            for variable, values in entry.variables.items():
                numbers = list(filter(NUMBER_OR_RANGE.fullmatch, values))
                lists[f"{section}.{name}.variables.{variable}"] = numbers
    for place, entries in lists.items():
        if lost := lost_spellings(entries):
            notice(
                f"{place}: {series(lost)}, and each number is written once, without spare zeros. "
                "To keep both 9.1 and 9.10, make them a format: [spellings.version] with "
                'values = ["9.1", "9.10"] writes the numbers 1 and 2 so, in formats = ["version"].'
            )


def _fault(error: ErrorDetails) -> str:
    location = error["loc"]
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")
    kind, value = error["type"], error["input"]
    if kind == "extra_forbidden":
        name, top_level = str(location[-1]), [*StudySettings.model_fields, "extends"]
        if len(location) == 1 and name in ModelSettings.model_fields:
            example = f'models = [{{ source = "...", {name} = ... }}]'
            return f"{place}: this is a setting of a model, as in {example}."
        if len(location) == 1:
            return f"{place}: there is no such setting. {suggest(name, top_level)}"
        if name in top_level:
            return f"{place}: this is a setting of the study; move it above the first [section]."
        choices = _SECTIONS[str(location[0])].model_fields
        return f"{place}: there is no such setting. {suggest(name, choices)}"
    if kind == "missing":
        return f"{place}: this setting is required."
    if kind == "value_error":
        return f"{place}: {error.get('ctx', {})['error']}"
    if kind == "literal_error":
        choices = re.findall(r"'(\w+)'", error.get("ctx", {})["expected"])
        return f"{place}: {value!r} is not allowed. {suggest(str(value), choices)}"
    expected = _EXPECTED.get(kind, error["msg"].removeprefix("Input "))
    return f"{place}: {expected}, not {value!r:.200}."
