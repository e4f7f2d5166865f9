"""Building an export and packing it into a .zip, and unpacking one that anybody may have made."""

import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from filelock import FileLock

from ..messages import InputError, refuse_if_any, size_text
from ..store.layout import STUDY_FILE
from ..tabular.sizes import unpacked_size

EXPORT = "export"
_SCRATCH, _LOCK = ".numgeom-", "lock"


def pack(folder: Path, archive: Path) -> None:
    with ZipFile(archive, "w", strict_timestamps=False) as target:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            method = ZIP_STORED if path.suffix == ".parquet" else ZIP_DEFLATED  # compressed already
            target.write(path, path.relative_to(folder).as_posix(), method)


def unpack(archive: Path, folder: Path) -> Path:
    """Unpack into an empty folder, and give the export's place in it."""
    try:
        with ZipFile(archive) as source:
            unsafe = [
                member.filename
                for member in source.infolist()
                if stat.S_ISLNK(member.external_attr >> 16) or _escapes(member.filename)
            ]
            refuse_if_any(
                f"{archive} holds links, or paths that lead out of its folder:",
                unsafe,
                "`numgeom export` writes no such thing. Ask for a new export.",
            )
            size = unpacked_size(archive, source)
            # A folder that was zipped by hand lies one level down.
            paths = (PurePosixPath(name) for name in source.namelist())
            found = [path for path in paths if path.name == STUDY_FILE and len(path.parts) <= 2]
            if len(found) != 1:
                raise InputError(
                    f"{archive} does not hold one numgeom export: look for its {STUDY_FILE}."
                )
            if size > shutil.disk_usage(folder).free:
                raise InputError(
                    f"{archive} unpacks to {size_text(size)}, more than is free in "
                    f"{folder.parent}. "
                    "Set TMPDIR to a larger disk."
                )
            source.extractall(folder)
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive} is damaged ({error}). Copy it again.") from None
    return folder / found[0].parent


def _escapes(name: str) -> bool:
    path = PurePosixPath(name.replace("\\", "/"))
    return path.is_absolute() or ".." in path.parts or ":" in name


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder to build `EXPORT` in. Those that killed exports left are removed first."""
    for folder in parent.glob(f"{_SCRATCH}*"):
        # `EXPORT` is made only under the lock, which a live export still holds.
        with suppress(OSError):
            names = {path.name for path in folder.iterdir()}
            if EXPORT in names and names <= {EXPORT, f"{EXPORT}.zip", _LOCK}:
                with FileLock(folder / _LOCK, timeout=0):
                    pass
                shutil.rmtree(folder)
    with (
        tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent) as name,
        FileLock(Path(name, _LOCK)),
    ):
        yield Path(name)
