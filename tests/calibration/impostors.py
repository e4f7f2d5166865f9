"""Impostors: worlds that lack what a claim says, but give evidence like it.

Each takes a generator and the numbers, and gives a code for each task and one for a second format.
A code is [numbers, width], or [frames, numbers, width] where it brings noise of its own.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tests.analyses.planted import noise, rotated
from tests.calibration.designs import TASKS

FRAMES = 5
SMALL, WIDE = ("1 to 9", "1 to 30"), ("1 to 30", "0 to 99")
BY_LENGTH = ("1, 2, 5 to 500", "25 ragged")
ANY = (*SMALL, "25 ragged")
ORDER, SHAPE, BEND = ("ordered", "compressed"), ("shared_shape", "shared_formats"), ("compressed",)
DISTINCT, MAP, PARITY = ("distinct_subspaces",), ("linear_map",), ("parity_direction",)


class Impostor(NamedTuple):
    claims: tuple[str, ...]  # that are false of it
    codes: Callable
    designs: tuple[str, ...] = ANY


def own(rng, sizes):
    """A vector of its own for each number."""
    return sizes[:, None] * noise(rng, len(sizes))


def tokens(rng, numbers, size=0.5):
    return size * noise(rng, len(numbers))


def along(rng, values):
    return np.outer(values, noise(rng, 1))


def line(rng, places):
    return along(rng, (places - places.mean()) / places.std())


def ranks(numbers):
    return np.arange(1.0, len(numbers) + 1)


def rarity(numbers):
    return ranks(numbers) ** -0.25


def edges(numbers):
    return 0.5 + np.linspace(-1, 1, len(numbers)) ** 2


def flag(numbers, *places):
    return np.isin(np.arange(len(numbers)), np.arange(len(numbers))[list(places)])


def large(numbers, share=0.5):
    return ranks(numbers) > round(share * len(numbers))


def kernel(rng, similarities):
    """Vectors with these products."""
    squares, axes = np.linalg.eigh(similarities)
    return axes * np.sqrt(squares.clip(0)) @ np.linalg.qr(noise(rng, len(axes)).T)[0].T


def gaps(numbers):
    return np.abs(numbers[:, None] - numbers) / np.ptp(numbers)


def each(code):
    """Every task draws the code anew."""
    return lambda rng, numbers: [code(rng, numbers) for _ in range(TASKS + 1)]


def shared(code, private=lambda rng, numbers: 0):
    def codes(rng, numbers):
        common = code(rng, numbers)
        return [common + private(rng, numbers) for _ in range(TASKS + 1)]

    return codes


def even(rng, numbers):
    return line(rng, numbers) + tokens(rng, numbers)


def log(rng, numbers):
    return line(rng, np.log(numbers + (numbers[0] == 0))) + tokens(rng, numbers)


def scrambled(rng, numbers):
    return line(rng, rng.permutation(numbers))


def blurred(rng, sizes):
    return sizes[:, None] * noise(rng, FRAMES, len(sizes))


def in_few_directions(rng, numbers, size):
    """Noise that is new in each frame, but keeps to four directions."""
    return size / 2 * rng.normal(size=(FRAMES, len(numbers), 4)) @ noise(rng, 4)


def lengths(numbers):
    return np.log10(numbers.clip(1)).astype(int)


def divisors(numbers):
    return np.array([sum(n % d == 0 for d in range(1, int(n) + 1)) for n in numbers])


def scaled(*gains):
    """One code, which is stronger against the noise in some tasks than in others."""

    def codes(rng, numbers):
        code = log(rng, numbers)
        return [gain * code for gain in (*gains, 1)]

    return codes


def private_line(rng, numbers, share=0.25):
    """Token identity, and in each task a line with this share of the variance."""
    identity = noise(rng, len(numbers))
    identity *= np.sqrt((1 - share) / identity.var(axis=0).sum())
    lines = [rotated(rng, line(rng, numbers)) for _ in range(TASKS + 1)]
    return [identity + own * np.sqrt(share / own.var(axis=0).sum()) for own in lines]


def reordered(rng, numbers):
    code = log(rng, numbers)
    return [rng.permutation(code) for _ in range(TASKS + 1)]


def flagged(kind):
    return shared(lambda rng, n: log(rng, n) + along(rng, 1.5 * kind(n)))


def is_prime(numbers):
    return np.array([n > 1 and all(n % d for d in range(2, int(n))) for n in numbers])


def with_tokens(part):
    return lambda rng, n: tokens(rng, n) + part(rng, n)


def on_even(part):
    return Impostor(BEND, shared(lambda rng, n: even(rng, n) + part(rng, n)))


IMPOSTORS = {
    "one outlying number": Impostor(
        ORDER + SHAPE + MAP, each(with_tokens(lambda r, n: along(r, 3 * flag(n, 0))))
    ),
    "a flag for two numbers": Impostor(
        ORDER + SHAPE + MAP, each(with_tokens(lambda r, n: along(r, 3 * flag(n, 0, 1))))
    ),
    "two clusters": Impostor(ORDER + SHAPE, each(with_tokens(lambda r, n: along(r, 2 * large(n))))),
    "one digit against two": Impostor(
        ORDER + SHAPE, each(with_tokens(lambda r, n: along(r, 2 * (n > 9)))), WIDE
    ),
    "a vector for each count of digits": Impostor(
        ORDER + SHAPE, each(with_tokens(lambda r, n: 1.5 * noise(r, 3)[lengths(n)])), BY_LENGTH
    ),
    "a line in the count of digits": Impostor(
        ORDER + SHAPE, each(with_tokens(lambda r, n: line(r, lengths(n)))), BY_LENGTH
    ),
    "two clusters, scrambled lines": Impostor(
        ORDER + SHAPE, each(lambda r, n: along(r, 3 * large(n, 0.4)) + scrambled(r, n))
    ),
    "flags for both ends": Impostor(
        ORDER + SHAPE + MAP, each(with_tokens(lambda r, n: own(r, 3 * flag(n, 0, -1))))
    ),
    "distinct ends": Impostor(ORDER + SHAPE + MAP, each(lambda r, n: own(r, edges(n)))),
    "distinct ends, shared tokens": Impostor(ORDER, shared(lambda r, n: own(r, edges(n)))),
    "a shared frequency gradient": Impostor(
        ORDER + SHAPE + MAP, each(lambda r, n: own(r, rarity(n)))
    ),
    "noisier small numbers": Impostor(ORDER + SHAPE, each(lambda r, n: blurred(r, 2 * rarity(n)))),
    "even line, shrinking own vectors": Impostor(
        BEND, shared(lambda r, n: line(r, n) + own(r, 2 * n**-0.25))
    ),
    "even line, noisier small numbers": Impostor(
        BEND, shared(even, lambda r, n: blurred(r, 3 * rarity(n)))
    ),
    "even line, distinct ends": on_even(lambda r, n: own(r, edges(n))),
    "even line, two clusters": on_even(lambda r, n: along(r, 1.5 * large(n, 0.3))),
    "even line, counts of digits": Impostor(
        BEND,
        shared(lambda r, n: even(r, n) + noise(r, 3)[lengths(n)]),
        (*WIDE, "25 ragged"),
    ),
    "even line, first number far out": Impostor(
        BEND, shared(with_tokens(lambda r, n: line(r, n - 0.5 * np.ptp(n) * flag(n, 0))))
    ),
    "even line, jittered": Impostor(
        BEND, shared(with_tokens(lambda r, n: line(r, n + r.normal(0, 0.2 * n.std(), len(n)))))
    ),
    "even line, growing norms": Impostor(
        BEND, shared(with_tokens(lambda r, n: along(r, (n - n[0]) / n.std())))
    ),
    "an exponential kernel": Impostor(
        BEND, shared(with_tokens(lambda r, n: kernel(r, np.exp(-5 * gaps(n)))))
    ),
    "a narrow neighbourhood": Impostor(
        BEND,
        shared(with_tokens(lambda r, n: kernel(r, np.exp(-abs(n[:, None] - n) / 5)))),
        ("1 to 10, then tens", "1 to 30"),
    ),
    "Gaussian bumps": Impostor(
        BEND, shared(with_tokens(lambda r, n: kernel(r, np.exp(-((6 * gaps(n)) ** 2) / 2))))
    ),
    "even line, parity": on_even(lambda r, n: along(r, 2 * (n % 2))),
    "even line, a circle of ten": on_even(
        lambda r, n: along(r, np.cos(n * np.pi / 5)) + along(r, np.sin(n * np.pi / 5))
    ),
    "even line, a flag for multiples of five": on_even(lambda r, n: along(r, 2 * (n % 5 == 0))),
    "even line, a scrambled line": on_even(scrambled),
    "even line, three clusters": on_even(
        lambda r, n: 1.5 * noise(r, 3)[1 * large(n, 0.2) + large(n, 0.45)]
    ),
    "even line, a flag for three numbers": on_even(lambda r, n: along(r, 2 * flag(n, 0, 1, 3))),
    "even line, shrinking random plane": on_even(
        lambda r, n: r.normal(size=(len(n), 2)) * rarity(n)[:, None] ** 2 @ noise(r, 2)
    ),
    "an even arc": Impostor(
        BEND, shared(with_tokens(lambda r, n: kernel(r, 2 * np.cos(4 * gaps(n)))))
    ),
    "an S-shaped line": Impostor(
        BEND, shared(with_tokens(lambda r, n: line(r, np.tanh(4 * (n - n[0]) / np.ptp(n) - 2))))
    ),
    "a random walk": Impostor(
        BEND, shared(with_tokens(lambda r, n: kernel(r, 4 - 4 * gaps(n)))), SMALL
    ),
    "one code, two noisy tasks": Impostor(DISTINCT, scaled(1, 0.12, 0.12)),
    "a code in one task only": Impostor(DISTINCT + MAP, scaled(1, 0, 0)),
    "one code, a private outlier": Impostor(
        DISTINCT, shared(log, lambda r, n: along(r, 1.5 * len(n) ** 0.5 * flag(n, 0)))
    ),
    "one code, two private outliers": Impostor(
        DISTINCT, shared(log, lambda r, n: own(r, 1.2 * len(n) ** 0.5 * flag(n, 0, 1)))
    ),
    "one code, noise in private directions": Impostor(
        DISTINCT, shared(log, lambda r, n: in_few_directions(r, n, 2.5))
    ),
    "no code, noise in private directions": Impostor(
        DISTINCT + MAP, each(lambda r, n: in_few_directions(r, n, 1))
    ),
    "one subspace, reordered": Impostor(DISTINCT + MAP, reordered),
    "token identity, private lines": Impostor(DISTINCT, private_line),
    "token identity, scrambled lines": Impostor(MAP, shared(tokens, scrambled)),
    "a shared flag, scrambled lines": Impostor(
        MAP, shared(lambda r, n: along(r, len(n) ** 0.5 * flag(n, 0, 1)), scrambled)
    ),
    "multiples of ten": Impostor(PARITY, flagged(lambda n: n % 10 == 0), WIDE),
    "multiples of four": Impostor(PARITY, flagged(lambda n: n % 4 == 0)),
    "powers of two": Impostor(PARITY, flagged(lambda n: np.isin(n, [2, 4, 8, 16, 32])), SMALL),
    "primes": Impostor(PARITY, flagged(is_prime)),
    "two even numbers": Impostor(PARITY, flagged(lambda n: np.isin(n, [2, 6])), SMALL),
    "multiples of three": Impostor(PARITY, flagged(lambda n: n % 3 == 0)),
    "multiples of eight": Impostor(PARITY, flagged(lambda n: n % 8 == 0), WIDE),
    "the count of divisors": Impostor(
        PARITY, shared(lambda r, n: log(r, n) + line(r, np.log(divisors(n))))
    ),
    "distinct odd numbers": Impostor(PARITY, shared(lambda r, n: own(r, 0.5 + n % 2))),
    "last digits": Impostor(
        PARITY, shared(lambda r, n: log(r, n) + noise(r, 10)[(n % 10).astype(int)]), WIDE
    ),
}
