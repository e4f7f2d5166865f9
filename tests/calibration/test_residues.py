"""A seeded part of the calibration of residues, and a flag for tens through the commands."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.metrics import confusion_matrix

from numgeom.analyses import chart_data
from numgeom.analyses.measures.gram import folds_of, gram_of
from numgeom.analyses.measures.permutation import shuffles
from numgeom.analyses.measures.remainders import (
    _fisher_p,
    held_out_read_out,
    judge_residue,
    read_residues,
)
from numgeom.pipeline import Warehouse
from tests.analyses.metrics.running import only
from tests.analyses.planted import as_frame, noise, sentences
from tests.calibration import residues
from tests.support import few_figures, words_of  # noqa: F401

HUNDRED = np.arange(100.0)


@pytest.mark.parametrize("world", residues.WORLDS)
def test_each_world_reads_what_it_holds_and_no_more(world):
    assert residues.outcomes("0 to 99", world, range(2)) == Counter(planted=2)


@pytest.mark.parametrize("design", ["parity in blocks", "last digits in blocks"])
def test_bumps_give_no_residue_that_goes_with_magnitude(design):
    assert residues.outcomes(design, "Narrow bumps", range(2))["false"] == 0


@pytest.mark.slow
def test_every_world_in_every_design():
    cells = [residues.outcomes(d, w, [100]) for d in residues.DESIGNS for w in residues.WORLDS]
    assert sum(found["false"] for found in cells) <= residues.MOST_FALSE * len(cells)


def test_the_check_of_a_cell_can_fail():
    assert len(list(residues.faults("0 to 99", "", Counter(false=15, planted=15), 60, 1e-4))) == 2


def test_recalls_are_those_of_a_ridge_classifier():
    rng, classes, folds = np.random.default_rng(1), np.arange(62) % 5, folds_of(62, 0)
    x = 0.6 * noise(rng, 5, width=20)[classes] + noise(rng, 62, width=20)

    def shares(labels):
        guesses = np.empty(62, int)
        for held in folds == np.arange(10)[:, None]:
            fit = Ridge(0.01 * x.var(axis=0).sum()).fit(x[~held], np.eye(5)[labels[~held]])
            guesses[held] = fit.predict(x[held]).argmax(axis=1)
        return confusion_matrix(labels, guesses, normalize="true")

    orders, oracle = shuffles(62, 3, 0), shares(classes)
    found = read_residues(held_out_read_out(gram_of(x), folds), classes, orders)
    null = np.mean([shares(classes[order]).diagonal() for order in orders], axis=0)
    assert found.null_recalls == pytest.approx(null)
    for residue in range(5):
        recall, rival, confusion, _ = judge_residue(found.counts, residue)
        assert recall == pytest.approx(oracle[residue, residue])
        assert confusion == pytest.approx(np.delete(oracle[:, residue], residue).max())
        assert rival != residue and confusion == pytest.approx(oracle[rival, residue])
    fisher = stats.fisher_exact([[8, 2], [1, 11]], "greater").pvalue
    assert _fisher_p(8, 10, 1, 12) == pytest.approx(fisher)


@pytest.mark.parametrize("design", ["1 to 50", "0 to 99"])
def test_a_smooth_code_does_not_pass_for_a_circle(design):
    assert residues.outcomes(design, "Strong bumps", range(3))["false"] == 0


def test_a_perfect_read_out_of_too_few_numbers_cannot_tell():
    assert [judge_residue(size * np.eye(10), 3).is_read for size in (4, 5)] == [None, True]


@pytest.mark.slow
def test_a_flag_for_multiples_of_ten_gives_residue_0_alone(numgeom, tmp_path):
    rng = np.random.default_rng(0)
    code = residues.code_of(rng, "A flag for multiples of ten", HUNDRED)
    as_frame({"count": sentences(rng, code, 3)}, HUNDRED).write_parquet(tmp_path / "v.parquet")
    assert numgeom("import", "v.parquet", "--warehouse", "w").code == 0
    assert numgeom("analyze", "--warehouse", "w").code == 0
    warehouse = Warehouse(tmp_path / "w")
    moduli, recalls = (warehouse.sql(f"FROM {name}") for name in ("residues", "residue_recalls"))
    ten = only(moduli, modulus=10)
    assert ten["p"] <= 0.05 and ten["outcome"] == "only residue 0 is read"
    assert moduli["is_read"].to_list() == [False] * 5
    assert recalls.filter("is_read")["modulus", "residue", "recall"].rows() == [(10, 0, 1)]
    assert recalls.filter(modulus=10)["null_recall"].mean() == pytest.approx(ten["null_accuracy"])
    words = words_of(warehouse.path)
    assert "Of n mod 5, no residue is read reliably." in words
    assert "Of n mod 10, only residue 0 is read." in words
    framed = chart_data(warehouse.connect(), "residue_recalls").filter("is_read")
    assert framed["measure", "residue"].rows() == [("n mod 10", 0)]


def test_a_last_digit_does_not_pass_for_a_residue_that_goes_with_it():
    assert residues.outcomes("parity in blocks", "The last digit", range(3))["false"] == 0
