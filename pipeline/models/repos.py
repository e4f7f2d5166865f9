"""Where a model's files are: a local folder, or one commit on the Hub."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from ..messages import InputError, first_line
from ..store.misread_models import cached_snapshot
from ..study.model_folders import (
    ADAPTER_CONFIG,
    CHAT_TEMPLATES,
    holds_model,
    shard_names,
    weight_files,
)
from .hub import ask_hub, why_down

_CONFIGS = ["config.json", ADAPTER_CONFIG]
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.tiktoken", "*.codes"]
# Without one of these, a tokenizer would still load, and might split a text otherwise.
_TOKENIZER_SETTINGS = ["tokenizer*.json", "special_tokens_map.json", "added_tokens.json"]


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
    from huggingface_hub import HfApi, resolve_revision
    from huggingface_hub.errors import RevisionResolutionError

    def resolve(local: bool) -> str:
        found = resolve_revision(repo.source, revision=repo.revision, local_files_only=local)
        return str(found.resolved)

    def ask() -> str:
        # `resolve` notes the commit in the cache, but would hide some of the Hub's faults.
        commit = HfApi().model_info(repo.source, revision=repo.revision).sha
        return cached if cached and commit == cached else resolve(local=False)

    with hub_errors(repo):
        cached = None
        with suppress(RevisionResolutionError):
            cached = resolve(local=True)
        if cached and cached == repo.revision:
            return cached
        return ask_hub(
            repo.name, ask, cached if cached_snapshot(repo.source, cached or "") else None
        )


def fetch_small_files(repo: Repo, *, code: bool = False, chat: bool = False) -> Path:
    """A folder with the configuration and the tokenizer. No weights are downloaded."""
    if repo.folder:
        return repo.folder
    from huggingface_hub import hf_hub_download

    extras = [*["*.py"] * code, *CHAT_TEMPLATES * chat]
    cached, known = cached_snapshot(repo.source, repo.version), _cached_listing(repo)
    if cached and _lacking(cached, known, [*_CONFIGS, *_TOKENIZER_SETTINGS, *extras]):
        cached = None

    def begin() -> tuple[Path, dict[str, int]]:
        folder = _snapshot(repo, _CONFIGS)  # which, as a rule, puts the listing in the cache
        return folder, _cached_listing(repo) or _listing(repo)

    def finish(folder: Path, listing: dict[str, int]) -> Path:
        """One by one, since the library's pool of threads cannot be left behind."""
        for name in _lacking(folder, listing, _SMALL_FILES + extras):
            hf_hub_download(repo.source, name, revision=repo.version)
        return folder

    with hub_errors(repo), _without_progress():
        if cached is None:  # a large tokenizer may take its time
            return finish(*ask_hub(repo.name, begin))
        if known and not _lacking(cached, known, _SMALL_FILES):
            return cached
        return ask_hub(repo.name, lambda: finish(*begin()), cached)


def _lacking(folder: Path, listing: Collection[str], patterns: Collection[str]) -> list[str]:
    return [
        name
        for name in listing
        if any(fnmatchcase(name, p) and name.count("/") == p.count("/") for p in patterns)
        and not (folder / name).is_file()
    ]


def _listing(repo: Repo) -> dict[str, int]:
    from huggingface_hub import HfApi

    entries = HfApi().list_repo_tree(repo.source, revision=repo.version, recursive=True)
    return {entry.path: getattr(entry, "size", 0) for entry in entries}


def _cached_listing(repo: Repo) -> dict[str, int]:
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        return {f.path: f.size for f in get_cached_repo_tree(repo.source, revision=repo.version)}
    except CachedRepoTreeNotFoundError:
        return {}


def hub_files(repo: Repo, folder: Path) -> dict[str, int]:
    """The commit's files, with their sizes. `folder` is its place in the cache."""
    here = {path.name: path.stat().st_size for path in folder.glob("*") if path.is_file()}
    cached = here if holds_model(folder) else None
    with hub_errors(repo):
        return _cached_listing(repo) or ask_hub(repo.name, lambda: _listing(repo), cached)


def hub_shards(repo: Repo, folder: Path, kinds: Collection[str]) -> dict[str, int]:
    """The weight files that the Hub has, with their sizes. Their index, if any, is in `folder`."""
    sizes = hub_files(repo, folder)
    return {name: sizes[name] for name in shard_names(folder, sizes.__contains__, kinds)}


def missing_shards(repo: Repo, folder: Path, kinds: Collection[str]) -> dict[str, int]:
    """The weight files that are not on this machine yet."""
    if repo.folder or weight_files(folder, kinds):
        return {}
    if not (shards := hub_shards(repo, folder, kinds)):
        raise InputError(f"{repo.name} has no weights in safetensors or PyTorch format.")
    return {name: size for name, size in shards.items() if not (folder / name).is_file()}


def download(repo: Repo, files: list[str], show_progress: bool = False) -> Path:
    """The library limits the time that each file may stall for."""
    with hub_errors(repo), nullcontext() if show_progress else _without_progress():
        return _snapshot(repo, files)


def _snapshot(repo: Repo, files: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(repo.source, revision=repo.version, allow_patterns=files))


@contextmanager
def _without_progress() -> Iterator[None]:
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    if shown := not are_progress_bars_disabled():
        disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            enable_progress_bars()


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
        if reason := why_down(error):
            raise InputError(
                f"Model {repo.source}{at} is not a folder here, nor whole in this machine's cache, "
                f"and cannot be fetched from the Hub, which {reason}. Check the connection, or "
                "run the same command later."
            ) from None
        raise InputError(
            f"Model {repo.source}{at} is not a folder here, and cannot be fetched from the Hub "
            f"({first_line(error)}). Check the name and the connection; "
            "a private model needs `hf auth login`."
        ) from None
