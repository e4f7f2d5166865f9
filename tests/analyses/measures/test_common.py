"""What holds for every measure: its invariances, its refusals and the size of its test."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from numgeom.analyses import measures as m
from numgeom.analyses.inference.jackknife import Estimate, difference_of
from numgeom.analyses.measures.predictors import number_predictors
from tests.analyses.planted import NUMBERS, line_code, sentences

WIDTH = 24
N = np.arange(1.0, 31)


@dataclass
class Data:
    """Two tasks as [frames, numbers, width]."""

    gx: np.ndarray
    gy: np.ndarray
    numbers: np.ndarray

    def __post_init__(self):
        self.x, self.y = self.gx.mean(axis=0), self.gy.mean(axis=0)
        self.rx, self.ry = (grid.reshape(-1, grid.shape[2]) for grid in (self.gx, self.gy))
        self.row_numbers = np.tile(self.numbers, len(self.gx))
        self.frames = np.repeat(np.arange(len(self.gx)), len(self.numbers))
        self.labels = [str(number % 2) for number in self.row_numbers]

    @property
    def line(self):
        """Cosines without any check, so that bad vectors get as far as the measure."""
        lengths = np.linalg.norm(self.x, axis=1, keepdims=True)
        units = self.x / np.where(lengths == 0, 1, lengths)
        return units @ units.T, self.numbers

    @property
    def predictors(self):
        a, b = self.numbers[np.array(np.triu_indices(len(self.numbers), 1))]
        return {"distance": abs(a - b), "parity": (a - b) % 2}


ALL = {"rotate both", "rotate one", "scale both", "scale one", "shift one", "reorder"}
COSINE = ALL - {"shift one"}
SHARED_SPACE = ALL - {"rotate one"}

# Measure -> (its value, the changes that leave it as it is). Every other change must alter it.
MEASURES = {
    "cosine_similarities": (lambda d: np.sort(m.cosine_similarities(d.x), axis=None), COSINE),
    "distance_effect": (lambda d: m.distance_effect(*d.line).r.value, COSINE),
    "size_effect": (lambda d: m.size_effect(*d.line).r.value, COSINE),
    "ratio_effect": (lambda d: m.ratio_effect(*d.line).r.value, COSINE),
    "ratio_curve": (lambda d: m.ratio_curve(*d.line).r2, COSINE),
    "compression": (lambda d: m.compression(*d.line).beta_size, COSINE),
    "line_exponent": (lambda d: m.line_exponent(*d.line).r2, COSINE),
    "procrustes": (lambda d: m.procrustes(d.x, d.y).value, ALL),
    "rsa": (lambda d: m.rsa(d.x, d.y).value, ALL),
    "linear_cka": (lambda d: m.linear_cka(d.x, d.y).value, ALL),
    "dimensionality": (lambda d: m.dimensionality(d.rx).participation_ratio, ALL),
    "subspace_overlap": (lambda d: m.subspace_overlap(d.rx, d.ry, 4), SHARED_SPACE),
    "svcca": (lambda d: m.svcca(d.rx, d.ry, 4).value, SHARED_SPACE - {"rotate both"}),
    "category_axes": (lambda d: m.category_axes(d.rx, d.row_numbers, d.labels).angle, ALL),
    "sparseness": (lambda d: m.sparseness(d.rx).mean(), {"scale both", "scale one", "reorder"}),
    "variance_shares": (
        lambda d: m.variance_shares([d.gx, d.gy]).number_share,
        {"rotate both", "scale both", "reorder"},
    ),
    "transfer map_r2": (lambda d: m.transfer(d.x, d.y).map_r2, ALL),
    "transfer shift_r2": (lambda d: m.transfer(d.x, d.y).shift_r2, SHARED_SPACE - {"scale one"}),
    "probe": (lambda d: m.probe(d.x, d.y, d.numbers).r2.value, SHARED_SPACE - {"scale one"}),
    "heldout_overlap": (lambda d: m.heldout_overlap(d.gx, d.gy), SHARED_SPACE),
    "rdm_fits": (lambda d: m.rdm_fits(d.x, d.predictors)["parity"].unique_r2, ALL),
    "periodicity": (lambda d: m.periodicity(d.x, d.numbers)[5].value, ALL),
    "codes": (lambda d: m.codes(d.x, d.numbers).lead_low, ALL),
    "residues": (lambda d: m.residues(d.x, d.numbers, 3, draws=9, rng=0).null, ALL),
    "number_line": (lambda d: m.number_line(d.x, d.numbers).shares, ALL),
    "variable_effects": (
        lambda d: m.variable_effects(d.rx, d.row_numbers, {"b": d.frames})["number"].unique_r2,
        ALL,
    ),
}

TESTS = {
    "distance_effect": lambda d, **k: m.distance_effect(*d.line, **k).r,
    "size_effect": lambda d, **k: m.size_effect(*d.line, **k).r,
    "ratio_effect": lambda d, **k: m.ratio_effect(*d.line, **k).r,
    "compression": lambda d, **k: m.compression(*d.line, **k).partial_r,
    "procrustes": lambda d, **k: m.procrustes(d.x, d.y, **k),
    "rsa": lambda d, **k: m.rsa(d.x, d.y, **k),
    "linear_cka": lambda d, **k: m.linear_cka(d.x, d.y, **k),
    "svcca": lambda d, **k: m.svcca(d.rx, d.ry, 6, numbers=d.row_numbers, **k),
    "probe magnitude": lambda d, **k: m.probe(d.x, d.y, np.log(d.numbers), **k).r2,
    "probe parity": lambda d, **k: m.probe(d.x, d.x, d.numbers % 2, **k).r2,
    "rdm_fits": lambda d, **k: m.rdm_fits(d.x, {"d": d.predictors["distance"]}, **k)["d"].rho,
    "periodicity": lambda d, **k: m.periodicity(d.x, d.numbers, **k)[10],
    "residues": lambda d, **k: m.residues(d.x, d.numbers, 3, **k),
}


def numbers_for(name):
    return N if name in ("periodicity", "residues") else NUMBERS


def planted(name, seed=0):
    rng, numbers = np.random.default_rng(seed), numbers_for(name)
    code = line_code(rng, numbers, width=WIDTH)
    return Data(sentences(rng, code, 4, 1), sentences(rng, code, 4, 1), numbers)


def test_every_public_function_is_covered():
    assert {name.split()[0] for name in MEASURES} == set(m.__all__) - {"Statistic"}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", MEASURES)
def test_invariances(name, seed):
    measure, invariances = MEASURES[name]
    d, rng = planted(name, seed), np.random.default_rng(seed)
    turn, order = stats.ortho_group.rvs(WIDTH, random_state=rng), rng.permutation(len(d.numbers))
    changed = {
        "rotate both": Data(d.gx @ turn, d.gy @ turn, d.numbers),
        "rotate one": Data(d.gx @ turn, d.gy, d.numbers),
        "scale both": Data(1e-9 * d.gx, 1e-9 * d.gy, d.numbers),
        "scale one": Data(7 * d.gx, d.gy, d.numbers),
        "shift one": Data(d.gx + rng.normal(size=WIDTH), d.gy, d.numbers),
        "reorder": Data(d.gx[:, order], d.gy[:, order], d.numbers[order]),
    }
    kept = {c for c in ALL if np.allclose(measure(changed[c]), measure(d), rtol=1e-8, atol=0)}
    assert kept == invariances


@pytest.mark.parametrize("name", MEASURES)
def test_bad_vectors_are_refused(name):
    d, measure = planted(name), MEASURES[name][0]
    with pytest.raises(ValueError, match="NaN") as not_finite:
        measure(Data(np.where(d.gx > d.gx.min(), d.gx, np.nan), d.gy, d.numbers))
    with pytest.raises(ValueError, match="do not vary|no direction|no activity") as zeros:
        measure(Data(0 * d.gx, 0 * d.gy, d.numbers))
    for refusal in (not_finite, zeros):
        assert name.split()[0] in [entry.name for entry in refusal.traceback]


@pytest.mark.parametrize("name", sorted(set(MEASURES) - {"cosine_similarities", "sparseness"}))
def test_vectors_that_differ_only_by_rounding_are_refused(name):
    d = planted(name)
    with pytest.raises(ValueError, match="do not vary"):
        MEASURES[name][0](Data(1 + 1e-7 * d.gx, 1 + 1e-7 * d.gy, d.numbers))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda d: m.procrustes(d.x, d.y[1:]), "same number of rows; got 9 and 8"),
        (lambda d: m.procrustes(d.x[:2], d.y[:2]), "at least 3 numbers, found 2"),
        (lambda d: m.procrustes(d.x[0], d.y[0]), "2-dimensional"),
        (lambda d: m.procrustes([[1, 2], [3]], d.y), "rectangular"),
        (lambda d: m.procrustes(d.x, d.y, draws=9), "rng must be"),
        (lambda d: m.procrustes(d.x, d.y, draws=-1, rng=0), "draws must be"),
        (lambda d: m.rsa(np.eye(9), d.y), "equally far apart"),
        (lambda d: m.distance_effect(d.x, d.numbers), "symmetric square"),
        (lambda d: m.distance_effect(d.line[0], d.numbers // 2), "distinct"),
        (lambda d: m.distance_effect(d.line[0], d.numbers[1:]), "one value for each of 9"),
        (lambda d: m.ratio_effect(d.line[0], d.numbers - 7), "3 positive numbers, found 2"),
        (lambda d: m.subspace_overlap(d.x, d.y, 9), "rank 8, below k = 9"),
        (lambda d: m.subspace_overlap(d.x, d.y, 0), "k must be"),
        (lambda d: m.subspace_overlap(d.x, d.y[:, 1:], 2), "same width"),
        (lambda d: m.svcca(d.rx, d.ry, 18), "38 paired sentences for k = 18, found 36"),
        (lambda d: m.category_axes(d.x, d.numbers, list("abcabcabc")), "exactly 2 labels"),
        (lambda d: m.probe(d.x, d.y, d.numbers == 3), "2 numbers that differ"),
        (lambda d: m.heldout_overlap(d.gx[:1], d.gy), "2 frames"),
        (lambda d: m.periodicity(d.x, d.numbers), "30 consecutive integers, found 9"),
        (lambda d: m.rdm_fits(d.x, {"flat": np.ones(36)}), "'flat'.*same for all"),
        (lambda d: m.rdm_fits(d.x, number_predictors(N)), "must hold 36"),
    ],
)
def test_refusals_say_what_is_wrong(call, message):
    with pytest.raises(ValueError, match=message):
        call(planted(""))


@pytest.mark.parametrize("name", TESTS)
def test_a_seed_fixes_the_draws(name):
    first, again, other = (TESTS[name](planted(name), draws=19, rng=seed) for seed in (1, 1, 2))
    assert len(first.null) == 19
    assert list(first.null) == list(again.null) != list(other.null)


def assert_nominal(p_values):
    rejected = np.count_nonzero(np.array(p_values) <= 0.05)
    assert stats.binomtest(int(rejected), len(p_values), 0.05).pvalue > 0.001, rejected


@pytest.mark.parametrize("name", TESTS)
def test_noise_is_rejected_at_the_nominal_rate(name):
    rng, numbers = np.random.default_rng(0), numbers_for(name)
    nothing = np.zeros((len(numbers), WIDTH))
    noise = (Data(*(sentences(rng, nothing, 3) for _ in "xy"), numbers) for _ in range(500))
    assert_nominal([TESTS[name](d, draws=39, rng=rng).p for d in noise])


def test_a_smooth_trend_is_not_taken_for_a_period():
    rng = np.random.default_rng(0)
    codes = (line_code(rng, N, token_noise=0.1, width=WIDTH) for _ in range(400))
    assert_nominal([m.periodicity(code, N, draws=39, rng=rng)[10].p for code in codes])


def test_an_even_line_is_not_taken_for_a_compressed_one():
    rng = np.random.default_rng(0)
    codes = (line_code(rng, line="linear", width=WIDTH) for _ in range(400))
    similarities = (-cdist(code, code, "sqeuclidean") for code in codes)
    assert_nominal([m.compression(s, NUMBERS, draws=39, rng=rng).partial_r.p for s in similarities])


def test_jackknife_intervals_of_means_are_students_and_welchs():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=5), 3 * rng.normal(size=8)
    first, second = (
        Estimate(x.mean(), {name: (x.sum() - x) / (len(x) - 1)}) for name, x in (("a", a), ("b", b))
    )
    assert first.interval() == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())
    assert difference_of(first, second).interval() == pytest.approx(
        stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    )
