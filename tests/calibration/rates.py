"""How often each claim gets each verdict, and how often a contrast covers the truth."""

import zlib
from collections import Counter
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy import stats

from numgeom.analyses.claims import table
from numgeom.analyses.claims.claim import NOT_SUPPORTED, SUPPORTED
from numgeom.analyses.claims.contrasts import over_twins
from numgeom.analyses.claims.layers import over_layers
from numgeom.analyses.inference.jackknife import difference_of
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.settings import Settings
from numgeom.analyses.whole_tables import placed
from tests.calibration.designs import DESIGNS
from tests.calibration.worlds import CLAIMS, codes, layer_of, planted_layer, truth

MOST_FALSE, LEAST_POWER, LEAST_COVERAGE = 0.05, 0.8, 0.9
# Where a rule cannot reach the power, and must abstain. The manual lists these.
ABSTAINS = {
    "two clusters": {"ordered", "compressed", "parity_direction"},
    **{name: {"parity_direction"} for name in ("-4 to 4", "9 ragged")},
}
LAYERS, PAPER_LAYER = 13, 10


def only_claims(names):
    """Judging the others would only cost time."""
    premises = [table.CLAIMS[name].rests_on for name in names]
    wanted = {*names, *(premise.claim for premise in premises if premise)}
    return patch.object(table, "CLAIMS", {n: c for n, c in table.CLAIMS.items() if n in wanted})


def generator(design, world, seed):
    return np.random.default_rng([zlib.crc32(f"{design} {world}".encode()), seed])


def judged(layer, seed, draws=199):
    rows = table.judgements(layer, "digit", Resampling(Settings(seed=seed, draws=draws), True))
    return {row.values["claim"]: row for row in rows}


def verdicts(design, world, seeds):
    """Claim -> the count of each verdict, with None where it does not apply."""
    counts = {claim: Counter() for claim in truth(world)}
    for seed in seeds:
        with only_claims(counts):
            rows = judged(
                planted_layer(generator(design, world, seed), world, DESIGNS[design]), seed
            )
        for claim, found in counts.items():
            found[rows[claim].values["verdict"] if rows[claim].values["applicable"] else None] += 1
    return counts


def in_layers(worlds, claims, seed):
    """The rows of `claims` for a model with one world in each layer, before and after correction.

    Each layer is drawn anew, which gives luck the most chances.
    """
    resampling, frames = Resampling(Settings(seed=seed), False), {table.TABLE.name: [], "tests": []}
    with only_claims(claims):
        for index, world in enumerate(worlds):
            rng = generator(f"layer {index}", world, seed)
            layer = planted_layer(rng, world, DESIGNS["1 to 9"])
            layer.formats.pop("word")  # which is then compared with, but not judged
            layer.cautions = []
            for source, found in zip((table.TABLE, table.TESTS), frames.values(), strict=True):
                found.append(placed(source, source.frame(layer, resampling), "m", index))
    rows, tests = map(pl.concat, frames.values())
    return rows, over_layers(rows, tests, {"m": PAPER_LAYER})


def some_layer(world, claims, seeds):
    """Claim -> in how many seeds some layer is supported, before and after the correction."""
    counts = {claim: [0, 0] for claim in claims}
    for seed in seeds:
        for side, rows in enumerate(in_layers([world] * LAYERS, claims, seed)):
            for claim in set(rows.filter(verdict=SUPPORTED)["claim"]) & set(claims):
                counts[claim][side] += 1
    return counts


def exceeds(count, total, rate, level):
    return total > 0 and stats.binomtest(count, total, rate, "greater").pvalue < level


def faults(design, world, counts, level):
    """What a cell gets wrong by more than sampling error, which is judged at this level."""
    for claim, planted in truth(world).items():
        found, total = counts[claim], counts[claim].total()
        judgeable = total - found[None]
        if planted == "-" and exceeds(found[SUPPORTED], total, MOST_FALSE, level):
            yield f"{design}, {world}: {claim} is false but {dict(found)}"
        if planted == "+" and exceeds(found[NOT_SUPPORTED], total, MOST_FALSE, level):
            yield f"{design}, {world}: {claim} is planted but {dict(found)}"
        demanded = DESIGNS[design].full_power and claim not in ABSTAINS.get(design, ())
        missed = exceeds(judgeable - found[SUPPORTED], judgeable, 1 - LEAST_POWER, level)
        if planted == "+" and demanded and missed:
            yield f"{design}, {world}: {claim} is missed, {dict(found)}"


def coverage(design, twins, seeds):
    """Claim -> how often the interval of a contrast covered its mean over seeds, and of how many.

    The model keeps its code, and each seed draws its sentences anew. The baseline is a second
    such model or, with `twins`, so many whose codes are drawn anew too. Tasks get no random
    offset: that is part of a model, and a new one would move the truth from seed to seed.
    """
    design, first = DESIGNS[design], np.random.default_rng(0)
    numbers = design.numbers(first) if callable(design.numbers) else design.numbers
    own, other = (codes(first, w, numbers) for w in ("log line, rotated", "even line, shifted"))
    found = {claim: [] for claim in CLAIMS}
    for seed in seeds:
        rng = np.random.default_rng([1, seed])
        baselines = [codes(rng, "one random code", numbers) for _ in range(twins)] or [other]
        model, *rest = (
            judged(layer_of(rng, design, numbers, c, offset=0), seed, 19) for c in (own, *baselines)
        )
        for claim in CLAIMS:
            effects = [side[claim].effect for side in rest]
            if model[claim].effect and all(effects):
                found[claim].append(difference_of(model[claim].effect, over_twins(effects)))
    result = {}
    for claim, estimates in found.items():
        if estimates := [estimate for estimate in estimates if estimate.replicates]:
            mean = np.mean([estimate.value for estimate in estimates])
            intervals = [estimate.interval() for estimate in estimates]
            result[claim] = sum(low <= mean <= high for low, high in intervals), len(intervals)
    return result
