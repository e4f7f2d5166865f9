"""The built-in studies, which are the files of `builtin/`."""

from pathlib import Path

from ..messages import InputError, suggest

BUILTIN_STUDIES = (
    "default",
    "paper",
    "wide",
    "codes",
    "controls",
    "shah2023",
    "hanna2023",
    "arithmetic",
    "calendar",
    "comparison",
    "decimals",
    "atlas",
)

_COPIED = """\
# A copy of the built-in study {name}, to edit. `numgeom stimuli FILE` shows its sentences.
# Where you rewrite a task's templates, rewrite its `source` too: exports and reports quote it.

"""


def builtin_file(name: str) -> Path:
    return Path(__file__).parent / "builtin" / f"{name}.toml"


def starting_text(name: str | None) -> str:
    """What `init` writes: a copy of a built-in study, or else a tour of the settings."""
    if name is not None and name not in BUILTIN_STUDIES:
        raise InputError(f"--from: there is no study '{name}'. {suggest(name, BUILTIN_STUDIES)}")
    text = builtin_file(name or "starter").read_text(encoding="utf-8")
    return _COPIED.format(name=name) + text if name else text
