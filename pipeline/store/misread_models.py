"""The models that release 0.1.0 read wrongly, as their files show."""

import json
import re
from contextlib import suppress
from pathlib import Path

from ..study.model_folders import ADAPTER_CONFIG, weight_files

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


def cached_snapshot(source: str, commit: str) -> Path | None:
    """Where the Hub's cache holds that commit's configuration, if it does."""
    from huggingface_hub import constants

    if not (re.fullmatch(r"[\w./-]+", source) and re.fullmatch(r"[0-9a-f]+", commit)):
        return None
    folder = Path(constants.HF_HUB_CACHE, f"models--{source.replace('/', '--')}/snapshots", commit)
    there = any((folder / name).is_file() for name in ("config.json", ADAPTER_CONFIG))
    return folder if there else None
