"""One file of a Hub dataset, fetched in pieces as it is read."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from huggingface_hub import HfApi, HfFileSystem
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import httpx  # pyright: ignore

from ..messages import InputError, first_line

_BUSY = (429, 500, 502, 503, 504)


@contextmanager
def hub_file(dataset: str, file: str, revision: str | None) -> Iterator[tuple[Any, str]]:
    """The file, unbuffered, and the commit that it is read at."""
    try:
        yield _open(dataset, file, revision)
    except InputError:
        raise
    except (OSError, ValueError, httpx.HTTPError) as error:
        raise InputError(
            f"The corpus {dataset}/{file} cannot be read from the Hub ({first_line(error)}). "
            "Check its name and the connection, or set corpus.source to a local file."
        ) from None


def _open(dataset: str, file: str, revision: str | None, wait: int = 1) -> tuple[Any, str]:
    """The library retries reads, but not the look-ups before them."""
    try:
        about = HfApi().dataset_info(dataset, revision=revision, timeout=30)
        path = f"datasets/{about.id}@{about.sha}/{file}"
        return HfFileSystem().open(path, cache_type="none"), str(about.sha)
    except HfHubHTTPError as error:
        if error.response.status_code not in _BUSY or wait > 8:
            raise
    time.sleep(wait)
    return _open(dataset, file, revision, 2 * wait)
