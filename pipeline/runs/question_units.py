"""What `ask` and `intervene` want of a model: plain data, which can travel to a worker."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..messages import InputError, refuse_if_any, series, suggest
from ..stimuli.questions import Prompt
from ..store.contents import Contents
from ..store.datasets import ANSWERS, INTERVENTIONS, Unit
from ..store.edit_versions import (
    OWN,
    RESERVED,
    TASK,
    Inputs,
    edit_inputs,
    edits_of,
    inputs_text,
    task_fingerprints,
)
from ..store.files import fingerprint
from ..study.models import ModelSpec

# Of the answers, and so of all edits. Raise it when the same prompts would get other scores.
_VERSION = 1

Depth = tuple[int, Collection[int]]  # a model's blocks, and its layers that cannot be read
Directions = dict[str, dict[int | None, np.ndarray]]  # name, then layer or None for every layer


def direction_at(by_layer: Mapping[int | None, np.ndarray], layer: int) -> np.ndarray | None:
    return by_layer.get(layer, by_layer.get(None))


@dataclass(frozen=True)
class Editing:
    layers: str | list[int] | None
    tasks: dict[tuple[str, str], str]  # for each task and format, the fingerprint of its stimuli
    seed: int
    directions: Directions
    edits: Collection[str] | None = None  # the built-in ones that are wanted; None for all
    cycles: Mapping[str, int] = field(default_factory=dict)  # of the formats that have one

    def versions(self, group: str) -> dict[str, int]:
        """Of the edits that are wanted in a unit of this group."""
        every = self.edits is None or group in self.directions
        return {e.name: e.version for e in edits_of(group) if every or e.name in (self.edits or ())}

    def layer_numbers(self, spec: ModelSpec, depth: Depth) -> list[int]:
        if self.layers is None:
            n_layers, unreadable = depth
            return sorted({k * n_layers // 4 + 1 for k in range(4)} - set(unreadable))
        return replace(spec, layers=self.layers).layer_numbers(*depth)

    def direction(self, name: str, layer: int) -> np.ndarray | None:
        return direction_at(self.directions[name], layer)

    def check_directions(self, spec: ModelSpec, depth: Depth, width: int) -> None:
        layers, faults = self.layer_numbers(spec, depth), []
        for name, by_layer in self.directions.items():
            for layer, rows in by_layer.items():
                if rows.shape[1] != width:
                    faults.append(f"'{name}' has width {rows.shape[1]}, and the model {width}")
                if layer is not None and layer not in layers:
                    faults.append(
                        f"'{name}' is for layer {layer}, and the layers edited are "
                        f"{series(layers)}; add it to the `layers` of `interventions`"
                    )
        refuse_if_any(f"These directions do not fit {spec.name}:", list(dict.fromkeys(faults)))


@dataclass(frozen=True)
class Questionnaire:
    """The prompts that every model is asked, and how they are edited, if at all."""

    prompts: Sequence[Prompt]
    editing: Editing | None

    @cached_property
    def by_answers(self) -> dict[Unit, list[Prompt]]:
        """The prompts of each question in each format, frame by frame."""
        groups: dict[Unit, list[Prompt]] = {}
        for prompt in self.prompts:
            groups.setdefault(Unit(ANSWERS, prompt.question, prompt.format), []).append(prompt)
        return {unit: sorted(own, key=lambda p: (p.item, p.number)) for unit, own in groups.items()}

    @cached_property
    def fingerprints(self) -> dict[Unit, str]:
        return {
            unit: fingerprint([_VERSION, [prompt.fingerprinted for prompt in own]])
            for unit, own in self.by_answers.items()
        }

    def units(
        self, spec: ModelSpec, depth: Depth, questions: Collection[str] | None = None
    ) -> dict[Unit, str]:
        """In the order of work, each with its `inputs`: see `edit_versions`."""
        wanted = {}
        for answers, prompts in self.fingerprints.items():
            if questions is None or answers.question in questions:
                wanted[answers] = prompts
                for layer in self.editing.layer_numbers(spec, depth) if self.editing else []:
                    unit = answers._replace(dataset=INTERVENTIONS, layer=layer)
                    wanted |= self._edit_units(unit, prompts)
        return wanted

    def _edit_units(self, unit: Unit, prompts: str) -> dict[Unit, str]:
        editing = self.editing
        assert editing is not None
        made_from = [
            (unit._replace(group=OWN), editing.seed),
            *(
                (unit._replace(group=TASK, task=task), stimuli)
                for (task, format), stimuli in editing.tasks.items()
                if format == unit.format
            ),
            *(
                (unit._replace(group=name), [editing.seed, rows.tolist()])
                for name in editing.directions
                if (rows := editing.direction(name, unit.layer)) is not None
            ),
        ]
        return {
            own: inputs_text(own, Inputs(edit_inputs(prompts, more), versions))
            for own, more in made_from
            if (versions := editing.versions(own.group))
        }


def usual_tasks(stimuli: pl.DataFrame) -> list[str]:
    """The first task of each category but `corpus`, and all that have none."""
    categories = dict(stimuli.select("task", "category").unique(maintain_order=True).rows())
    firsts = {category: task for task, category in reversed(categories.items())}
    return [t for t, c in categories.items() if c is None or (c != "corpus" and firsts[c] == t)]


def choose_tasks(contents: Contents, named: Sequence[str] | None) -> dict[tuple[str, str], str]:
    stimuli, known = contents.stimuli, contents.summary.tasks
    named = usual_tasks(stimuli) if named is None else named
    faults = [f"there is no task '{t}'. {suggest(t, known)}" for t in named if t not in known]
    refuse_if_any("interventions.tasks cannot be used:", faults)
    return task_fingerprints(stimuli, named)


def read_directions(given: Mapping[str, Any]) -> Directions:
    if not isinstance(given, Mapping):
        raise InputError('`directions` maps names to arrays, as in {"mine": vector}.')
    directions: Directions = {}
    for name, value in given.items():
        if (
            not isinstance(name, str)
            or not name.strip()
            or name in RESERVED
            or name.endswith("_random")
        ):
            raise InputError(
                f"directions: {name!r} cannot name an edit. Choose a text that does not end in "
                f"_random, and is none of: {series(RESERVED)}."
            )
        by_layer = value if isinstance(value, Mapping) else {None: value}
        directions[name] = {layer: _rows(name, rows) for layer, rows in by_layer.items()}
    return directions


def _on_host(value: Any) -> Any:
    """NumPy takes no tensor that is on a card, has a gradient or is in bfloat16."""
    if isinstance(value, list | tuple):
        return list(map(_on_host, value))
    return value.detach().cpu().double().numpy() if hasattr(value, "detach") else value


def _rows(name: str, value: Any) -> np.ndarray:
    try:
        rows = np.atleast_2d(np.asarray(_on_host(value), dtype=np.float64))
    except (TypeError, ValueError, RuntimeError):
        rows = np.empty(0)
    if rows.ndim != 2 or not np.isfinite(rows).all() or not rows.any():
        raise InputError(
            f"directions: '{name}' should be a vector, or a matrix with a direction in each row, "
            "of finite numbers that are not all zero."
        )
    return rows
