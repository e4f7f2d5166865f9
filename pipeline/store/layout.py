"""Where things lie in a warehouse folder."""

import re
from os import PathLike
from pathlib import Path

from ..messages import InputError, bullets, number_text
from ..names import encode
from .datasets import DATASETS, EMBEDDINGS, Dataset, Unit

FORMAT_VERSION = 3

HOME = Path("warehouse")  # in the working folder
STUDY_FILE = "study.json"
STIMULI_FILE = "stimuli.parquet"
MODELS = "models"
METRICS = "metrics"
OWN_NAMES = (STUDY_FILE, STIMULI_FILE, *DATASETS, MODELS, METRICS)
PART_FILES = "part-?????.parquet"  # a pattern that no litter or conflicted copy matches
# Nothing but finished Parquet files may lie in a dataset's folder, or plain readers fail.
STAGING = ".staging"
LOCKS = ".locks"
SET_ASIDE = "set-aside"
CACHE = ".numgeom-cache"

PARTITION_KEYS = DATASETS[EMBEDDINGS].partition_by
ALL_KEYS = (*PARTITION_KEYS, "format", "number")


def partition_folder(dataset: str, **keys: str | int | float) -> str:
    """The folder of these keys' values, relative to the warehouse."""
    folders = [
        f"{key}={encode(number_text(value) if isinstance(value, float) else str(value))}"
        for key, value in keys.items()
    ]
    return "/".join([dataset, *folders])


def unit_folder(model: str, unit: Unit, **more: str | float) -> str:
    keys = {key: getattr(unit, key) for key in DATASETS[unit.dataset].partition_by[1:]}
    return partition_folder(unit.dataset, model=model, **keys, **more)


def model_folders(model: str) -> tuple[str, ...]:
    return tuple(partition_folder(dataset, model=model) + "/" for dataset in DATASETS)


def record_path(root: Path, model: str) -> Path:
    return root / MODELS / f"{encode(model)}.json"


def locate(folder: str | PathLike[str]) -> Path:
    """The absolute path of a warehouse, unless Hive readers would take it for data."""
    root = Path(folder).expanduser().resolve()
    if root.is_file():
        remedy = "Unzip it, or run `numgeom import` on it" if root.suffix == ".zip" else "Name one"
        raise InputError(f"{folder} is a file, and a warehouse is a folder. {remedy}.")
    for dataset in DATASETS.values():
        if dataset.name == EMBEDDINGS or (root / dataset.name).exists():
            check_place(root, dataset)
    return root


def check_place(root: Path, dataset: Dataset) -> None:
    for part in root.parts:
        key, equals, _ = part.partition("=")
        if equals and key.lower() in dataset.columns:
            raise InputError(
                f"The folder '{part}' in {root} would be read as the {key} of every row. "
                "Rename it, or keep the warehouse elsewhere."
            )


def default_folder(name: str) -> Path:
    """A study's name stays one folder, whatever it holds."""
    return HOME / (name if re.fullmatch(r"\w[\w .,+()'-]*(?<![ .])", name) else encode(name))


def only_warehouse() -> Path:
    """The warehouse that a reading command means when it is given none."""
    found = sorted(path.parent for path in HOME.glob(f"*/{STUDY_FILE}"))
    if not found:
        raise InputError(
            f"There is no warehouse in {HOME.resolve()}. Run `numgeom extract` (or `make extract`) "
            "first, or name one with --warehouse."
        )
    if len(found) > 1:
        raise InputError(
            f"Choose a warehouse with --warehouse:\n{bullets([str(p) for p in found])}"
        )
    return found[0]
