"""Asking the Hub, within a time limit, and doing without it where this machine's cache serves."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

from ..messages import notice

T = TypeVar("T")

_PATIENCE = 3  # times the usual limit, if the cache cannot stand in
_PAUSE = 60  # seconds, so that a run's many revisions do not each wait for a Hub that is down


@dataclass
class _Outage:
    reason: str = ""
    until: float = 0.0
    told: set[str] = field(default_factory=set)


_outage = _Outage()


def ask_hub(name: str, ask: Callable[[], T], cached: T | None = None) -> T:
    """What `ask` gives, or else `cached` if the Hub is down. `name` is the model's."""
    from huggingface_hub import constants

    if cached is None:
        return _within(_PATIENCE * constants.HF_HUB_ETAG_TIMEOUT, ask)
    if constants.is_offline_mode():
        return cached
    if time.monotonic() >= _outage.until:
        try:
            return _within(constants.HF_HUB_ETAG_TIMEOUT, ask)
        except Exception as error:
            if not (reason := why_down(error)):
                raise
            _outage.reason, _outage.until, _outage.told = reason, time.monotonic() + _PAUSE, set()
    if name not in _outage.told:
        _outage.told.add(name)
        notice(f"The Hub {_outage.reason}, so {name} is taken from this machine's cache.")
    return cached


def _within(seconds: float, ask: Callable[[], T]) -> T:
    """The library's look-ups take no time limit, and sleep for as long as a busy Hub tells them."""
    answer: Future[T] = Future()

    def work() -> None:
        try:
            answer.set_result(ask())
        except Exception as error:
            answer.set_exception(error)

    thread = threading.Thread(target=work, daemon=True)  # a pool's would hold up the exit
    thread.start()
    thread.join(seconds)
    if not answer.done():
        raise TimeoutError
    return answer.result()


def why_down(error: BaseException | None) -> str | None:
    """What the Hub does, if the fault is its own or the network's, and not the request's."""
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils import httpx  # pyright: ignore

    while error:
        if isinstance(error, TimeoutError | httpx.TimeoutException):
            return "does not answer in time"
        if isinstance(error, httpx.TransportError):
            return "cannot be reached"
        if isinstance(error, HfHubHTTPError):
            status = error.response.status_code
            return (
                f"is busy or down (HTTP {status})"
                if status in (408, 429) or status >= 500
                else None
            )
        error = error.__cause__
    return None
