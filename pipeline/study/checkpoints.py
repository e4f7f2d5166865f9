"""The checkpoints of a training run: finding them, and reading their steps from their names."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

# step1000, checkpoint-500, global_step20, step-50K-105b, stage1-step1000-tokens5B
_STEP = re.compile(
    r"(?<![a-z])(?:global[-_]?)?(?:step|checkpoint|ckpt|iter)[-_=]?([0-9]{1,12})(k?)(?![0-9a-z])",
    re.IGNORECASE,
)
CHECKPOINT = re.compile(r"checkpoint-[0-9]+")  # as transformers' Trainer names them


def read_step(name: str) -> int | None:
    found = _STEP.search(name)
    return int(found[1]) * (1000 if found[2] else 1) if found else None


def before_step(name: str) -> str:
    """What names the run, or a stage of it whose steps start again from 0."""
    found = _STEP.search(name)
    return name[: found.start()].rstrip("-_. @") if found else ""


def series_of(source: str, revision: str | None) -> str | None:
    """For a revision that has a step: its source's name, with the stage if there is one."""
    if revision is None or read_step(revision) is None:
        return None
    return "@".join(filter(None, [source.rpartition("/")[2], before_step(revision)]))


def holds_model(folder: Path) -> bool:
    """Some trainers leave a configuration beside the checkpoints, so the weights decide."""
    patterns = ("model*.safetensors", "pytorch_model*.bin", "adapter_model.*")
    return any(any(folder.glob(pattern)) for pattern in patterns)


def checkpoints_in(folder: Path, pattern: str | None = None) -> list[str]:
    """The subfolders that match, or else the `checkpoint-N`, in the order of their steps."""
    names = [
        path.name
        for path in folder.iterdir()
        if path.is_dir()
        and (fnmatchcase(path.name, pattern) if pattern else CHECKPOINT.fullmatch(path.name))
    ]
    return sorted(names, key=lambda name: (read_step(name) is None, read_step(name) or 0, name))
