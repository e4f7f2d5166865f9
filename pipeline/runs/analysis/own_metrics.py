"""The user's own metrics: loading those that they name, and telling when their code changed."""

import dis
import runpy
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from .... import analyses
from ....analyses.own import OwnMetric
from ....analyses.registry import FIGURES, METRICS, RECORDS
from ....sql import VIEWS
from ...messages import InputError, explain, refuse_if_any
from ...store.files import fingerprint

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_LIBRARIES.append(Path(analyses.__file__).parent)


def own_metrics(entries: Iterable[Any]) -> list[OwnMetric]:
    """From decorated functions and Python files, each with its code as part of its version."""
    found = [m for entry in entries for m in _declared(entry)]
    metrics = list({id(metric.function): metric for metric in found}.values())
    names, taken = [m.name for m in metrics], {*VIEWS, *METRICS, *RECORDS, *FIGURES, "summaries"}
    taken |= {m.between_models.record.name for m in METRICS.values() if m.between_models}
    faults = [
        f"{name} is the name of a built-in table or figure" for name in names if name in taken
    ]
    faults += [f"two metrics are called {name}" for name in set(names) if names.count(name) > 1]
    refuse_if_any("These metrics cannot be used:", faults, "Rename the function.")
    return [replace(m, version=f"{m.version} {_code_version(m.function)}") for m in metrics]


def _declared(entry: Any) -> list[OwnMetric]:
    if isinstance(entry, OwnMetric):
        return [entry]
    if not isinstance(entry, str | Path):
        raise InputError(
            f"metrics: {getattr(entry, '__name__', entry)!r} is not a metric. Put "
            '@metric(scope="task") from numgeom.analyses above the function.'
        )
    try:
        # Under a name that no worker can import, its functions travel to them whole.
        names = runpy.run_path(str(entry), run_name="numgeom_own_metrics")
    except (Exception, SystemExit) as error:  # the user's own code
        raise InputError(f"metrics: {entry} cannot be run ({explain(error)}).") from None
    if found := [value for value in names.values() if isinstance(value, OwnMetric)]:
        return found
    raise InputError(f"metrics: {entry} has no function with @metric above it.")


def _code_version(function: Any) -> str:
    try:
        return fingerprint(list(_facts(function, set())))
    except Exception:  # what cannot be compared is never taken to be the same
        return uuid.uuid4().hex


def _facts(value: Any, seen: set[int]) -> Iterator[Any]:
    """All that a function's result may depend on: its code, and whatever that refers to."""
    import joblib

    value = value.function if isinstance(value, OwnMetric) else value
    if isinstance(value, ModuleType | type | FunctionType):
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        if (
            id(value) in seen
            or _in_library(getattr(module, "__file__", None))
            or (module and module.__name__ in sys.builtin_module_names)
        ):
            yield value.__name__
            return
        seen.add(id(value))
        if isinstance(value, FunctionType):
            yield from _code_facts(value.__code__, value.__globals__, seen)
            inner = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            inner += [cell.cell_contents for cell in value.__closure__ or ()]
        else:
            inner = [
                item
                for name, item in vars(value).items()
                if not name.startswith("__") or isinstance(item, FunctionType)
            ]
            inner += value.__bases__ if isinstance(value, type) else ()
        for item in inner:
            yield from _facts(item, seen)
    elif isinstance(value, list | tuple | dict) and id(value) not in seen:
        seen.add(id(value))
        yield len(value)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _facts(item, seen)
    elif isinstance(value, MethodType):
        for item in (value.__func__, value.__self__):
            yield from _facts(item, seen)
    elif isinstance(value, partial):
        for item in (value.func, value.args, value.keywords):
            yield from _facts(item, seen)
    else:
        # An object is pickled with the names of its code only, so its parts are visited too.
        yield joblib.hash(value)
        yield from _facts(type(value), seen)
        for inner in getattr(value, "__dict__", {}).values():
            if isinstance(inner, FunctionType):
                yield from _facts(inner, seen)


def _code_facts(code: CodeType, names: dict[str, Any], seen: set[int]) -> Iterator[Any]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if isinstance(step.argval, CodeType):
            yield from _code_facts(step.argval, names, seen)
            continue
        constant = sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else None
        yield [step.opname, constant or repr(step.argval)]
        if step.opname == "LOAD_GLOBAL" and step.argval in names:
            yield from _facts(names[step.argval], seen)
        elif step.opname == "IMPORT_NAME":
            level, wanted, name = (each.argval for each in steps[index - 2 : index + 1])
            # A library is not loaded for this: it may be slow, or installed only on the workers.
            if level or _is_users(name.partition(".")[0]):
                yield from _facts(__import__(name, names, None, wanted, level), seen)


def _is_users(package: str) -> bool:
    return (found := find_spec(package)) is not None and not _in_library(found.origin)


def _in_library(file: str | None) -> bool:
    return bool(file and any(Path(file).is_relative_to(folder) for folder in _LIBRARIES))
