"""Edited passes with the model already loaded, against nnsight and against the machine's limit."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from numgeom.pipeline import Study
from numgeom.pipeline.forward.prompts import Encoded
from numgeom.pipeline.forward.scoring import EditedMarks, score
from numgeom.pipeline.models.architecture import Architecture, auto_class
from numgeom.pipeline.models.sources import resolve_weights
from numgeom.pipeline.runs import driver, question_rows
from numgeom.pipeline.runs.extract import study_contents
from numgeom.pipeline.runs.preparation import inspect
from numgeom.pipeline.runs.question_job import QuestionJob
from numgeom.pipeline.runs.question_preparation import PreparedQuestions, encode_questions
from numgeom.pipeline.runs.question_units import Editing, Questionnaire
from numgeom.pipeline.runs.request import Request
from numgeom.pipeline.store.writer import writing_model
from numgeom.pipeline.study.assembly import assemble_questions

from .timing import Result, against_kernel, product_rates, seconds, speed_up

# The least speed-up over nnsight.
MODELS = {"google-bert/bert-base-uncased": 1.7, "openai-community/gpt2": 2.5}
NUMBERS = "1..4"  # in all frames of the question `next`: the fewest that allow every edit
ROUNDS = 3
LEAST_SHARE = 0.8  # of the matrix-product rate of the kernel that numgeom chooses
BATCH_TOKENS = 2048  # nnsight's, as ours

Call = tuple[list[Encoded], EditedMarks, list[np.ndarray]]  # what was scored, and the scores


def loaded_intervention(source: str) -> tuple[Callable[[], None], PreparedQuestions]:
    """Load the model, and give a function that fits, computes and stores its edits."""
    study = Study("default", models=[source], questions="next", numbers=NUMBERS, formats="digit")
    spec, asked = (
        study._models[0],
        Questionnaire(assemble_questions(study._settings), Editing(None, {}, 0, {})),
    )
    with TemporaryDirectory() as folder:
        contents = study_contents(study, Path(folder), replace=False, sentences=False)
        request = Request(Path(folder), contents, spec, resolve_weights(spec, []), False, None)
        prepared, notices = encode_questions(spec, inspect(request, with_head=True), asked)
        job = QuestionJob(prepared.architecture, notices, prepared)
        plan = job.plan(request, None)
        loaded = driver.load(request, {job: plan}, None)[job]

    def intervene() -> None:
        with TemporaryDirectory() as folder, writing_model(Path(folder), spec.name):
            driver.carry_out(replace(request, root=Path(folder)), job, None, plan, loaded)

    return intervene, prepared


def recorded(intervene: Callable[[], None]) -> list[Call]:
    calls = []

    def record(
        scorer: Any, prompts: Any, edits: EditedMarks | None, *more: Any, **options: Any
    ) -> Any:
        scores = score(scorer, prompts, edits, *more, **options)
        calls.extend([(prompts, edits, scores)] if options.get("relative") else [])
        return scores

    with patch.object(question_rows, "score", record):
        intervene()
    return calls


def with_nnsight(source: str, architecture: Architecture, calls: list[Call]) -> Callable[[], None]:
    """The same edits, given their states: in unpadded batches, with the head at the blank."""
    from nnsight import NNsight

    plain = auto_class(architecture.config, architecture.head).from_pretrained(source)
    causal, model = architecture.head == "causal", NNsight(plain.eval())
    blocks, head = (
        (model.transformer.h, model.lm_head) if causal else (model.bert.encoder.layer, model.cls)
    )

    @torch.no_grad()
    def run(prompts: list[Encoded], layer: int, states: torch.Tensor) -> torch.Tensor:
        ids = torch.tensor([prompt.sequences[0] for prompt in prompts])
        rows, marks = torch.arange(len(ids)), [prompt.marks[0].start for prompt in prompts]
        blanks = [prompt.slots[0].position for prompt in prompts]
        with model.trace(ids, **{"use_cache": False} if causal else {}):
            blocks[layer].input[rows, marks] = states
            head.input = head.input[rows, blanks]
            logits = head.output.save()
        return logits.log_softmax(-1)[:, prompts[0].slots[0].tokens]

    def run_all() -> None:
        for prompts, edits, scores in calls:
            by_length = defaultdict(list)
            for index, prompt in enumerate(prompts):
                by_length[len(prompt.sequences[0])].append(index)
            for length, indices in by_length.items():
                for batch in np.array_split(indices, -(-len(indices) * length // BATCH_TOKENS)):
                    states = torch.stack([edits.marks[i][0, 0] for i in batch])
                    theirs = run([prompts[i] for i in batch], edits.layer, states)
                    errors = theirs.numpy() - [scores[i] for i in batch]
                    assert np.ptp(errors, axis=1).max() < 1e-3  # ours leave out a constant

    return run_all


def needed_flops(architecture: Architecture, calls: list[Call]) -> float:
    """Of one unedited pass, and of the blocks from each edit on, for the tokens that it reaches.

    The first queries, keys and values count at the mark alone, what follows the last attention at
    the blank alone, and the head only when unedited.
    """
    block, depth = architecture.block_parameters / architecture.n_layers, architecture.n_layers
    after_attention = architecture.width * (2 * architecture.mlp_width + architecture.width)
    runs = [(prompt, edits.layer) for prompts, edits, _ in calls for prompt in prompts]
    unedited = [(prompt, 0) for prompt in {prompt for prompt, _ in runs}]
    blocks = sum(
        (depth - layer) * block * tokens - after_attention * (tokens - 1)
        for prompt, layer in runs + unedited
        for tokens in [prompt.computed_tokens()]
    )
    blocks -= sum(3 * architecture.width**2 * (prompt.computed_tokens() - 1) for prompt, _ in runs)
    return 2 * (blocks + len(unedited) * architecture.vocabulary * architecture.width)


def against_nnsight_and_the_limit() -> Iterator[Result]:
    """The tools take turns, so that a machine whose speed drifts treats them alike."""
    for source, target in MODELS.items():
        ours, prepared = loaded_intervention(source)
        architecture, calls = prepared.architecture, recorded(ours)
        theirs, rates, rounds = with_nnsight(source, architecture, calls), [], []
        for _ in range(ROUNDS):
            rates += product_rates(architecture.width, architecture.mlp_width)
            rounds.append((seconds(ours), seconds(theirs)))
        took, their_time = map(statistics.median, zip(*rounds, strict=True))
        work = f"{sum(len(call[0]) for call in calls):,} edits, {Path(source).name}"
        yield speed_up(work, "nnsight, batched", took, their_time, target)
        yield against_kernel(work, needed_flops(architecture, calls), took, rates, LEAST_SHARE)
