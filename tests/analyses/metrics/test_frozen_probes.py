"""Frozen read-outs, against scikit-learn's ridge and planted shifts."""

import math

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

from numgeom.analyses import chart_data, readout
from numgeom.analyses.declaration import Layer
from numgeom.analyses.inference.layer import LayerRows, load_layer
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.inference.rows import Row
from numgeom.analyses.inference.tasks import split_tasks
from numgeom.analyses.metrics.probes import _put_probe
from numgeom.analyses.registry import METRICS
from numgeom.analyses.settings import Settings
from numgeom.analyses.whole_tables import placed
from numgeom.pipeline import extract, intervene
from tests.analyses.claims.test_designs import layer_of
from tests.analyses.metrics.running import only
from tests.analyses.planted import as_frame, line_code, noise, sentences
from tests.support import asking_study, vectors_warehouse

NUMBERS = np.arange(1.0, 36)
DIGITS = {"model": "a", "layer": 1, "format": "digit", "task": "first"}


def tables(layer):
    resampling = Resampling(Settings(draws_elsewhere=19), False)
    return [METRICS[name].frame(layer, resampling) for name in ("probes", "readouts")]


def by_ridge(x, trained, y, tested, target=np.log):
    """Predictions from a fit for each fold, and their R² against the other tested numbers."""
    places = np.arange(len(tested))
    folds = places if len(tested) <= 20 else (places + places // 10) % 10
    truth, predicted, guessed = target(tested), np.empty(len(tested)), np.empty(len(tested))
    for held in (folds == fold for fold in set(folds)):
        kept = ~np.isin(trained, tested[held])
        ridge = Ridge(1e-3 * x.var(axis=0).sum()).fit(x[kept], target(trained[kept]))
        predicted[held], guessed[held] = ridge.predict(y[held]), truth[~held].mean()
    return predicted, 1 - ((predicted - truth) ** 2).sum() / ((guessed - truth) ** 2).sum()


@pytest.fixture(scope="module")
def con(tmp_path_factory):
    """States of unequal lengths, in two models of one width and a narrower one."""
    rng = np.random.default_rng(0)
    code, frames = line_code(rng, NUMBERS, width=64), []
    for model, layer, format in [
        ("a", 1, "digit"),
        ("a", 1, "word"),
        ("a", 2, "digit"),
        ("b", 1, "digit"),
        ("b", 1, "word"),
        ("a", 2, "word"),
    ]:
        grids = {
            task: sentences(rng, code, 3) * rng.uniform(2, 3, (3, 35, 1))
            for task in ("first", "second")
        }
        frames.append(as_frame(grids, NUMBERS, model=model, layer=layer, format=format))
    narrow = pl.concat(frames[:2]).with_columns(
        pl.col("vector").list.head(8), model=pl.lit("narrow")
    )
    return vectors_warehouse(
        tmp_path_factory.mktemp("frozen"), pl.concat([*frames, narrow])
    ).connect()


def centroids(con, place, raw=False):
    query = """SELECT number, vector FROM embeddings WHERE model = $model AND layer = $layer
               AND format = $format AND task = $task ORDER BY number"""
    rows = con.sql(query, params={key: place[key] for key in DIGITS}).pl()
    states = np.array(rows["vector"].to_list())
    states /= 1 if raw else np.linalg.norm(states, axis=1, keepdims=True)
    kept = np.isin(NUMBERS, place.get("numbers", NUMBERS))
    return states.reshape(35, 3, -1).mean(axis=1)[kept], NUMBERS[kept]


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    ("train", "test"),
    [
        ({}, {"format": "word"}),
        ({"numbers": range(1, 10)}, {"task": "second", "layer": 2}),
        ({"numbers": range(1, 26)}, {"model": "b", "numbers": range(12, 36)}),
        ({"numbers": range(1, 10)}, {"numbers": [20, 25, 30]}),
        ({}, {"numbers": [3, 4, 30], "format": "word"}),
    ],
)
def test_any_two_places_give_the_predictions_of_ridge(con, train, test, raw):
    train = DIGITS | train
    (x, trained), (y, tested) = (centroids(con, place, raw) for place in (train, train | test))
    found = readout(con, train, test, raw=raw)
    predicted, r2 = by_ridge(x, trained, y, tested)
    assert found.predictions["number"].to_list() == tested.tolist()
    assert np.log(found.predictions["predicted"].to_numpy()) == pytest.approx(predicted)
    assert found.frozen_r2_low < found.frozen_r2 == pytest.approx(r2)
    states = centroids(con, train, raw=True)[0]
    whole = Ridge(1e-3 * states.var(axis=0).sum()).fit(states, np.log(trained))
    assert [*found.weights, found.intercept] == pytest.approx([*whole.coef_, whole.intercept_])


@pytest.mark.parametrize(
    ("target", "of"), [("magnitude", lambda n: n), ("parity", lambda n: n % 2)]
)
def test_other_targets(con, target, of):
    found = readout(con, DIGITS, {"format": "word"}, target=target)
    sides = *centroids(con, DIGITS), *centroids(con, DIGITS | {"format": "word"})
    assert found.predictions["predicted"].to_numpy() == pytest.approx(by_ridge(*sides, of)[0])


def test_the_tables_and_the_figure_hold_what_readout_gives(con):
    probes, readouts = tables(Layer(load_layer(con, "a", 1), None))
    con.register("probes", placed(METRICS["probes"], probes, "a", 1))
    con.register("readouts", placed(METRICS["readouts"], readouts, "a", 1))
    drawn = chart_data(con, "readouts", "a", layer=1, format="digit")
    for panel, test in [
        ("digit, tested on word", {"format": "word"}),
        ("other tasks, tested on second", {"task": "second"}),
    ]:
        found, there = readout(con, DIGITS, test), DIGITS | test
        keys = {
            "format": "digit",
            "task": "first",
            "other": there["task"],
            "other_format": there["format"],
        }
        row, points = (
            only(probes, target="log_magnitude", **keys),
            drawn.filter(task="first", panel=f"Trained on {panel}"),
        )
        for name in ("r2", "frozen_r2", "frozen_r2_low", "frozen_r2_high"):
            assert row[name] == pytest.approx(getattr(found, name)) == points[name][0]
        for rows in (readouts.filter(**keys), points):
            assert rows["predicted"].to_list() == pytest.approx(
                found.predictions["predicted"].to_list()
            )


def test_a_shift_lowers_frozen_r2_and_leaves_r2():
    rng = np.random.default_rng(1)
    code = line_code(rng, NUMBERS, token_noise=0.1, width=32)
    grid = 0.1 * (code + 0.1 * noise(rng, 3, 35, width=32))
    step = 0.1 * (code[-1] - code[0]) / math.log(35)  # multiplies each number by about e

    def of_length_one(states, spare):
        """By a dimension that the other task never uses, so that scaling undoes nothing."""
        rest = np.sqrt(1 - np.vecdot(states, states))[..., None]
        return np.concatenate([states, rest * np.eye(2)[spare]], axis=-1)

    # Both ends of the spare dimension occur, so it tells the read-out nothing.
    trained = of_length_one(grid, 0)
    trained = np.concatenate([trained, trained * np.append(np.ones(32), [-1, 1])])
    places = {
        "trained": trained,
        "same": of_length_one(grid, 1),
        "shifted": of_length_one(grid + step, 1),
    }
    probes, readouts = tables(layer_of(as_frame(places, NUMBERS)))
    same, shifted = (
        only(probes, task="trained", other=name, target="log_magnitude")
        for name in ("same", "shifted")
    )
    assert shifted["r2"] == pytest.approx(same["r2"], abs=1e-6) and same["r2"] > 0.98
    assert same["frozen_r2"] == pytest.approx(same["r2"], abs=1e-6)
    assert shifted["frozen_r2"] == pytest.approx(same["r2"] - 1 / np.log(NUMBERS).var(), abs=0.15)
    points = readouts.filter(task="trained", other="shifted")
    assert (points["predicted"] / points["number"]).median() == pytest.approx(math.e, rel=0.1)


@pytest.mark.parametrize(
    "numbers",
    [[1, 3, 10, 100, 1e4, 1e9], [-5, -1, 0, 0.001, 0.5, 2, 7], [1, 2, 3], [-4, -3, -2, -1]],
)
def test_odd_numbers_are_read_or_have_a_reason(numbers):
    numbers, rng = np.array(numbers, float), np.random.default_rng(2)
    code = line_code(rng, np.arcsinh(numbers), "linear", width=128)
    frame = as_frame({name: sentences(rng, code, 3) for name in "ab"}, numbers)
    # One frame lacks a number, and so is left out of that task.
    layer = layer_of(
        frame.filter(
            ~((pl.col("task") == "b") & (pl.col("item") == 2) & (pl.col("number") == numbers[-1]))
        )
    )
    probes, readouts = (table.filter(task="a", other="b") for table in tables(layer))
    row, positive = only(probes, target="log_magnitude"), numbers > 0
    assert readouts["number"].to_list() == numbers.tolist()
    assert readouts.filter(pl.col("predicted").is_null())["note"].null_count() == 0
    if positive.sum() < 4:
        assert readouts["predicted"].count() == 0
        assert row["frozen_r2"] is None and "needs at least" in row["note"]
        return
    x, y = (
        task.where(task.items < n).centroids[positive]
        for task, n in zip(layer.tasks, (3, 2), strict=True)
    )
    predicted, r2 = by_ridge(x, numbers[positive], y, numbers[positive])
    assert np.log(readouts["predicted"].drop_nulls().to_numpy()) == pytest.approx(predicted)
    assert row["frozen_r2"] == pytest.approx(r2)


@pytest.mark.parametrize(("frames", "name"), [(1, "N3 / Twin"), (2, "N3")])
def test_a_prediction_is_named_after_those_whose_states_it_read(frames, name):
    """A second name for one number has a frame of its own, which only a lone frame keeps."""
    rng = np.random.default_rng(3)
    rows = as_frame({"a": sentences(rng, line_code(rng), frames + 1)}).with_columns(
        number_name=pl.when(item=frames)
        .then(pl.lit("Twin"))
        .otherwise(pl.format("N{}", pl.col("number").cast(int)))
    )
    layer = layer_of(rows.filter((pl.col("item") < frames) | (pl.col("number") == 3)))
    assert tables(layer)[1]["number_name"][1:4].to_list() == ["N2", name, "N4"]


def test_one_tested_number_has_a_prediction_and_no_r2(con):
    found = readout(con, DIGITS | {"numbers": range(10**12)}, {"numbers": [17]})
    assert found.predictions["predicted"].item() == pytest.approx(17, rel=0.5)
    assert math.isnan(found.frozen_r2) and "at least 2 tested numbers" in found.note


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        (DIGITS, {"model": "narrow"}, "one width; got 64 and 8"),
        (DIGITS, {"other": "second"}, "test must be a dictionary with keys of"),
        (DIGITS, {"layer": 5}, r"layer 5 of a: only \[1, 2\]"),
        ({"model": "a", "format": "word"}, {}, r"task must be one of \['first', 'second'\]"),
        (DIGITS, {"numbers": "1..9"}, "a range or a list"),
        (DIGITS, {"numbers": [99]}, "run from 1 to 35"),
        (DIGITS | {"numbers": [1, 2, 3]}, {}, "needs at least 4 numbers"),
    ],
)
def test_a_wrong_place_says_what_is_wrong(con, train, test, message):
    with pytest.raises(ValueError, match=message):
        readout(con, train, test)


@pytest.mark.slow
def test_intervene_takes_the_weights(qwen, tmp_path):
    study = asking_study(qwen, formats="digit", interventions={"layers": [2], "edits": ["whole"]})
    con = extract(study, warehouse=tmp_path).connect()
    weights = readout(con, {"layer": 2, "task": "owning"}, {"task": "adding"}).weights
    edited = intervene(study, directions={"probe": {2: weights}}, warehouse=tmp_path)
    rows = edited.sql("FROM interventions ORDER BY question, item, number")
    ours, control = (rows.filter(edit=name)["margin"] for name in ("probe", "probe_random"))
    assert len(ours) == len(control) > 0 and not ours.equals(control)


class NoNulls(Resampling):
    def allows(self, cost, n_numbers, row, what="resampling"):
        return what != "null" and super().allows(cost, n_numbers, row)


def coverage(count, shift, wording, gain, seeds, width=48):
    """How often the intervals of `r2` and `frozen_r2` hold their means over new sets of frames.

    Each of five frames moves its sentences by about `wording`, and scales the code by 1 ± `gain`.
    """
    numbers, rng = np.arange(1.0, count + 1), np.random.default_rng(count)
    line = line_code(rng, numbers, token_noise=0, width=width)
    code = line + 0.5 * noise(rng, count, width=width)
    codes = (
        code,
        code + 0.3 * noise(rng, count, width=width) + shift * line[-1] / np.linalg.norm(line[-1]),
    )
    rows = pl.DataFrame(
        {
            "task": np.repeat(["a", "b"], 5 * count),
            "number": np.tile(np.repeat(numbers, 5), 2),
            "item": np.tile(np.arange(5), 2 * count),
        }
    ).with_columns(format=pl.lit("digit"), category=pl.lit("quantity"))
    found = []
    for _ in range(seeds):
        states = np.stack(codes)[:, :, None] * (1 + gain * rng.normal(size=(2, 1, 5, 1)))
        states += wording * noise(rng, 2, 1, 5, width=width) + 0.6 * noise(
            rng, 2, count, 5, width=width
        )
        states = states.reshape(-1, width) + 8 / math.sqrt(width)
        sample = LayerRows(rows, states / np.linalg.norm(states, axis=1, keepdims=True))
        _put_probe(
            row := Row(), NoNulls(Settings(), False), *split_tasks(sample)["digit"], "log_magnitude"
        )
        found.append(
            [
                [row.values[name + end] for name in ("r2", "frozen_r2")]
                for end in ("", "_low", "_high")
            ]
        )
    values, low, high = np.array(found).transpose(1, 0, 2)
    return ((low <= values.mean(axis=0)) & (values.mean(axis=0) <= high)).mean(axis=0)


def test_intervals_hold_where_the_wording_shifts_the_read_out():
    """There, a plain jackknife of `frozen_r2` covers about 80%, and that of `r2` 91%."""
    assert min(coverage(9, 0.5, 3, 0.2, seeds=400)) >= 0.92


@pytest.mark.slow
def test_intervals_hold_for_a_thousand_numbers():
    assert min(coverage(1000, 0.5, 3, 0.2, seeds=20)) >= 0.8
