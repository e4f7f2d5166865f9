"""The checkpoints of a training run: finding them, and reading their steps from their names."""

import re
from collections.abc import Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from .model_folders import has_tokenizer, why_unfinished

_WORD = r"(?<![a-z])(?:global[-_]?)?(?P<word>step|checkpoint|ckpt|iter)[-_=]?"
_NUMBER = (
    r"(?:(?P<grouped>[0-9]{1,3}(?:[_,.][0-9]{3}){1,3})"  # 10_000
    r"|(?P<plain>[0-9]{1,12}(?:[.,][0-9]{1,9})?(?:e\+?0?[0-9])?)(?P<unit>[km]?))"  # 500, 1.5k, 1e5
    r"(?![0-9a-z]|[.,][0-9])"
)
# step1000, checkpoint-500, global_step20, step-50K-105b, stage1-step1000-tokens5B
_STEP = re.compile(_WORD + _NUMBER, re.IGNORECASE)
_EARLIER_STEP = re.compile(_WORD + r"([0-9]{1,12})(k?)(?![0-9a-z])", re.IGNORECASE)
_UNITS = {"": 1, "k": 1000, "m": 1_000_000}
# What changes as one run goes on, and so names no run: epoch=1, val_loss=0.32
_VALUE = r"[-_=]?[0-9]+(?:\.[0-9]+)?(?![0-9a-z])[-_. ]*"
_EPOCH = re.compile(r"(?<![a-z])(?:epoch|ep)" + _VALUE, re.IGNORECASE)
_SCORE = re.compile(
    r"(?<![a-z])(?:(?:train|val|valid|eval|test)[-_]?)?(?:loss|acc|accuracy|ppl|perplexity)"
    r"(?==|[-_]?[0-9]+\.[0-9])" + _VALUE,
    re.IGNORECASE,
)
_CHECKPOINT = re.compile(f"checkpoint-{_NUMBER}")


class Training(NamedTuple):
    step: int | None
    series: str | None


def read_step(name: str) -> int | None:
    if not (found := _STEP.search(name)):
        return None
    if found["grouped"]:
        return int(re.sub(r"[_,.]", "", found["grouped"]))
    unit = found["unit"].lower()
    if unit == "m" and found["word"].lower() in ("checkpoint", "ckpt"):  # a size: ckpt-160m
        return None
    step = Decimal(found["plain"].replace(",", ".")) * _UNITS[unit]
    return int(step) if step == int(step) and step < 2**63 else None


def before_step(name: str, *, with_epoch: bool = False) -> str:
    """What names the run, or a stage of it whose steps start again from 0."""
    found = _STEP.search(name)
    before = _SCORE.sub("", name[: found.start()]) if found else ""
    return (before if with_epoch else _EPOCH.sub("", before)).rstrip("-_. @")


def series_of(source: str, revision: str | None, *, with_epoch: bool = False) -> str | None:
    """For a revision that has a step: its source's name, with the stage if there is one."""
    if revision is None or read_step(revision) is None:
        return None
    stage = before_step(revision, with_epoch=with_epoch)
    return "@".join(filter(None, [source.rpartition("/")[2], stage]))


def steps_restart(names: Sequence[str]) -> bool:
    """Whether a step comes twice in one stage, as it does if each epoch counts from 0."""
    places = [(before_step(name), step) for name in names if (step := read_step(name)) is not None]
    return len(set(places)) < len(places)


def read_again(stored: Training, source: str, revision: str | None) -> Training:
    """Correct what release 0.2.0 read from a model's name. What a study had set stays."""
    (step, series), name = stored, revision or source
    if not (found := _EARLIER_STEP.search(name)):
        return stored
    if step == int(found[2]) * _UNITS[found[3].lower()]:
        step = read_step(name)
    if series and read_step(name) is not None and (old := name[: found.start()].rstrip("-_. @")):
        stage = before_step(name)
        if revision and series.endswith(f"@{old}"):
            series = "@".join(filter(None, [series.removesuffix(f"@{old}"), stage]))
        elif not revision and series == old:
            series = stage or series  # the name of the folder above it is not on record
    return Training(step, series)


def checkpoints_in(folder: Path, pattern: str | None = None) -> list[str]:
    """The subfolders that match, or else the `checkpoint-N`, in the order of their steps."""
    names = [
        path.name
        for path in folder.iterdir()
        if path.is_dir()
        and (fnmatchcase(path.name, pattern) if pattern else is_checkpoint(path.name))
    ]
    return sorted(names, key=lambda name: (read_step(name) is None, read_step(name) or 0, name))


def is_checkpoint(name: str) -> bool:
    """Whether it is `checkpoint-N`, as transformers' Trainer names them."""
    return bool(_CHECKPOINT.fullmatch(name)) and read_step(name) is not None


def unfinished_among(run: Path, names: Sequence[str]) -> dict[str, str]:
    """Those of these checkpoints, given in their order, that are not saved whole, and why."""
    reasons, whole, own_tokenizers = {}, set(), False
    for name in names:
        if reason := why_unfinished(run / name, whole):
            reasons[name] = reason
        elif has_tokenizer(run / name):
            own_tokenizers = True
        elif own_tokenizers and not has_tokenizer(run):  # a trainer saves it after the weights
            reasons[name] = "it has no tokenizer, though an earlier one has"
    return reasons
