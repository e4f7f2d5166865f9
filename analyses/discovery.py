"""Finding what the files of a package declare, so that nothing has to list them."""

from collections.abc import Iterable
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, TypeVar

_Declared = TypeVar("_Declared")


def declared_in(package: str, kind: type[_Declared]) -> list[_Declared]:
    """Every value of this kind that a module of the package has a name for."""
    modules = [module.name for module in iter_modules(import_module(package).__path__)]
    values = [v for name in modules for v in vars(import_module(f"{package}.{name}")).values()]
    return [value for value in values if isinstance(value, kind)]


def by_name(declared: Iterable[Any]) -> dict[str, Any]:
    """A value may come twice, as modules import each other, but no two may share a name."""
    found: dict[str, Any] = {}
    for value in declared:
        if found.setdefault(value.name, value) is not value:
            raise ValueError(f"Two of {type(value).__name__} are named {value.name}. Rename one.")
    return found
