import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.metrics.pairwise import cosine_similarity

from numgeom.analyses import measures
from tests.analyses.planted import LINES, NUMBERS, line_code, sentences

DESIGNS = [NUMBERS, np.array([7, -3, 0, 0.5, 2, 40, 1, 12.25]), np.arange(1, 10) / 10]


def similarities(seed, numbers):
    rng = np.random.default_rng(seed)
    return cosine_similarity(sentences(rng, line_code(rng, numbers, "linear")).mean(axis=0))


def pairs(matrix, numbers):
    """The smaller numbers, the larger ones and the similarities."""
    first, second = np.nonzero(numbers[:, None] < numbers)
    return numbers[first], numbers[second], matrix[first, second]


def grouped(keys, values):
    return np.unique(keys), [values[keys == key].mean() for key in np.unique(keys)]


def on_line(places):
    return -abs(places[:, None] - places)


def test_cosines_are_scikit_learns():
    rows = np.random.default_rng(0).normal(size=(7, 20))
    assert measures.cosine_similarities(rows) == pytest.approx(cosine_similarity(rows))


@pytest.mark.parametrize("numbers", DESIGNS)
@pytest.mark.parametrize("seed", range(3))
def test_effects_are_scipys_regressions(seed, numbers):
    matrix = similarities(seed, numbers)
    a, b, cosines = pairs(matrix, numbers)
    scaled = (cosines - cosines.min()) / np.ptp(cosines)
    for effect, points in (
        (measures.distance_effect, grouped((b - a).round(9), cosines)),
        (measures.size_effect, grouped(a, scaled)),
        (measures.ratio_effect, (np.log(b[a > 0] / a[a > 0]), cosines[a > 0])),
    ):
        found, line = effect(matrix, numbers), stats.linregress(*points)
        assert [found.r.value, found.slope, found.intercept, found.pearson_p] == pytest.approx(
            [line.rvalue, line.slope, line.intercept, line.pvalue], rel=1e-7
        )


@pytest.mark.parametrize("a, b, c", [(0.4, 0.7, 0.55), (3.0, 4.0, 0.2), (-0.01, -0.3, 1.0)])
def test_ratio_curve_finds_a_planted_curve(a, b, c):
    ratios = np.maximum(NUMBERS[:, None] / NUMBERS, NUMBERS / NUMBERS[:, None])
    found = measures.ratio_curve(a * np.exp(-b * ratios) + c, NUMBERS)
    assert [found.r2, found.a, found.b, found.c] == pytest.approx([1, a, b, c], rel=2e-3)


@pytest.mark.parametrize("numbers", [NUMBERS, np.arange(1.0, 60)])
@pytest.mark.parametrize("seed", range(3))
def test_ratio_curve_fits_as_well_as_scipy(seed, numbers):
    matrix = similarities(seed, numbers)
    smaller, larger, cosines = pairs(matrix, numbers)

    def curve(x, a, b, c):
        return a * np.exp(-b * x) + c

    def r2(*parameters):
        return 1 - np.mean((cosines - curve(larger / smaller, *parameters)) ** 2) / cosines.var()

    found = measures.ratio_curve(matrix, numbers)
    assert found.r2 == pytest.approx(r2(found.a, found.b, found.c))
    assert (
        found.r2 > r2(*optimize.curve_fit(curve, larger / smaller, cosines, [1, 0.5, 0])[0]) - 1e-7
    )


@pytest.mark.parametrize(
    "line, beta_size, exponent", [("linear", 0, 1), ("log", 0.42, 0), ("expanding", -0.20, 1.5)]
)
def test_planted_lines(line, beta_size, exponent):
    matrix = on_line(LINES[line](NUMBERS))
    found = measures.compression(matrix, NUMBERS, draws=199, rng=0)
    assert found.beta_size == pytest.approx(beta_size, abs=0.005)
    assert found.null_beta_size == pytest.approx(0, abs=1e-12)
    assert found.partial_r.p == 1 if line == "linear" else found.partial_r.p <= 0.05
    for similarity in (matrix, -(matrix**2)):
        fit = measures.line_exponent(similarity, NUMBERS)
        assert [fit.exponent, fit.r2] == pytest.approx([exponent, 1], abs=1e-3)


def test_a_log_line_is_found_over_a_hundred_orders_of_magnitude():
    numbers = 10.0 ** np.array([0, 1, 2, 3, 6, 9, 12, 100])
    assert measures.line_exponent(on_line(np.log(numbers)), numbers).exponent == 0


def test_the_size_effect_is_perfect_on_a_line_that_is_not_compressed():
    assert measures.size_effect(on_line(NUMBERS), NUMBERS).r.value == pytest.approx(1)


def test_uneven_numbers_on_an_even_line_are_not_taken_for_compression():
    numbers = 2.0 ** np.arange(8)
    found = measures.compression(-(on_line(numbers) ** 2), numbers, draws=99, rng=0)
    assert abs(found.beta_size) > 0.1
    assert found.null_beta_size == pytest.approx(found.beta_size)
    assert found.partial_r.p == 1


@pytest.mark.parametrize("numbers", DESIGNS)
def test_compression_is_a_multiple_regression(numbers):
    matrix = similarities(0, numbers)
    a, b, cosines = pairs(matrix, numbers)
    design = stats.zscore(np.column_stack([b - a, (a + b) / 2]))
    found = measures.compression(matrix, numbers)
    assert [found.beta_distance, found.beta_size] == pytest.approx(
        np.linalg.lstsq(design, stats.zscore(cosines))[0]
    )
