"""Which parts a code has, and the share of the centroids' variance in each."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache, partial

import numpy as np
import scipy

from . import decoys
from .checks import Undefined, require_at_least
from .code_features import HELIX_PERIODS, digit_counts, one_hot, span_of, wave, written
from .components import Components, same, without
from .confounds import kinds_like_parity
from .decoys import Background
from .local import LEAST_NUMBERS, LOCAL, local_kernels, noise_beside

OWN, ROUND, LENGTH, PLACE, PERIOD = "own", "round", "length", "place", "period"
LEAST_SHARE = 0.01

_PERIODS = sorted([*HELIX_PERIODS, 2.5])  # with 2.5, all of the last digit's harmonics but one
_PLACES = dict(enumerate(["hundredths", "tenths", "units", "tens", "hundreds", "thousands"], -2))
_LEAST_FOR_PATTERNS = 16  # numbers
_LEAST_REPEATS = 3  # cycles of a period, cuts of a place, or numbers with a digit or a flag
_LEAST_NOISE = 0.01  # of the variance
_LIKE_PERIOD_2 = ("multiples of 4", "primes")


@dataclass(frozen=True)
class Part:
    kind: str
    share: float = math.nan
    low: float = math.nan
    high: float = math.nan
    present: bool | None = None  # None: undetermined
    judged: bool = True  # False where the design could never confirm it
    note: str | None = None


@dataclass(frozen=True)
class _Candidate:
    name: str
    kind: str
    kernels: Callable[[], list[np.ndarray]] = field(repr=False)  # they are large
    stands_out: Callable[[Background], bool] | None = None  # from its decoys, if it has any
    otherwise: str = ""
    judged: bool = True
    run: float = 0  # the stretch of numbers over which a place keeps its digit


class Anatomy:
    """The parts that some ascending numbers allow, ready for any task that has them."""

    def __init__(
        self, numbers: np.ndarray, cycle: int | None, named: bool, groups: np.ndarray
    ) -> None:
        self._candidates = [_Candidate(LOCAL, LOCAL, partial(local_kernels, numbers, cycle))]
        if len(numbers) >= _LEAST_FOR_PATTERNS:
            self._candidates += [*_periods(numbers), *_places(numbers), *_surface(numbers, named)]
        self._numbers, self._groups = numbers, groups

    @cached_property
    def _fit(self) -> tuple[Components, np.ndarray]:
        """And each kernel's candidate. One that earlier ones add up to has no kernel."""
        listed = [(owner, k) for owner, c in enumerate(self._candidates) for k in c.kernels()]
        owners, kernels = np.array([owner for owner, _ in listed]), [k for _, k in listed]
        components = Components(kernels, self._groups)
        if not (keep := (owners == 0) | ~components.aliased()).all():
            components = Components([kernels[k] for k in np.flatnonzero(keep)], self._groups)
        return components, owners[keep]

    def local_kernel(self, gram: np.ndarray) -> np.ndarray:
        """The neighbourhood that fits best on its own."""
        components, owners = self._fit
        return components.combined(components.weights(gram, int(np.sum(owners == 0)), 1)[0])

    def parts(self, gram: np.ndarray) -> dict[str, Part]:
        components, owners = self._fit
        weights = components.weights(gram)
        shares = components.shares(gram, weights) @ np.eye(len(self._candidates))[owners]
        shares = np.column_stack([shares, np.maximum(1 - shares.sum(axis=1), 0)])
        freedom = len(shares) - 2
        margins = scipy.special.stdtrit(freedom, 0.975) * np.sqrt(freedom * shares[1:].var(axis=0))
        # The kernels only approximate a neighbourhood's shape, so least squares overshoots at a
        # distance of 0, by up to a third of the numbers' own variance. Likelihood does not.
        own = noise_beside(components.combined(weights[0]), gram) * (len(gram) - 1) / gram.trace()
        overshoot = np.clip(own - shares[0, -1], 0, shares[0, 0])
        shares[0, [0, -1]] += -overshoot, overshoot
        background = cache(partial(self._background, gram, weights[0], shares[0, -1]))
        found = {}
        for place, part in enumerate([*self._candidates, _Candidate(OWN, OWN, list)]):
            if part.kind != OWN and place not in owners:
                note = "these numbers cannot tell it from the other parts"
                found[part.name] = Part(part.kind, judged=False, note=note)
            else:
                found[part.name] = _judged(part, shares[0, place], margins[place], background)
        return found

    def _background(self, gram: np.ndarray, weights: np.ndarray, own: float) -> Background:
        """The fitted code without its patterns. A place stays in, but cut anywhere."""
        components, owners = self._fit
        near = components.combined(weights[owners == 0])
        near += max(own, _LEAST_NOISE) * gram.trace() / (len(gram) - 1) * np.eye(len(gram))
        apart = abs(self._numbers[:, None] - self._numbers)
        for place, part in enumerate(self._candidates):
            if part.run:
                near += weights[owners == place].sum() * np.maximum(1 - apart / part.run, 0)
        return Background(gram, without(np.linalg.inv(near), np.ones((len(gram), 1))))


def _judged(
    part: _Candidate, share: float, margin: float, background: Callable[[], Background]
) -> Part:
    low, high = max(share - margin, 0), min(share + margin, 1)
    sized = partial(Part, part.kind, float(share), float(low), float(high))
    if not part.judged:
        return sized(judged=False, note=part.otherwise)
    if low <= LEAST_SHARE:
        return sized(False if high < LEAST_SHARE else None)
    if part.stands_out is None or part.stands_out(background()):
        return sized(True)
    return sized(note=part.otherwise)


def place_in_list(part: str) -> tuple[int, float]:
    """To sort by: the neighbourhood, the periods, the places from the last up, and the rest."""
    first, _, second = part.partition(" ")
    if first == PERIOD:
        return 1, float(second)
    if second:
        powers = {name: power for power, name in _PLACES.items()}
        return 2, powers[first] if first in powers else float(first.removeprefix("1e"))
    return {LOCAL: 0, ROUND: 4, LENGTH: 5, OWN: 6}.get(part, 3), 0


def anatomy_of(numbers: np.ndarray, cycle: int | None, named: bool, groups: np.ndarray) -> Anatomy:
    require_at_least(LEAST_NUMBERS, len(numbers))
    return _anatomy_of(numbers.tobytes(), cycle, named, groups.tobytes())


@lru_cache(maxsize=3)
def _anatomy_of(numbers: bytes, cycle: int | None, named: bool, groups: bytes) -> Anatomy:
    return Anatomy(np.frombuffer(numbers), cycle, named, np.frombuffer(groups, np.intp))


def _periods(numbers: np.ndarray) -> Iterator[_Candidate]:
    gap = np.diff(numbers).min()
    # The range, if the numbers are even. A few far ones add nothing to what a period can show.
    span = float(2 * np.ptp(np.quantile(numbers, [0.25, 0.75])) + gap)
    waves = {
        period: wave(numbers, period)
        for period in _PERIODS
        if 2 * gap <= period <= span / _LEAST_REPEATS
        and span_of(wave(numbers, period)).shape[1] >= (1 if period == 2 else 2)
    }

    def stands_out(period: float, background: Background) -> bool:
        others = [waves[other] for other in waves if other != period]
        others.append(1.0 * (numbers[:, None] % 5 == 0))  # round numbers would give half a circle
        if period == 2:
            kinds = kinds_like_parity(numbers)
            flags = [1.0 * kinds[kind][:, None] for kind in _LIKE_PERIOD_2 if kind in kinds]
            if not decoys.beats_noise(background.beside(flags), waves[2][:, :1]):
                return False
        return decoys.period_stands_out(background, others, numbers, period, span)

    for period, own in waves.items():
        yield _Candidate(
            f"period {period:g}",
            PERIOD,
            lambda own=own: [own @ own.T],
            partial(stands_out, period),
            "it does not clearly stand out from other periods",
        )


def _places(numbers: np.ndarray) -> Iterator[_Candidate]:
    """From the last digit up. The digits are those of the contest."""
    try:
        texts = written(numbers)
    except Undefined:
        return
    signs = np.array([list(text.replace(".", "")) for text in texts])
    units = len(texts[0].partition(".")[0]) - 1
    lower: list[np.ndarray] = []
    for column in reversed(range(signs.shape[1])):
        digits, power = signs[:, column], units - column
        recurring = one_hot(digits)[:, one_hot(digits).sum(axis=0) >= _LEAST_REPEATS]
        if recurring.shape[1] >= 2:
            name = f"{_PLACES.get(power, f'1e{power}')} digit" if column else "sign"
            changes = signs[1:, : column + 1] != signs[:-1, : column + 1]
            place = _Candidate(name, PLACE, lambda digits=digits: [same(digits)])
            yield _with_test(place, numbers, changes, 10.0**power, recurring, lower)
            lower = [*lower, recurring]


def _with_test(
    place: _Candidate,
    numbers: np.ndarray,
    changes: np.ndarray,
    step: float,
    digits: np.ndarray,
    lower: list[np.ndarray],
) -> _Candidate:
    """A digit that lasts for a run of numbers is known by its cuts, any other by its returns."""
    within = np.flatnonzero(~changes.any(axis=1))
    if len(within) < len(changes) / 3:
        test = partial(decoys.digits_stand_out, one_hot=digits)
        return replace(place, stands_out=test, otherwise="not every digit is clearly distinct")
    middles, cuts = (numbers[1:] + numbers[:-1]) / 2, {}
    for cut in np.flatnonzero(changes[:, -1]):
        near = within[abs(middles[within] - middles[cut]) <= 0.55 * step]
        if len(near) and near[0] < cut < near[-1]:
            cuts[int(cut)] = near
    if len(cuts) < _LEAST_REPEATS or not decoys.beyond_chance(len(cuts), cuts):
        note = "it changes too seldom among these numbers to be told from a step"
        return replace(place, judged=False, otherwise=note, run=step)
    return replace(
        place,
        stands_out=lambda background: decoys.cuts_stand_out(background.beside(lower), cuts),
        otherwise="its cuts do not clearly beat shifted ones",
        run=step,
    )


def _surface(numbers: np.ndarray, named: bool) -> Iterator[_Candidate]:
    """Round numbers and the count of digits. They would otherwise pass for digits."""
    flags = [
        (numbers[:, None] % every == np.arange(0, every, shift)).astype(float)
        for every, shift in ((5, 1), (10, 1), (100, 10))
        if _LEAST_REPEATS <= np.count_nonzero(numbers % every == 0) <= len(numbers) / 3
    ]
    if flags:
        yield _Candidate(
            ROUND,
            ROUND,
            lambda: [np.outer(flag[:, 0], flag[:, 0]) for flag in flags],
            lambda background: any(decoys.flag_stands_out(background, flag) for flag in flags),
            "they do not clearly stand out from numbers with other last digits",
        )
    lengths = digit_counts(numbers) - 1
    if not named and np.count_nonzero(one_hot(lengths).sum(axis=0) >= _LEAST_REPEATS) >= 2:
        cuts = np.flatnonzero(np.diff(lengths)).tolist()
        # In a code of digits, 9 | 10 is a step too, but no greater than 19 | 20.
        rivals = np.setdiff1d(np.flatnonzero(np.diff(abs(numbers) // 10**lengths)), cuts)
        rivals = rivals[lengths[rivals] > 0]
        yield _Candidate(
            LENGTH,
            LENGTH,
            lambda: [same(lengths), np.outer(lengths, lengths)],
            lambda background: bool(
                np.mean([decoys.step_stands_out(background, c, rivals) for c in cuts]) > 0.5
            ),
            "its cuts do not clearly beat shifted ones",
        )
