"""The table `behaviour_effects`: the effects that are known from people's comparisons."""

from collections.abc import Iterator

import numpy as np

from ..declaration import ANSWERS, Metric
from ..inference.columns import Columns, count, real, text, with_interval
from ..inference.resampling import Resampling
from ..inference.rows import UNBOUNDED, Row
from ..measures.checks import Inapplicable, Undefined
from ..measures.pairs import rounded
from ..measures.permutation import ALPHA, Statistic
from ..measures.shapes import unit_ranks
from .curves import CURVES
from .margins import ROUNDING, PairMargins, put_correlation, put_test, rest_of
from .operands import FIRST, Comparison
from .responses import RESPONSES, ModelResponses, Responses

NONE = "none"
AT_DISTANCE = "size_at_distance"
_LEAST_NUMBERS, _MOST_KNOTS = 5, 100


def effects_of(responses: Responses, resampling: Resampling) -> Row:
    row = responses.row()
    with row.attempt():
        comparison, pairs = responses.comparison, responses.pairs
        row.put(operands=", ".join(comparison.operands))
        row.put(n_numbers=len(pairs.numbers), n_pairs=len(pairs.low))
        if left_out := len(responses.question.prompts) - len(comparison.prompts):
            row.note(f"{left_out:,} prompts with equal operands or no wrong choice are left out")
        pairs.require(_LEAST_NUMBERS)
        if not len(pairs.without_frames):
            row.note("with one frame, the intervals are over numbers alone")
        pairs = pairs.sampled(row, resampling.seed)
        with row.attempt("distance"):
            _put_effect(row, "distance", pairs, resampling)
        with row.attempt("size and ratio"):
            _put_size_and_ratio(row, comparison, pairs, resampling)
        with row.attempt("bias"):
            _put_bias(row, comparison, pairs, resampling)
        row.put(found=", ".join(_found(row)) or NONE)
    return row


def _put_size_and_ratio(
    row: Row, comparison: Comparison, pairs: PairMargins, resampling: Resampling
) -> None:
    if pairs.is_standard.any():
        raise Inapplicable("with one fixed standard, they cannot be told from distance and answer")
    positive = pairs.where(pairs.low > 0)
    positive.require(_LEAST_NUMBERS, "positive ")
    if len(positive.low) < len(pairs.low):
        row.note("size and ratio leave out the pairs with a number of 0 or less")
    for effect in ("size", "ratio", AT_DISTANCE):
        with row.attempt(effect):
            if effect == "ratio" and comparison.prompts["number_name"].count():
                raise Inapplicable("names have an order, but no ratio")
            _put_effect(row, effect, positive, resampling)


def _put_effect(row: Row, effect: str, pairs: PairMargins, resampling: Resampling) -> None:
    numbers, beside = pairs.numbers, pairs.part_columns

    def values(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        if effect == "distance":
            return numbers[high] - numbers[low]
        return np.log(numbers[high] / numbers[low]) if effect == "ratio" else numbers[low]

    def predictor(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        if effect == AT_DISTANCE:  # at one distance, both numbers' ranks grow with the size
            return (low + high).astype(float)
        return unit_ranks(values(low, high).astype(np.float32))  # so 0.3 - 0.2 ties with 0.1

    if effect == AT_DISTANCE:
        beside = np.hstack([beside, _any_curve_of(pairs.distance)])
    if len(pairs.low) - np.linalg.matrix_rank(beside) < 4:
        raise Undefined("too few pairs are alike in all else")
    own = values(*pairs.places)
    if np.std(rest := rest_of(own, beside)) > 1e-6 * np.abs(own).max():
        row.put(**{f"{effect}_slope": float(rest @ pairs.margins / (rest @ rest))})
    put_correlation(row, f"{effect}_", pairs, predictor, beside, resampling)


def _any_curve_of(distance: np.ndarray) -> np.ndarray:
    """A column for each distance or, where few pairs share one, for each bend of a broken line."""
    knots, most = np.unique(distance), min(_MOST_KNOTS, len(distance) // 2)
    if len(knots) > most:
        knots = np.unique(rounded(np.quantile(distance, np.linspace(0, 1, most), method="nearest")))
    return np.column_stack([np.interp(distance, knots, peak) for peak in np.eye(len(knots))])


def _put_bias(row: Row, comparison: Comparison, pairs: PairMargins, resampling: Resampling) -> None:
    if not comparison.knows_order and comparison.bias_for == FIRST:
        raise Undefined("the text does not show which operand is first")
    if not len((pairs := pairs.of_bias()).low):
        raise Undefined("no pair is asked both ways round")
    pairs.require(_LEAST_NUMBERS)
    biases = np.where(np.abs(pairs.margins) < ROUNDING, 0, pairs.margins)
    estimate = pairs.estimate(lambda values, keep: values[keep].mean() if keep.any() else 0)
    rng, draws = np.random.default_rng(resampling.seed), resampling.settings.draws
    null = np.array([rng.choice([-1, 1], len(biases)) @ biases for _ in range(draws)]) / len(biases)
    row.put(bias_for=comparison.bias_for)
    row.put_estimate("first_bias", estimate, UNBOUNDED)
    test = Statistic(float(biases.mean()), null, "both")
    put_test(row, test, estimate, "null_first_bias", "first_bias_p")


def _found(row: Row) -> list[str]:
    """By Holm's rule, so that noise gives any of them in 5% of studies at most.

    Far pairs have smaller lows and larger ratios, so an effect of distance alone brings those of
    size and ratio with it. Only size at equal distance tells them apart.
    """
    values = row.values
    tests = {"distance": "distance_p", "size": f"{AT_DISTANCE}_p", "bias": "first_bias_p"}
    waiting = sorted((values[p], name) for name, p in tests.items() if p in values)
    if waiting and 1 / (1 + values["draws"]) > ALPHA / len(waiting):
        raise Undefined("found: the study has too few draws to find any effect")
    found = set()
    while waiting and waiting[0][0] <= ALPHA / len(waiting):
        found.add(waiting.pop(0)[1])
    if "size" in found and values.get("ratio_p", 1) <= ALPHA:
        found |= {"ratio"} if values[f"{AT_DISTANCE}_rho"] < 0 < values["ratio_rho"] else set()
    return [name for name in ("distance", "size", "ratio", "bias") if name in found]


def _compute(_: Row, resampling: Resampling, model: ModelResponses) -> Iterator[Row]:
    return (effects_of(responses, resampling) for responses in model.questions)


def _columns(effect: str) -> Columns:
    tested = real(f"{effect}_slope", f"null_{effect}_rho", f"{effect}_p")
    return with_interval(f"{effect}_rho") | tested


EFFECTS = Metric(
    "behaviour_effects",
    ANSWERS,
    text("operands")
    | count("n_numbers", "n_pairs")
    | text("found")
    | _columns("distance")
    | _columns("size")
    | _columns("ratio")
    | _columns(AT_DISTANCE)
    | with_interval("first_bias")
    | real("null_first_bias", "first_bias_p")
    | text("bias_for")
    | count("draws"),
    _compute,
    [CURVES],
    keys=text("question", "format"),
    settings=("seed", "draws"),
    sample=RESPONSES,
)
