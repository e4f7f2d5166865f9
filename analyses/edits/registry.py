"""Every built-in edit, in the order of the figures. Nothing else lists them."""

from collections.abc import Iterable
from importlib import import_module
from pkgutil import iter_modules

from .. import edits
from .declaration import Edit

_DECLARED = {
    value
    for module in iter_modules(edits.__path__)
    for value in vars(import_module(f"{edits.__name__}.{module.name}")).values()
    if isinstance(value, Edit)
}
EDITS = {edit.name: edit for edit in sorted(_DECLARED, key=lambda edit: (edit.place, edit.name))}
assert len(EDITS) == len(_DECLARED), "two edits have one name"


def with_companions(names: Iterable[str]) -> list[str]:
    """The named edits, with the controls and ceilings that they are judged against."""
    chosen, waiting = set(), list(names)
    while waiting:
        edit = EDITS[waiting.pop()]
        chosen.add(edit.name)
        waiting += [name for name in (edit.control, edit.ceiling) if name and name not in chosen]
    return [name for name in EDITS if name in chosen]
