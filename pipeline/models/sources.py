"""Which weights a study's model stands for: its own, or an adapter's and those of its base."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ..messages import InputError, counted, notice, series
from ..store.misread_models import cached_snapshot, correction_for
from ..store.model_files import content_of, stamp_of
from ..store.records import FOLDER_PREFIX, ModelRecord
from ..study.checkpoints import checkpoints_in, is_checkpoint
from ..study.model_folders import (
    ADAPTER_CONFIG,
    ADAPTER_FILES,
    WEIGHT_FILES,
    WEIGHTS,
    has_tokenizer,
    holds_model,
    models_below,
    small_files,
    weight_files,
    why_unfinished,
)
from ..study.models import ModelSpec
from .repos import (
    Repo,
    download,
    fetch_small_files,
    find_commit,
    hub_files,
    hub_shards,
    missing_shards,
)

_SET_BASE = "Set `base` for this model in a study file, to a folder or a name on the Hub."


@dataclass(frozen=True)
class Weights:
    base: Repo
    adapter: Repo | None = None
    correction: str | None = None  # see `Identity`

    @property
    def own(self) -> Repo:
        """The one that the study names."""
        return self.adapter or self.base


class Files(NamedTuple):
    """Folders on this machine. Those from the Hub may lack their weights yet."""

    model: Path
    tokenizer: Path
    adapter: Path | None = None


def resolve_weights(spec: ModelSpec, stored: Sequence[ModelRecord]) -> Weights:
    """What the warehouse knows is reused: it keeps added rows on the stored commit when a branch
    moves on, and it spares the network.
    """
    records = sorted(stored, key=lambda record: record.name == spec.name)
    known, settings = _known_versions(records), spec.settings
    pinned = partial(_pinned, known=known, chat=settings.chat)
    own = Repo(str(spec.folder)) if spec.folder else Repo(spec.source, spec.revision)
    if not (folder := own.folder):
        own = pinned(own)
        plain = [] if settings.base else [r for r in records if not r.identity.adapter]
        same = [record for record in plain if record.identity.weights == own.version]
        for record in same:
            if record.model_type and record.identity.correction != "adapter":
                return Weights(own, None, record.identity.correction)
        try:
            cached = own.name in known and cached_snapshot(own.source, own.version)
            folder = cached or fetch_small_files(own)
        except InputError:
            if not same:
                raise
            return Weights(own, None, same[-1].identity.correction)  # `fetch_files` checks it
    _mention_checkpoints(spec)
    if not (settings.adapter and (folder / ADAPTER_CONFIG).is_file()):
        if settings.base:
            raise InputError(
                f"{spec.name} is not run as an adapter, so it has no `base`. Remove it."
            )
        return Weights(pinned(own), None, correction_for(folder))
    base = _named_base(settings.base, own) if settings.base else _find_base(spec, own, folder)
    own = pinned(own, adapter=True)
    with blaming_base(spec, base):
        return Weights(pinned(base), own)


@contextmanager
def blaming_base(spec: ModelSpec, base: Repo | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if base is None:
            raise
        raise InputError(
            f"{spec.name} is an adapter of {base.name}, which cannot be used: {error} {_SET_BASE}"
        ) from None


def _known_versions(records: Sequence[ModelRecord]) -> dict[str, str]:
    """By a folder's stamp, or by a name on the Hub. Later records take precedence."""
    known = {}
    for record in records:
        identity, own = record.identity, Repo(record.source, record.requested_revision).name
        for stamp, name, version in (
            (record.base_stamp, record.base, identity.weights),
            (record.folder_stamp, own, identity.adapter or identity.weights),
        ):
            if version and (key := stamp if version.startswith(FOLDER_PREFIX) else name):
                known[key] = version
    return known


def _pinned(repo: Repo, known: dict[str, str], *, chat: bool, adapter: bool = False) -> Repo:
    if not (folder := repo.folder):
        return repo._replace(version=repo.version or known.get(repo.name) or find_commit(repo))
    files = decisive_files(folder, adapter=adapter, chat=chat)
    stamp = stamp_of(files)
    return repo._replace(version=known.get(stamp) or content_of(files), stamp=stamp)


def decisive_files(folder: Path, *, adapter: bool, chat: bool) -> list[Path]:
    """Those that make the folder's fingerprint."""
    if not (files := weight_files(folder, ADAPTER_FILES if adapter else WEIGHT_FILES)):
        raise InputError(_without_weights(folder, adapter))
    files += [folder / ADAPTER_CONFIG] * adapter
    if (outer := _tokenizer_folder(folder)) != folder:
        files += [
            p for p in small_files(outer, chat) if p.suffix != ".py" and p.name != "config.json"
        ]
    return files + small_files(folder, chat)


def _without_weights(folder: Path, adapter: bool) -> str:
    if adapter:
        return f"{folder} has an adapter's configuration, and lacks {' or '.join(ADAPTER_FILES)}."
    if not holds_model(folder) and (below := models_below(folder)):
        every = f", or all of them as '{folder}@*'" * (len(below) > 1 and "/" not in below[0])
        return (
            f"{folder} has no weights of its own, but there are some in {series(below, 5)}. "
            f"Name that folder, as in '{folder / below[0]}'{every}."
        )
    if is_checkpoint(folder.name) and (reason := why_unfinished(folder, set())):
        return f"{folder} is unfinished, as {reason}. Wait until it is saved, or name another."
    return (
        f"{folder} lacks model.safetensors, pytorch_model.bin or one of their shards. "
        "Name the folder that `save_pretrained` wrote, or a run's folder of checkpoint-N."
    )


def _refuse_nested(repo: Repo, folder: Path) -> None:
    """A repository on the Hub whose weights all lie in its subfolders."""
    if repo.folder or holds_model(folder):
        return
    paths = map(PurePosixPath, hub_files(repo, folder))
    places = sorted({str(path.parent) for path in paths if WEIGHTS.fullmatch(path.name)})
    if places and "." not in places:
        raise InputError(
            f"{repo.name} has no weights at its top, but there are some in {series(places, 5)}. "
            f"Fetch it (hf download {repo.source} --revision {repo.version} --local-dir copy), "
            f"and name that folder, as in './copy/{places[0]}'."
        )


def _tokenizer_folder(folder: Path) -> Path:
    """A trainer may save the tokenizer once, beside its checkpoints."""
    in_run = is_checkpoint(folder.name) and has_tokenizer(folder.parent)
    return folder.parent if in_run and not has_tokenizer(folder) else folder


def _mention_checkpoints(spec: ModelSpec) -> None:
    for name, reason in spec.unfinished:
        notice(f"{spec.source}: {name} is left out as unfinished, since {reason}.")
    alone = not (spec.revision or spec.settings.revision) and spec.twin_seed is None
    if alone and spec.folder and (names := checkpoints_in(spec.folder)):
        notice(
            f"{spec.name} is the model saved in the folder itself. For the "
            f"{counted(len(names), 'checkpoint')} beside it, name '{spec.folder}@checkpoint-*'."
        )


def read_adapter_config(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / ADAPTER_CONFIG).read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder / ADAPTER_CONFIG} is damaged ({error}).") from None


def _named_base(name: str, own: Repo) -> Repo:
    if name == own.source:
        return own
    source, _, revision = (name, "", "") if Path(name).is_absolute() else name.partition("@")
    return Repo(source, revision or None)


def _find_base(spec: ModelSpec, own: Repo, folder: Path) -> Repo:
    if weight_files(folder) or (not own.folder and hub_shards(own, folder, WEIGHT_FILES)):
        raise InputError(
            f"{spec.name} has both a model's weights and an adapter, and nothing shows whether the "
            "weights hold the adapter already. In a study file, set `adapter = false` for this "
            "model if they do. If they do not, set its `base` to the same as its `source`."
        )
    config = read_adapter_config(folder)
    name, revision = config.get("base_model_name_or_path"), config.get("revision")
    if not name or not isinstance(name, str):
        raise InputError(f"{spec.name} is an adapter that names no base model. {_SET_BASE}")
    if own.folder:  # a relative path began wherever the training did
        paths = (start / Path(name).expanduser() for start in (Path.cwd(), folder, *folder.parents))
        found = sorted({path.resolve() for path in paths if (path / "config.json").is_file()})
        if len(found) > 1:
            raise InputError(f"The base of {spec.name} may be any of {series(found)}. {_SET_BASE}")
        if found:
            return Repo(str(found[0]))
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(f"{spec.name} is an adapter of {name}, which is not here. {_SET_BASE}")
    return Repo(name, None if revision in (None, "main") else str(revision))


def fetch_files(spec: ModelSpec, weights: Weights) -> Files:
    """The configurations and the tokenizer. No weights are downloaded."""
    fetch = partial(
        fetch_small_files, code=spec.settings.trust_remote_code, chat=spec.settings.chat
    )
    model = fetch(weights.base)
    _refuse_nested(weights.base, model)
    if weights.adapter is None:
        if correction_for(model) != weights.correction:
            raise InputError(f"More is known of {spec.name} now. Run the same command again.")
        return Files(model, _tokenizer_folder(model))
    adapter = fetch(weights.adapter)
    if model != adapter and (model / ADAPTER_CONFIG).is_file():
        raise InputError(
            f"The base of {spec.name}, {weights.base.name}, has an adapter itself. Merge that one "
            "into its weights (peft's `merge_and_unload`), and set `base` to the result."
        )
    own = _tokenizer_folder(adapter)
    return Files(model, own if has_tokenizer(own) else _tokenizer_folder(model), adapter)


def _missing(spec: ModelSpec, weights: Weights, files: Files) -> list[tuple[Repo, dict[str, int]]]:
    if spec.twin_seed is not None:
        return []
    found = [(weights.base, missing_shards(weights.base, files.model, WEIGHT_FILES))]
    if weights.adapter and files.adapter:
        found += [(weights.adapter, missing_shards(weights.adapter, files.adapter, ADAPTER_FILES))]
    return found


def pending_download(spec: ModelSpec, weights: Weights, files: Files) -> int:
    """In bytes."""
    return sum(sum(sizes.values()) for _, sizes in _missing(spec, weights, files))


def fetch_weights(spec: ModelSpec, weights: Weights, files: Files) -> None:
    for repo, sizes in _missing(spec, weights, files):
        if sizes:
            download(repo, list(sizes), show_progress=True)
