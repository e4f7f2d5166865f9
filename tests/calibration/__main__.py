"""The whole calibration: `python -m tests.calibration [SEEDS [DESIGN ...]]`. It prints Markdown."""

import sys
from collections import Counter
from itertools import product

from joblib import Parallel, delayed

from numgeom.analyses.claims.claim import NOT_SUPPORTED, SUPPORTED
from tests.calibration import contest, rates
from tests.calibration.designs import DESIGNS
from tests.calibration.worlds import CLAIMS, WORLDS, truth

CONTRASTS = [("1 to 9", 0), ("1 to 9", 3), ("3 frames", 0), ("50 frames", 0), ("powers of 2", 3)]


def share(found, verdict):
    return f"{found[verdict] / found.total():.1%}" if found.total() else "–"


def main(seeds="60", *designs):
    cells, seeds = list(product(designs or DESIGNS, WORLDS)), int(seeds)
    run = Parallel(-1)
    results = run(
        delayed(rates.verdicts)(design, world, range(round(seeds / DESIGNS[design].cost)))
        for design, world in cells
    )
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
    # One chance in twenty that any cell of a sound rule is called faulty.
    level = 0.05 / (len(cells) * len(CLAIMS))
    faults = [
        f
        for cell, counts in zip(cells, results, strict=True)
        for f in rates.faults(*cell, counts, level)
    ]

    chosen = [] if designs else CONTRASTS
    print("\n| Contrast | Coverage | For the worst claim |\n|---|---|---|")
    covered = run(delayed(rates.coverage)(*contrast, range(2 * seeds)) for contrast in chosen)
    for (design, twins), found in zip(chosen, covered, strict=True):
        name = f"{design}, against {f'{twins} twins' if twins else 'another model'}"
        hits, total = map(sum, zip(*found.values(), strict=True))
        print(f"| {name} | {hits / total:.1%} | {min(a / b for a, b in found.values()):.1%} |")
        faults += [
            f"{name}: {claim} is covered {a} times of {b}"
            for claim, (a, b) in found.items()
            if rates.exceeds(b - a, b, 1 - rates.LEAST_COVERAGE, 0.01)
        ]
    faults += [] if designs else contest.tables(max(seeds // 3, 1))
    print("", *faults, sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
