"""All head swaps with the model already loaded, against nnsight and against the machine's limit."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import torch

from numgeom.pipeline import Study
from numgeom.pipeline.models.architecture import Architecture, auto_class
from numgeom.pipeline.models.sources import resolve_weights
from numgeom.pipeline.runs import driver
from numgeom.pipeline.runs.extract import study_contents
from numgeom.pipeline.runs.preparation import inspect
from numgeom.pipeline.runs.question_units import Questionnaire
from numgeom.pipeline.runs.request import Request
from numgeom.pipeline.runs.trace_job import TraceJob, prepare_traces
from numgeom.pipeline.runs.trace_rows import Case
from numgeom.pipeline.runs.trace_units import CIRCUITS, Tracing
from numgeom.pipeline.store.parts import read_part
from numgeom.pipeline.store.writer import writing_model
from numgeom.pipeline.study.assembly import assemble_questions

from .timing import Result, against_kernel, product_rates, seconds, speed_up

# The least speed-up over nnsight.
MODELS = {"openai-community/gpt2": 10, "google-bert/bert-base-uncased": 1.7}
PAIRS = 32  # of the default study's question `next`: four in each frame
ROUNDS = 3
LEAST_SHARE = 0.7  # of the matrix-product rate of the kernel that numgeom chooses
BATCH_TOKENS = 2048  # nnsight's, as ours


def loaded_trace(
    source: str, layers: str | list[int] = "all", pairs: int = PAIRS
) -> tuple[Callable[[], pl.DataFrame], TraceJob]:
    """Load the model, and give a function that computes and stores the swaps of single heads."""
    sites = {"components": "head", "pairs": pairs, "layers": layers}
    study = Study("default", models=[source], questions="next", formats="digit", trace=sites)
    spec, settings = study._models[0], study._settings
    tracing = Tracing(Questionnaire(assemble_questions(settings), None), settings.trace)
    with TemporaryDirectory() as folder:
        contents = study_contents(study, Path(folder), replace=False, sentences=False)
        request = Request(Path(folder), contents, spec, resolve_weights(spec, []), False, None)
        job = prepare_traces(request, inspect(request, with_head=True), tracing)
        job.wanted = {unit: text for unit, text in job.wanted.items() if unit.group != CIRCUITS}
        plan = job.plan(request, None)
        loaded = driver.load(request, {job: plan}, None)[job]

    def trace() -> pl.DataFrame:
        with TemporaryDirectory() as folder, writing_model(root := Path(folder), spec.name):
            record, _ = driver.carry_out(replace(request, root=root), job, None, plan, loaded)
            return pl.concat(read_part(root, part) for part in record.parts).filter(
                component="head"
            )

    return trace, job


def with_nnsight(source: str, job: TraceJob, ours: pl.DataFrame) -> Callable[[], None]:
    """The same swaps in unpadded batches, with the head at the blank. It checks our margins."""
    from nnsight import NNsight

    architecture, (cases,) = job.architecture, job.cases.values()
    plain = auto_class(architecture.config, architecture.head).from_pretrained(source)
    causal, model = architecture.head == "causal", NNsight(plain.eval())
    if causal:
        projections, head = [block.attn.c_proj for block in model.transformer.h], model.lm_head
    else:
        projections = [block.attention.E_output.dense for block in model.bert.encoder.layer]
        head = model.cls
    options, heads = {"use_cache": False} if causal else {}, architecture.config.num_attention_heads
    columns = torch.arange(architecture.width) * heads // architecture.width
    margins = {row[:4]: row[4] for row in ours["layer", "unit", "item", "number", "margin"].rows()}
    layers = sorted(set(ours["layer"]))

    def tokens(cases: list[Case], side: str) -> tuple[torch.Tensor, torch.Tensor, list[int]]:
        prompts = [getattr(case.pair, side) for case in cases]
        ids = torch.tensor([prompt.sequences[0] for prompt in prompts])
        return ids, torch.arange(len(ids)), [prompt.slots[0].position for prompt in prompts]

    def donated(cases: list[Case]) -> dict[int, torch.Tensor]:
        ids, rows, blanks = tokens(cases, "donor")
        found = {}
        with model.trace(ids, **options):
            for layer in layers:
                found[layer] = projections[layer].input[rows, blanks].save()
            head.input = head.input[rows, blanks]
        return found

    def swapped(
        cases: list[Case], layer: int, units: list[int], given: torch.Tensor
    ) -> torch.Tensor:
        ids, rows, blanks = tokens(cases, "base")
        taken = columns == torch.tensor(units)[:, None]
        with model.trace(ids, **options):
            own = projections[layer].input
            own[rows, blanks] = torch.where(taken, given, own[rows, blanks])
            head.input = head.input[rows, blanks]
            logits = head.output.save()
        return logits[:, cases[0].pair.base.slots[0].tokens]

    @torch.no_grad()
    def run_all() -> None:
        by_length = defaultdict(list)
        for case in cases:
            by_length[len(case.pair.base.sequences[0])].append(case)
        for length, group in by_length.items():
            swaps = np.array([(i, unit) for i in range(len(group)) for unit in range(heads)])
            for layer, given in donated(group).items():
                for batch in np.array_split(swaps, -(-len(swaps) * length // BATCH_TOKENS)):
                    own, units = [group[i] for i in batch[:, 0]], batch[:, 1].tolist()
                    scores = swapped(own, layer, units, given[batch[:, 0]])
                    for case, unit, row in zip(own, units, scores, strict=True):
                        margin = row[case.donor.correct[0]] - row[case.base.correct[0]]
                        assert (
                            abs(margins[layer, unit, case.base.item, case.base.number] - margin)
                            < 1e-3
                        )

    return run_all


def needed_flops(architecture: Architecture, cases: list[Case]) -> float:
    """Of one unedited pass, and of what a swap reaches after its own block's attention.

    In a causal model that is the blank alone. In a masked one it is every token, but for the
    swapped block itself and for all of the last block except its keys and values.
    """
    width, depth = architecture.width, architecture.n_layers
    block, heads = architecture.block_parameters / depth, architecture.config.num_attention_heads
    texts = {own.sequences[0] for case in cases for own in (case.pair.base, case.pair.donor)}
    causal = architecture.head == "causal"
    unedited = {ids[: i + 1] if causal else (ids, i) for ids in texts for i in range(len(ids))}
    total = len(unedited) * depth * block
    for case in cases:
        others = 0 if causal else len(case.pair.base.sequences[0]) - 1
        for later in range(depth):
            total += heads * ((later + 1) * block - 3 * width**2)
            total += heads * others * ((later - 1) * block + 2 * width**2) * (later > 0)
    return 2 * total


def against_nnsight_and_the_limit() -> Iterator[Result]:
    """numgeom's rounds come before and after nnsight's, which is too long to repeat."""
    for source, target in MODELS.items():
        ours, job = loaded_trace(source)
        architecture, rows, rates, times = job.architecture, ours(), [], []
        for turn in range(ROUNDS):
            rates += product_rates(architecture.width, architecture.mlp_width)
            times.append(seconds(ours))
            if not turn:
                their_time = seconds(with_nnsight(source, job, rows))
        took, (cases,) = statistics.median(times), job.cases.values()
        work = f"{len(rows) // len(cases)} heads in {len(cases)} pairs, {Path(source).name}"
        yield speed_up(work, "nnsight, batched", took, their_time, target)
        yield against_kernel(work, needed_flops(architecture, cases), took, rates, LEAST_SHARE)
