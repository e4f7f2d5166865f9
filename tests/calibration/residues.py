"""How often a residue is said to be read, in worlds that hold it and in worlds that seem to."""

import zlib
from collections import Counter

import numpy as np
from joblib import Parallel, delayed

from numgeom.analyses.inference.resampling import ValuesOnly
from numgeom.analyses.metrics.residues import RECALLS
from numgeom.analyses.settings import Settings
from tests.analyses.planted import noise
from tests.calibration.designs import Design, ragged
from tests.calibration.rates import LEAST_POWER, MOST_FALSE, exceeds
from tests.calibration.worlds import layer_of

_BLOCKS = [start + step for start in (0, 31, 60, 91, 120, 151) for step in range(0, 12, 2)]
DESIGNS = {
    "0 to 99": np.arange(100.0),
    "1 to 9": np.arange(1.0, 10),
    "1 to 20": np.arange(1.0, 21),
    "1 to 50": np.arange(1.0, 51),
    "-40 to 39": np.arange(-40.0, 40),
    "halves to 60": np.arange(1, 121) / 2,
    "120 ragged": ragged(120, 1000),
    "90 on a log scale": np.unique(np.geomspace(10, 10_000, 90).round()),
    "parity in blocks": np.array(_BLOCKS, float),
    "last digits in blocks": np.array(
        [100.0 * b + b % 10 + 10 * k for b in range(20) for k in range(4)]
    ),
}
POWERED = ["0 to 99", "-40 to 39", "halves to 60", "120 ragged"]  # with enough of each residue


def flags(*classes):
    """A direction for each (modulus, residue, ...), which these residues share."""
    return lambda n: np.column_stack([np.isin(n % m, own) for m, *own in classes]) * 1.0


def one_hot(modulus):
    return flags(*((modulus, residue) for residue in range(modulus)))


def circles(*periods):
    waves = [(wave, period) for period in periods for wave in (np.cos, np.sin)]
    return lambda n: 2 * np.column_stack([f(2 * np.pi * n / t) for f, t in waves]).round(9)


def bumps(width):
    """Of a width in numbers, or wider where they lie far apart."""

    def features(n):
        scale = width * max(1, np.median(np.diff(n)))
        values, vectors = np.linalg.eigh(np.exp(-0.5 * ((n[:, None] - n) / scale) ** 2))
        return vectors * np.sqrt(values.clip(0))

    return features


def _primes(n):
    is_divisible = (n[:, None] % np.arange(2, 101) == 0) & (n[:, None] > np.arange(2, 101))
    return ((n > 1) & (n % 1 == 0) & ~is_divisible.any(axis=1))[:, None] * 1.0


def every(*moduli):
    return {(modulus, residue) for modulus in moduli for residue in range(modulus)}


# What lies beside a log line, and the (modulus, residue) that this determines.
WORLDS = {
    "The last digit": (one_hot(10), every(2, 5, 10)),
    "n mod 3": (one_hot(3), every(3)),
    "n mod 2 alone": (one_hot(2), every(2)),
    "n mod 5 alone": (one_hot(5), every(5)),
    "A circle of period ten": (circles(10), every(10)),
    "A circle of period seven": (circles(7), every(7)),
    "Circles of periods 2, 5 and 10": (circles(2, 5, 10), every(2, 5, 10)),
    "n mod 3 on one axis": (lambda n: n[:, None] % 3, every(3)),
    "A flag for multiples of ten": (flags((10, 0)), {(10, 0)}),
    "Flags for the last digits 0 and 2": (flags((10, 0), (10, 2)), {(10, 0), (10, 2)}),
    "One flag for the last digits 0 and 5": (flags((10, 0, 5)), {(5, 0)}),
    "A flag for multiples of four": (flags((4, 0)), set()),
    "A flag for multiples of twenty": (flags((20, 0)), set()),
    "A flag for primes": (_primes, set()),
    "A cosine of period ten": (lambda n: np.cos(np.pi * n[:, None] / 5).round(9), set()),
    "The tens digit": (lambda n: np.eye(10)[(n // 10 % 10).astype(int)], set()),
    "Narrow bumps": (bumps(1.5), set()),
    "Strong bumps": (lambda n: 4 * bumps(3)(n), set()),
    "Wide bumps": (bumps(5), set()),
    "Nothing": (lambda n: np.zeros((len(n), 1)), set()),
}


def code_of(rng, world, numbers):
    features, line = WORLDS[world][0](numbers), np.log(numbers - numbers.min() + 1)
    features = np.column_stack([(line - line.mean()) / line.std(), 1.5 * features])
    return features @ noise(rng, features.shape[1]) + 0.5 * noise(rng, len(numbers))


def _determined(world, numbers):
    """Few numbers may hold more than the world says: all their multiples of five may end in 0."""
    whole = numbers[numbers % 1 == 0]
    if "bumps" in world:
        return set()
    kinds = np.unique(WORLDS[world][0](whole), axis=0, return_inverse=True)[1].ravel()
    return {
        (modulus, residue)
        for modulus, residue in every(2, 3, 5, 7, 10)
        for own in [whole % modulus == residue]
        if not set(kinds[own]) & set(kinds[~own])
    }


def outcomes(design, world, seeds):
    """In how many seeds some false residue is read, and in how many all planted ones are."""
    found = Counter()
    for seed in seeds:
        rng = np.random.default_rng([zlib.crc32(f"{design} {world}".encode()), seed])
        numbers = DESIGNS[design](rng) if callable(DESIGNS[design]) else DESIGNS[design]
        layer = layer_of(
            rng, Design(numbers, frames=3), numbers, [code_of(rng, world, numbers)] * 4
        )
        layer.formats = {"digit": layer.formats["digit"][:1]}
        rows = RECALLS.frame(layer, ValuesOnly(Settings(seed=seed), True))
        read = set(rows.filter("is_read")["modulus", "residue"].rows())
        found["false"] += bool(read - _determined(world, numbers))
        found["planted"] += WORLDS[world][1] <= read
    return found


def faults(design, world, found, total, level):
    if exceeds(found["false"], total, MOST_FALSE, level):
        yield f"{design}, {world}: a false residue is read {found['false']} times of {total}"
    if design in POWERED and exceeds(total - found["planted"], total, 1 - LEAST_POWER, level):
        yield f"{design}, {world}: what is planted is read {found['planted']} times of {total}"


def print_table(seeds):
    """Gives the faults."""
    problems, level = [], 0.05 / (len(WORLDS) * len(DESIGNS))
    print("\n| Beside a log line | A false residue is read | In the worst design |", end="")
    print(" All planted ones are read | In the worst design |\n" + "|---" * 5 + "|")
    for world, (_, planted) in WORLDS.items():
        counts = Parallel(-1)(delayed(outcomes)(design, world, range(seeds)) for design in DESIGNS)
        cells = dict(zip(DESIGNS, counts, strict=True))
        false = [found["false"] / seeds for found in cells.values()]
        power = [cells[design]["planted"] / seeds for design in POWERED]
        powers = f"{np.mean(power):.1%} | {min(power):.0%}" if planted else "– | –"
        print(f"| {world} | {np.mean(false):.1%} | {max(false):.0%} | {powers} |")
        for design, found in cells.items():
            problems += faults(design, world, found, seeds, level)
    return problems
