"""The rows of `traces`, for one question in one format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy

from ...analyses.inference.frames import wordings
from ...analyses.tracing.names import BEST, LENS, RANDOM, head_name
from ..forward.frames import surroundings
from ..forward.pairing import Pairing
from ..forward.prompts import Encoded
from ..forward.spans import seed_of
from ..forward.states import Tokens
from ..messages import InputError
from ..stimuli.questions import Prompt
from ..store.datasets import DATASETS, TRACES
from ..store.parts import arrow_schema
from ..tracing.swapping import Report, Tracer, record, stored_vectors, swapped_scores
from ..tracing.swaps import UNEDITED, Pair, Swap

CIRCUIT_SIZES = (1, 2, 4, 8, 16, 32)
COLUMNS = pl.Schema(arrow_schema(DATASETS[TRACES], omit=("model", "question")))

Labelled = tuple[Swap, dict[str, Any]]  # with the columns that name it


@dataclass(frozen=True, eq=False)
class Case:
    """A prompt that is traced, with its donor if it has one."""

    prompt: Prompt
    alone: Pair  # on its own choices, for the lens
    base: Prompt | None = None  # the prompt on its frame's choices, as is the donor
    donor: Prompt | None = None
    pair: Pair | None = None


def cases_of(encoded: Mapping[Prompt, Encoded], pairing: Pairing, most: int | None) -> list[Case]:
    """All prompts, or a sample of those with a donor that takes turns over the frames."""
    bases = {(base.item, base.number): base for base in pairing.donors}
    cases = []
    for prompt, tokens in encoded.items():
        case = Case(prompt, Pair(tokens, tokens))
        if base := bases.get((prompt.item, prompt.number)):
            donor = pairing.donors[base]
            pair = Pair(pairing.encoded[base], pairing.encoded[donor])
            case = Case(prompt, case.alone, base, donor, pair) if pair.positions else case
        cases.append(case)
    if most is None or len(cases) <= most:
        return cases
    turns: dict[Case, tuple[bool, int]] = {}
    counts: dict[int, int] = {}
    for case in sorted(cases, key=lambda case: (case.pair is None, _seed(case.prompt))):
        counts[case.prompt.item] = counts.get(case.prompt.item, 0) + 1
        turns[case] = case.pair is None, counts[case.prompt.item]
    chosen = set(sorted(turns, key=turns.__getitem__)[:most])
    return [case for case in cases if case in chosen]


def _seed(prompt: Prompt) -> int:
    return seed_of(prompt.question, prompt.item, prompt.number)


def site_swaps(name: str, block: int, heads: int) -> list[Labelled]:
    """`name` is such as "head blank"."""
    component, position = name.split()
    keys = {"component": component, "layer": block, "position": position}
    return [
        (Swap(component, position, ((block, head),)), keys | {"unit": head})
        for head in (range(heads) if component == "head" else [None])
    ]


def lens_at(layer: int, n_blocks: int) -> Labelled:
    swap = Swap(LENS, "blank", ((layer, None),)) if layer < n_blocks else UNEDITED
    return swap, {"component": LENS, "layer": layer, "position": "blank"}


def circuit_swaps(cases: Sequence[Case], heads: pl.DataFrame) -> dict[Case, list[Labelled]]:
    """From the stored swaps of single heads. No pair has a say in the heads that it is given."""
    paired = [case for case in cases if case.pair]
    if heads.is_empty() or not paired:
        return {}
    heads = heads.sort("item", "number", "layer", "unit")
    names = heads["layer", "unit"].unique(maintain_order=True).rows()
    moved = (heads["margin"] - heads["base_margin"]).to_numpy().reshape(len(paired), len(names))
    frames = wordings(np.array([case.prompt.item for case in paired]))
    # Frames that differ only after a causal model's blank are one frame to it.
    seen = [surroundings(case.prompt, case.alone.base.fills is None) for case in paired]
    rankings = {}
    for frame in np.unique(frames):
        own = {text for text, other in zip(seen, frames, strict=True) if other == frame}
        if (others := np.array([text not in own for text in seen])).any():
            rankings[frame] = np.argsort(-moved[others].sum(axis=0), kind="stable")
    found = {}
    for case, frame in zip(paired, frames, strict=True):
        if frame in rankings:
            drawn = np.random.default_rng(_seed(case.prompt)).permutation(len(names))
            found[case] = [
                _together(component, [names[place] for place in order[:size]])
                for component, order in ((BEST, rankings[frame]), (RANDOM, drawn))
                for size in CIRCUIT_SIZES
                if size <= len(names)
            ]
    return found


def _together(component: str, heads: list[tuple[int, int]]) -> Labelled:
    keys = {"component": component, "position": "blank", "size": len(heads)}
    return Swap("head", "blank", tuple(sorted(heads))), keys | {
        "heads": [head_name(*h) for h in heads]
    }


def trace_rows(
    name: str,
    tracer: Tracer,
    wanted: Mapping[Case, Sequence[Labelled]],
    max_vectors: int,
    report: Report,
) -> pl.DataFrame:
    """At most `max_vectors` activations are held at once, or else those of one pair."""
    rows: list[dict[str, Any]] = []
    swaps = {swap for own in wanted.values() for swap, _ in own}
    chunks = list(_chunks(list(wanted), int(max_vectors / stored_vectors(tracer, swaps))))
    for done, chunk in enumerate(chunks):
        plans = {case: _split(case, wanted[case]) for case in chunk}
        work: dict[Pair, list[Swap]] = {}
        donors = {case: Pair(case.pair.donor, case.pair.donor) for case in chunk if case.pair}
        for case, (lens, swapped) in plans.items():
            if lens:
                work[case.alone] = [swap for swap, _ in lens]
            if swapped and case.pair:
                work[case.pair] = [*(swap for swap, _ in swapped), UNEDITED]
                work[donors[case]] = [UNEDITED]
        if not work:
            continue
        scores = swapped_scores(
            tracer,
            record(tracer, work),
            work,
            lambda share, at=done: report((at + share) / len(chunks)),
        )
        for case, (lens, swapped) in plans.items():
            own = [
                scores[pair] for pair in (case.alone, case.pair, donors.get(case)) if pair in scores
            ]
            if not all(np.isfinite(values).all() for values in own):
                raise InputError(
                    f"{name} gives a value that is not finite ({case.prompt}). It was not stored. "
                    'Check its weights, or set dtype = "float32".'
                )
            if lens:
                rows += _lens_rows(case.prompt, lens, scores[case.alone])
            if swapped and case.pair:
                rows += _swap_rows(case, swapped, scores[case.pair], scores[donors[case]][0])
    return pl.DataFrame(rows, COLUMNS)


def _split(case: Case, wanted: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    """The lens, and the swaps at positions that line up."""
    positions = case.pair.positions if case.pair else []
    swaps = [own for own in wanted if own[1]["component"] != LENS and own[0].position in positions]
    return [own for own in wanted if own[1]["component"] == LENS], swaps


def _chunks(cases: Sequence[Case], most_tokens: int) -> Iterator[list[Case]]:
    chunk, tokens = [], Tokens()
    for case in cases:
        if len(tokens.targets) >= max(1, most_tokens):
            yield chunk
            chunk, tokens = [], Tokens()
        chunk.append(case)
        for prompt in (case.alone.base, *((case.pair.base, case.pair.donor) if case.pair else ())):
            tokens.add(prompt)
    yield chunk


def _keys(prompt: Prompt) -> dict[str, Any]:
    return {"format": prompt.format, "item": prompt.item, "number": prompt.number}


def _top_choices(prompt: Prompt, scores: np.ndarray) -> list[str]:
    """Ties go by the text, as for `answers`: the first in the list may always be the right one."""
    texts = [choice.text for choice in prompt.choices]
    order = sorted(range(len(texts)), key=texts.__getitem__, reverse=True)
    return [texts[order[top]] for top in scores[:, order].argmax(1).tolist()]


def _lens_rows(
    prompt: Prompt, lens: Sequence[Labelled], scores: np.ndarray
) -> list[dict[str, Any]]:
    """The margin is the log odds of the right choices against the others."""
    right = np.isin(range(len(prompt.choices)), prompt.correct)
    total = scipy.special.logsumexp
    odds = (
        [None] * len(lens)
        if right.all()
        else total(scores[:, right], 1) - total(scores[:, ~right], 1)
    )
    return [
        _keys(prompt) | keys | {"margin": margin, "top_choice": top}
        for (_, keys), margin, top in zip(lens, odds, _top_choices(prompt, scores), strict=True)
    ]


def _swap_rows(
    case: Case, swaps: Sequence[Labelled], scores: np.ndarray, of_donor: np.ndarray
) -> list[dict[str, Any]]:
    """The last row of the scores is the unedited base's."""
    base, donor = case.base, case.donor
    assert base and donor
    ours, theirs = (np.isin(range(len(base.choices)), own.correct) for own in (base, donor))
    every = np.vstack([scores, of_donor])
    *margins, before, after = (every[:, theirs].mean(1) - every[:, ours].mean(1)).tolist()
    gains = [None] * len(swaps)
    if (theirs & ~ours).any() and (neither := ~(ours | theirs)).any():
        leads = scores[:, theirs & ~ours].mean(1) - scores[:, neither].mean(1)
        gains = (leads[:-1] - leads[-1]).tolist()
    same = _keys(base) | {"donor": donor.number, "base_margin": before, "donor_margin": after}
    tops = _top_choices(base, scores[:-1])
    return [
        {**same, **keys, "margin": margin, "top_choice": top, "gain": gain}
        for (_, keys), margin, top, gain in zip(swaps, margins, tops, gains, strict=True)
    ]
