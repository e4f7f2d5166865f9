"""Holding a model's folder to the fingerprint under which its rows are stored."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

from ..messages import InputError
from ..store.model_files import stamp_of
from ..study.models import ModelSpec
from .sources import Weights, decisive_files

T = TypeVar("T")


class Watch:
    """As a context, it also names a change of the files as the cause of an error that they gave."""

    def __init__(self, spec: ModelSpec, weights: Weights) -> None:
        self._spec = spec
        repos = ((weights.base, False), (weights.adapter, True))
        # A commit on the Hub cannot change.
        self._folders = [(r.folder, r.stamp, adapter) for r, adapter in repos if r and r.folder]
        self._held: dict[Path, tuple[int, str]] | None = None  # each file's inode and stamp
        self._streamed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Exception) and self._is_spoilt():
            raise self.error() from None

    def error(self) -> InputError:
        return InputError(
            f"The files of {self._spec.name} were changed or removed during this command, and no "
            "row was stored from the new ones. Once they are at rest, run it again, with --replace "
            "if the model has stored rows."
        )

    def changed(self) -> bool:
        """Whether any file may differ from the one whose fingerprint was taken."""
        try:
            return any(stamp_of(files) != stamp for files, stamp in self._listings())
        except (InputError, FileNotFoundError):
            return True

    def _listings(self) -> Iterator[tuple[list[Path], str | None]]:
        for folder, stamp, adapter in self._folders:
            yield decisive_files(folder, adapter=adapter, chat=self._spec.settings.chat), stamp

    @contextmanager
    def loading(self) -> Iterator[None]:
        self._held = None
        held = {f: _state(f) for files, _ in self._listings() for f in files}
        yield
        if self.changed():
            raise self.error()
        self._held = held

    def vouched(self, results: Iterable[T], *, streamed: bool) -> Iterator[T]:
        """Each result, once it is certain that the fingerprint's weights made it."""
        self._streamed = streamed
        for result in results:
            if self._is_spoilt():
                raise self.error()
            yield result
            del result  # or two would be in memory at once

    def _is_spoilt(self) -> bool:
        """Held weights outlive their files, which a trainer may delete or put others in place of.

        But they may be mapped from them, and then change when a file is written over.
        """
        if self._held is None or self._streamed:
            return self.changed()
        for file, (inode, stamp) in self._held.items():
            with suppress(FileNotFoundError):
                if (now := _state(file))[0] == inode and now[1] != stamp:
                    return True
        return False


def _state(file: Path) -> tuple[int, str]:
    return file.stat().st_ino, stamp_of([file])
