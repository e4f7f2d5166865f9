"""Recognising the models that release 0.1.0 read wrongly, from their files or from their rows.

Its records name no architecture, and a folder only by its last part.
"""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from ..messages import InputError
from .datasets import EMBEDDINGS
from .model_files import ADAPTER_CONFIG, content_of, small_files, stamp_of, weight_files
from .records import FOLDER_PREFIX, MISREADINGS, ModelRecord

MEND = "repeat the `numgeom extract` that made it, with --replace"
# Their `hidden_states` begin after the first block.
_SHIFTED = re.compile(r"(falcon_)?mamba|rwkv\d*")
_DROPOUT = re.compile(rb'"dropout"\s*:\s*([0-9]\.[0-9]+(?:e-[0-9]+)?|[0-9]e-[0-9]+)')


def correction_for(folder: Path) -> str | None:
    """A key of MISREADINGS, if 0.1.0 misread the model that has these files."""
    config = {}
    with suppress(OSError, ValueError, TypeError):  # reading the model says what is wrong with it
        config = dict(json.loads((folder / "config.json").read_bytes()))
    if (folder / ADAPTER_CONFIG).is_file() or ("auto_map" not in config and _holds_lora(folder)):
        return "adapter"
    if _SHIFTED.fullmatch(str(config.get("model_type"))):
        return "layers"
    tokenizer = folder / "tokenizer.json"
    dropout = tokenizer.is_file() and _DROPOUT.search(tokenizer.read_bytes())
    return "tokens" if dropout and float(dropout[1]) else None


def _holds_lora(folder: Path) -> bool:
    for file in weight_files(folder, ["model.safetensors"])[:2]:
        with file.open("rb") as stream:
            header = stream.read(min(int.from_bytes(stream.read(8), "little"), 10_000_000))
        if re.search(rb"\.lora_[AB]\b", header):
            return True
    return False


def misreading(root: Path, record: ModelRecord) -> str | None:
    """What is wrong with the stored rows, as a clause."""
    if record.model_type or not (record.identity.weights and record.parts):
        return None
    for folder in _own_folder(root, record):
        kind = correction_for(folder)
        unaffected = kind == "adapter" and record.identity.twin_seed is not None
        return None if unaffected else MISREADINGS.get(kind or "")
    if (shifted := _ends_twice(root, record)) is not None:
        return MISREADINGS["layers"] if shifted else None
    if re.search(r"mamba(?!2)|rwkv", record.source, re.IGNORECASE):
        return f"{MISREADINGS['layers']} (if it is the architecture that its name suggests)"
    return None


def cached_snapshot(source: str, commit: str) -> Path | None:
    """Where the Hub's cache holds that commit's configuration, if it does."""
    from huggingface_hub import constants

    if not (re.fullmatch(r"[\w./-]+", source) and re.fullmatch(r"[0-9a-f]+", commit)):
        return None
    folder = Path(constants.HF_HUB_CACHE, f"models--{source.replace('/', '--')}/snapshots", commit)
    there = any((folder / name).is_file() for name in ("config.json", ADAPTER_CONFIG))
    return folder if there else None


def _own_folder(root: Path, record: ModelRecord) -> Iterator[Path]:
    """In the Hub's cache, or near the warehouse or the working folder."""
    weights = record.identity.weights or ""
    if not weights.startswith(FOLDER_PREFIX):
        yield from filter(None, [cached_snapshot(record.source, weights)])
    elif re.fullmatch(r"[^/\\:]+", record.source):
        name = glob.escape(record.source)
        for near in dict.fromkeys([Path.cwd(), *root.parents[:2]]):
            with suppress(OSError, InputError):
                for folder in (*near.glob(f"{name}/"), *near.glob(f"*/{name}/")):
                    files = weight_files(folder) + small_files(folder)
                    if stamp_of(files) == record.folder_stamp or (
                        correction_for(folder) and content_of(files) == weights
                    ):
                        yield folder


def _ends_twice(root: Path, record: ModelRecord) -> bool | None:
    """Whether the last layer is just the norm of the one before it. None if the rows cannot say."""
    layers = []
    for layer in ((record.n_layers or 0) - 1, record.n_layers):
        parts = [part for part in record.parts_of(EMBEDDINGS) if part.layer == layer]
        try:
            rows = pl.read_parquet(root / parts[0].path, glob=False, hive_partitioning=False)
            layers.append(rows.filter(pl.col("tokens").list.len() == 1)["stimulus_id", "vector"])
        except (IndexError, OSError, pl.exceptions.PolarsError):  # `verify` reports damage
            return None
    pairs = layers[0].join(layers[1], on="stimulus_id").unique("vector").head(50)
    if pairs.height < 3 or record.identity.dtype != "float32":
        return None
    before, last = (np.array(pairs[name].to_list()) for name in ("vector", "vector_right"))
    for states in (before, before - before.mean(1, keepdims=True)):  # RMS norm, layer norm
        normed = states / np.sqrt((states**2).mean(1, keepdims=True) + 1e-5)
        x, y = normed - normed.mean(0), last - last.mean(0)
        gains = (x * y).sum(0) / (x * x).sum(0).clip(1e-30)
        if np.linalg.norm(y - gains * x) < 1e-4 * np.linalg.norm(y):
            return True
    return False
