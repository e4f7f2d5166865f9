"""Durable writes, checksums and locks."""

import errno
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..messages import notice
from ..names import encode
from .layout import LOCKS


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path`, whole, if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.tmp")  # what a crash leaves, the next write takes
    try:
        yield temporary
        flush(temporary)
        temporary.replace(path)
        flush(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Make a file's bytes, or a folder's names, survive a power cut."""
    if path.is_dir() and os.name == "nt":  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_litter(path: Path) -> bool:
    """What file browsers leave in any folder that they show."""
    return path.name.lower() in (".ds_store", "thumbs.db", "desktop.ini") or path.name[:2] == "._"


def is_lfs_pointer(path: Path) -> bool:
    """What a clone holds in the place of a large file that it has not fetched."""
    small = path.is_file() and path.stat().st_size < 1024
    return small and path.read_bytes().startswith(b"version https://git-lfs")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write a record with a checksum of its own content."""
    text = json.dumps({**content, "checksum": fingerprint(content)}, indent=1)
    with replacing(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any] | None:
    """A record as `write_json` wrote it; None if it is missing, broken or altered."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError, RecursionError):
        return None
    if not isinstance(content, dict):
        return None
    stated = content.pop("checksum", None)
    return content if stated == fingerprint(content) else None


@contextmanager
def locked(root: Path, name: str) -> Iterator[None]:
    """Wait for a lock of the operating system, which ends with the process that holds it."""
    from filelock import FileLock, Timeout  # readers never lock, and start faster without it

    (root / LOCKS).mkdir(parents=True, exist_ok=True)
    lock = FileLock(root / LOCKS / f"{encode(name)}.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        notice(f"Waiting for another process that is writing the {name} of {root}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def remove_file(root: Path, path: Path) -> None:
    """Delete a file, and the folders under `root` that this empties."""
    path.unlink(missing_ok=True)
    for folder in path.parents:
        if folder == root or (folder.is_dir() and any(folder.iterdir())):
            return
        try:
            folder.rmdir()
        except OSError:  # gone already, or another model's writer is using it
            return
