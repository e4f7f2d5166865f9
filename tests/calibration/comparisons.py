"""Planted responders to "which is larger?", and planted states beside them."""

import zlib
from collections import Counter
from itertools import permutations, product

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy.spatial.distance import cdist

from numgeom.analyses.behaviour.effects import effects_of
from numgeom.analyses.behaviour.responses import Responses
from numgeom.analyses.behaviour.states import Place, judge
from numgeom.analyses.causal.asked import Question
from numgeom.analyses.inference.frames import TEMPLATE_STRIDE
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.settings import Settings
from tests.calibration.rates import MOST_FALSE, exceeds

NINE = list(permutations(range(1, 10), 2))
# Name -> the ordered pairs, and the count of frames.
DESIGNS = {
    "1 to 9": (NINE, 4),
    "one frame": (NINE, 1),
    "1 to 5": (list(permutations(range(1, 6), 2)), 3),
    "1 to 20": (list(permutations(range(1, 21), 2)), 2),
    "1 to 99": (list(permutations(range(1, 100), 2)), 1),
    "-4 to 9": (list(permutations(range(-4, 10), 2)), 2),
    "powers of 2": (list(permutations([2**k for k in range(11)], 2)), 3),
    "ragged": ([(a, b) for a, b in permutations(range(1, 15), 2) if (7 * a + b * b) % 5 > 1], 3),
    "1-9 against 1-20": ([(a, b) for a, b in product(range(1, 10), range(1, 21)) if a != b], 2),
    "standard 5": ([pair for pair in NINE if 5 in pair], 4),
}
_asked = {}


def asked(design):
    """The prompts, as `load_responses` gives them, and each one's operands."""
    if design not in _asked:
        pairs, frames = DESIGNS[design]
        rows = [
            {"number": float(a), "item": (frame + 1) * TEMPLATE_STRIDE + b + 9, "group": frame}
            | {"text": f"{frame}: [{a}] or {b}? ___", "correct": [str(max(a, b))]}
            | {"choices": [str(a), str(b)], "choice_numbers": [float(a), float(b)]}
            | {"variables": {"n": str(a), "b": str(b)}, "mass": 1.0, "number_name": None}
            for frame in range(frames)
            for a, b in pairs
        ]
        schema = {"variables": pl.Map(pl.String, pl.String)}
        prompts = pl.DataFrame(rows, schema_overrides=schema).with_columns(margin=0.0)
        responses = Responses(Question("q", "digit", prompts, pl.DataFrame(), {}))
        _asked[design] = responses, *np.array(pairs * frames, float).T
    return _asked[design]


def answered(design, margins):
    """What is found of the design is kept, as it does not depend on the margins."""
    blank = asked(design)[0]
    found, responses = blank.comparison, Responses(blank.question)
    prompts = found.prompts.with_columns(margin=pl.Series(margins, dtype=pl.Float64))
    vars(responses)["_found"] = type(found)(**vars(found) | {"prompts": prompts})
    return responses


def drawn_for(rng, *keys):
    """One normal draw for each distinct key."""
    places = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
    return rng.normal(size=places.max() + 1)[places]


def of_numbers(rng, a, b):
    """Each number's own draw, as the smaller and as the larger of its pair."""
    return drawn_for(rng, np.append(np.minimum(a, b), np.maximum(a, b))).reshape(2, -1)


def _likings(rng, a, b):
    """None for a standard: to like it in first place is a true bias, as every pair holds it."""
    standards = [n for n in (a[0], b[0]) if ((a == n) | (b == n)).all()]
    return drawn_for(rng, a) * ~np.isin(a, standards)


def log_ratio(a, b):
    shift = max(0, 1 - min(a.min(), b.min()))
    return np.abs(np.log((a + shift) / (b + shift)))


def distance(a, b):
    return np.abs(a - b) / np.median(np.abs(a - b))


def noise(rng, a, size=1.0):
    return size * rng.normal(size=len(a))


# Name -> the margins for first operands a and second ones b, and the effects that they have.
RESPONDERS = {
    "noise": (lambda rng, a, b: 2 + noise(rng, a), set()),
    "noise shared by pair": (
        lambda rng, a, b: 2 + drawn_for(rng, a + b, a * b) + noise(rng, a, 0.2),
        set(),
    ),
    "noise shared by number": (
        lambda rng, a, b: 2 + of_numbers(rng, a, b).sum(axis=0) + noise(rng, a, 0.2),
        set(),
    ),
    "likes some numbers": (
        lambda rng, a, b: np.diff(of_numbers(rng, a, b), axis=0)[0] + noise(rng, a, 0.2),
        set(),
    ),
    "likes some numbers in first place": (
        lambda rng, a, b: np.sign(a - b) * _likings(rng, a, b) + noise(rng, a, 0.2),
        set(),
    ),
    "copies either at random": (lambda rng, a, b: rng.choice([-4.0, 4], len(a)), set()),
    "always the first": (lambda rng, a, b: 4 * np.sign(a - b) + noise(rng, a, 0.3), {"bias"}),
    "distance alone": (lambda rng, a, b: 2 * distance(a, b) + noise(rng, a, 0.5), {"distance"}),
    "distance that saturates, with a bias": (
        lambda rng, a, b: 4 * np.tanh(distance(a, b)) + np.sign(a - b) + noise(rng, a, 0.02),
        {"distance", "bias"},
    ),
    "ratio": (
        lambda rng, a, b: 3 * log_ratio(a, b) + noise(rng, a, 0.5),
        {"distance", "size", "ratio"},
    ),
}


def _rng(design, name, seed):
    return np.random.default_rng([zlib.crc32(f"{design} {name}".encode()), seed])


def resampling(seed):
    return Resampling(Settings(seed=seed, draws=199), True)


def effects(design, name, seed):
    margins = RESPONDERS[name][0](_rng(design, name, seed), *asked(design)[1:])
    return effects_of(answered(design, margins), resampling(seed)).values


def effect_counts(design, name, seeds):
    """How often an effect is found that is not there, and how often just the planted ones are."""
    truth = RESPONDERS[name][1]
    found = [set(effects(design, name, s)["found"].split(", ")) - {"none"} for s in seeds]
    return Counter(false=sum(bool(f - truth) for f in found), exact=found.count(truth))


def _curve(rng, a, b):
    """Any rising curve of distance and ratio, drawn anew for states and for margins."""
    mix, knee = rng.uniform(), np.exp(rng.uniform(-1.2, 1))
    ratio = log_ratio(a, b) / np.median(log_ratio(a, b)[a != b])
    far = np.abs(a - b) / np.median(np.abs(a - b)[a != b])
    t = (
        rng.choice([mix * far + (1 - mix) * ratio, far**mix * ratio ** (1 - mix), ratio, far])
        / knee
    )
    return rng.choice([t / (1 + t), np.sqrt(t), t.clip(max=1), 1 / (1 + np.exp(4 - 4 * t))])


def _ends(a, b):
    return np.isin(a, [a.min(), a.max()]) | np.isin(b, [a.min(), a.max()])


def _lengths_differ(a, b):
    return np.char.str_len(a.astype(int).astype(str)) != np.char.str_len(b.astype(int).astype(str))


def _line(rng, a, b, jitter):
    numbers, places = np.unique([a, b], return_inverse=True)
    line = np.arange(len(numbers)) + jitter * len(numbers) * rng.normal(size=len(numbers))
    return np.abs(np.subtract(*line[places.reshape(2, -1)])) / len(numbers)


def _cloud(rng, a, b):
    numbers, places = np.unique([a, b], return_inverse=True)
    line = np.log(numbers - numbers[0] + 1)
    points = np.column_stack([line / line.std(), 0.5 * rng.normal(size=(len(numbers), 6))])
    return cdist(points, points)[*places.reshape(2, -1)]


def _both(make):
    return lambda rng, a, b: [make(rng, a, b)] * 2


def _each(make):
    return lambda rng, a, b: [make(rng, a, b), make(rng, a, b)]


def _scaled(rng, a, b):
    return _curve(rng, a, b) * np.exp(0.2 * of_numbers(rng, a, b).sum(axis=0))


def _levels(rng, a, b):
    own = of_numbers(rng, a, b).sum(axis=0)
    return np.sqrt(_curve(rng, a, b) ** 2 + np.exp(0.3 * own)), _curve(rng, a, b) + 0.3 * own


def _at_ceiling(which):
    def make(rng, a, b):
        curve = _curve(rng, a, b)
        return np.where(which(a, b), curve.max(), curve)

    return make


# Name -> the states' distances and the margins, for every two numbers. The last two are true.
WORLDS = {
    "one curve in both": _both(_curve),
    "a curve in each": _each(_curve),
    "numbers that stand out": _levels,
    "numbers that scale the curve": _both(_scaled),
    "end anchors": _both(_at_ceiling(_ends)),
    "counts of digits": _both(_at_ceiling(_lengths_differ)),
    "an uneven line in each": _each(lambda rng, a, b: _line(rng, a, b, 0.08)),
    "a cloud in each": _each(_cloud),
    "one uneven line in both": _both(lambda rng, a, b: _line(rng, a, b, 0.08)),
    "one cloud in both": _both(_cloud),
}
TRUE = list(WORLDS)[-2:]
STATE_DESIGNS = ["1 to 9", "1 to 20", "1 to 99", "-4 to 9", "powers of 2", "ragged"]


def states(design, name, seed, layers=12):
    """The rows of `behaviour_states`. Every layer has noise of its own, from none to a fifth."""
    rng, (_, a, b) = _rng(design, name, seed), asked(design)
    numbers = np.union1d(a, b)
    grid = (side.ravel() for side in np.meshgrid(numbers, numbers))
    far, margins = (m.reshape(len(numbers), -1) / m.std() for m in WORLDS[name](rng, *grid))
    margins = margins[np.searchsorted(numbers, a), np.searchsorted(numbers, b)]
    responses = answered(design, margins + noise(rng, a, rng.choice([0, 0.02, 0.1])))
    places = [
        Place(responses.row(), numbers, np.abs(far + size * rng.normal(size=far.shape)))
        for size in np.linspace(0, 0.2, layers)
    ]
    judge(responses.pairs, places, resampling(seed))
    return [place.row.values for place in places]


def found_in_states(design, name, seeds):
    return sum(any(row.get("found") for row in states(design, name, seed)) for seed in seeds)


def _seeds(design, seeds):
    return range(max(2, seeds // 20) if design == "1 to 99" else seeds)


def _by_cell(count, names, designs, seeds):
    """Each name and design, with its count and the number of seeds."""
    cells = [(design, name, _seeds(design, seeds)) for name, design in product(names, designs)]
    counts = Parallel(-1)(delayed(count)(*cell) for cell in cells)
    for (design, name, own), found in zip(cells, counts, strict=True):
        yield name, design, found, len(own)


def _print_rates(title, rates):
    """Of rows of counts and totals, by design."""
    designs = list(next(iter(rates.values())))
    print(f"\n| {title} | All | {' | '.join(designs)} |\n" + "|---" * (len(designs) + 2) + "|")
    for name, cells in rates.items():
        shares = [np.sum(list(cells.values()), axis=0), *cells.values()]
        print(f"| {name} | {' | '.join(f'{hits / total:.1%}' for hits, total in shares)} |")


def print_tables(seeds):
    """Gives the faults."""
    false, exact, found = ({name: {} for name in of} for of in (RESPONDERS, RESPONDERS, WORLDS))
    for name, design, counts, total in _by_cell(effect_counts, RESPONDERS, DESIGNS, seeds):
        false[name][design] = counts["false"], total
        exact[name][design] = counts["exact"], total
    for name, design, hits, total in _by_cell(found_in_states, WORLDS, STATE_DESIGNS, seeds):
        found[name][design] = hits, total
    _print_rates("An effect that is not there", false)
    _print_rates("Just the planted effects", {n: c for n, c in exact.items() if RESPONDERS[n][1]})
    _print_rates("The states predict, in some layer", found)
    impostors = false | {name: cells for name, cells in found.items() if name not in TRUE}
    level = 0.05 / sum(map(len, impostors.values()))
    return [
        f"{name}, in {design}: found {hits} times of {total}"
        for name, cells in impostors.items()
        for design, (hits, total) in cells.items()
        if exceeds(hits, total, MOST_FALSE, level)
    ]
