"""Checking every file of a warehouse against its records."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .analysis import MANIFEST, stored_files
from .catalog import damage, nothing_stored, read_catalog
from .files import checksum, read_json
from .layout import EMBEDDINGS, STIMULI_FILE, STUDY_FILE, record_path
from .records import model_files, read_model, read_study
from .stimulus_set import read_stimuli
from .writer import foreign_files

_AGAIN = "repeat the `numgeom extract` (or `import`) that made it"
RECOMPUTE = f"{_AGAIN}, with --replace for extract: only the damaged files are computed again"
_SET_ASIDE = "move it out of embeddings/, or let `numgeom extract --replace` set it aside"


class Finding(NamedTuple):
    file: str
    problem: str
    remedy: str


def verify(root: Path) -> list[Finding]:
    study = read_study(root)
    if study is None and not model_files(root):
        raise nothing_stored(root)
    findings = [
        Finding(name, _missing_or_altered(root / name), f"{_AGAIN}: no vector is computed again")
        for name, content in ((STUDY_FILE, study), (STIMULI_FILE, read_stimuli(root)))
        if content is None
    ]
    readable = not findings
    findings += _vector_findings(root)
    if readable:
        findings += _unfinished(root, findings)
    return findings + list(_analysis_findings(root))


def _missing_or_altered(path: Path) -> str:
    return "altered" if path.exists() else "missing"


def _vector_findings(root: Path) -> Iterator[Finding]:
    records = {path: read_model(path) for path in model_files(root)}
    for path, record in records.items():
        if record is None:
            remedy = (
                f"restore it from a copy, or {_AGAIN} with --replace to compute the model again"
            )
            yield Finding(path.relative_to(root).as_posix(), "altered", remedy)
            continue
        for part in record.parts:
            if problem := damage(root, part, thorough=True):
                yield Finding(part.path, problem, RECOMPUTE)
    unreadable = tuple(f"{EMBEDDINGS}/model={p.stem}/" for p, r in records.items() if r is None)
    for path in foreign_files(root, EMBEDDINGS, filter(None, records.values())):
        if not path.startswith(unreadable):
            yield Finding(path, "foreign", _SET_ASIDE)


def _unfinished(root: Path, findings: list[Finding]) -> list[Finding]:
    """The models that lack rows for another reason than a damaged file."""
    catalog, damaged = read_catalog(root), {finding.file for finding in findings}
    problems = dict.fromkeys(catalog.not_started, "unfinished: no vectors yet")
    for model in catalog.models:
        explained = {(p.layer, p.task) for p in model.record.parts if p.path in damaged}
        if set(model.unfinished) - explained:
            problems[model.record.name] = f"unfinished: {model.unfinished_text()}"
    remedy = f"{_AGAIN}: it carries on where it stopped"
    return [
        Finding(record_path(root, name).relative_to(root).as_posix(), problem, remedy)
        for name, problem in problems.items()
    ]


def _analysis_findings(root: Path) -> Iterator[Finding]:
    remedy = "run `numgeom analyze`"
    if (root / MANIFEST).exists() and read_json(root / MANIFEST) is None:
        yield Finding(MANIFEST, "altered", remedy)
    for path, sha256 in stored_files(root).items():
        if not (root / path).is_file() or checksum(root / path) != sha256:
            yield Finding(path, _missing_or_altered(root / path), remedy)
