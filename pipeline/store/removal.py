"""Deleting models from a warehouse."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from ..messages import counted, refuse_if_any, series, size_text, suggest
from .catalog import read_catalog, require_three_keys
from .datasets import DATASETS
from .files import locked, remove_file
from .layout import PART_FILES, model_folders, record_path
from .records import ModelRecord, read_study, write_study
from .writer import commit, foreign_files, set_aside, writing_model


def what_goes(root: Path, names: Sequence[str]) -> list[str]:
    """A line for each model. Refuses a name that the warehouse does not know."""
    catalog = read_catalog(root)
    require_three_keys(root, catalog.study)
    lines = {
        **dict.fromkeys(catalog.not_started, "only its name, as nothing is stored"),
        **{unquote(path.stem): "its damaged record, and its files" for path in catalog.unreadable},
        **{model.record.name: _holdings(model.record) for model in catalog.models},
    }
    unknown = [name for name in names if name not in lines]
    faults = [f"'{n}'. {suggest(n, lines) if lines else 'It holds none.'}" for n in unknown]
    refuse_if_any(f"{root} holds no such model:", faults, "Nothing was removed.")
    return [f"{name}: {lines[name]}" for name in names]


def _holdings(record: ModelRecord) -> str:
    held = [
        f"{counted(sum(part.rows for part in parts), 'row')} of {dataset}"
        for dataset in DATASETS
        if (parts := record.parts_of(dataset))
    ]
    return f"{series(held) or 'its record'} ({size_text(sum(p.size for p in record.parts))})"


def remove_model(root: Path, name: str) -> None:
    """The rows leave the views in one step. The record goes last, so that this can be repeated."""
    with writing_model(root, name) as record:
        folders = model_folders(name)
        foreign = foreign_files(root, folders, [record] if record else [])
        # A damaged record cannot say which files are the model's, but their names can.
        set_aside(root, [path for path in foreign if record or not Path(path).match(PART_FILES)])
        if record:
            record.wanted = sorted({*record.wanted, *(p.unit for p in record.parts if p.question)})
            commit(root, record, remove=record.parts)
        for folder in filter(Path.exists, (root / folder for folder in folders)):
            shutil.rmtree(folder)
            remove_file(root, folder)
        with locked(root, "study"):
            if (study := read_study(root)) and name in study.models:
                write_study(root, replace(study, models=[m for m in study.models if m != name]))
        record_path(root, name).unlink(missing_ok=True)
