"""Loading the user's own metrics."""

import runpy
import uuid
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....analyses.own import OwnMetric
from ....analyses.registry import FIGURES, METRICS, RECORDS
from ....sql import VIEWS
from ...messages import InputError, explain, refuse_if_any


def own_metrics(entries: Iterable[Any]) -> list[OwnMetric]:
    """From decorated functions and Python files.

    A function may depend on any helper or file, so its stored results are never taken to be
    current: each gets a version that is new.
    """
    found = [m for entry in entries for m in _declared(entry)]
    metrics = list({id(metric.function): metric for metric in found}.values())
    names, taken = [m.name for m in metrics], {*VIEWS, *METRICS, *RECORDS, *FIGURES, "summaries"}
    taken |= {m.between_models.record.name for m in METRICS.values() if m.between_models}
    faults = [
        f"{name} is the name of a built-in table or figure" for name in names if name in taken
    ]
    faults += [f"two metrics are called {name}" for name in set(names) if names.count(name) > 1]
    refuse_if_any("These metrics cannot be used:", faults, "Rename the function.")
    return [replace(m, version=uuid.uuid4().hex) for m in metrics]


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
