"""The contest of codes, residues and the number line, against scikit-learn and planted codes."""

import numpy as np
import pytest
from scipy import spatial
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from numgeom.analyses import codes, number_line, residues
from numgeom.analyses.measures.gram import folds_of
from tests.analyses.planted import features, noise, planted_code

DIGITS, HUNDRED, MONTHS = np.arange(1.0, 10), np.arange(100.0), np.arange(1.0, 13)
DESIGNS = {
    "digits": DIGITS,
    "five": DIGITS[:5],
    "hundred": HUNDRED,
    "log-spaced": np.array([1, 3, 10, 30, 100, 300, 1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6]),
    "ragged": np.array([1, 2, 3, 5, 8, 9, 14, 20, 21, 22, 37, 50, 51, 64, 80, 99.0]),
    "negative": np.arange(-20.0, 21),
    "fractions": np.arange(1, 60) / 20,
}


def held_out(model, x, y, seed=0):
    return cross_val_predict(model, x, y, cv=PredefinedSplit(folds_of(len(y), seed)))


def oracle_r2(x, y, seed=0):
    errors = [
        ((y - held_out(model, x, y, seed)) ** 2).sum()
        for model in (LinearRegression(tol=1e-10), DummyRegressor())
    ]
    return 1 - errors[0] / errors[1]


@pytest.mark.parametrize("design", ["digits", "hundred", "log-spaced", "negative"])
def test_scores_are_those_of_refitting_each_fold(design):
    numbers, rng = DESIGNS[design], np.random.default_rng(0)
    y = planted_code(rng, "log", numbers, width=12)
    fits = codes(y, numbers, rng=3).fits
    assert {"linear", "log", "smooth"} <= set(fits)
    for code in set(fits) - {"surface", "local"}:
        assert fits[code].r2 == pytest.approx(oracle_r2(features(code, numbers), y, 3), rel=1e-6)
    if design == "hundred":
        assert [fits[code].n_features for code in ("smooth", "helix", "digits")] == [4, 8, 18]
    assert fits["local"].gain == 0


def test_a_gain_is_what_a_code_adds_to_the_local_one():
    rng = np.random.default_rng(0)
    parity = (HUNDRED % 2 - 0.5)[:, None] * noise(rng, 1)
    y = planted_code(rng, "log", HUNDRED) + parity
    fits = codes(y, HUNDRED).fits
    both = oracle_r2(np.column_stack([features(c, HUNDRED) for c in ("log", "helix")]), y)
    assert fits["helix"].gain == pytest.approx(both - fits["local"].r2, abs=0.005)
    assert fits["helix"].gain > 0.15 and abs(fits["log"].gain) < 0.005


def test_a_digit_that_only_a_held_out_number_has_gets_no_weight():
    numbers = np.arange(1.0, 101)
    y = planted_code(np.random.default_rng(0), "digits", numbers, width=12)
    assert codes(y, numbers).fits["digits"].r2 == pytest.approx(
        oracle_r2(features("digits", numbers), y)
    )


def test_surface_counts_tokens_digits_and_trailing_zeros():
    numbers = np.array([0, 0.5, 3, 10, 12, 70, 100, 120, 345, 2000])
    tokens = np.array([1, 3, 1, 1, 2, 1, 1, 2, 2, 3])
    written = [[1, 2, 1, 2, 2, 2, 3, 3, 3, 4], [0, 0, 0, 1, 0, 1, 2, 1, 0, 3]]
    x, rng = np.column_stack([tokens, *written]), np.random.default_rng(0)
    y = x @ noise(rng, 3) + 0.1 * noise(rng, 10)
    found = codes(y[::-1], numbers[::-1], token_counts=tokens[::-1])
    assert found.fits["surface"].r2 == pytest.approx(oracle_r2(x, y))
    assert found.winner == "surface"


@pytest.mark.parametrize("token_noise", [0, 0.4])
@pytest.mark.parametrize(
    ("code", "design"),
    [(code, design) for code in ("linear", "log") for design in DESIGNS]
    + [(c, d) for c in ("smooth", "helix", "digits") for d in ("hundred", "negative")]
    + [("smooth", "fractions"), ("digits", "fractions")],
)
def test_a_planted_code_wins(code, design, token_noise):
    numbers = DESIGNS[design]
    found = codes(planted_code(np.random.default_rng(0), code, numbers, token_noise), numbers)
    assert found.winner == code
    assert found.lead_low > 0


def test_a_helix_that_does_not_come_round_is_only_a_smooth_curve():
    numbers = DESIGNS["fractions"]  # below 3
    found = codes(planted_code(np.random.default_rng(0), "helix", numbers), numbers)
    assert found.winner == "local"
    assert found.fits["helix"].unconfirmed == "none of its circles is confirmed"


@pytest.mark.parametrize("cycle", [7, 12])
@pytest.mark.parametrize("code", ["circle", "linear"])
def test_a_cyclic_format_may_lie_on_a_circle_or_on_a_line(code, cycle):
    y = planted_code(np.random.default_rng(0), code, MONTHS[:cycle])
    assert codes(y, MONTHS[:cycle], cycle=cycle).winner == code
    assert "cycle" in codes(y, MONTHS[:cycle]).left_out["circle"]


@pytest.mark.parametrize("width", [2, 256])
@pytest.mark.parametrize("design", DESIGNS)
def test_noise_has_no_winner(design, width):
    numbers, rng = DESIGNS[design], np.random.default_rng(0)
    found = [codes(noise(rng, len(numbers), width=width), numbers) for _ in range(40)]
    assert sum(contest.winner is not None for contest in found) <= (2 if width == 2 else 0)


@pytest.mark.parametrize("least", [1e3, 9e14])
def test_codes_that_the_numbers_cannot_tell_apart_tie(least):
    numbers = least + MONTHS
    found = codes(planted_code(np.random.default_rng(0), "linear", numbers), numbers)
    assert (found.winner, found.outcome) == (None, "too close to call")
    assert {found.leader, found.rival} == {"linear", "log"}


def test_too_few_numbers_give_scores_but_no_winner():
    y = planted_code(np.random.default_rng(0), "linear", DIGITS, 0)
    found = codes(y[:4], DIGITS[:4])
    assert (found.outcome, found.fits["linear"].r2) == ("too few numbers", pytest.approx(1))
    assert codes(y, DIGITS).left_out["helix"] == "needs at least 16 numbers, found 9"
    with pytest.raises(ValueError, match="at least 4 numbers"):
        codes(y[:3], DIGITS[:3])
    with pytest.raises(ValueError, match="distinct"):
        codes(y, DIGITS // 2)


@pytest.mark.parametrize("width", [4, 64])
@pytest.mark.parametrize(("count", "rival"), [(9, "linear"), (30, "linear")])
def test_the_interval_of_a_lead_covers_its_mean(count, rival, width):
    numbers, rng = np.arange(1.0, count + 1), np.random.default_rng(0)
    code = planted_code(rng, "log", numbers, 0, width)
    found = [codes(code + 0.4 * noise(rng, count, width=width), numbers) for _ in range(200)]
    mean = np.mean([c.fits["log"].r2 - c.fits[rival].r2 for c in found])
    found = [c for c in found if (c.leader, c.rival) == ("log", rival)]
    assert len(found) > 100
    assert np.mean([c.lead_low <= mean <= c.lead_high for c in found]) > 0.9


@pytest.mark.parametrize(("numbers", "modulus"), [(DIGITS, 2), (DIGITS, 3), (HUNDRED - 30, 7)])
def test_residues_are_those_of_a_ridge_classifier(numbers, modulus):
    rng = np.random.default_rng(1)
    classes = (numbers % modulus).astype(int)
    x = 0.5 * noise(rng, modulus, width=20)[classes] + noise(rng, len(numbers), width=20)
    ridge = Ridge(0.01 * x.var(axis=0).sum())
    guesses = held_out(ridge, x, np.eye(modulus)[classes], 5).argmax(axis=1)
    found = residues(x, numbers, modulus, rng=5).value
    assert 0 < found == pytest.approx(np.mean(guesses == classes))


def test_a_last_digit_gives_its_divisors_residues_and_no_others():
    x = planted_code(np.random.default_rng(0), "digits", HUNDRED)
    found = {
        modulus: residues(x, HUNDRED, modulus, draws=99, rng=0) for modulus in (2, 3, 5, 7, 10)
    }
    assert [modulus for modulus, test in found.items() if test.p <= 0.05] == [2, 5, 10]
    assert found[10].value == 1


def test_a_period_in_the_spectrum_need_not_give_the_residue():
    x = np.cos(2 * np.pi * HUNDRED / 10)[:, None] * noise(rng := np.random.default_rng(0), 1)
    assert residues(x + 0.1 * noise(rng, 100), HUNDRED, 10).value < 0.5


def test_residues_abstain_where_a_line_would_give_them():
    numbers = np.array([1, 3, 5, 7, 100, 102, 104, 106.0])
    x = planted_code(np.random.default_rng(0), "linear", numbers)
    with pytest.raises(ValueError, match="goes with magnitude"):
        residues(x, numbers, 2)
    with pytest.raises(ValueError, match="3 whole numbers with each residue"):
        residues(x, numbers + 0.5, 2)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_number_line_is_the_principal_plane_and_grows(design):
    numbers, rng = DESIGNS[design], np.random.default_rng(0)
    y, order = planted_code(rng, "log", numbers), rng.permutation(len(numbers))
    found, pca = number_line(y[order], numbers[order]), PCA(2, svd_solver="full")
    assert abs(found.places) == pytest.approx(abs(pca.fit_transform(y))[order], abs=1e-8)
    assert found.shares == pytest.approx(pca.explained_variance_ratio_)
    assert (order @ found.places > 0).all()


def test_a_flat_code_keeps_its_distances_and_a_line_has_one_axis():
    rng = np.random.default_rng(0)
    circle, line = (planted_code(rng, code, MONTHS, 0) for code in ("circle", "linear"))
    distances = spatial.distance.pdist(number_line(circle, MONTHS).places)
    assert distances == pytest.approx(spatial.distance.pdist(circle))
    assert abs(number_line(line, MONTHS).places[:, 1]).max() == 0
