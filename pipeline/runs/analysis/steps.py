"""Steps whose results are kept under a hash of all that they depend on."""

import hashlib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import ThreadpoolController

from ...progress import progress
from ...store.layout import CACHE
from ..executor import Arguments, workers

_MOST_PROCESSES = 8  # each holds a layer in memory
_LEAST_WEIGHT_FOR_PROCESSES = 4  # less is done before they have started


class Cache:
    """Files of bytes that check themselves. A missing or damaged one is simply computed again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / CACHE
        self._used: set[str] = set()

    def get(self, key: str) -> bytes | None:
        self._used.add(key)
        try:
            content = (self.folder / key).read_bytes()
        except FileNotFoundError:
            return None
        return content[32:] if content[:32] == _seal(key, content[32:]) else None

    def __getitem__(self, key: str) -> bytes:
        if (content := self.get(key)) is None:
            raise FileNotFoundError(f"{self.folder} was cleared while it was in use")
        return content

    def frame(self, key: str) -> pl.DataFrame:
        return pl.read_ipc(self[key])

    def put(self, key: str, content: bytes) -> None:
        self.folder.mkdir(exist_ok=True)
        (self.folder / key).write_bytes(_seal(key, content) + content)

    def drop_unused(self) -> None:
        for file in self.folder.glob("*"):
            if file.name not in self._used and re.fullmatch("[0-9a-f]{64}", file.name):
                file.unlink(missing_ok=True)


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def frame_bytes(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc(None, compression="lz4").getvalue()


@dataclass(frozen=True)
class Step:
    """Work that gives several results at once, such as the metrics of one layer."""

    parts: dict[str, Any]  # each result's key, and what `job` needs to know of it
    # For the parts that are missing: a function that gives bytes or an exception for each, and
    # then its arguments.
    job: Callable[[list[Any]], Arguments]
    weight: float  # of all parts, to share work out: a layer of the default study has about 1

    def only(self, keys: Sequence[str]) -> "Step":
        parts = {key: self.parts[key] for key in keys}
        return Step(parts, self.job, self.weight * len(keys) / len(self.parts))

    def pieces(self, most_weight: float) -> list["Step"]:
        """For several workers. Neighbours stay together, as they may share their work."""
        keys = list(self.parts)
        size = math.ceil(len(keys) / max(1, math.ceil(self.weight / most_weight)))
        return [self.only(keys[start : start + size]) for start in range(0, len(keys), size)]


@dataclass(frozen=True)
class Worker:
    cache: Cache
    root: Path
    scheduler: str | None

    def missing(self, steps: Sequence[Step]) -> list[Step]:
        """The steps that are left to do, each cut to the parts that the cache lacks."""
        left, seen = [], set()
        for step in steps:
            keys = [key for key in step.parts if key not in seen and self.cache.get(key) is None]
            seen.update(keys)
            if keys:
                left.append(step.only(keys))
        return left

    def processes(self, steps: Sequence[Step]) -> int:
        if sum(step.weight for step in steps) < _LEAST_WEIGHT_FOR_PROCESSES:
            return 1
        import joblib

        return min(joblib.cpu_count(), _MOST_PROCESSES, sum(len(step.parts) for step in steps))

    def complete(self, title: str, steps: Sequence[Step]) -> dict[str, Exception]:
        """Put every result in the cache as it comes. Gives the errors of those that failed."""
        errors: dict[str, Exception] = {}
        if not (steps := self.missing(steps)):
            return errors
        done, total, processes = 0.0, sum(step.weight for step in steps), self.processes(steps)
        if processes > 1:
            most = max(total / processes / 2, _LEAST_WEIGHT_FOR_PROCESSES)
            steps = [piece for step in steps for piece in step.pieces(most)]
        # The longest first, so that none is left to run alone at the end.
        steps = sorted(steps, key=lambda step: -step.weight)
        jobs = (step.job(list(step.parts.values())) for step in steps)
        with workers(self.scheduler, self.root, processes) as run, progress(title) as report:
            for index, outcome in run(_call, jobs):
                keys = steps[index].parts
                results = [outcome] * len(keys) if isinstance(outcome, Exception) else outcome
                for key, result in zip(keys, results, strict=True):
                    if isinstance(result, Exception):
                        errors[key] = result
                    else:
                        self.cache.put(key, result)
                done += steps[index].weight
                report(done / total)
        return errors


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes longer than a small step does."""
    return ThreadpoolController()


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    # The matrices are small, so steps side by side beat threads within one product.
    with _libraries().limit(limits=1):
        return function(*arguments)
