"""Which code predicts the centroids of held-out numbers best."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from .checks import Undefined, as_array, as_column, as_count, as_numbers, require_at_least
from .code_features import CODES, HELIX_PERIODS, features_of, span_of
from .code_parts import PLACE, Anatomy, Part, anatomy_of
from .components import without
from .gram import errors_without_folds, folds_of, gram_of
from .local import LEAST_NUMBERS, LOCAL, precision_of
from .permutation import Seed, shuffles
from .regression import KernelRegression, Predictor, Regression, Residuals

ENTRANTS = (*CODES, LOCAL)
SMOOTH_CODES = ("linear", "log", "smooth", "circle", LOCAL)
MEAN = "mean"  # the rival that knows nothing of numbers
WINS, TIED, NO_CODE, TOO_FEW = (
    "wins",
    "too close to call",
    "no code clearly beats the mean",
    "too few numbers",
)
UNCONFIRMED = "no single code is confirmed"  # one that cannot win beats the leader
OF_VARIABLES = "its variables may explain it"  # where the number is made of several

LEAST_LEAD = 0.01  # of the rival's error
MOST_NUMBERS = 1200
_DOUBTFUL = 0.9  # a code does not win if `local` leaves less than this share of its error
_CIRCLES = [f"period {period}" for period in HELIX_PERIODS if period > 2]
_ROUNDING = 1e-6  # of an R²
_LEAST_SCORED, _LEAST_JUDGED = 4, 5  # numbers


@dataclass(frozen=True)
class CodeFit:
    r2: float
    gain: float  # over `local` alone; NaN where the numbers are too few for that
    n_features: int | None  # `local` has a kernel instead
    unconfirmed: str | None = None  # why it cannot win


@dataclass(frozen=True)
class Contest:
    fits: dict[str, CodeFit]
    left_out: dict[str, str]  # the other codes, each with the reason
    leader: str  # the best code, of those that beat every simpler code which they hold
    rival: str  # the one that comes nearest to it, or "mean"
    lead: float  # in R²
    lead_low: float
    lead_high: float
    outcome: str  # "wins", or why the leader does not

    @property
    def winner(self) -> str | None:
        return self.leader if self.outcome == WINS else None


def codes(
    centroids: ArrayLike,
    numbers: ArrayLike,
    *,
    cycle: int | None = None,
    token_counts: ArrayLike | None = None,
    rng: Seed = 0,
) -> Contest:
    """Regress the centroids on each code's features, and score the codes on held-out numbers.

    The codes are `linear`; `log` (of n - least + 1, unless all are positive); `smooth` (a cubic
    and that log); `helix` (linear, with sine and cosine of periods 2, 5, 10 and 100); `digits`
    (one-hot for each place); `circle` (of period `cycle`); and `surface` (`token_counts` and,
    without a cycle, the counts of digits and of trailing zeros). Each needs twice as many numbers
    as it has independent features. The baseline `local` is a kernel regression on the distances
    between numbers, and needs 8. One number is held out at a time, or above 20 a random tenth,
    and R² is against the mean of the rest. Of over 1,200 numbers, a random 1,200 are used.

    A code beats another if the 95% interval of its lead lies above 1% of the other's error. The
    winner beats the mean and all other codes, except those that hold it, which must not beat it.
    The interval is over new draws of what the best code leaves unexplained of each number.
    `digits` and `helix` can win only if their places or circles are found among the code's parts.
    """
    rows = as_array(centroids, "centroids", 2)
    values = as_numbers(numbers, len(rows))
    order = np.argsort(values)[judged_places(len(rows), rng)]
    gram, values = gram_of(rows[order]), values[order]
    if token_counts is not None:
        token_counts = as_column(token_counts, "token_counts", len(rows))[order]
    if cycle is not None:
        cycle = as_count(cycle, "cycle", 2)
    return entrants_of(gram, values, cycle, token_counts, cycle is not None, rng).contest()


def entrants_of(
    gram: np.ndarray,
    numbers: np.ndarray,
    cycle: int | None,
    tokens: np.ndarray | None,
    named: bool,
    rng: Seed,
) -> "Entrants":
    field = field_of(numbers, cycle, tokens, named, rng)
    return Entrants(field, gram, partial(anatomy_of, numbers, cycle, named, field.folds))


def judged_places(count: int, rng: Seed) -> np.ndarray:
    """All places, or a random sample: a kernel's cost grows with the cube of the numbers."""
    if count <= MOST_NUMBERS:
        return np.arange(count)
    return np.sort(shuffles(count, 1, 0 if rng is None else rng)[0, :MOST_NUMBERS])


class Field:
    """The codes with features that some numbers allow, ready for any task that has them."""

    def __init__(self, features: dict[str, np.ndarray], folds: np.ndarray) -> None:
        self.folds = folds
        self.left_out: dict[str, str] = {}
        self.too_large: list[str] = []  # those of them that need more numbers
        self.codes: dict[str, Regression] = {}
        needs = {name: 2 * span_of(columns).shape[1] for name, columns in features.items()}
        for name, least in (needs | {LOCAL: LEAST_NUMBERS}).items():
            if least > len(folds):
                self.left_out[name] = f"needs at least {least} numbers, found {len(folds)}"
                self.too_large.append(name)
            elif name != LOCAL:
                self.codes[name] = Regression(features[name], folds)
        self.mean = Regression(np.zeros((len(folds), 1)), folds)
        self.held = {MEAN: [], LOCAL: [name for name in self.codes if name in SMOOTH_CODES]} | {
            name: [other for other, simpler in self.codes.items() if code.holds(simpler)]
            for name, code in self.codes.items()
        }


class Entrants:
    """A field with the local code, whose kernel is fitted to one task."""

    def __init__(self, field: Field, gram: np.ndarray, anatomy: Callable[[], Anatomy]) -> None:
        self.field, self._gram, self._anatomy = field, gram, anatomy
        self.codes: dict[str, Predictor] = dict(field.codes)
        if LOCAL not in field.left_out:
            self._precision = precision_of(anatomy().local_kernel(gram), gram)
            self.codes[LOCAL] = KernelRegression(self._precision, field.folds)

    @cached_property
    def parts(self) -> dict[str, Part]:
        return self._anatomy().parts(self._gram)

    def r2(self, gram: np.ndarray) -> dict[str, np.ndarray]:
        """It takes stacks, for which the kernel stays as it is."""
        total = self.field.mean.error(gram)
        return {name: 1 - code.error(gram) / total for name, code in self.codes.items()}

    def contest(self, more_margin: Callable[[str, str], float] = lambda *_: 0) -> Contest:
        """`more_margin` gives a lead's uncertainty from another source, such as the frames."""
        gram, field, held = self._gram, self.field, self.field.held
        r2 = {MEAN: 0.0} | {name: float(value) for name, value in self.r2(gram).items()}
        total, everyone = float(field.mean.error(gram)), {MEAN: field.mean} | self.codes
        residuals = Residuals(gram, field.codes[max(field.codes, key=r2.__getitem__)])

        @cache
        def margin(code: str, other: str) -> float:
            own = residuals.margin(everyone[code], everyone[other]) / total
            return math.hypot(own, more_margin(code, other))

        def beats(code: str, other: str) -> bool:
            spare = r2[code] - r2[other] - LEAST_LEAD * (1 - r2[other]) - _ROUNDING
            return spare > 0 and spare > margin(code, other)

        def in_the_way(code: str, other: str) -> bool:
            """A few numbers seldom let `local` beat a line, even where the code is far from one."""
            left = (1 - r2[code]) + _ROUNDING < _DOUBTFUL * (1 - r2[other])
            return beats(code, other) or (code == LOCAL and left)

        ranked = sorted(everyone, key=lambda name: -r2[name])
        barred = {name: why for name in self.codes if (why := self._unconfirmed(name))}
        leader = next(
            name
            for name in ranked
            if name not in (MEAN, *barred)
            and all(beats(name, simpler) for simpler in held[name] if simpler not in barred)
        )
        # A code that holds the leader, or that cannot win, stands in its way only by beating it.
        rivals = [
            name
            for name in ranked
            if name != leader
            and (in_the_way(name, leader) or (leader not in held[name] and name not in barred))
        ]
        unbeaten = [name for name in rivals if not beats(leader, name)]
        rival, outcome = (unbeaten[0], TIED) if unbeaten else (rivals[0], WINS)
        if len(gram) < _LEAST_JUDGED:
            outcome = TOO_FEW
        elif not any(beats(name, MEAN) for name in self.codes):
            rival, outcome = MEAN, NO_CODE
        elif rival in barred:
            outcome = UNCONFIRMED
        elif outcome == WINS and LOCAL not in self.codes and self._may_be_a_walk(leader):
            outcome = TOO_FEW
        lead, within = r2[leader] - r2[rival], margin(leader, rival)
        fits = {
            name: CodeFit(
                r2[name],
                self._gain(name, r2, total),
                None if name == LOCAL else field.codes[name].n_features,
                barred.get(name),
            )
            for name in ENTRANTS
            if name in self.codes
        }
        left_out = {name: field.left_out[name] for name in ENTRANTS if name not in fits}
        return Contest(fits, left_out, leader, rival, lead, lead - within, lead + within, outcome)

    def _may_be_a_walk(self, code: str) -> bool:
        """Where `local` cannot enter, a random walk along a line stands in for it."""
        if code not in ("linear", "log"):
            return False
        line, gram = self.field.codes[code], self._gram
        places = line.span[:, -1]
        walk = KernelRegression(
            precision_of(-abs(places[:, None] - places), gram), self.field.folds
        )
        rounding = _ROUNDING * self.field.mean.error(gram)
        return bool(walk.error(gram) + rounding < _DOUBTFUL * line.error(gram))

    def _unconfirmed(self, code: str) -> str | None:
        """Digits and helix also fit smooth codes and each other, so their parts must be found."""
        if code not in ("digits", "helix"):
            return None
        if LOCAL not in self.codes:
            return "there are too few numbers to look for its parts"
        parts = self.parts
        if code == "helix":
            circles = [part for name, part in parts.items() if name in _CIRCLES]
            return (
                None
                if any(part.present for part in circles)
                else "none of its circles is confirmed"
            )
        places = {name: part for name, part in parts.items() if part.kind == PLACE and part.judged}
        missing = [name for name, part in places.items() if not part.present]
        if len(missing) == len(places):
            return "no digit's place is confirmed"
        if missing and parts[LOCAL].present:
            return f"the {missing[0]} is not confirmed, and may stand in for the neighbourhood"
        return None

    def _gain(self, name: str, r2: dict[str, float], total: float) -> float:
        if LOCAL not in self.codes:
            return math.nan
        if name == LOCAL:
            return 0.0
        both = without(self._precision, self.field.codes[name].span)
        errors = errors_without_folds(both, self.field.folds)
        return 1 - float(np.vdot(errors @ self._gram, errors)) / total - r2[LOCAL]


def field_of(
    numbers: np.ndarray, cycle: int | None, tokens: np.ndarray | None, named: bool, rng: Seed
) -> Field:
    require_at_least(_LEAST_SCORED, len(numbers))
    counts = None if tokens is None else tokens.astype(float).tobytes()
    return _field_of(numbers.tobytes(), cycle, counts, named, folds_of(len(numbers), rng).tobytes())


@lru_cache(maxsize=4)
def _field_of(
    numbers: bytes, cycle: int | None, tokens: bytes | None, named: bool, folds: bytes
) -> Field:
    features, left_out = {}, {}
    counts = None if tokens is None else np.frombuffer(tokens)
    for name in CODES:
        try:
            features[name] = features_of(name, np.frombuffer(numbers), cycle, counts, named)
            require_at_least(1, span_of(features[name]).shape[1], "feature that varies")
        except Undefined as reason:
            features.pop(name, None)
            left_out[name] = str(reason)
    field = Field(features, np.frombuffer(folds, np.intp))
    field.left_out |= left_out
    return field
