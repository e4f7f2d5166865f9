"""The rows of `answers` and `interventions`, for one question in one format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import torch

from ..forward.edits import LONE_EDITS, PAIR_EDITS, Edit, Frame, choose_donors
from ..forward.prompts import Encoded
from ..forward.scoring import Edits, Scorer, score
from ..forward.spans import Centroids, project
from ..forward.states import Sites, States
from ..messages import InputError
from ..stimuli.questions import Prompt
from ..stimuli.schema import SCHEMA
from ..store.datasets import Unit
from .question_units import OWN, TASK

Report = Callable[[float], None]  # hears which share of the work is done

_ANSWER_COLUMNS = pl.Schema(
    {
        "format": pl.String,
        "number": pl.Float64,
        "item": pl.Int64,
        "choice": pl.String,
        "text": pl.String,
        "log_probability": pl.Float64,
        "is_correct": pl.Boolean,
        "choice_number": pl.Float64,
        "donor": pl.Float64,
        "position": pl.Int32,
    }
)
_EDIT_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(["format", "edit", "task", "top_choice"], pl.String),
        **dict.fromkeys(["layer", "item"], pl.Int64),
        **dict.fromkeys(["number", "donor", "margin", "dose", "expected"], pl.Float64),
    }
)


def edit_count(unit: Unit) -> int:
    """The most passes that a prompt needs for a unit."""
    return {"": 1, OWN: PAIR_EDITS + LONE_EDITS, TASK: 1}.get(unit.group, 2)


def _descriptors(prompts: Sequence[Prompt]) -> pl.DataFrame:
    """A row for each choice."""
    columns = [
        pl.Series("variables", [dict(p.variables) or None for p in prompts], SCHEMA["variables"]),
        pl.Series("number_name", [p.number_name for p in prompts], pl.String),
    ]
    return pl.DataFrame(columns)[np.repeat(range(len(prompts)), [len(p.choices) for p in prompts])]


class Examination:
    """One model on one question in one format."""

    def __init__(
        self,
        name: str,
        scorer: Scorer,
        encoded: Mapping[Prompt, Encoded],
        *,
        layers: Sequence[int],
        pooling: str,
        seed: int,
        max_states: int,
    ) -> None:
        """`layers` are all that will be edited. At most `max_states` vectors are held at once."""
        self.name, self.scorer, self.encoded = name, scorer, encoded
        self.layers, self.pooling, self.seed, self.max_states = layers, pooling, seed, max_states
        self.donors = choose_donors(encoded)
        held = sum(tokens.held_states(0) for tokens in encoded.values())
        self._all_fit = held * len({0, *layers}) <= max_states
        self._everything: States | None = None

    def answers(self, report: Report) -> pl.DataFrame:
        frames = []
        for chunk, report_chunk in self._chunks(1, report):
            tokens = [self.encoded[prompt] for prompt in chunk]
            scores = score(self.scorer, tokens, self._shortest_way(chunk), report_chunk)
            for prompt, own in zip(chunk, scores, strict=True):
                self._check_finite(prompt, own)
            rows = [
                (p.format, p.number, p.item, text, marked, own[i], i in p.correct, number, *facts)
                for p, own in zip(chunk, scores, strict=True)
                for marked, *facts in [self._facts(p)]
                for i, (text, number) in enumerate(p.choices)
            ]
            frames.append(
                pl.DataFrame(rows, _ANSWER_COLUMNS, orient="row").hstack(_descriptors(chunk))
            )
        return pl.concat(frames)

    def _facts(self, prompt: Prompt) -> tuple[str, float | None, int]:
        donor = self.donors.get(prompt)
        return prompt.marked, donor and donor.number, self.encoded[prompt].marks[0].start

    def _shortest_way(self, prompts: Sequence[Prompt]) -> Edits | None:
        """Where the edits will need the states anyway, the answers begin at the deepest of them."""
        if not (self.layers and self.scorer.resumes and self._all_fit):
            return None
        layer = max(self.layers)
        states = self._states(prompts, [layer])
        return Edits(layer, [states.of_mark(self.encoded[p], layer) for p in prompts], states)

    def interventions(
        self, bases: Mapping[Unit, torch.Tensor | None], report: Report
    ) -> dict[Unit, pl.DataFrame]:
        """For units of one layer, each with its task's or its user's basis."""
        layer = next(iter(bases)).layer
        marks = self._states(list(self.encoded), [0, layer], marks_only=True)
        frame_of = self._frames(marks, layer)
        frames: dict[Unit, list[pl.DataFrame]] = {unit: [] for unit in bases}
        for chunk, report_chunk in self._chunks(sum(map(edit_count, bases)), report):
            runs, edited = [], []
            for prompt in chunk:
                state = marks.of_mark(self.encoded[prompt], layer).double()
                for unit, edit in self._edits(prompt, frame_of(prompt), state, marks, bases):
                    runs.append((prompt, unit, edit))
                    edited.append((state + edit.added).float())
            unedited = self._states(chunk, [layer]) if self.scorer.resumes else marks
            prompts = [self.encoded[prompt] for prompt, _, _ in runs]
            edits = Edits(layer, edited, unedited)
            scores = score(self.scorer, prompts, edits, report_chunk, relative=True) if runs else []
            rows: dict[Unit, list[dict[str, Any]]] = {unit: [] for unit in bases}
            for (prompt, unit, edit), own in zip(runs, scores, strict=True):
                rows[unit].append(self._row(prompt, layer, edit, own))
            for unit in bases:
                frames[unit].append(pl.DataFrame(rows[unit], _EDIT_COLUMNS))
        return {unit: pl.concat(frames[unit]) for unit in bases}

    def _chunks(self, passes: int, report: Report) -> Iterator[tuple[list[Prompt], Report]]:
        chunks: list[list[Prompt]] = [[]]
        size = 0
        for prompt, tokens in self.encoded.items():
            if size > self.max_states:
                chunks.append([])
                size = 0
            chunks[-1].append(prompt)
            size += tokens.held_states(passes)
        for index, chunk in enumerate(chunks):
            yield chunk, lambda share, done=index: report((done + share) / len(chunks))

    def _states(
        self, prompts: Sequence[Prompt], layers: Sequence[int], *, marks_only: bool = False
    ) -> States:
        """At least those asked for: where all fit, one pass serves every layer and chunk."""
        runner, every = self.scorer.runner, sorted({0, *self.layers})
        if not self._all_fit:
            sites = Sites([self.encoded[prompt] for prompt in prompts], marks_only=marks_only)
            return States(runner, sites, sorted(set(layers)))
        if self._everything is None:
            sites = Sites(list(self.encoded.values()), marks_only=False)
            self._everything = States(runner, sites, every)
        return self._everything

    def _frames(self, marks: States, layer: int) -> Callable[[Prompt], Frame]:
        numbers, items = np.array([(prompt.number, prompt.item) for prompt in self.encoded]).T
        last = slice(-1 if self.pooling == "last" else 0, None)
        pooled = [
            torch.stack([marks.of_mark(t, at)[0, last].mean(0) for t in self.encoded.values()])
            for at in (layer, 0)
        ]
        for prompt, state in zip(self.encoded, pooled[0], strict=True):
            self._check_finite(prompt, state.numpy())
        latest: dict[int, Frame] = {}  # prompts come frame by frame

        def frame_of(prompt: Prompt) -> Frame:
            if prompt.item not in latest:
                others = items != prompt.item
                own, at_input = (
                    Centroids(numbers[others].tolist(), states[others])
                    if len(set(numbers[others])) > 1
                    else None
                    for states in pooled
                )
                key = (self.seed, prompt.question, prompt.format, layer, prompt.item)
                latest.clear()
                latest[prompt.item] = Frame(own, at_input, key)
            return latest[prompt.item]

        return frame_of

    def _edits(
        self,
        prompt: Prompt,
        frame: Frame,
        state: torch.Tensor,
        marks: States,
        bases: Mapping[Unit, torch.Tensor | None],
    ) -> Iterator[tuple[Unit, Edit]]:
        donor = self.donors.get(prompt)
        for unit, basis in bases.items():
            edits = list(frame.without_donor(state)) if basis is None else []
            if donor is not None:
                difference = marks.of_mark(self.encoded[donor], unit.layer) - state
                if basis is None:
                    edits += frame.swaps(difference, (prompt.number, donor.number))
                elif unit.group == TASK:
                    edits.append(Edit(TASK, project(difference, basis), task=unit.task))
                else:
                    edits += frame.along(unit.group, difference, basis)
            yield from ((unit, edit) for edit in edits)

    def _row(self, prompt: Prompt, layer: int, edit: Edit, scores: np.ndarray) -> dict[str, Any]:
        self._check_finite(prompt, scores)
        donor = self.donors[prompt] if edit.has_donor else None
        numbers = [choice.number for choice in prompt.choices]
        weights = np.exp(scores - scores.max())
        return {
            "format": prompt.format,
            "layer": layer,
            "edit": edit.name,
            "task": edit.task,
            "item": prompt.item,
            "number": prompt.number,
            "donor": donor and donor.number,
            "margin": donor and scores[[*donor.correct]].mean() - scores[[*prompt.correct]].mean(),
            "top_choice": prompt.choices[scores.argmax()].text,
            "dose": edit.dose,
            "expected": None if None in numbers else weights @ numbers / weights.sum(),
        }

    def _check_finite(self, prompt: Prompt, values: np.ndarray) -> None:
        if not np.isfinite(values).all():
            exact = self.scorer.runner.dtype == torch.float32
            remedy = "Check its weights." if exact else 'Set dtype = "float32".'
            raise InputError(
                f"{self.name} gives a value that is not finite ({prompt}). "
                f"It was not stored. {remedy}"
            )
