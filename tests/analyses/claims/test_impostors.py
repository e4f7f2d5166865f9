"""Planted impostors get their right answers through `import` and `analyze`."""

import contextlib
import io

import numpy as np
import polars as pl
import pytest
from sklearn.decomposition import PCA

from numgeom.pipeline import Warehouse
from numgeom.pipeline.cli import main
from tests.analyses.metrics.running import only
from tests.analyses.planted import NUMBERS, as_frame, sentences
from tests.calibration import impostors
from tests.support import draw_few_figures, words_of

PRIVATE_NOISE = "one code, noise in private directions"


def planted(model, codes, layer=1, seed=0, sentence_noise=0.3):
    rng = np.random.default_rng(seed)
    codes = codes(rng, NUMBERS)[:3]
    tasks = {f"task{i}": sentences(rng, c, 5, sentence_noise) for i, c in enumerate(codes)}
    return as_frame(tasks, model=model, layer=layer)


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """The warehouse, and what `analyze` printed."""
    folder = tmp_path_factory.mktemp("impostors")
    named = {
        "shrinking": "even line, shrinking own vectors",
        "far": "even line, first number far out",
    }
    frames = [planted(model, impostors.IMPOSTORS[name].codes) for model, name in named.items()]
    frames += [
        planted("log", impostors.shared(impostors.log)),
        planted("private", impostors.private_line),
        planted("noisy", impostors.scaled(1, 0.6, 2), sentence_noise=1),
    ]
    # Its two layers have tokens of their own, and the first has a line too.
    frames += [
        planted("layers", impostors.shared(code), layer, seed=layer)
        for layer, code in ((1, impostors.log), (2, impostors.tokens))
    ]
    frames.append(planted("blurred", impostors.IMPOSTORS[PRIVATE_NOISE].codes))
    pl.concat(frames).write_parquet(folder / "vectors.parquet")
    printed, warehouse = io.StringIO(), ["--warehouse", str(folder / "w")]
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(printed):
        draw_few_figures(patch)
        for command in (["import", str(folder / "vectors.parquet")], ["analyze"]):
            with pytest.raises(SystemExit) as stop:
                main([*command, *warehouse])
            assert not stop.value.code
    return Warehouse(folder / "w"), " ".join(printed.getvalue().split())


def test_shrinking_own_vectors_do_not_compress_an_even_line(analysed):
    warehouse, _ = analysed
    claims = warehouse.sql("FROM claims WHERE claim = 'compressed'")
    even, log = only(claims, model="shrinking"), only(claims, model="log")
    assert (even["verdict"], log["verdict"]) == ("not supported", "supported")
    assert [even["control"], log["control"]] == pytest.approx([1, 0], abs=0.15)
    assert log["effect_size"] == pytest.approx(2 * np.log(5) / np.log(9) - 1, abs=0.05)
    rows = warehouse.sql("FROM compression WHERE model = 'shrinking'")
    assert rows["beta_size"].min() > 0.1  # which the impostor does move
    assert rows["exponent_apart"].mean() == pytest.approx(even["control"])


def test_a_private_part_is_told_with_its_size(analysed):
    warehouse, printed = analysed
    share = only(warehouse.sql("FROM variance"), model="private")["private_share"]
    assert share == pytest.approx(0.25, abs=0.03)
    row = only(warehouse.sql("FROM claims"), model="private", claim="distinct_subspaces")
    assert row["verdict"] == "not supported"
    assert row["note"].startswith(f"{share:.0%} [") and "differs between tasks" in row["note"]
    words = f"Part of the code depends on the task: {share:.0%} of its variance"
    assert f"private, distinct_subspaces (digit). {words}" in printed
    assert words in words_of(warehouse.path)


def test_noise_and_unequal_strength_are_no_private_part(analysed):
    warehouse, printed = analysed
    shares = only(warehouse.sql("FROM variance"), model="noisy")
    assert shares["interaction_share"] > 0.2 * shares["number_share"]
    assert shares["private_share"] == pytest.approx(0, abs=0.04)
    assert printed.count("depends on the task") == 1


def test_noise_in_private_directions_is_no_distinct_subspace(analysed):
    row = only(analysed[0].sql("FROM claims"), model="blurred", claim="distinct_subspaces")
    assert row["effect_size_low"] > row["threshold"] and row["verdict"] == "undetermined"
    assert "without noise, only" in row["note"]


def test_some_layer_is_judged_against_all_layers(analysed):
    rows = analysed[0].sql("FROM claims WHERE model = 'layers' AND claim = 'ordered'")
    line, tokens = only(rows, layer=1), only(rows, layer=2)
    assert line["verdict"] == "supported" and line["p"] <= line["p_layers"] <= 0.05
    assert tokens["verdict"] != "supported" and tokens["p_layers"] > tokens["p"]


def test_a_verdict_that_rests_on_one_number_names_it(analysed):
    warehouse, printed = analysed
    row = only(warehouse.sql("FROM claims"), model="far", claim="compressed")
    assert row["without_one_low"] < row["threshold"] < row["effect_size_low"]
    assert row["verdict"] == "undetermined"
    assert "far, compressed (digit). It rests on the number 1" in printed
    assert "With one number left out, it runs from" in words_of(warehouse.path)


def test_the_papers_overlap_on_new_frames_is_that_of_alternate_frames(analysed):
    warehouse, _ = analysed
    rows = warehouse.sql("FROM overlap WHERE model = 'private'")
    grids = planted("private", impostors.private_line).partition_by("task")
    grids = [np.array(grid["vector"].to_list()).reshape(5, 9, -1) for grid in grids]
    grids = [grid / np.linalg.norm(grid, axis=2, keepdims=True) for grid in grids]

    def share(fitted, scored):
        pca = PCA(rows["k"][0], svd_solver="full").fit(np.concatenate(fitted))
        scored = np.concatenate(scored)
        return pca.transform(scored).var(axis=0).sum() / scored.var(axis=0).sum()

    for i, j in ((0, 0), (0, 1), (2, 1)):
        expected = np.mean([share(grids[i][h::2], grids[j][1 - h :: 2]) for h in (0, 1)])
        row = only(rows, task=f"task{i}", other=f"task{j}")
        assert row["new_frames_overlap"] == pytest.approx(expected, abs=1e-5)
