"""Random changes to a study: each stored row is a fresh warehouse's, or is said to be outdated.

For other seeds: SEEDS=10..40 pytest -m slow tests/pipeline/store/test_sequences.py
"""

import os
import random
import tempfile
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from numgeom.pipeline import InputError, Study, ask, extract, intervene
from numgeom.pipeline.runs.run import store_study
from numgeom.pipeline.runs.sweep import start_sweep
from numgeom.pipeline.store.catalog import read_catalog
from numgeom.pipeline.store.datasets import DATASETS
from numgeom.pipeline.store.parts import read_with_keys
from tests.support import snapshot

FRAMES = [
    "After [{{ n }}] comes ___.",
    "We saw [{{ n }}] and then ___ more",
    "Step [{{ n }}], ___.",
]
SENTENCES = ["I own [{{ n }}] cats", "We saw [{{ n }}]", "Take [{{ n }}] more"]
ANSWERS = {"next": "n + 1", "same": "n"}


class Design(NamedTuple):
    """Questions and tasks are pairs of a name and the places of its templates."""

    questions: tuple = (("next", (0, 1)), ("same", (0, 1)))
    tasks: tuple = (("a", (0,)), ("b", (1,)))
    edit_tasks: tuple | None = None
    numbers: str = "1..3"
    formats: tuple = ("digit",)
    seed: int = 0
    layers: tuple = (1,)
    edits: tuple = ("task",)
    models: tuple = (0,)

    def study(self, folders):
        chosen = self.edit_tasks and [task for task in self.edit_tasks if task in dict(self.tasks)]
        return Study(
            models=[folders[model] for model in self.models],
            tasks={name: {"templates": [SENTENCES[i] for i in own]} for name, own in self.tasks},
            questions={
                name: {"answer": ANSWERS[name], "templates": [FRAMES[i] for i in own]}
                for name, own in self.questions
            },
            interventions={"layers": self.layers, "tasks": chosen, "edits": self.edits},
            **{key: getattr(self, key) for key in ("numbers", "formats", "seed", "layers")},
        )


def changed(design, rng):
    def named(entries, names, templates):
        entries, name = dict(entries), rng.choice(names)
        if name in entries and len(entries) > 1 and rng.random() < 0.5:
            del entries[name]
        else:
            entries[name] = rng.choice([own for own in templates if own != entries.get(name)])
        return tuple(sorted(entries.items()))

    choices = {
        "questions": [named(design.questions, list(ANSWERS), [(0, 1), (0, 2), (0, 1, 2)])],
        "tasks": [named(design.tasks, "ab", [(0,), (1,), (0, 2)])],
        "edit_tasks": [None, ("a",), ("b",)],
        "numbers": ["1..3", "1..4"],
        "formats": [("digit",), ("word",), ("digit", "word")],
        "seed": [0, 1],
        "layers": [(1,), (2,)],
        "edits": [("task",), ("whole",), ("erase",)],
        "models": [(0,), (1,), (0, 1)],
    }
    key = rng.choice([*choices, "questions", "tasks", "seed"])
    return design._replace(
        **{key: rng.choice([c for c in choices[key] if c != getattr(design, key)])}
    )


def directions(number):
    return None if number is None else {"mine": np.random.default_rng(number).normal(size=32)}


def rows_by_unit(root, model):
    """Of the files that the views show. Each kind of edit has a key of its own."""
    catalog, found = read_catalog(root), {}
    for stored in (own for own in catalog.models if own.record.name == model):
        for part in stored.parts(None, whole_layers=False):
            rows = read_with_keys(root, part).drop("variables", strict=False)
            outdated = part in catalog.outdated.get(model, ())
            kinds = [key for key in ("format", "edit") if key in rows]
            for kind, own in rows.partition_by(kinds, as_dict=True).items():
                found.setdefault((part.unit, kind, outdated), []).append(own)
    return {
        key: pl.concat(own).sort(DATASETS[key[0].dataset].sort_by, maintain_order=True)
        for key, own in found.items()
    }


@cache
def fresh(design, folders, direction):
    with tempfile.TemporaryDirectory() as root:
        study = design.study(folders)
        extract(study, warehouse=root)
        root = intervene(study, directions=directions(direction), warehouse=root).path
        return rows_by_unit(root, folders[design.models[0]].name)


def assert_equal(ours, theirs):
    # Two choices may tie to within rounding.
    assert_frame_equal(*(r.drop("top_choice", strict=False) for r in (ours, theirs)), abs_tol=2e-4)


def carry_out(command, study, root, replace, direction):
    if command == "run":  # but for the analysis, which stores no rows
        store_study(start_sweep(study, root, replace, None, None))
    elif command == "intervene":
        intervene(study, directions=directions(direction), warehouse=root, replace=replace)
    else:
        {"ask": ask, "extract": extract}[command](study, warehouse=root, replace=replace)


FIRST, _, LAST = os.environ.get("SEEDS", "0..2").partition("..")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST) + 1))
def test_rows_are_fresh_or_said_to_be_outdated(seed, qwen, other_qwen, numgeom, tmp_path):
    rng, design, folders, root = random.Random(seed), Design(), (qwen, other_qwen), tmp_path / "w"
    carry_out("intervene", design.study(folders), root, False, 0)
    # Models, layers and kinds of edit add up, and directions stay until they are given again.
    given, layers, edits = {0: 0}, {*design.layers}, {*design.edits}
    for _ in range(6):
        for _ in range(rng.choice([1, 2])):
            design = changed(design, rng)
        command = rng.choice(["extract", "ask", "intervene", "intervene", "run"])
        replace = rng.random() < 0.45
        direction = rng.choice([None, 0, 1]) if command == "intervene" else None
        print(command, replace, direction, design)
        before, refused = snapshot(root), True
        with suppress(*[] if replace else [InputError]):
            carry_out(command, design.study(folders), root, replace, direction)
            refused = False
        if refused:
            assert snapshot(root) == before
            continue
        layers, edits = layers | {*design.layers}, edits | {*design.edits}
        any_outdated = False
        for model in sorted({*given, *design.models}):
            named = model in design.models
            given[model] = direction if named and direction is not None else given.get(model)
            ours = rows_by_unit(root, folders[model].name)
            every = {"layers": (*sorted(layers),), "edits": (*sorted(edits),), "models": (model,)}
            theirs = fresh(design._replace(**every), folders, given[model])
            for key in (key for key in ours if not key[2]):
                assert_equal(ours[key], theirs[key])
            outdated = [key for key in ours if key[2]]
            any_outdated |= bool(outdated)
            if named and replace and command == "run":
                assert outdated == []
                own = design._replace(models=(model,))
                assert fresh(own, folders, None).keys() <= ours.keys()
            elif named and replace and command != "extract":
                assert [key for key in outdated if key[0].question] == []
        for reader in (["status"], ["verify"], ["sql", "SELECT 1"]):
            assert ("are outdated" in numgeom(*reader, "--warehouse", root).err) == any_outdated
