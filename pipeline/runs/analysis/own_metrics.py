"""The user's own metrics: loading those that they name, and telling when their code changed."""

import dis
import runpy
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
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
        file = getattr(module, "__file__", None)
        in_library = file and any(Path(file).is_relative_to(folder) for folder in _LIBRARIES)
        if (
            id(value) in seen
            or in_library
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
        for item in inner:
            yield from _facts(item, seen)
    elif isinstance(value, list | tuple | dict) and id(value) not in seen:
        seen.add(id(value))
        yield len(value)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _facts(item, seen)
    else:
        # An object is pickled with the names of its code only, so its parts are visited too.
        yield joblib.hash(value)
        yield from _facts(type(value), seen)
        for name in ("__wrapped__", "func"):
            if isinstance(inner := getattr(value, name, None), FunctionType):
                yield from _facts(inner, seen)


def _code_facts(code: CodeType, names: dict[str, Any], seen: set[int]) -> Iterator[Any]:
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _code_facts(step.argval, names, seen)
            continue
        constant = sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else None
        yield [step.opname, constant or repr(step.argval)]
        if step.opname == "LOAD_GLOBAL" and step.argval in names:
            yield from _facts(names[step.argval], seen)
