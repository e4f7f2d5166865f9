"""Refusing a file that is past a limit, before the time and memory to read it are spent."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

from ..limits import MAX_COMPRESSION, MAX_STIMULI, MAX_TABLE_BYTES
from ..messages import InputError, size_text

MAX_UNPACKED = 5 * MAX_TABLE_BYTES  # XML takes about five times the room of its cells


def check_size(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if (size := path.stat().st_size) > MAX_TABLE_BYTES:
        raise InputError(
            f"{path} is {size_text(size)}, past the limit of {size_text(MAX_TABLE_BYTES)} "
            "for a table. Split it."
        )


def count_up(rows: Iterable[object]) -> int:
    """Count the rows, but stop once they are past the limit, even if one is a header."""
    return sum(1 for _ in islice(rows, MAX_STIMULI + 2))


def check_rows(path: Path, rows: int) -> None:
    if rows > MAX_STIMULI:
        raise InputError(f"{path} has more rows than the limit of {MAX_STIMULI:,}. Split it.")


def check_unpacked(path: Path, size: int) -> None:
    if size > MAX_UNPACKED:
        raise InputError(
            f"{path} unpacks to {size_text(size)}, past the limit of {size_text(MAX_UNPACKED)} "
            "for a table. Split it."
        )


def unpacked_size(path: Path, archive: ZipFile) -> int:
    """Refuses an archive that swells far more than vectors or sentences can."""
    size = sum(member.file_size for member in archive.infolist())
    if size > max(MAX_TABLE_BYTES // 4, MAX_COMPRESSION * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to {size_text(size)}, past the limit of {MAX_COMPRESSION} times its "
            "own size. Check that it is the right file; if it is, save it without compression."
        )
    return size
