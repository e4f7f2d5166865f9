"""The dataset `traces`: what one model lacks, and how it is computed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import polars as pl

from ...analyses.tracing.names import LENS
from ..forward.pairing import CannotPairError, pair_up
from ..forward.scoring_shortcuts import choose_scorer
from ..messages import InputError, counted, notice, series
from ..models.architecture import text_config
from ..models.components import Components, loaded_components, rehearsed_components
from ..models.resources import expected_seconds, plan_budget
from ..progress import progress
from ..store.datasets import TRACES, Unit
from ..store.edit_versions import read_inputs
from ..store.records import ModelRecord
from ..tracing.swaps import blanks, deciding_slots
from ..tracing.trial import choose_tracer
from .job import Change, Cost, Inspected, Job, Loaded, storing
from .kept_rows import read_intact
from .plan import Plan
from .question_preparation import NOT_EDITABLE, encode_questions
from .request import Request
from .trace_rows import (
    CIRCUIT_SIZES,
    COLUMNS,
    Case,
    Labelled,
    cases_of,
    circuit_swaps,
    lens_at,
    site_swaps,
    trace_rows,
)
from .trace_units import CIRCUITS, Tracing, plan_traces

_ROW_BYTES, _FILE_BYTES = 20.0, 4000.0
_WORDS = {"attention": "attention", "head": "separate heads", "mlp": "MLP"}


@dataclass(eq=False)
class TraceJob(Job):
    tracing: Tracing
    cases: dict[Unit, list[Case]]  # by their unit of answers
    wanted: dict[Unit, str]
    components: list[Components]  # as far as they are known
    _tokens: dict[Unit, dict[str, float]] = field(default_factory=dict, init=False)

    def plan(self, request: Request, stored: ModelRecord | None) -> Plan:
        plan = plan_traces(request, stored, self.wanted)
        plan.kept = {
            unit: read_intact(request.root, part)
            for unit, (part, _) in plan.renewed.items()
            if unit.group != CIRCUITS
        }
        return plan

    def _missing(self, plan: Plan, unit: Unit) -> list[Labelled]:
        """Of a layer's unit."""
        names = read_inputs(unit, self.wanted[unit]).versions
        names = plan.renewed[unit][1].missing if unit in plan.renewed else names
        found = [lens_at(unit.layer, len(self.components))] if LENS in names else []
        for name in (name for name in names if name != LENS):
            if (own := self.components[unit.layer]).has(name.split()[0]):
                found += site_swaps(name, unit.layer, own.heads)
        return found

    def _work(self, plan: Plan, unit: Unit) -> float:
        """In tokens that pass through all blocks."""
        architecture = self.architecture
        if (tokens := self._tokens.get(unit.answers)) is None:
            tokens = self._tokens[unit.answers] = _tokens_run(self.cases[unit.answers])
        head = tokens["head"] * architecture.vocabulary * architecture.width
        head /= architecture.block_parameters
        if unit.group == CIRCUITS:
            return 2 * len(CIRCUIT_SIZES) * (0.7 * tokens["blank"] + head)
        share = 1 - unit.layer / architecture.n_layers
        return sum(
            head + share * tokens[swap.position] * (swap.component != LENS)
            for swap, _ in self._missing(plan, unit)
        )

    def cost(self, request: Request, plan: Plan, dtype: str | None) -> Cost:
        architecture, layers = self.architecture, [u for u in plan.units if u.group != CIRCUITS]
        cases = [own for answers in {u.answers for u in plan.units} for own in self.cases[answers]]
        held = 2 * sum(case.alone.base.held_states(0) for case in cases)
        budget = plan_budget(
            request.spec,
            architecture,
            dtype=dtype,
            rows=held * 5 * architecture.n_layers,
            layers=1,
            max_memory=request.max_memory,
            scored_share=float(any(len(deciding_slots(case.alone.base)) > 1 for case in cases)),
        )
        tokens = round(sum(self._work(plan, unit) for unit in plan.units))
        rows = sum(len(self._missing(plan, u)) * len(self.cases[u.answers]) for u in layers)
        blocks = {unit.layer for unit in layers} - {architecture.n_layers}
        work = f"{counted(sum(bool(case.pair) for case in cases), 'pair')}, traced"
        work += f" in {counted(len(blocks), 'block')}" * bool(blocks)
        seconds = expected_seconds(architecture, budget, tokens, architecture.n_layers)
        return Cost(
            budget, work, seconds, _ROW_BYTES * rows + _FILE_BYTES * len(plan.units), TRACES
        )

    def try_shortcuts(self, request: Request, plan: Plan, model: Any, plain: Loaded) -> Loaded:
        name, architecture = request.spec.name, self.architecture
        # Judged on all that is wanted, so that a resumed run takes the same shortcuts.
        cases = [case for own in self.cases.values() for case in own]
        pairs = [case.pair or case.alone for case in cases]
        prompts = [
            own
            for case, pair in zip(cases, pairs, strict=True)
            for own in (case.alone.base, pair.base, pair.donor)
        ]
        count = architecture.n_layers
        depth = plain.budget.probe_depth(architecture, count)
        scorer = choose_scorer(
            name, model, plain.runner, architecture, prompts, range(count), depth
        )
        if (runner := scorer.runner).blocks is None:
            raise InputError(
                f"{name} cannot be traced, as {NOT_EDITABLE}. Leave it out of the trace."
            )
        runner.components = loaded_components(
            runner.body, runner.blocks, architecture, runner.device
        )
        if runner.components != self.components:
            self.components = runner.components
            self.remark = "".join(
                f" {text}" for text in _lacking("It", self.tracing, self.components)
            )
        return Loaded(runner, plain.budget, scorer, choose_tracer(name, scorer, pairs))

    def compute(
        self, request: Request, record: ModelRecord, plan: Plan, loaded: Loaded
    ) -> Iterator[Change]:
        assert loaded.tracer
        name, work = request.spec.name, {unit: self._work(plan, unit) for unit in plan.units}
        total, done, share = sum(work.values()) or 1, 0.0, 0.0
        with progress(name) as report:

            def report_round(part: float) -> None:
                report((done + part * share) / total)

            for units in _rounds(work, loaded.budget.chunk_tokens):
                cases, share = self.cases[units[0].answers], sum(work[unit] for unit in units)
                if units[0].group == CIRCUITS:
                    wanted = circuit_swaps(cases, _stored_heads(request, record, plan, units[0]))
                else:
                    swaps = [swap for unit in units for swap in self._missing(plan, unit)]
                    wanted = dict.fromkeys(cases, swaps)
                most = loaded.budget.chunk_rows
                rows = trace_rows(name, loaded.tracer, wanted, most, report_round)
                yield storing(plan, self.wanted, {u: _rows_of(u, rows, plan) for u in units})
                done += share


def _rows_of(unit: Unit, computed: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    own = computed if unit.group == CIRCUITS else computed.filter(layer=unit.layer)
    return pl.concat([plan.kept[unit], own]) if unit in plan.kept else own


def prepare_traces(request: Request, model: Inspected, tracing: Tracing) -> TraceJob | None:
    spec, architecture = request.spec, model.architecture
    count = architecture.n_layers
    tracing.blocks(spec.name, count)
    if not architecture.editable:
        notice(f"{spec.name}: its traces are left out, as {NOT_EDITABLE}.")
        return None
    prepared, _ = encode_questions(spec, model, tracing.asked)  # `ask` gives its notices
    cases, notices = {}, []
    for unit, encoded in prepared.encoded.items():
        try:
            pairing = pair_up(spec.name, model.splitter, encoded, lined_up=False)
        except CannotPairError as reason:
            notices.append(
                f"{spec.name}: the traces of question {unit.question} ({unit.format}) are left "
                f"out, as {reason}."
            )
            continue
        cases[unit] = cases_of(encoded, pairing, tracing.settings.pairs)
    if (components := rehearsed_components(spec, architecture)) is None:
        heads = getattr(text_config(architecture.config), "num_attention_heads", 1)
        components = [Components("?", heads, "?")] * count  # enough for the forecast
    notices += _lacking(spec.name, tracing, components) + _odd_cases(spec.name, cases)
    wanted = tracing.units(spec.name, count, cases)
    return TraceJob(architecture, notices, tracing, cases, wanted, components)


def _lacking(name: str, tracing: Tracing, components: Sequence[Components]) -> list[str]:
    blocks, found = tracing.blocks(name, len(components)), []
    for component in dict.fromkeys(component for component, _ in tracing.settings.sites):
        if without := [block for block in blocks if not components[block].has(component)]:
            where = (
                "any block" if len(without) == len(components) else f"block {series(without, 40)}"
            )
            found.append(
                f"{name} shows no {_WORDS[component]} to swap in {where}, so `{component}` is "
                "left out there."
            )
    return found


def _odd_cases(name: str, cases: dict[Unit, list[Case]]) -> list[str]:
    every, notices = [case for own in cases.values() for case in own], []
    kinds = {
        "have no donor with another answer, and give only the lens": [
            c for c in every if not c.pair
        ],
        "have a donor whose mark has more or fewer tokens, and take part at the blank alone": [
            case for case in every if case.pair and "mark" not in case.pair.positions
        ],
        "have their answer read at the number's own token, so `mark` and `blank` overlap": [
            case for case in every if blanks(case.alone.base)[0].start in case.alone.base.marks[0]
        ],
    }
    for what, own in kinds.items():
        if own:
            questions = series(dict.fromkeys(case.prompt.question for case in own))
            notices.append(
                f"{name}: {len(own):,} of {len(every):,} traced prompts ({questions}) {what}."
            )
    return notices


def _tokens_run(cases: Sequence[Case]) -> dict[str, float]:
    """By one swap of all the pairs, at each position; and under `head`, those that it reads."""
    tokens: dict[str, float] = dict.fromkeys(("mark", "blank", "rest", "head"), 0.0)
    for pair in (case.pair for case in cases if case.pair):
        reached, slots = pair.base.computed_tokens(), len(deciding_slots(pair.base))
        before = blanks(pair.base)[0].start - pair.base.marks[0].start
        for position in pair.positions:
            at_blank = position == "blank" and pair.base.fills is None
            tokens[position] += reached - before * at_blank
        tokens["head"] += slots * (slots > 1)
    return tokens


def _rounds(work: dict[Unit, float], most_tokens: int) -> Iterator[list[Unit]]:
    """Layers that share their unedited passes, and one commit: what a crash can lose."""
    for _, own in groupby(work, key=lambda unit: (unit.answers, unit.group)):
        units: list[Unit] = []
        for unit in own:
            if sum(work[earlier] for earlier in units) >= most_tokens:
                yield units
                units = []
            units.append(unit)
        yield units


def _stored_heads(request: Request, record: ModelRecord, plan: Plan, unit: Unit) -> pl.DataFrame:
    """The swaps of single heads at the blank, in every layer that is stored."""
    parts = [p for p in record.parts_of(TRACES) if p.unit.answers == unit.answers]
    frames = [
        read_intact(request.root, p) for p in parts if p.group != CIRCUITS and p not in plan.discard
    ]
    return pl.concat([pl.DataFrame(schema=COLUMNS), *frames]).filter(
        component="head", position="blank"
    )
