"""The rows of `answers` and `interventions`, for one question in one format."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch

from ...analyses.edits.declaration import Edit, Needs
from ..forward.edits import choose_thirds
from ..forward.materials import Design, Materials
from ..forward.neutral import NeutralFrame, neutral_spans
from ..forward.pairing import Pairing
from ..forward.scoring import EditedMarks, Scorer, score
from ..forward.states import States
from ..messages import InputError
from ..stimuli.questions import Prompt
from ..stimuli.schema import SCHEMA
from ..store.datasets import ANSWERS, Unit
from ..store.edit_versions import edits_of

Report = Callable[[float], None]  # hears which share of the work is done
_Scores = dict[tuple[int, float], np.ndarray]  # of each choice, by item and number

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
        "donor_top_choice": pl.String,
        **dict.fromkeys(["layer", "item"], pl.Int64),
        **dict.fromkeys(["number", "donor", "margin", "dose", "expected"], pl.Float64),
        **dict.fromkeys(["base_margin", "donor_margin", "base_expected"], pl.Float64),
    }
)


class _Pass(NamedTuple):
    """One prompt under one edit: a row of `interventions`."""

    prompt: Prompt
    unit: Unit
    edit: Edit
    dose: float | None
    state: np.ndarray  # of its mark, edited


def _chosen(unit: Unit, names: Collection[str]) -> list[Edit]:
    return [edit for edit in edits_of(unit.group) if edit.name in names]


def edit_count(unit: Unit, names: Collection[str]) -> int:
    """The most passes that a prompt needs for the named edits of a unit."""
    if unit.dataset == ANSWERS:
        return 1
    return sum(len(edit.doses) or 1 for edit in _chosen(unit, names))


def _descriptors(prompts: Sequence[Prompt]) -> pl.DataFrame:
    """A row for each choice."""
    columns = [
        pl.Series("variables", [dict(p.variables) or None for p in prompts], SCHEMA["variables"]),
        *(
            pl.Series(name, [getattr(p, name) for p in prompts], pl.String)
            for name in ("number_name", "reply", "label")
        ),
    ]
    return pl.DataFrame(columns)[np.repeat(range(len(prompts)), [len(p.choices) for p in prompts])]


def _margin(scores: np.ndarray, base: Prompt, donor: Prompt) -> float:
    return scores[[*donor.correct]].mean() - scores[[*base.correct]].mean()


def _expected(scores: np.ndarray, prompt: Prompt) -> float | None:
    numbers = [choice.number for choice in prompt.choices]
    weights = np.exp(scores - scores.max())
    return None if None in numbers else weights @ numbers / weights.sum()


class Examination:
    """One model on one question in one format."""

    def __init__(
        self,
        name: str,
        scorer: Scorer,
        pairing: Pairing,
        *,
        layers: Sequence[int],
        pooling: str,
        seed: int,
        max_states: int,
        cycle: int | None,
        neutral: Sequence[NeutralFrame],
    ) -> None:
        """`layers` are all that will be edited. At most `max_states` vectors are held at once."""
        self.name, self.scorer, self.cycle, self.neutral = name, scorer, cycle, neutral
        self.encoded, self.donors, self.is_widened = pairing
        self.layers, self.pooling, self.seed, self.max_states = layers, pooling, seed, max_states
        held = sum(tokens.held_states(0) for tokens in self.encoded.values())
        self._all_fit = held * len({0, *layers}) <= max_states
        self._everything: States | None = None

    def answers(self, report: Report, kept: pl.DataFrame | None) -> pl.DataFrame:
        """Prompts that have rows in `kept` take their scores from there."""
        scores = {}
        if kept is not None:
            by_prompt = kept.group_by("item", "number").agg("log_probability")
            scores = {(item, number): own for item, number, own in by_prompt.rows()}
        frames = []
        for chunk, report_chunk in self._chunks(1, report):
            if new := [prompt for prompt in chunk if (prompt.item, prompt.number) not in scores]:
                scores |= self._scores(new, report_chunk)
            rows = [
                (p.format, p.number, p.item, text, marked, own[i], i in p.correct, number, *facts)
                for p in chunk
                for own, marked, *facts in [(scores[p.item, p.number], *self._facts(p))]
                for i, (text, number) in enumerate(p.choices)
            ]
            frames.append(
                pl.DataFrame(rows, _ANSWER_COLUMNS, orient="row").hstack(_descriptors(chunk))
            )
        return pl.concat(frames)

    def _scores(self, prompts: Sequence[Prompt], report: Report) -> _Scores:
        tokens = [self.encoded[prompt] for prompt in prompts]
        found = score(self.scorer, tokens, self._shortest_way(prompts), report)
        for prompt, own in zip(prompts, found, strict=True):
            self._check_finite(prompt, own)
        return {(p.item, p.number): own for p, own in zip(prompts, found, strict=True)}

    @cached_property
    def _unedited(self) -> _Scores:
        scores: _Scores = {}
        for chunk, report in self._chunks(1, lambda _: None):
            scores |= self._scores(chunk, report)
        return scores

    def _facts(self, prompt: Prompt) -> tuple[str, float | None, int]:
        donor = self.donors.get(prompt)
        return prompt.marked, donor and donor.number, self.encoded[prompt].marks[0].start

    def _shortest_way(self, prompts: Sequence[Prompt]) -> EditedMarks | None:
        """Where the edits will need the states anyway, the answers begin at the deepest of them."""
        if not (self.layers and self.scorer.resumes and self._all_fit):
            return None
        layer = max(self.layers)
        states = self._states(prompts, [layer])
        return EditedMarks(layer, [states.of_mark(self.encoded[p], layer) for p in prompts], states)

    def interventions(
        self,
        bases: Mapping[Unit, Any],
        report: Report,
        names: Mapping[Unit, Collection[str]],
        kept: Mapping[Unit, pl.DataFrame],
    ) -> dict[Unit, pl.DataFrame]:
        """For units of one layer, each with its task's or its user's basis. They share batches.

        `names` has the edits of each unit. The `kept` rows are given back, and not computed.
        """
        layer = next(iter(bases)).layer
        edits = {unit: _chosen(unit, names[unit]) for unit in bases}
        marks = self._states(list(self.encoded), [0, layer], marks_only=True)
        materials = self._materials(marks, layer, chain(*edits.values()))
        frames = {unit: [kept[unit]] if unit in kept else [] for unit in bases}
        done = {
            (unit, *key)
            for unit in bases.keys() & kept.keys()
            for key in kept[unit]["edit", "item", "number"].rows()
        }
        count = sum(edit_count(unit, names[unit]) for unit in bases)
        for chunk, report_chunk in self._chunks(count, report):
            passes = [
                _Pass(prompt, unit, edit, dose, state.astype(np.float32))
                for prompt in chunk
                for unit, basis in bases.items()
                for edit, dose, state in materials.edited(prompt, edits[unit], basis)
                if (unit, edit.name, prompt.item, prompt.number) not in done
            ]
            unedited = self._states(chunk, [layer]) if self.scorer.resumes else marks
            prompts = [self.encoded[own.prompt] for own in passes]
            edited = EditedMarks(layer, [torch.from_numpy(own.state) for own in passes], unedited)
            scores = (
                score(self.scorer, prompts, edited, report_chunk, relative=True) if passes else []
            )
            rows: dict[Unit, list[dict[str, Any]]] = {unit: [] for unit in bases}
            for own, its_scores in zip(passes, scores, strict=True):
                rows[own.unit].append(self._row(own, its_scores))
            for unit in bases:
                frames[unit].append(pl.DataFrame(rows[unit], _EDIT_COLUMNS))
        return {unit: pl.concat(frames[unit], how="diagonal_relaxed") for unit in bases}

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
            tokens = [self.encoded[prompt] for prompt in prompts]
            return States(runner, tokens, sorted(set(layers)), marks_only=marks_only)
        if self._everything is None:
            self._everything = States(runner, list(self.encoded.values()), every)
        return self._everything

    def _materials(self, marks: States, layer: int, edits: Iterable[Edit]) -> Materials:
        def state_of(prompt: Prompt, at: int) -> np.ndarray:
            return marks.of_mark(self.encoded[prompt], at).numpy()

        wanted = self.neutral and any(Needs.NEUTRAL in edit.needs for edit in edits)
        spans = self._neutral_spans if wanted else {}
        materials = Materials(self._design, layer, state_of, spans.get(layer))
        for prompt, state in zip(self.encoded, materials.pooled, strict=True):
            self._check_finite(prompt, state)
        return materials

    @cached_property
    def _design(self) -> Design:
        thirds = choose_thirds(self.encoded, self.donors, self.seed)
        return Design([*self.encoded], self.donors, thirds, self.cycle, self.pooling, self.seed)

    @cached_property
    def _neutral_spans(self) -> dict[int, np.ndarray]:
        runner = self.scorer.runner
        return neutral_spans(runner, self.neutral, self.encoded, self.layers, self.pooling)

    def _row(self, edited: _Pass, scores: np.ndarray) -> dict[str, Any]:
        prompt, unit, edit, dose, _ = edited
        self._check_finite(prompt, scores)
        donor = self.donors[prompt] if Needs.DONOR in edit.needs else None
        row = {
            "format": prompt.format,
            "layer": unit.layer,
            "edit": edit.name,
            "task": unit.task or None,
            "item": prompt.item,
            "number": prompt.number,
            "donor": donor and donor.number,
            "margin": donor and _margin(scores, prompt, donor),
            "top_choice": prompt.choices[scores.argmax()].text,
            "dose": dose,
            "expected": _expected(scores, prompt),
        }
        if self.is_widened:
            before = self._unedited[prompt.item, prompt.number]
            row["base_expected"] = _expected(before, prompt)
            if donor:
                aim = self._unedited[donor.item, donor.number]
                row["base_margin"] = _margin(before, prompt, donor)
                row["donor_margin"] = _margin(aim, prompt, donor)
                row["donor_top_choice"] = donor.choices[aim.argmax()].text
        return row

    def _check_finite(self, prompt: Prompt, values: np.ndarray) -> None:
        if not np.isfinite(values).all():
            exact = self.scorer.runner.dtype == torch.float32
            remedy = "Check its weights." if exact else 'Set dtype = "float32".'
            raise InputError(
                f"{self.name} gives a value that is not finite ({prompt}). "
                f"It was not stored. {remedy}"
            )
