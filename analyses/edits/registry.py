"""Every built-in edit, in the order of the figures. Nothing else lists them."""

from collections.abc import Iterable

from ..discovery import by_name, declared_in
from .declaration import Edit

_DECLARED = declared_in(str(__package__), Edit)
EDITS: dict[str, Edit] = by_name(sorted(_DECLARED, key=lambda edit: (edit.place, edit.name)))


def with_companions(names: Iterable[str]) -> list[str]:
    """The named edits, with all that they are judged against."""
    chosen, waiting = set(), list(names)
    while waiting:
        edit = EDITS[waiting.pop()]
        chosen.add(edit.name)
        companions = edit.control, edit.ceiling, *edit.brings
        waiting += [name for name in companions if name and name not in chosen]
    return [name for name in EDITS if name in chosen]
