"""`run --replace` after one template of the tutorial's study has changed, against its first run."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from numgeom.pipeline import Study, extract

from .timing import NUMGEOM, Result, ratio, run, seconds

_TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
# A question's template costs more, as most edits of its other frames are fitted to it.
_CHANGES = {
    "a task": ("Her office is on floor", "His desk is on floor"),
    "the question": ("Right above level", "Just above level"),
}


def changed_template() -> Iterator[Result]:
    text = re.findall(r"(?s)```toml title=.*?\n(.*?)```", _TUTORIAL.read_text("utf-8"))[0]
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "floors.toml")
        file.write_text(text, "utf-8")
        # The models' download is no part of the first run.
        extract(Study(file, layers=[0]), warehouse=Path(scratch, "downloads"))
        command = partial(run, NUMGEOM, "run", file, "--warehouse", Path(scratch, "floors"))
        first = seconds(command)
        for owner, (old, new) in _CHANGES.items():
            assert text.count(old) == 1
            file.write_text(text := text.replace(old, new), "utf-8")
            again = seconds(partial(command, "--replace"))
            work = f"`run --replace`, the tutorial's study with one template of {owner} changed"
            yield ratio(work, "its first run", again, first, 0.35)
