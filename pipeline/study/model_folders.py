"""What a saved model's folder holds, and whether all of it has been written."""

import json
import re
import zipfile
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path
from typing import Any

from ..messages import InputError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")  # in order of preference
ADAPTER_FILES = ("adapter_model.safetensors", "adapter_model.bin")
ADAPTER_CONFIG = "adapter_config.json"
CHAT_TEMPLATES = ("chat_template.jinja", "additional_chat_templates/*.jinja")
WEIGHTS = re.compile(r"model.*\.safetensors|pytorch_model.*\.bin|adapter_model\..*")
_TOKENIZER = re.compile(r"tokenizer\.json|vocab.*|.*\.(model|spm|tiktoken)")
_DECISIVE = re.compile(
    r"config\.json|tokenizer.*|vocab.*|merges\.txt|(special_tokens_map|added_tokens)\.json"
    r"|.*\.(model|spm|tiktoken|py)"
)
_MOST_SEARCHED = 500  # folders


def shard_names(folder: Path, exists: Callable[[str], bool], kinds: Collection[str]) -> list[str]:
    """The files that hold the weights; none unless all of them exist."""
    for name in kinds:
        names = [name]
        if not exists(name) and (index := folder / f"{name}.index.json").is_file():
            names = sorted(set(read_index(index).values()))
        if names and all(map(exists, names)):
            return names
    return []


def read_index(index: Path) -> dict[str, str]:
    """The shard of each tensor."""
    try:
        return dict(json.loads(index.read_bytes())["weight_map"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{index} is damaged ({error}). Fetch the model again.") from None


def read_header(file: Path) -> tuple[dict[str, Any], int]:
    """The tensors of a safetensors file, and the place from which their offsets count."""
    try:
        with file.open("rb") as stream:
            size = int.from_bytes(stream.read(8), "little")
            header = dict(json.loads(stream.read(min(size, 100_000_000))))
        header.pop("__metadata__", None)
        end = max((entry["data_offsets"][1] for entry in header.values()), default=0)
        if 8 + size + end > file.stat().st_size:
            raise ValueError("it is cut short")
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{file} is damaged ({error}). Fetch the model again.") from None
    return header, 8 + size


def weight_files(folder: Path, kinds: Collection[str] = WEIGHT_FILES) -> list[Path]:
    names = shard_names(folder, lambda name: (folder / name).is_file(), kinds)
    return [folder / name for name in names]


def has_tokenizer(folder: Path) -> bool:
    return any(_TOKENIZER.fullmatch(path.name) for path in folder.iterdir())


def small_files(folder: Path, chat: bool = False) -> list[Path]:
    """The configuration, the tokenizer and any code; and the chat templates, if they are used."""
    files = [p for p in folder.iterdir() if _DECISIVE.fullmatch(p.name) and p.is_file()]
    return sorted(files + [p for pattern in CHAT_TEMPLATES * chat for p in folder.glob(pattern)])


def holds_model(folder: Path) -> bool:
    """Some trainers leave a configuration beside the checkpoints, so the weights decide."""
    return any(WEIGHTS.fullmatch(path.name) for path in folder.glob("*"))


def models_below(folder: Path) -> list[str]:
    """The folders with weights that lie nearest below this one, up to three levels down."""
    level = [folder]
    for _ in range(3):
        inner = (path for parent in level for path in parent.glob("[!.]*/"))
        level = sorted(islice(inner, _MOST_SEARCHED))
        if found := [path.relative_to(folder).as_posix() for path in level if holds_model(path)]:
            return found
    return []


def why_unfinished(folder: Path, whole: set[tuple[str, int]]) -> str | None:
    """What shows that the saving of this model is under way, or was cut off.

    `whole` gathers the names and sizes of small files that were found whole, so that a run's
    tokenizer is read once, and not for each checkpoint.
    """
    is_adapter = any(folder.glob("adapter_model*"))
    config, kinds = (ADAPTER_CONFIG, ADAPTER_FILES) if is_adapter else ("config.json", WEIGHT_FILES)
    if not holds_model(folder):
        return "it has no weights"
    if not (folder / config).is_file():
        return f"it has no {config}"
    try:
        if not (weights := weight_files(folder, kinds)):
            return "it lacks a shard of its weights, or their index"
        cut = [file for file in weights if not _is_whole(file)]
        for file in (folder / config, *small_files(folder)):
            if (key := (file.name, file.stat().st_size)) in whole or _is_whole(file):
                whole.add(key)
            else:
                cut.append(file)
    except InputError:
        return "the index of its weights is cut short"
    except FileNotFoundError:
        return "its files are being removed"
    except OSError:  # such as a lack of permission, which loading it will report
        return None
    return f"its {cut[0].name} is cut short" if cut else None


def _is_whole(file: Path) -> bool:
    """As far as the file's own format shows."""
    try:
        if file.suffix == ".json":
            json.loads(file.read_bytes())
        elif file.suffix == ".safetensors":
            read_header(file)
        elif file.suffix == ".bin":  # a zip archive, which ends in its directory, or an old pickle
            with file.open("rb") as stream:
                return stream.read(1) == b"\x80" or zipfile.is_zipfile(stream)
    except ValueError:
        return False
    return True
