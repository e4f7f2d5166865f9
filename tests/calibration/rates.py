"""How often each claim gets each verdict, and how often a contrast covers the truth."""

import zlib
from collections import Counter

import numpy as np
from scipy import stats

from numgeom.analyses.claims.claim import NOT_SUPPORTED, SUPPORTED
from numgeom.analyses.claims.contrasts import over_twins
from numgeom.analyses.claims.table import judgements
from numgeom.analyses.inference.jackknife import difference_of
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.settings import Settings
from tests.calibration.designs import DESIGNS
from tests.calibration.worlds import CLAIMS, codes, layer_of, planted_layer, truth

MOST_FALSE, LEAST_POWER, LEAST_COVERAGE = 0.05, 0.8, 0.9
# Where a rule cannot reach the power, and must abstain. The manual lists these.
ABSTAINS = {
    "1 to 200": {"distinct_subspaces"},
    "two clusters": {"compressed"},
    "nested ranges": {"compressed"},
}


def judged(layer, seed, draws=199):
    rows = judgements(layer, "digit", Resampling(Settings(seed=seed, draws=draws), True))
    return {row.values["claim"]: row for row in rows}


def verdicts(design, world, seeds):
    """Claim -> the count of each verdict, with None where it does not apply."""
    counts = {claim: Counter() for claim in CLAIMS}
    for seed in seeds:
        rng = np.random.default_rng([zlib.crc32(f"{design} {world}".encode()), seed])
        for claim, row in judged(planted_layer(rng, world, DESIGNS[design]), seed).items():
            counts[claim][row.values["verdict"] if row.values["applicable"] else None] += 1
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
