"""Changing a model's files so that a crash at any moment loses and duplicates nothing."""

import shutil
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from ..messages import counted, notice
from ..names import encode
from .catalog import damage
from .datasets import DATASETS, EMBEDDINGS, Unit
from .files import flush, is_litter, locked, remove_file
from .layout import SET_ASIDE, STAGING, model_folders, record_path, unit_folder
from .records import RULES, ModelRecord, Part, read_model, read_models, write_model

_WRITERS = 3


class Addition(NamedTuple):
    unit: Unit
    rows: pl.DataFrame
    inputs: str = ""  # the fingerprint that the unit was planned with; vectors need none
    rules: int = RULES  # rows that are copied keep their own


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
        record.next_part += max(Counter(Path(part.path).parent for part in staged).values())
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
    taken: Counter[str] = Counter()
    with ThreadPoolExecutor(_WRITERS) as pool:
        for index, addition in enumerate(add):
            if index >= _WRITERS:
                writes[index - _WRITERS].result()  # or all rows would queue up in memory
            folder = unit_folder(record.name, addition.unit)
            path = f"{folder}/part-{record.next_part + taken[folder]:05d}.parquet"
            taken[folder] += 1
            target = _staging(root, record.name) / str(index)
            writes.append(pool.submit(write_part, target, *addition, path=path))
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


def datasets_in_use(records: Iterable[ModelRecord]) -> list[str]:
    """Format 1 left the other datasets' names free for users' own folders."""
    used = {EMBEDDINGS, *(p.dataset for record in records for p in record.parts + record.wanted)}
    return [dataset for dataset in DATASETS if dataset in used]


def foreign_files(root: Path, folders: Iterable[str], records: Iterable[ModelRecord]) -> list[str]:
    """The files under `folders` that none of the records accounts for."""
    known = {
        path
        for record in records
        for path in [part.path for part in record.parts + record.adding] + record.removing
    }
    paths = (path for folder in folders for path in (root / folder).rglob("*"))
    found = (p.relative_to(root).as_posix() for p in paths if p.is_file() and not is_litter(p))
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
    """The files of the datasets that lie in no recorded model's folder."""
    # Listed before the models are, as a writer records before it adds files.
    files = foreign_files(root, datasets_in_use(read_models(root).records), [])
    models = read_models(root)
    names = [record.name for record in models.records] + [unquote(p.stem) for p in models.damaged]
    folders = tuple(folder for name in names for folder in model_folders(name))
    return [path for path in files if not path.startswith(folders)]
