"""Which heads are named: on a planted network, and on planted effects."""

import numpy as np
import polars as pl
import pytest
import scipy

from numgeom.analyses.causal.asked import Question
from numgeom.analyses.inference.rows import Row
from numgeom.analyses.tracing.site_effects import judge
from numgeom.analyses.tracing.traced import Traced
from numgeom.pipeline import Warehouse
from tests.planted_networks import save_with_heads
from tests.support import words_of


def analysed(numgeom, folder, **options):
    study = save_with_heads(folder / "net", **options)
    assert numgeom("trace", study).code == 0
    said = numgeom("analyze", study)
    assert said.code == 0
    return Warehouse("warehouse/net"), " ".join(said.out.split())


def test_only_the_head_that_is_read_is_named(numgeom, tmp_path):
    warehouse, said = analysed(numgeom, tmp_path)
    sites = warehouse.sql("FROM site_effects")
    heads = sites.filter(component="head")
    assert heads.height == 12 and heads.filter("stands_out")["layer", "unit"].rows() == [(1, 2)]
    assert heads["recovery"].to_list() == pytest.approx([0] * 6 + [1] + [0] * 5, abs=1e-3)
    states = sites.filter(component="state", position="mark")
    assert states["recovery"].to_list() == pytest.approx([1, 1, 0], abs=1e-3)
    first = warehouse.sql("FROM circuits WHERE size = 1").row(0, named=True)
    assert (first["heads"], first["flipped"]) == ("1.2", 1) and first["random_recovery"] < 0.3
    assert warehouse.sql("FROM lens ORDER BY layer")["accuracy"].to_list()[2:] == [1, 1]
    for text in (said, words_of(warehouse.path)):
        assert "at its own token until layer 1 (recovery 1.00)" in text
        assert "Of 12 heads, 1.2 (1.00) stands out" in text
        assert "The answer appears at layer 2:" in text
    assert {"sites", "heads", "circuits", "lens"} <= {
        path.name.split("-")[0] for path in warehouse.path.glob("figures/net/*.svg")
    }
    # The decoy does hold the number, and more loudly than the head that is read.
    assert numgeom("extract", tmp_path / "heads.toml", "--warehouse", "heads").code == 0
    query = "SELECT var_pop(list_sum(vector)) FROM embeddings WHERE model = '{}' AND item = 0"
    decoy, read = (Warehouse("heads").sql(query.format(f"net-head-{h}")).item() for h in (0, 2))
    assert decoy > 2 * read > 0


@pytest.mark.slow
def test_a_model_that_cannot_do_the_question_gets_no_circuit(numgeom, tmp_path):
    warehouse, said = analysed(numgeom, tmp_path, answers=[1, 2, 0, 4, 5, 3, 7, 8, 6])
    circuits = warehouse.sql("FROM circuits")
    assert circuits.height and circuits["recovery"].count() == circuits["heads"].count() == 0
    assert circuits["note"].str.contains("cannot do the question").all()
    assert warehouse.sql("FROM site_effects WHERE stands_out").is_empty()
    assert "so no path is named" in said and "stands out" not in said


def judged(numbers, donors, moved, gain=None, sites=144):
    swaps = pl.DataFrame({"number": numbers, "donor": donors, "moved": moved})
    swaps = swaps.with_columns(separation=1.0, gain=pl.Series(moved if gain is None else gain))
    row = Row(recovery=float(np.mean(moved)))
    with row.attempt():
        judge(row, swaps, sites, True)
    return row


def pairs_of(count, frames):
    bases = np.tile(np.arange(count), frames)
    steps = (bases + np.repeat(np.arange(frames), count) * (count - 1) // frames) % (count - 1)
    return bases, (bases + 1 + steps) % count


@pytest.mark.parametrize(("count", "frames"), [(9, 8), (5, 3), (30, 2)])
def test_heads_that_write_noise_are_rarely_named(count, frames):
    """Each favours answers at random for each number, alike in all frames, and by much."""
    rng, (bases, donors), heads, seeds = np.random.default_rng(0), pairs_of(count, frames), 16, 40
    named = 0
    for writes in 0.3 * rng.normal(size=(seeds, heads, count, count)):
        change = writes[:, donors] - writes[:, bases]
        moved = change[:, range(len(bases)), donors] - change[:, range(len(bases)), bases]
        named += any(judged(bases, donors, own, sites=heads).values["stands_out"] for own in moved)
    assert named <= 0.05 * seeds


def test_the_correction_grows_with_the_count_of_heads():
    bases, donors = pairs_of(9, 8)
    moved = 0.3 + np.random.default_rng(0).normal(size=9)[donors] * 0.2
    others = [moved[(bases != n) & (donors != n)].mean() for n in range(9)]
    p = scipy.stats.t.sf(moved.mean() / np.sqrt(8 * np.var(others)), 8)
    few, many = (judged(bases, donors, moved, sites=n).values for n in (4, 4000))
    assert few["corrected_p"] == pytest.approx(4 * p)
    assert (few["stands_out"], many["stands_out"]) == (True, False)


def test_a_small_effect_damage_and_few_numbers_name_no_head():
    (bases, donors), noise = pairs_of(9, 8), np.random.default_rng(0).normal(size=72)
    assert judged(bases, donors, 0.3 + 0.01 * noise).values["stands_out"] is True
    assert judged(bases, donors, 0.02 + 1e-4 * noise).values["stands_out"] is False
    damage = judged(bases, donors, 0.5 + 0.01 * noise, gain=noise - noise.mean())
    assert damage.values["stands_out"] is False and "damage" in damage.notes[0]
    tiny = judged(*pairs_of(3, 8), np.ones(24))
    assert "stands_out" not in tiny.values and "4 numbers" in tiny.notes[0]


def test_damage_is_found_where_under_half_of_the_pairs_can_show_it():
    (bases, donors), noise = pairs_of(9, 8), np.random.default_rng(0).normal(size=72)
    gains = [
        -1 + 0.1 * own if d < b - 1 else None
        for b, d, own in zip(bases, donors, noise, strict=True)
    ]
    assert "damage" in judged(bases, donors, 0.5 + 0.01 * noise, gain=gains).notes[0]


def test_frames_without_a_traced_pair_do_not_narrow_an_interval():
    none, moved = pl.DataFrame(), [0.2, 0.3, 0.7]
    question = Question("q", "digit", pl.DataFrame({"group": range(10)}), none, {})
    swaps = pl.DataFrame({"group": [1, 4, 9], "moved": moved})
    interval = Traced(question, none, none, none).mean(swaps, "moved").interval()
    assert interval == pytest.approx(scipy.stats.ttest_1samp(moved, 0).confidence_interval())
