"""How often the contest, the parts of a code and a sum's own share are wrong."""

from collections import Counter
from itertools import product

import numpy as np
from joblib import Parallel, delayed

from numgeom.analyses.measures.code_features import features_of, span_of
from numgeom.analyses.measures.contest import LEAST_LEAD, entrants_of
from numgeom.analyses.measures.factors import NUMBER, Factors
from numgeom.analyses.measures.gram import gram_of
from tests.calibration.contest_worlds import (
    CYCLES,
    DESIGNS,
    SUM_DESIGNS,
    SUM_WORLDS,
    WORLDS,
    centroids,
    planted,
    sums,
)
from tests.calibration.rates import LEAST_POWER, MOST_FALSE, exceeds

FULL_POWER = ("0–99", "10–69", "ragged", "1–999")
# On other numbers, patterns turn into each other: in steps of 5, round numbers are the last digit.
ALSO = {"fractions": ["digits", "period 7", "period 9", "a step at 50"], "months": ["a circle"]}
ON_FRACTIONS = {"units digit": "tens digit", "tenths digit": "units digit", "period 2": "period 20"}


def worlds_of(design):
    if design in FULL_POWER:
        return [name for name in WORLDS if name != "a circle"]
    rough = [name for name in WORLDS if name.startswith(("a rough", "own"))]
    return [name for name in WORLDS if WORLDS[name].anywhere] + rough + ALSO.get(design, [])


def is_false_winner(code, world, design, seed):
    """A line or a circle is no answer for a smooth code of which it holds under 70%."""
    if code in ("linear", "log", "circle") and WORLDS[world].smooth:
        points = planted(world, design, seed)
        span = span_of(features_of(code, DESIGNS[design], CYCLES.get(design), None, False))
        return ((span.T @ points) ** 2).sum() < 0.7 * (points**2).sum()
    return code not in (None, *WORLDS[world].winners)


def judged(world, design, seed):
    """The contest and the parts."""
    gram, cycle = gram_of(centroids(world, design, seed)), CYCLES.get(design)
    entrants = entrants_of(gram, DESIGNS[design], cycle, None, bool(cycle), 0)
    return entrants.contest(), entrants.parts


def tally(design, world, seeds):
    """Counts of runs, of errors, and of planted things that were sought and found."""
    truth, counts = WORLDS[world], Counter()
    for seed in seeds:
        contest, parts = judged(world, design, seed)
        found = {name for name, part in parts.items() if part.present} - {"own"}
        if design == "fractions":
            found = {ON_FRACTIONS.get(name, name) for name in found}
        counts["runs"] += 1
        counts["false winner"] += is_false_winner(contest.winner, world, design, seed)
        counts["false part"] += bool(found - {*truth.has, *truth.may})
        if design in FULL_POWER or not truth.smooth:
            counts["codes"] += truth.winners[0] is not None
            counts["codes won"] += contest.winner is not None and contest.winner == truth.winners[0]
        counts["parts"] += len(truth.has)
        counts["parts found"] += len(found & set(truth.has))
    return counts


def own_shares(world, design, share, seeds):
    found = []
    for seed in seeds:
        vectors, n, b = sums(world, design, share, seed)
        factors = Factors(n + b, {"n": n.astype(str), "b": b.astype(str)}, None)
        found.append(factors.effect(NUMBER, vectors - vectors.mean(axis=0), 0))
    return np.array([(e.unique_r2, e.unique_r2_low, e.unique_r2_high) for e in found]).T


def rate(counts, top, bottom="runs"):
    return f"{counts[top] / counts[bottom]:.1%}" if counts[bottom] else "–"


def codes_table(seeds):
    """Prints it, and gives its faults."""
    print(
        "\n| Numbers | Runs | False winner | Worst world | Any false part | Worst world "
        "| Planted code wins | Planted part found |"
    )
    print("|---" * 8 + "|")
    faults, level = [], 0.05 / (2 * len(DESIGNS) * len(WORLDS))
    for design, numbers in DESIGNS.items():
        chosen = range(seeds if len(numbers) < 500 else 1)
        counts = Parallel(-1)(delayed(tally)(design, world, chosen) for world in worlds_of(design))
        cells = dict(zip(worlds_of(design), counts, strict=True))
        total, columns = sum(cells.values(), Counter()), []
        for error in ("false winner", "false part"):
            columns += [
                rate(total, error),
                rate(max(cells.values(), key=lambda c: c[error]), error),
            ]
            faults += [
                f"{design}, {world}: {error} in {c[error]} of {c['runs']}"
                for world, c in cells.items()
                if exceeds(c[error], c["runs"], MOST_FALSE, level)
            ]
        for hit, sought in (("codes won", "codes"), ("parts found", "parts")):
            columns.append(rate(total, hit, sought))
            faults += [
                f"{design}, {world}: {hit} {c[hit]} of {c[sought]}"
                for world, c in cells.items()
                if design in FULL_POWER
                and exceeds(c[sought] - c[hit], c[sought], 1 - LEAST_POWER, level)
            ]
        print(f"| {design} | {total['runs']} | {' | '.join(columns)} |", flush=True)
    return faults


def sums_table(seeds):
    print(
        "\n| Beside the operands | Its share | Mean `unique_r2` | Range over designs "
        "| Called a code | Worst design |"
    )
    print("|---" * 6 + "|")
    faults, level = [], 0.05 / (len(SUM_DESIGNS) * len(SUM_WORLDS))
    impostors = product(list(SUM_WORLDS)[1:], [0.3])
    for world, share in [*product(["the sum"], [0, 0.05, 0.1]), *impostors]:
        jobs = (delayed(own_shares)(world, design, share, range(seeds)) for design in SUM_DESIGNS)
        found = np.array(Parallel(-1)(jobs))
        means, called = found[:, 0].mean(axis=1), (found[:, 1] > LEAST_LEAD).sum(axis=1)
        is_sum = world == "the sum" and share > 0
        worst = called.min() if is_sum else called.max()
        print(
            f"| {world} | {share:.2f} | {means.mean():z.3f} | {means.min():z.3f} to "
            f"{means.max():z.3f} | {called.mean() / seeds:.0%} | {worst / seeds:.0%} |"
        )
        if share == 0.05:  # a weak code may be missed on n ≤ b, as the manual says
            worst = np.delete(called, list(SUM_DESIGNS).index("n ≤ b")).min()
        errors, allowed = (seeds - worst, 1 - LEAST_POWER) if is_sum else (worst, MOST_FALSE)
        if exceeds(errors, seeds, allowed, level):
            faults.append(f"{world} with {share}: called a code in {worst} of {seeds}")
    return faults


def tables(seeds):
    return codes_table(seeds) + sums_table(seeds)
