"""Made-up answers and interventions, stored as `store/datasets.py` describes."""

from dataclasses import replace as changed
from functools import partial

import polars as pl

from numgeom.pipeline.models.sources import resolve_weights
from numgeom.pipeline.runs.extract import study_contents
from numgeom.pipeline.runs.plan import checked_plan, plan_units
from numgeom.pipeline.runs.request import Request
from numgeom.pipeline.store.contents import store_contents
from numgeom.pipeline.store.datasets import ANSWERS, DATASETS, INTERVENTIONS, Unit
from numgeom.pipeline.store.records import ModelRecord
from numgeom.pipeline.store.writer import Addition, commit, set_aside, writing_model
from tests.support import small_study

FORMATS = ("digit", "word")
ASKED = {Unit(ANSWERS, q, format): "a" for q in ("next", "007/ö") for format in FORMATS}
EDITED = {
    Unit(INTERVENTIONS, "next", format, layer, task, group): "e"
    for format in FORMATS
    for layer in (1, 3)
    for task, group in (("", "own"), ("owning", "task"), ("adding", "task"))
}
ALL = ASKED | EDITED


def rows_of(unit, inputs):
    """Three rows that tell their unit and their inputs."""
    known = unit._asdict() | {"edit": unit.group, "task": unit.task or None, "item": 0}
    known |= {"text": inputs, "top_choice": inputs}
    return pl.DataFrame(
        {name: known.get(name) for name in DATASETS[unit.dataset].columns} | {"number": number}
        for number in (3, 1, 2)
    )


def store(root, model, wanted=ALL, *, replace=False, most=None):
    """Gives the units that were missing, of which it writes at `most` so many."""
    study = small_study(model)
    contents, spec = study_contents(study, root, replace, sentences=False), study._models[0]
    request = Request(root, contents, spec, resolve_weights(spec, []), replace, None)
    with writing_model(root, spec.name) as stored:
        plan = checked_plan(request, partial(plan_units, wanted=wanted), stored, locked=True)
        identity = changed(request.identity(stored), dtype="float32")
        record = stored or ModelRecord(spec.name, spec.source, identity, 4, 8, [])
        record.identity, record.wanted = identity, plan.wanted
        store_contents(root, contents, replace=replace, remedy="")
        set_aside(root, plan.foreign)
        commit(root, record, remove=plan.discard)
        units = plan.units[:most]
        commit(root, record, [Addition(u, rows_of(u, wanted[u]), wanted[u]) for u in units])
    return plan.units
