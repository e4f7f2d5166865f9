"""Progress with the time remaining: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .messages import duration_text, notice

_LOG_INTERVAL = 20  # seconds


@contextmanager
def progress(title: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done."""
    start = logged = time.monotonic()

    def remaining(share: float) -> str:
        left = (time.monotonic() - start) * (1 - share) / share if share else None
        return "" if left is None else f"{duration_text(left)} left"

    def log(share: float) -> None:
        nonlocal logged
        if time.monotonic() - logged > _LOG_INTERVAL and 0 < share < 1:
            logged = time.monotonic()
            notice(f"{title}: {share:.0%}, {remaining(share)}")

    if not sys.stderr.isatty():
        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[left]}"),
    )
    with Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=2
    ) as bar:
        task = bar.add_task(title, total=1, left="")
        yield lambda share: bar.update(task, completed=share, left=remaining(share))
