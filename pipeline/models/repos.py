"""Where a model's files are: a local folder, or one commit on the Hub."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..messages import InputError, first_line
from ..store.model_files import shard_names, weight_files

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.tiktoken", "*.codes"]


class Repo(NamedTuple):
    source: str  # a name on the Hub, or an absolute folder
    revision: str | None = None  # on the Hub, as it was asked for
    version: str = ""  # the commit, or the folder's fingerprint
    stamp: str | None = None  # of a folder

    @property
    def folder(self) -> Path | None:
        return Path(self.source) if Path(self.source).is_absolute() else None

    @property
    def name(self) -> str:
        """As stored: a warehouse holds no absolute path."""
        at = f"@{self.revision}" if self.revision else ""
        return self.folder.name if self.folder else self.source + at


def find_commit(repo: Repo) -> str:
    from huggingface_hub import resolve_revision

    with hub_errors(repo):
        return str(resolve_revision(repo.source, revision=repo.revision).resolved)


def fetch_small_files(repo: Repo, *, code: bool = False) -> Path:
    """A folder with the configuration and the tokenizer. No weights are downloaded."""
    return repo.folder or download(repo, _SMALL_FILES + ["*.py"] * code)


def hub_shards(repo: Repo, folder: Path, kinds: Collection[str]) -> dict[str, int]:
    """The weight files that the Hub has, with their sizes. Their index, if any, is in `folder`."""
    from huggingface_hub import HfApi

    with hub_errors(repo):
        listing = HfApi().list_repo_tree(repo.source, revision=repo.version)
        sizes = {entry.path: getattr(entry, "size", 0) for entry in listing}
    return {name: sizes[name] for name in shard_names(folder, sizes.__contains__, kinds)}


def missing_shards(repo: Repo, folder: Path, kinds: Collection[str]) -> dict[str, int]:
    """The weight files that are not on this machine yet."""
    if repo.folder or weight_files(folder, kinds):
        return {}
    if not (shards := hub_shards(repo, folder, kinds)):
        raise InputError(f"{repo.name} has no weights in safetensors or PyTorch format.")
    return {name: size for name, size in shards.items() if not (folder / name).is_file()}


def download(repo: Repo, files: list[str], show_progress: bool = False) -> Path:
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
        with hub_errors(repo):
            folder = snapshot_download(
                repo.source, revision=repo.version, allow_patterns=files, ignore_patterns=["*/*"]
            )
    finally:
        if hide:
            enable_progress_bars()
    return Path(folder)


@contextmanager
def hub_errors(repo: Repo) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError

    try:
        yield
    except Exception as error:  # the library's errors share no narrower base
        if any(isinstance(cause, GatedRepoError) for cause in (error, error.__cause__)):
            raise InputError(
                f"Model {repo.source} is gated. Ask for access at "
                f"https://huggingface.co/{repo.source}, and once it is granted, run "
                "`hf auth login` with that account."
            ) from None
        at = f" at revision {repo.revision}" if repo.revision else ""
        raise InputError(
            f"Model {repo.source}{at} is not a folder here, and cannot be fetched from the Hub "
            f"({first_line(error)}). Check the name and the connection; "
            "a private model needs `hf auth login`."
        ) from None
