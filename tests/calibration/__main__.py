"""The whole calibration, or some of it: `python -m tests.calibration [PART ...]`.

It prints Markdown, and fails if a rate is wrong by more than sampling error.
"""

import sys
import time
from collections import Counter
from itertools import product

from joblib import Parallel, delayed

from numgeom.analyses.claims.claim import NOT_SUPPORTED, SUPPORTED
from tests.calibration import causal, comparisons, contest, gate, rates, residues
from tests.calibration.designs import DESIGNS
from tests.calibration.impostors import IMPOSTORS
from tests.calibration.worlds import CLAIMS, WORLDS, truth

CONTRASTS = [("1 to 9", 0), ("1 to 9", 3), ("3 frames", 0), ("50 frames", 0), ("powers of 2", 3)]
# Worlds for every layer of a model, and the claims that are false of each.
LAYERED = {
    "one random code": ["ordered", "compressed", "parity_direction"],
    "even line, shifted": ["compressed", "distinct_subspaces"],
    "scrambled lines": ["shared_shape", "linear_map", "shared_formats"],
}


def share(found, verdict):
    return f"{found[verdict] / found.total():.1%}" if found.total() else "–"


def verdicts_in(run, cells, seeds):
    return run(
        delayed(rates.verdicts)(design, world, range(round(seeds / DESIGNS[design].cost)))
        for design, world in cells
    )


def faults_in(cells, results):
    # One chance in twenty that any cell of a sound rule is called faulty.
    level = 0.05 / sum(map(len, results))
    found = zip(cells, results, strict=True)
    return [fault for cell, counts in found for fault in rates.faults(*cell, counts, level)]


def impostors(run, seeds):
    cells = [(design, name) for name, impostor in IMPOSTORS.items() for design in impostor.designs]
    results = verdicts_in(run, cells, seeds)
    print("\n| Claim | Impostors | Supported | Worst impostor | Its rate |\n" + "|---" * 5 + "|")
    for claim in CLAIMS:
        pooled = {}
        for (_, name), counts in zip(cells, results, strict=True):
            if claim in counts:
                pooled[name] = pooled.get(name, Counter()) + counts[claim]
        worst = max(pooled, key=lambda name: pooled[name][SUPPORTED] / pooled[name].total())
        columns = len(pooled), share(sum(pooled.values(), Counter()), SUPPORTED)
        columns += worst if pooled[worst][SUPPORTED] else "–", share(pooled[worst], SUPPORTED)
        print(f"| `{claim}` | {' | '.join(map(str, columns))} |")
    return faults_in(cells, results)


def layers(run, seeds):
    print("\n| Claim | World | Some layer, uncorrected | Corrected |\n" + "|---" * 4 + "|")
    results = run(delayed(rates.some_layer)(*case, range(seeds)) for case in LAYERED.items())
    faults = []
    for world, counts in zip(LAYERED, results, strict=True):
        for claim, (before, after) in counts.items():
            print(f"| `{claim}` | {world} | {before / seeds:.1%} | {after / seeds:.1%} |")
            if rates.exceeds(after, seeds, rates.MOST_FALSE, 0.01):
                faults.append(f"{world}: {claim} passes in some layer {after} times of {seeds}")
    return faults


def worlds(run, seeds):
    cells = list(product(DESIGNS, WORLDS))
    results = verdicts_in(run, cells, seeds)
    print(
        "| Claim | False, but supported | Worst cell | Planted and supported | Worst cell | "
        "Planted, but not supported |"
    )
    print("|---" * 6 + "|")
    for claim in CLAIMS:
        false, planted, powered = [], [], []
        for (design, world), counts in zip(cells, results, strict=True):
            if truth(world)[claim] == "-":
                false.append(counts[claim])
            elif truth(world)[claim] == "+":
                planted.append(counts[claim])
                judgeable = Counter({v: n for v, n in counts[claim].items() if v is not None})
                powered += [judgeable] * (DESIGNS[design].full_power and judgeable.total() >= 10)

        def rate(found):
            return found[SUPPORTED] / found.total()

        columns = [sum(false, Counter()), max(false, key=rate), sum(powered, Counter())]
        columns.append(min(powered, key=rate, default=Counter()))
        shares = [share(found, SUPPORTED) for found in columns]
        shares.append(share(sum(planted, Counter()), NOT_SUPPORTED))
        print(f"| `{claim}` | {' | '.join(shares)} |")
    return faults_in(cells, results)


def contrasts(run, seeds):
    faults = []
    print("\n| Contrast | Coverage | For the worst claim |\n|---|---|---|")
    covered = run(delayed(rates.coverage)(*contrast, range(2 * seeds)) for contrast in CONTRASTS)
    for (design, twins), found in zip(CONTRASTS, covered, strict=True):
        name = f"{design}, against {f'{twins} twins' if twins else 'another model'}"
        hits, total = map(sum, zip(*found.values(), strict=True))
        print(f"| {name} | {hits / total:.1%} | {min(a / b for a, b in found.values()):.1%} |")
        faults += [
            f"{name}: {claim} is covered {a} times of {b}"
            for claim, (a, b) in found.items()
            if rates.exceeds(b - a, b, 1 - rates.LEAST_COVERAGE, 0.01)
        ]
    return faults


# Each with the number of seeds that the manual's rates have.
PARTS = {
    "worlds": lambda: worlds(Parallel(-1), 30),
    "impostors": lambda: impostors(Parallel(-1), 60),
    "layers": lambda: layers(Parallel(-1), 60),
    "contrasts": lambda: contrasts(Parallel(-1), 60),
    "contest": lambda: contest.tables(40),
    "residues": lambda: residues.print_table(20),
    "gate": lambda: gate.print_table(40),
    "comparisons": lambda: comparisons.print_tables(40),
    "edits": lambda: causal.print_table(4),
}


def main(*parts):
    if unknown := set(parts) - set(PARTS):
        return f"No part is called {', '.join(unknown)}. There are: {', '.join(PARTS)}."
    failed = []
    for part in parts or PARTS:
        start, faults = time.monotonic(), PARTS[part]()
        minutes = (time.monotonic() - start) / 60
        print(f"\n`{part}`: {len(faults)} faults, {minutes:.1f} min", *faults, sep="\n", flush=True)
        failed += [part] * bool(faults)
    return f"Faults were found in: {', '.join(failed)}." if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
