"""The fingerprint of the files that decide a model's vectors."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from .files import checksum, fingerprint
from .records import FOLDER_PREFIX


def stamp_of(files: Collection[Path]) -> str:
    """Changes whenever a file may have, and reads none of them."""
    stats = {file.name: file.stat() for file in files}
    return fingerprint({n: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for n, s in stats.items()})


def content_of(files: Collection[Path]) -> str:
    return _content_of(tuple(files), stamp_of(files))


@lru_cache(maxsize=8)  # a run's adapters all have one base
def _content_of(files: tuple[Path, ...], _stamp: str) -> str:
    return FOLDER_PREFIX + fingerprint({file.name: checksum(file) for file in files})
