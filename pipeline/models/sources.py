"""Where a model's files are: a local folder, or one commit on the Hub."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..messages import InputError, first_line
from ..store.files import checksum, fingerprint
from ..store.records import ModelRecord
from ..study.models import ModelSpec

_FOLDER_PREFIX = "sha256:"
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")  # in order of preference
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.tiktoken", "*.codes"]
# Besides the weights, what decides the vectors of a local folder.
_DECISIVE = re.compile(
    r"config\.json|tokenizer.*|vocab.*|merges\.txt|(special_tokens_map|added_tokens)\.json"
    r"|.*\.(model|spm|tiktoken|py)"
)


def weight_files(folder: Path) -> list[Path]:
    """The checkpoint's shards; none unless all of them are there."""
    for name in _WEIGHT_FILES:
        files = [folder / name]
        index = folder / f"{name}.index.json"
        if index.is_file() and not files[0].is_file():
            try:
                shards = json.loads(index.read_bytes())["weight_map"].values()
            except (ValueError, KeyError) as error:
                raise InputError(f"{index} is damaged ({error}). Fetch the model again.") from None
            files = [folder / shard for shard in sorted(set(shards))]
        if all(file.is_file() for file in files):
            return files
    return []


def resolve_weights(spec: ModelSpec, stored: Sequence[ModelRecord]) -> tuple[str, str | None]:
    """The commit or fingerprint of the weights, and a local folder's stamp.

    What the warehouse knows is reused: it keeps added rows on the stored commit when a branch
    moves on, and it spares the network.
    """
    known = sorted(stored, key=lambda record: record.name != spec.name)
    if spec.folder:
        weights = weight_files(spec.folder)
        if not weights:
            raise InputError(
                f"{spec.folder} lacks model.safetensors, pytorch_model.bin or one of their shards. "
                "Name the folder that `save_pretrained` wrote."
            )
        files = weights + sorted(p for p in spec.folder.iterdir() if _DECISIVE.fullmatch(p.name))
        stats = {file.name: file.stat() for file in files if file.is_file()}
        stamp = fingerprint(
            {n: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for n, s in stats.items()}
        )
        for record in known:
            if record.folder_stamp == stamp and record.identity.weights:
                return record.identity.weights, stamp
        return _FOLDER_PREFIX + fingerprint({n: checksum(spec.folder / n) for n in stats}), stamp
    for record in known:
        commit = record.identity.weights
        same = (record.source, record.requested_revision) == (spec.source, spec.revision)
        if same and commit and not commit.startswith(_FOLDER_PREFIX):
            return commit, None
    from huggingface_hub import resolve_revision

    with _hub_errors(spec):
        return str(resolve_revision(spec.source, revision=spec.revision).resolved), None


def fetch_small_files(spec: ModelSpec, commit: str) -> Path:
    """A folder with the configuration and the tokenizer. No weights are downloaded."""
    code = ["*.py"] if spec.settings.trust_remote_code else []
    return spec.folder or _download(spec, commit, _SMALL_FILES + code)


def pending_download(spec: ModelSpec, commit: str, folder: Path) -> dict[str, int]:
    """The weight files that are not on this machine yet, with their sizes."""
    if spec.folder or spec.twin_seed is not None or weight_files(folder):
        return {}
    from huggingface_hub import HfApi

    with _hub_errors(spec):
        listing = HfApi().list_repo_tree(spec.source, revision=commit)
        sizes = {entry.path: getattr(entry, "size", 0) for entry in listing}
    for name in _WEIGHT_FILES:
        stem, suffix = name.split(".")
        if shards := [file for file in sizes if re.fullmatch(rf"{stem}(-.*)?\.{suffix}", file)]:
            return {shard: sizes[shard] for shard in shards if not (folder / shard).is_file()}
    raise InputError(f"{spec.source} has no weights in safetensors or PyTorch format.")


def fetch_weights(spec: ModelSpec, commit: str, folder: Path) -> None:
    if missing := pending_download(spec, commit, folder):
        _download(spec, commit, list(missing), show_progress=True)


def _download(spec: ModelSpec, commit: str, files: list[str], show_progress: bool = False) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    hide = not show_progress and not are_progress_bars_disabled()
    if hide:
        disable_progress_bars()
    try:
        with _hub_errors(spec):
            folder = snapshot_download(
                spec.source, revision=commit, allow_patterns=files, ignore_patterns=["*/*"]
            )
    finally:
        if hide:
            enable_progress_bars()
    return Path(folder)


@contextmanager
def _hub_errors(spec: ModelSpec) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the library's errors share no narrower base
        at = f" at revision {spec.revision}" if spec.revision else ""
        raise InputError(
            f"Model {spec.source}{at} is not a folder here, and cannot be fetched from the Hub "
            f"({first_line(error)}). Check the name and the connection; "
            "a gated model needs `hf auth login`."
        ) from None
