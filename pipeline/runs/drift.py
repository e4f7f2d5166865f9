"""Whether a study still gives the sentences that a warehouse holds."""

import io
from contextlib import redirect_stderr
from typing import Any

import polars as pl

from ..messages import InputError, first_line
from ..stimuli.sampling import PSEUDO, REAL
from ..store.records import StudyRecord
from ..store.stimulus_set import CONTENT
from ..study.assembly import assemble
from ..study.study import Study, provenance

_STORED = "The results are those of the stored sentences."


def drift(study: Study, record: StudyRecord, stored: pl.DataFrame) -> str | None:
    """A warning if the study was edited after its extraction. No corpus is read."""
    before, now = record.study, provenance(study)
    if not (now["tasks"] or now["stimuli"] or now["corpus"]):  # it gives only settings
        return None
    if before.get("stimuli") and not now["stimuli"]:  # --stimuli stood in for its sentences
        return None
    try:
        written = _written_sentences(study)
    except InputError as error:
        return f"The sentences of study {study.name} are unusable ({first_line(error)}). {_STORED}"
    if now["corpus"]:
        stored = stored.filter(~pl.col("task").is_in([PSEUDO, REAL]))
    if written == set(stored.select(CONTENT).rows()) and _sampling(before) == _sampling(now):
        return None
    return (
        f"Study {study.name} has other sentences than the warehouse. {_STORED} "
        "To use the study's, run `numgeom extract` on it first."
    )


def _written_sentences(study: Study) -> set[tuple[Any, ...]]:
    settings = study._settings.model_copy(update={"corpus": None})
    if not (settings.tasks or settings.stimuli):
        return set()
    with redirect_stderr(io.StringIO()):  # `extract` has given these notices
        return set(assemble(settings)[0].select(CONTENT).rows())


def _sampling(settings: dict[str, Any]) -> list[Any] | None:
    """What decides the corpus stimuli."""
    if not settings.get("corpus"):
        return None
    corpus = {key: value for key, value in settings["corpus"].items() if key != "licence"}
    return [corpus, *(settings[key] for key in ("numbers", "formats", "language"))]
