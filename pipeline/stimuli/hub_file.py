"""One file of a Hub dataset, fetched in pieces as it is read."""

import io
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_url
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status  # pyright: ignore

from ..messages import InputError, first_line


class HubFile(io.RawIOBase):
    def __init__(self, dataset: str, file: str, revision: str | None) -> None:
        self._name, self._position = f"{dataset}/{file}", 0
        try:
            url = hf_hub_url(dataset, file, repo_type="dataset", revision=revision)
            found = get_hf_file_metadata(url, timeout=30)
            if found.size is None or found.commit_hash is None:
                raise OSError("the server gave no size or commit")
        except Exception as error:  # the library's errors share no narrower base
            raise self._unreachable(error) from None
        self._size, self.commit = found.size, found.commit_hash
        self._url = hf_hub_url(dataset, file, repo_type="dataset", revision=self.commit)

    def _unreachable(self, error: Exception) -> InputError:
        return InputError(
            f"The corpus {self._name} cannot be read from the Hub ({first_line(error)}). "
            "Check its name and the connection, or set corpus.source to a local file."
        )

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        headers = {
            **build_hf_headers(),
            "Range": f"bytes={self._position}-{self._position + count - 1}",
            "Accept-Encoding": "identity",
        }
        try:
            response = get_session().get(self._url, headers=headers, timeout=60)
            hf_raise_for_status(response)
            if len(response.content) != count:
                raise OSError("the server did not send the range that was asked for")
        except Exception as error:
            raise self._unreachable(error) from None
        buffer[:count] = response.content
        self._position += count
        return count
