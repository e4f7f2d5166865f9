"""Which code predicts the centroids of held-out numbers best."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .checks import Undefined, as_column, as_count, require_at_least
from .code_features import CODES, features_of, span_of
from .gram import ascending, folds_of
from .permutation import Seed
from .regression import Regression, Residuals

MEAN = "mean"  # the rival that knows nothing of numbers
WINS, TIED, NO_CODE, TOO_FEW = (
    "wins",
    "too close to call",
    "no code clearly beats the mean",
    "too few numbers",
)
OF_VARIABLES = "its variables may explain it"  # where the number is made of several

LEAST_LEAD = 0.01  # of the rival's error
_ROUNDING = 1e-6  # of an R²
_LEAST_SCORED, _LEAST_JUDGED = 4, 5  # numbers


@dataclass(frozen=True)
class CodeFit:
    r2: float
    gain: float  # over `smooth` alone; NaN where the numbers are too few for both together
    n_features: int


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
    as it has independent features. One number is held out at a time, or above 20 a random tenth,
    and R² is against the mean of the rest.

    A code beats another if the 95% interval of its lead lies above 1% of the other's error. The
    winner beats the mean and all other codes, except those that hold it, which must not beat it.
    The interval is over new draws of what the best code leaves unexplained of each number.
    """
    gram, values, order = ascending(centroids, numbers)
    if token_counts is not None:
        token_counts = as_column(token_counts, "token_counts", len(values))[order]
    if cycle is not None:
        cycle = as_count(cycle, "cycle", 2)
    return field_of(values, cycle, token_counts, cycle is not None, rng).contest(gram)


class Field:
    """The codes that some numbers allow, ready for the Gram matrix of any task that has them."""

    def __init__(self, features: dict[str, np.ndarray], folds: np.ndarray) -> None:
        self.left_out: dict[str, str] = {}
        self.too_large: list[str] = []  # those of them that need more numbers
        self.codes: dict[str, Regression] = {}
        self._with_smooth: dict[str, Regression] = {}
        for name, columns in features.items():
            if (least := 2 * span_of(columns).shape[1]) > len(folds):
                self.left_out[name] = f"needs at least {least} numbers, found {len(folds)}"
                self.too_large.append(name)
            else:
                self.codes[name] = Regression(columns, folds)
        for name, code in self.codes.items() if "smooth" in self.codes else ():
            both = np.hstack([features["smooth"], features[name]])
            if name == "smooth" or self.codes["smooth"].holds(code):
                self._with_smooth[name] = self.codes["smooth"]
            elif 2 * span_of(both).shape[1] <= len(folds):
                self._with_smooth[name] = Regression(both, folds)
        self._all = {MEAN: Regression(np.zeros((len(folds), 1)), folds)} | self.codes
        self._held = {
            name: [other for other, simpler in self.codes.items() if code.holds(simpler)]
            for name, code in self._all.items()
        }

    def r2(self, gram: np.ndarray) -> dict[str, np.ndarray]:
        errors = {name: code.error(gram) for name, code in self._all.items()}
        return {name: 1 - error / errors[MEAN] for name, error in errors.items()}

    def contest(
        self, gram: np.ndarray, more_margin: Callable[[str, str], float] = lambda *_: 0
    ) -> Contest:
        """`more_margin` gives a lead's uncertainty from another source, such as the frames."""
        r2 = {name: float(value) for name, value in self.r2(gram).items()}
        total = float(self._all[MEAN].error(gram))
        residuals = Residuals(gram, self.codes[max(self.codes, key=r2.__getitem__)])

        @cache
        def margin(code: str, other: str) -> float:
            own = residuals.margin(self._all[code], self._all[other]) / total
            return math.hypot(own, more_margin(code, other))

        def beats(code: str, other: str) -> bool:
            spare = r2[code] - r2[other] - LEAST_LEAD * (1 - r2[other]) - _ROUNDING
            return spare > 0 and spare > margin(code, other)

        ranked = sorted(self._all, key=lambda name: -r2[name])
        leader = next(
            name
            for name in ranked
            if name != MEAN and all(beats(name, simpler) for simpler in self._held[name])
        )
        # A code that holds the leader stands in its way only by beating it.
        rivals = [
            name
            for name in ranked
            if name != leader and (leader not in self._held[name] or beats(name, leader))
        ]
        unbeaten = [name for name in rivals if not beats(leader, name)]
        rival, outcome = (unbeaten[0], TIED) if unbeaten else (rivals[0], WINS)
        if len(gram) < _LEAST_JUDGED:
            outcome = TOO_FEW
        elif not any(beats(name, MEAN) for name in self.codes):
            rival, outcome = MEAN, NO_CODE
        lead, within = r2[leader] - r2[rival], margin(leader, rival)
        fits = {
            name: CodeFit(r2[name], self._gain(name, gram, r2, total), code.n_features)
            for name, code in self.codes.items()
        }
        left_out = {name: self.left_out[name] for name in CODES if name not in fits}
        return Contest(fits, left_out, leader, rival, lead, lead - within, lead + within, outcome)

    def _gain(self, name: str, gram: np.ndarray, r2: dict[str, float], total: float) -> float:
        if (both := self._with_smooth.get(name)) is None:
            return math.nan
        if both is self.codes["smooth"]:
            return 0.0
        return 1 - float(both.error(gram)) / total - r2["smooth"]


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
