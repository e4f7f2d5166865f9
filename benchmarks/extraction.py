"""Extraction with the model already loaded, against other ways and against the machine's limit."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import torch
import transformers

from numgeom.pipeline import Study
from numgeom.pipeline.forward.tokens import find_targets, load_splitter
from numgeom.pipeline.models.sources import resolve_weights
from numgeom.pipeline.runs import driver
from numgeom.pipeline.runs.extract import study_contents
from numgeom.pipeline.runs.preparation import inspect
from numgeom.pipeline.runs.request import Request
from numgeom.pipeline.runs.vector_job import VectorJob, prepare_vectors
from numgeom.pipeline.store.writer import writing_model

from .timing import Result, against_rates, product_rates, seconds, speed_up

# The least speed-up over transformers, and over minicons.
MODELS = {"google-bert/bert-base-uncased": (5, 1.5), "openai-community/gpt2": (12, 2.5)}


def vector_job(study: Study, folder: Path) -> tuple[Request, VectorJob]:
    """For the study's model, in an empty warehouse."""
    spec, contents = study._models[0], study_contents(study, folder, replace=False)
    request = Request(folder, contents, spec, resolve_weights(spec, []), False, None)
    model = inspect(request, with_head=False)
    return request, prepare_vectors(request, model, spec.layer_numbers(*model.architecture.depth))


def loaded_extraction(study: Study) -> tuple[Callable[[], None], VectorJob]:
    """Load the study's model, and give a function that tokenizes, computes and stores it all."""
    with TemporaryDirectory() as folder:
        request, job = vector_job(study, Path(folder))
        loaded = driver.load(request, {job: job.plan(request, None)}, None)[job]
    spec, stimuli = request.spec, request.contents.stimuli
    splitter = load_splitter(spec, job.architecture)

    def extract() -> None:
        with TemporaryDirectory() as folder, writing_model(Path(folder), spec.name):
            fresh = replace(request, root=Path(folder))
            find_targets(spec, splitter, stimuli, causal=job.architecture.looks_causal)
            driver.carry_out(fresh, job, None, job.plan(fresh, None), loaded)

    return extract, job


def needed_flops(prepared: VectorJob) -> float:
    """Of the blocks' products, for each distinct sentence, or each distinct prefix of a target."""
    if prepared.architecture.looks_causal:
        tokens = len({t.ids[: i + 1] for t in prepared.targets for i in range(t.read.stop)})
    else:
        tokens = sum(map(len, {target.ids for target in prepared.targets}))
    return 2 * prepared.architecture.block_parameters * tokens


def against_other_tools() -> Iterator[Result]:
    """The tools take turns, so that a machine whose speed drifts treats them alike."""
    for source, targets in MODELS.items():
        study = Study("default", models=[source], corpus=False)
        stimuli = study.stimuli()
        ours = loaded_extraction(study)[0]
        plain, minicons = _one_at_a_time(source), _minicons(source)
        rounds = [
            [seconds(work) for work in (ours, partial(minicons, stimuli), partial(plain, third))]
            for third in stimuli.iter_slices(330)
        ]
        our_times, minicons_times, plain_times = zip(*rounds, strict=True)
        took = statistics.median(our_times)
        for name, theirs, target in (
            ("transformers, one sentence a pass", sum(plain_times), targets[0]),
            ("minicons, batches of 64", statistics.median(minicons_times), targets[1]),
        ):
            yield speed_up(f"990 task sentences, {Path(source).name}", name, took, theirs, target)


def _one_at_a_time(source: str) -> Callable[[pl.DataFrame], object]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32)

    @torch.inference_mode()
    def read(text: str, start: int) -> torch.Tensor:
        encoded = tokenizer(text, return_tensors="pt")
        states = model(**encoded, output_hidden_states=True).hidden_states
        return torch.stack([layer[0, encoded.char_to_token(start)] for layer in states])

    read("Warm up", 0)
    return lambda stimuli: [read(*row) for row in stimuli.select("text", "span_start").rows()]


def _minicons(source: str) -> Callable[[pl.DataFrame], object]:
    from minicons import cwe

    model = cwe.CWE(source)

    @torch.inference_mode()
    def read(batch: pl.DataFrame) -> object:
        rows = batch.select("text", "span_start", "span_stop").rows()
        return model.extract_representation([(t, (a, b)) for t, a, b in rows], layer="all")

    model.extract_representation([("Warm up", "up")], layer="all")
    return lambda stimuli: [read(batch) for batch in stimuli.iter_slices(64)]


def against_the_limit() -> Iterator[Result]:
    for source in MODELS:
        extract, prepared = loaded_extraction(Study("default", models=[source]))
        shape = (prepared.architecture.width, prepared.architecture.mlp_width)
        before, took = product_rates(*shape), seconds(extract)
        rates = before + product_rates(*shape)
        work = f"Default study, {Path(source).name}"
        yield against_rates(work, needed_flops(prepared), took, rates, 0.75)
