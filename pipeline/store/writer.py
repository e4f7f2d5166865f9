"""Changing a model's files so that a crash at any moment loses and duplicates nothing."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from ..messages import counted, notice
from ..names import encode
from .catalog import damage
from .files import flush, locked, remove_file
from .layout import EMBEDDINGS, SET_ASIDE, STAGING, partition_folder, record_path
from .records import ModelRecord, Part, model_files, read_model, write_model

Addition = tuple[int, str, pl.DataFrame]  # layer, task, rows

_WRITERS = 3


@contextmanager
def writing_model(root: Path, name: str) -> Iterator[ModelRecord | None]:
    """Become the model's only writer, and finish what a dead one left. Gives its record."""
    with locked(root, f"model {name.lower()}"):
        record = read_model(record_path(root, name))
        if record and (record.adding or record.removing):
            _apply_journal(root, record)
        shutil.rmtree(_staging(root, name), ignore_errors=True)
        yield record


def commit(
    root: Path, record: ModelRecord, add: Iterable[Addition] = (), remove: Sequence[Part] = ()
) -> None:
    """Swap files as one change. Call it inside `writing_model`.

    New files are staged, then the record takes the old ones out of the views and journals the
    rest. From there the change completes, in this process or the next.
    """
    try:
        staged = _stage(root, record, add)
    except BaseException:
        shutil.rmtree(_staging(root, record.name), ignore_errors=True)  # the disk may be full
        raise
    if staged:
        flush(_staging(root, record.name))
        record.next_part += 1
    record.adding = staged
    record.removing = [part.path for part in remove]
    removed = set(record.removing)
    record.parts = [part for part in record.parts if part.path not in removed]
    write_model(root, record)
    if record.adding or record.removing:
        _apply_journal(root, record)


def _stage(root: Path, record: ModelRecord, add: Iterable[Addition]) -> list[Part]:
    """Write several files at once: compressing and flushing leave Python free."""
    from .parts import write_part  # loads Arrow, which a run with nothing to do does without

    writes: list[Future[Part]] = []
    with ThreadPoolExecutor(_WRITERS) as pool:
        for index, (layer, task, rows) in enumerate(add):
            if index >= _WRITERS:
                writes[index - _WRITERS].result()  # or all rows would queue up in memory
            folder = partition_folder(model=record.name, layer=layer, task=task)
            path = f"{folder}/part-{record.next_part:05d}.parquet"
            target = _staging(root, record.name) / str(index)
            writes.append(pool.submit(write_part, target, rows, path=path, layer=layer, task=task))
    return [write.result() for write in writes]


def _apply_journal(root: Path, record: ModelRecord) -> None:
    # Deleting first means that a plain reader may miss rows, but never meets one twice.
    for path in record.removing:
        remove_file(root, root / path)
    for index, part in enumerate(record.adding):
        staged, target = _staging(root, record.name) / str(index), root / part.path
        if staged.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            staged.replace(target)
            flush(target.parent)
        # A copy made without the staging folder lacks the file, which is then computed again.
        if damage(root, part, thorough=False) != "missing":
            record.parts.append(part)
    record.adding, record.removing = [], []
    write_model(root, record)
    shutil.rmtree(_staging(root, record.name), ignore_errors=True)


def _staging(root: Path, name: str) -> Path:
    return root / STAGING / f"model={encode(name)}"


def foreign_files(root: Path, folder: str, records: Iterable[ModelRecord]) -> list[str]:
    """The files under `folder` that none of the records accounts for."""
    known = {
        path
        for record in records
        for path in [part.path for part in record.parts + record.adding] + record.removing
    }
    found = (p.relative_to(root).as_posix() for p in (root / folder).rglob("*") if p.is_file())
    return sorted(path for path in found if path not in known)


def set_aside(root: Path, paths: Sequence[str]) -> None:
    """Move foreign files out of readers' way. They may be somebody's only copy."""
    if not paths:
        return
    folder = root / SET_ASIDE / uuid.uuid4().hex[:8]
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).replace(folder / path)
        remove_file(root, root / path)
    notice(f"Moved {counted(len(paths), 'foreign file')} to {folder}.")


def stray_files(root: Path) -> list[str]:
    """The files under embeddings/ that lie in no recorded model's folder."""
    files = foreign_files(root, EMBEDDINGS, [])  # first, as a writer records before it adds files
    folders = tuple(f"{EMBEDDINGS}/model={path.stem}/" for path in model_files(root))
    return [path for path in files if not path.startswith(folders)]
