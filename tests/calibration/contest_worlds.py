"""Planted codes and their impostors, for the contest, the parts of a code and a sum's own share.

What else could give the evidence for

- digits: any smooth code, which decades approximate; steps elsewhere; periods, which the last
  digit holds; flags for round or frequent numbers; the digits of another base.
- a period: a smooth code in few dimensions; a period nearby; a flag, or a last digit, which has
  power at all the harmonics of 10.
- a neighbourhood: chance in a rough table; own vectors that shrink; frequency; digits alone.
- a line, a log line or a circle: a random walk or a horseshoe, of which they hold half.
- round numbers, or the count of digits: a flag for another last digit; the cuts of the tens.
- a sum's code: the operands' own codes; a vector for each cell or pair; their smooth interactions;
  a code for another relation of them.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from tests.analyses.planted import noise
from tests.calibration.impostors import is_prime

WIDTH = 128
DESIGNS = {
    "1–9": np.arange(1.0, 10),
    "0–99": np.arange(100.0),
    "10–69": np.arange(10.0, 70),
    "ragged": np.sort(np.random.default_rng(0).choice(120, 70, replace=False)).astype(float),
    "log-spaced": np.unique(np.geomspace(1, 1e5, 50).round()),
    "steps of 5": np.arange(0.0, 400, 5),
    "fractions": np.arange(80) / 10,
    "months": np.arange(1.0, 13),
    "1–999": np.arange(1.0, 1000),
}
CYCLES = {"months": 12}


def unit(points):
    points = points - points.mean(axis=0)
    return points / (np.sqrt(points.var(axis=0).sum()) or 1)


def spread(rng, *columns):
    features = np.column_stack(columns).astype(float)
    return unit(features @ noise(rng, features.shape[1], width=WIDTH))


def table(rng, values):
    """A random vector for each value."""
    return spread(rng, values[:, None] == np.unique(values))


def bumps(rng, places, width):
    centres = np.linspace(places.min() - 2 * width, places.max() + 2 * width, 400)
    return spread(rng, np.exp(-(((places[:, None] - centres) / width) ** 2) / 2))


def curve(rng, kernel, dimensions=WIDTH):
    root = np.linalg.cholesky(kernel + 1e-8 * np.eye(len(kernel)))
    return spread(rng, root @ rng.normal(size=(len(kernel), dimensions)))


def waves(rng, n, *periods):
    return unit(
        sum(
            spread(rng, np.cos(t).round(9), np.sin(t).round(9))
            for t in (2 * np.pi * n / p for p in periods)
        )
    )


def apart(n):
    return abs(n[:, None] - n)


def digits(rng, n, base=10):
    places = [n // base**power % base for power in range(8) if base**power <= n.max()]
    return unit(sum(table(rng, place) for place in places))


def frequency(rng, n):
    return spread(rng, -np.log1p(n) + (n % 5 == 0) + (n % 10 == 0) + rng.normal(size=len(n)) / 2)


class World(NamedTuple):
    """`code` takes whole numbers, and for a smooth world their ranks."""

    code: object
    has: tuple = ()  # the parts that must be found, where the design has full power
    may: tuple = ()  # those that are no error
    winners: tuple = ()  # none of these is an error; the first must win, unless it is None
    smooth: bool = False
    anywhere: bool = False  # it is the same world on any numbers


NEAR = ("local", "smooth", "linear", "log", "circle")
SURFACE = ("round", "length")
HELIX = ("period 2", "period 5", "period 10")
ANY_BUT_PATTERNS = (None, *NEAR, "surface")


def smooth(code, first="local"):
    return World(code, ("local",), (), (first, *NEAR), smooth=True, anywhere=True)


WORLDS = {
    "bumps of width 3": smooth(lambda r, n: bumps(r, n, 3)),
    "bumps of width 8": smooth(lambda r, n: bumps(r, n, 8)),
    "an exponential kernel": smooth(lambda r, n: curve(r, np.exp(-apart(n) / 8))),
    "boxes of width 10": smooth(lambda r, n: curve(r, np.maximum(1 - apart(n) / 10, 0))),
    "a random walk": smooth(lambda r, n: curve(r, np.minimum(n[:, None], n) + 1)),
    "a random walk in 3 dimensions": smooth(
        lambda r, n: curve(r, np.minimum(n[:, None], n) + 1, 3), None
    ),
    "a smooth curve in 3 dimensions": smooth(
        lambda r, n: curve(r, 1 / (1 + (apart(n) / 4) ** 2), 3), None
    ),
    "bumps on a log scale": smooth(lambda r, n: bumps(r, np.log1p(n), 0.3)),
    "a line": World(lambda r, n: spread(r, n), ("local",), (), ("linear",), anywhere=True),
    "a log line": World(
        lambda r, n: spread(r, np.log(n - n[0] + (n[0] or 1))),
        ("local",),
        (),
        ("log",),
        anywhere=True,
    ),
    "a circle": World(lambda r, n: waves(r, n, 12), ("local",), (), ("circle",)),
    "a rough table": World(lambda r, n: table(r, n), winners=(None,)),
    "a rough table in 3 dimensions": World(
        lambda r, n: spread(r, r.normal(size=(len(n), 3))), winners=(None,)
    ),
    "own vectors that shrink": World(
        lambda r, n: unit(table(r, n) / (1 + n[:, None]) ** 0.25), winners=(None,)
    ),
    "token frequency": World(frequency, (), ("local", *SURFACE), ANY_BUT_PATTERNS),
    "a flag for round numbers": World(
        lambda r, n: spread(r, n % 10 == 0), ("round",), (), (None, "surface")
    ),
    "bumps and that flag": World(
        lambda r, n: unit(bumps(r, n, 5) + spread(r, n % 10 == 0) / 2),
        ("local",),
        ("round",),  # six round numbers are too few to be sure of it
        ANY_BUT_PATTERNS,
    ),
    "a flag for a last 7": World(lambda r, n: spread(r, n % 10 == 7), winners=(None,)),
    "the count of digits": World(
        lambda r, n: table(r, np.floor(np.log10(n.clip(1)))),
        (),
        ("local", "length"),
        ANY_BUT_PATTERNS,
    ),
    "a step at 50": World(lambda r, n: spread(r, n >= 50), (), ("local",), ANY_BUT_PATTERNS),
    "period 7": World(lambda r, n: waves(r, n, 7), (), ("local",), ANY_BUT_PATTERNS),
    "period 9": World(lambda r, n: waves(r, n, 9), (), ("local",), ANY_BUT_PATTERNS),
    "period 10.5": World(lambda r, n: waves(r, n, 10.5), (), ("local",), ANY_BUT_PATTERNS),
    "parity": World(lambda r, n: waves(r, n, 2), ("period 2",), (), (None,)),
    "multiples of four": World(lambda r, n: spread(r, n % 4 == 0), winners=(None,)),
    # Multiples of five are not prime, and so they really are set apart.
    "primes": World(lambda r, n: spread(r, is_prime(n)), (), ("round",), (None,)),
    "base 5": World(
        lambda r, n: digits(r, n, 5), (), ("local", "period 5", "period 2.5"), ANY_BUT_PATTERNS
    ),
    "base 8": World(lambda r, n: digits(r, n, 8), (), ("local", "period 2"), ANY_BUT_PATTERNS),
    "base 12": World(lambda r, n: digits(r, n, 12), (), ("local", "period 2"), ANY_BUT_PATTERNS),
    "twenties": World(lambda r, n: table(r, n // 20), (), ("local",), ANY_BUT_PATTERNS),
    "decades cut at 5": World(
        lambda r, n: table(r, (n + 5) // 10), (), ("local",), ANY_BUT_PATTERNS
    ),
    "random cuts": World(
        lambda r, n: table(r, np.cumsum(r.random(len(n)) < 0.1)),
        (),
        ("local",),
        ANY_BUT_PATTERNS,
        anywhere=True,
    ),
    "a helix": World(
        lambda r, n: unit(waves(r, n, 2, 5, 10) + spread(r, n) / 2),
        ("local", *HELIX),
        (),
        ("helix", "linear"),
    ),
    "a helix with bumps": World(
        lambda r, n: unit(waves(r, n, 2, 5, 10) + bumps(r, n, 5)),
        ("local", *HELIX),
        (),
        (None, "helix", *NEAR),
    ),
    "a last digit with bumps": World(
        lambda r, n: unit(table(r, n % 10) + bumps(r, n, 5)),
        ("local", "units digit"),
        (),
        (None, *NEAR),
    ),
    "digits": World(
        digits,
        ("units digit", "tens digit"),
        ("hundreds digit", "thousands digit", "1e4 digit"),
        ("digits",),
    ),
    "decades with bumps": World(
        lambda r, n: unit(table(r, n // 10) + bumps(r, n, 5)),
        ("tens digit",),
        ("local", "hundreds digit"),
        (None, *NEAR),
    ),
}


def planted(world, design, seed):
    rng, numbers = np.random.default_rng([seed, len(world)]), DESIGNS[design]
    if WORLDS[world].smooth and design != "ragged":
        numbers = np.arange(len(numbers))
    elif design == "fractions" and not WORLDS[world].anywhere:
        numbers = (numbers * 10).round()
    return WORLDS[world].code(rng, numbers)


def centroids(world, design, seed):
    """A fifth of the variance is each number's own, in all dimensions or, for odd seeds, in 8."""
    rng, count = np.random.default_rng([seed, len(world), 1]), len(DESIGNS[design])
    own = spread(rng, rng.normal(size=(count, 8))) if seed % 2 else noise(rng, count, width=WIDTH)
    return planted(world, design, seed) + own / 2


SUM_DESIGNS = {
    "1–9": lambda n, b: (n > 0) & (b > 0) & (n < 10) & (b < 10),
    "n ≤ b": lambda n, b: (n > 0) & (n <= b) & (b < 13),
    "ragged": lambda n, b: (n < 12) & (b < 12) & (np.random.default_rng(0).random(len(n)) < 0.7),
    "0–19": lambda n, b: n < 20,
    "0–19 and 1–6": lambda n, b: (b > 0) & (b < 7),
}


def near_cells(n, b, width):
    return np.exp(-(apart(n) ** 2 + apart(b) ** 2) / (2 * width**2))


# What has the planted share, beside the operands' own codes.
SUM_WORLDS = {
    "the sum": lambda r, n, b: table(r, n + b),
    "each cell": lambda r, n, b: table(r, 100 * n + b),
    "each unordered pair": lambda r, n, b: table(r, 100 * np.minimum(n, b) + np.maximum(n, b)),
    "n × b on a line": lambda r, n, b: spread(r, n * b),
    "log n × log b": lambda r, n, b: spread(r, np.log1p(n) * np.log1p(b)),
    "a smooth surface": lambda r, n, b: curve(r, near_cells(n, b, r.uniform(0.7, 3))),
    "a smooth surface in 3 dimensions": lambda r, n, b: curve(r, near_cells(n, b, 2.5), 3),
    "a rough surface": lambda r, n, b: curve(r, np.exp(-np.hypot(apart(n), apart(b)) / 2)),
    "a surface on log scales": lambda r, n, b: curve(r, near_cells(np.log1p(n), np.log1p(b), 0.3)),
    "a surface that is smoother in b": lambda r, n, b: curve(r, near_cells(n, b / 3, 1)),
    "a surface that is smoother in n": lambda r, n, b: curve(r, near_cells(n / 3, b, 1)),
    "a product of their codes": lambda r, n, b: unit(table(r, n) * table(r, b)),
    "one such product": lambda r, n, b: spread(r, table(r, n)[:, 0] * table(r, b)[:, 0]),
    "the pair of parities": lambda r, n, b: table(r, n % 2 * 2 + b % 2),
    "the pair of last digits": lambda r, n, b: table(r, n % 10 * 10 + b % 10),
    "a product of their circles": lambda r, n, b: unit(waves(r, n, 5, 10) * waves(r, b, 5, 10)),
    "two lines through tanh": lambda r, n, b: spread(
        r,
        np.tanh(
            np.column_stack([n - n.mean(), b - b.mean(), n * 0 + 3]) @ r.normal(size=(3, 60)) / 4
        ),
    ),
    "the difference": lambda r, n, b: table(r, n - b),
    "the larger operand": lambda r, n, b: table(r, np.maximum(n, b)),
    "the product": lambda r, n, b: table(r, n * b),
}


def sums(world, design, share, seed, templates=2):
    """Vectors, n and b. A tenth of the variance is noise, and the operands have what is left."""
    rng = np.random.default_rng([seed, len(world)])
    n, b = np.array(list(product(range(20), repeat=2)), float).T
    n, b = n[kept := SUM_DESIGNS[design](n, b)], b[kept]
    operands = unit(table(rng, n) + table(rng, b) + spread(rng, n + b))
    cells = np.sqrt(0.9 - share) * operands + np.sqrt(share) * SUM_WORLDS[world](rng, n, b)
    vectors = np.tile(cells, (templates, 1))
    vectors += np.sqrt(0.1) * noise(rng, len(vectors), width=WIDTH)
    return vectors, np.tile(n, templates), np.tile(b, templates)
