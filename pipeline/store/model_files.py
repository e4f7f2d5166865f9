"""The files of a model's folder that decide its vectors, and their fingerprint."""

import json
import re
from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path

from ..messages import InputError
from .files import checksum, fingerprint
from .records import FOLDER_PREFIX

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")  # in order of preference
ADAPTER_FILES = ("adapter_model.safetensors", "adapter_model.bin")
ADAPTER_CONFIG = "adapter_config.json"
_TOKENIZER = re.compile(r"tokenizer\.json|vocab.*|.*\.(model|spm|tiktoken)")
_DECISIVE = re.compile(
    r"config\.json|tokenizer.*|vocab.*|merges\.txt|(special_tokens_map|added_tokens)\.json"
    r"|.*\.(model|spm|tiktoken|py)"
)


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


def weight_files(folder: Path, kinds: Collection[str] = WEIGHT_FILES) -> list[Path]:
    names = shard_names(folder, lambda name: (folder / name).is_file(), kinds)
    return [folder / name for name in names]


def has_tokenizer(folder: Path) -> bool:
    return any(_TOKENIZER.fullmatch(path.name) for path in folder.iterdir())


def small_files(folder: Path) -> list[Path]:
    """The configuration, the tokenizer and any code."""
    return sorted(p for p in folder.iterdir() if _DECISIVE.fullmatch(p.name) and p.is_file())


def stamp_of(files: Collection[Path]) -> str:
    """Changes whenever a file may have, and reads none of them."""
    stats = {file.name: file.stat() for file in files}
    return fingerprint({n: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for n, s in stats.items()})


def content_of(files: Collection[Path]) -> str:
    return _content_of(tuple(files), stamp_of(files))


@lru_cache(maxsize=8)  # a run's adapters all have one base
def _content_of(files: tuple[Path, ...], _stamp: str) -> str:
    return FOLDER_PREFIX + fingerprint({file.name: checksum(file) for file in files})
