"""The stored edits against their definitions, written out with plain hooks and NumPy."""

from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from numgeom.analyses.edits.declaration import Mark
from numgeom.analyses.edits.registry import EDITS
from numgeom.pipeline import Study, Warehouse
from numgeom.pipeline.forward.edits import choose_donors, fit_subspaces
from numgeom.pipeline.forward.neutral import NEUTRAL_FRAMES
from numgeom.pipeline.forward.prompts import Encoded
from numgeom.pipeline.forward.spans import Centroids
from numgeom.pipeline.study.assembly import assemble_questions
from tests.plain_answers import PlainModel, projector

# From the stored rows alone: the mean margins of the edited runs, the bases and the donors.
RECOVERY = """
WITH means AS (
    SELECT model, question, format, item, run.number AS run, key.number AS key,
        avg(run.log_probability) AS score
    FROM answers AS run JOIN answers AS key USING (model, question, format, item, choice)
    WHERE key.is_correct GROUP BY ALL
), margins AS (
    SELECT model, question, format, item, run, other.key, other.score - own.score AS margin
    FROM means AS other JOIN means AS own USING (model, question, format, item, run)
    WHERE own.key = run
)
SELECT model, question, format, layer, edit, task, -avg(back.margin + base.margin) AS separation,
    avg(edited.margin - base.margin) / separation AS recovery
FROM interventions AS edited
JOIN margins AS base USING (model, question, format, item)
JOIN margins AS back USING (model, question, format, item)
WHERE (base.run, base.key, back.run, back.key) = (number, donor, donor, number)
GROUP BY ALL
"""


@pytest.mark.parametrize("model", ["qwen", "bert"])
def test_each_edit_is_as_defined(model, intervened_original, qwen, tiny_bert):
    warehouse, layer, item, number = Warehouse(intervened_original), 2, 1, 3
    plain = PlainModel({"qwen": qwen, "bert": tiny_bert}[model], masked=model == "bert")
    where = f"model = '{model}' AND format = 'digit'"
    answers = warehouse.sql(f"FROM answers WHERE {where} AND question = 'next'")
    rows = warehouse.sql(
        f"FROM interventions WHERE {where} AND question = 'next' AND layer = {layer} "
        f"AND item = {item} AND number = {number}"
    )
    choices = answers["choice"].unique(maintain_order=True).to_list()
    texts = {(i, n): text for i, n, text in answers.select("item", "number", "text").rows()}
    numbers, (donor,) = [1, 2, 3, 4, 5, 12], rows["donor"].drop_nulls().unique()

    def centroids(layer, numbers=numbers):
        def pooled(text):
            return plain.state(*plain.passes(text, "2")[0][:2], layer).mean(0)

        return np.array([np.mean([pooled(texts[i, n]) for i in (0, 2)], 0) for n in numbers])

    own = centroids(layer)
    slope = np.polyfit(np.log(numbers), own, 1)[0]
    line = slope / np.linalg.norm(slope)
    stored = warehouse.sql(f"FROM embeddings WHERE {where} AND layer = {layer} AND task = 'adding'")
    task = [np.mean(stored.filter(number=n)["vector"].to_list(), 0) for n in numbers]
    swaps = {
        ("whole", None): np.eye(32),
        ("own", None): projector(own),
        ("complement", None): np.eye(32) - projector(own),
        ("task", "adding"): projector(task),
        ("heldout", None): projector(centroids(layer, set(numbers) - {number, donor})),
        ("magnitude", None): np.outer(line, line),
        ("input", None): projector(centroids(0)),
    }
    for (edit, task), matrix in swaps.items():
        right, wrong = f"{donor + 1:g}", f"{number + 1}"
        scores = plain.scores(
            texts[item, number],
            [right, wrong] if plain.masked else choices,
            layer,
            lambda base, other, matrix=matrix: (other - base) @ matrix,
            texts[item, donor],
        )
        (margin,) = rows.filter(pl.col("task").eq_missing(task), edit=edit)["margin"]
        assert margin == pytest.approx(scores[right] - scores[wrong], abs=1e-4), edit
    for edit, dose, added in [
        ("erase", None, lambda base, _: (own.mean(0) - base) @ projector(own)),
        ("steer", -2, lambda *_: -2 * (own @ line).std() * line),
    ]:
        scores = plain.scores(texts[item, number], choices, layer, added)
        (row,) = rows.filter(pl.col("dose").eq_missing(dose), edit=edit).iter_rows(named=True)
        expected = softmax(list(scores.values())) @ list(map(float, scores))
        assert row["expected"] == pytest.approx(expected, abs=1e-4)
        assert (row["top_choice"], row["donor"]) == (max(scores, key=scores.get), None)


@pytest.mark.parametrize("model", ["qwen", "bert"])
def test_predicted_states_and_their_controls_are_as_defined(
    model, intervened_original, qwen, tiny_bert
):
    warehouse, layer, item = Warehouse(intervened_original), 2, 1
    plain = PlainModel({"qwen": qwen, "bert": tiny_bert}[model], masked=model == "bert")
    where = f"model = '{model}' AND format = 'digit' AND question = 'next'"
    answers = warehouse.sql(f"FROM answers WHERE {where}")
    texts = {(i, n): text for i, n, text in answers.select("item", "number", "text").rows()}
    rows = warehouse.sql(f"FROM interventions WHERE {where} AND layer = {layer} AND item = {item}")
    number, donor = rows.filter(edit="as_linear").sort("number")["number", "donor"].row(0)
    margins = dict(rows.filter(number=number)["edit", "margin"].rows())
    right, wrong = f"{donor + 1:g}", f"{number + 1:g}"
    choices = [right, wrong] if plain.masked else answers["choice"].unique().to_list()

    def margin(edit, other=donor):
        scores = plain.scores(texts[item, number], choices, layer, edit, texts[item, other])
        return pytest.approx(scores[right] - scores[wrong], abs=1e-4)

    def tokens(frame, n):
        return plain.passes(texts[frame, n], "2")[0][:2]

    numbers = [1, 2, 3, 4, 5, 12]
    alike = [n for n in numbers if len(tokens(0, n)[1]) == 1]
    own = {n: np.mean([plain.state(*tokens(i, n), layer)[0] for i in (0, 2)], 0) for n in alike}
    others = [n for n in alike if n != donor]
    slope, intercept = np.polyfit(others, [own[n] for n in others], 1)
    assert margins["centroid"] == margin(lambda *_: own[donor] - own[number])
    assert margins["as_linear"] == margin(lambda *_: intercept + slope * donor - own[number])
    thirds = [margin(lambda base, third: third - base, n) for n in others if n != number]
    assert thirds.count(margins["wrong_donor"]) == 1

    def in_nonsense(frame, n):
        (ids, mark), before = tokens(0, n), plain.tokenizer.encode(frame)[:6]
        places = list(range(len(before), len(before) + len(mark)))
        return plain.state([*before, *(ids[i] for i in mark)], places, layer).mean(0)

    span = projector([np.mean([in_nonsense(f, n) for f in NEUTRAL_FRAMES], 0) for n in numbers])
    assert margins["context_free"] == margin(lambda base, other: (other - base) @ span)


def test_the_whole_state_at_layer_0_recovers_all(intervened_original):
    rows = Warehouse(intervened_original).sql(RECOVERY).filter(layer=0, edit="whole")
    assert rows.height == 8
    assert rows["recovery"].to_numpy() == pytest.approx(1, abs=2e-3)


def test_pairs_differ_in_their_answers_and_not_in_their_token_counts(intervened_original):
    rows = Warehouse(intervened_original).sql("FROM interventions WHERE format = 'digit'")
    pairs = rows.drop_nulls("donor")
    assert 12 in {*rows["number"]} - {*pairs["number"], *pairs["donor"]}
    parity = pairs.filter(question="parity")
    assert set((parity["number"] + parity["donor"]) % 2) == {1}
    assert parity["expected"].is_null().all()


def test_nine_numbers_in_eight_frames_give_each_ordered_pair_once():
    prompts = assemble_questions(Study("default", questions="next", formats="digit")._settings)
    encoded = dict.fromkeys(prompts, Encoded([(1, 2)], [range(1)], [], 11, None))
    donors = choose_donors(encoded)
    assert all(base.item == donor.item for base, donor in donors.items())
    pairs = sorted((base.number, donor.number) for base, donor in donors.items())
    assert pairs == sorted(permutations(range(1, 10), 2))


@settings(deadline=None, derandomize=True, max_examples=25)
@given(count=st.integers(2, 30), true_rank=st.integers(0, 24))
def test_a_span_has_no_direction_that_the_centroids_lack(count, true_rank):
    rng = np.random.default_rng(count)
    points = 50 + rng.normal(size=(count, true_rank)) @ rng.normal(size=(true_rank, 40))
    centroids = Centroids(range(count), torch.tensor(points).float())
    rank = min(count - 1, true_rank, 17)
    axes = np.linalg.svd(points - points.mean(0))[2][:rank]
    assert centroids.span.T @ centroids.span == pytest.approx(axes.T @ axes, abs=1e-4)
    assert len(centroids.line) == min(rank, 1)


def test_the_random_controls_match_in_length_and_not_in_direction():
    states = torch.randn(11, 400, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    numbers, fitted = np.arange(1, 10), states[:9].numpy()
    base, donor = Mark(1, states[:2].numpy()), Mark(3, states[2:4].numpy())

    def added(name, seed=0):
        subspaces = fit_subspaces(numbers, fitted, fitted, (seed,))
        return torch.from_numpy(EDITS[name].added(base, donor, subspaces))

    for real in ("own", "steer"):
        a, b = added(real), added(EDITS[real].control)
        assert torch.allclose(a.norm(dim=-1), b.norm(dim=-1))
        assert torch.cosine_similarity(a, b, dim=-1).abs().max() < 0.3
    # It leans no way: a projection of the difference would give a cosine of 0.14.
    leanings = [torch.cosine_similarity(added("random", s), added("whole")) for s in range(50)]
    assert torch.stack(leanings).mean().abs() < 0.02
    assert torch.equal(added("random"), added("random"))
    assert not torch.equal(added("random"), added("random", 1))


@pytest.mark.slow
def test_the_stored_rows_give_the_reference_recoveries(causal_reference_warehouse):
    expected = pl.read_csv(Path(__file__).parents[2] / "data" / "causal-expected.csv")
    expected = expected.filter(column="recovery")
    ours = causal_reference_warehouse.sql(RECOVERY).cast({"layer": pl.Int64})
    keys = ["model", "question", "format", "layer", "edit", "task"]
    both = expected.join(ours, on=keys, nulls_equal=True)
    assert both.height == expected.height
    assert both["recovery"].to_list() == pytest.approx(both["value"].to_list(), abs=2e-3)
