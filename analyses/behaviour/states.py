"""The table `behaviour_states`: whether the distance between two states predicts a margin."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy

from ..charts.centroids import evenly
from ..declaration import ANSWERS, Metric
from ..inference.columns import count, real, text, with_interval
from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..inference.rows import CORRELATION, Row
from ..measures.checks import Undefined, unit
from ..measures.permutation import ALPHA, Statistic
from .margins import ROUNDING, PairMargins, rest_of
from .responses import WITH_STATES, ModelResponses
from .smooth import controls_for
from .states_figure import STATES_FIGURE

_MOST_NUMBERS = 100
_LARGE = 0.5  # an r that the data must rule out before they deny a prediction
_TOO_SMOOTH = 0.9  # a null from which no data could rise clearly


class Place(NamedTuple):
    """One task's states in one layer."""

    row: Row
    numbers: np.ndarray
    distances: np.ndarray  # between the centroids of each two numbers, as a square


def judge(pairs: PairMargins, places: Sequence[Place], resampling: Resampling) -> None:
    """Fill in the rows of one question. All its layers and tasks share their draws."""
    alike: dict[bytes, list[Place]] = defaultdict(list)
    for place in places:
        alike[place.numbers.tobytes()].append(place)
    tested: list[tuple[Row, np.ndarray]] = []
    for group in alike.values():
        try:
            tested += _measured(pairs, group)
        except Undefined as reason:
            for place in group:
                place.row.note(str(reason))
    if not tested:
        return
    rng, most = np.random.default_rng(resampling.seed), max(len(leads) for _, leads in tested)
    signs = rng.choice([-1.0, 1.0], (resampling.settings.draws, most))
    nulls = [signs[:, : len(leads)] @ leads for _, leads in tested]
    best = np.max(nulls, axis=0)
    for (row, leads), null in zip(tested, nulls, strict=True):
        row.put_test(Statistic(float(leads.sum()), null, "greater"), None)
        row.put_test(Statistic(float(leads.sum()), best, "greater"), None, "p_layers")
        values = row.values
        if values["p_layers"] <= ALPHA and values["r_low"] > values["null_r"]:
            row.put(found=True)
        elif values["r_high"] < _LARGE:
            row.put(found=False)
        else:
            row.note("the interval is too wide to tell, which more numbers would mend")


def _measured(pairs: PairMargins, places: list[Place]) -> list[tuple[Row, np.ndarray]]:
    """Of places with the same numbers. Gives each number's say on whether r is above its null."""
    numbers = places[0].numbers
    shared = np.intersect1d(numbers, pairs.numbers)
    used = shared[evenly(len(shared), _MOST_NUMBERS)]
    pairs = pairs.where(np.isin(pairs.low, used) & np.isin(pairs.high, used))
    for place in places:
        place.row.put(n_pairs=len(pairs.low))
        place.row.note(*[f"from {len(used)} evenly spread numbers"] * (len(used) < len(shared)))
    pairs.require(3, "shared ")
    if np.std(pairs.margins) < ROUNDING:
        raise Undefined("the margins do not vary")
    low, high = np.searchsorted(numbers, [pairs.low, pairs.high])
    distances = np.column_stack([place.distances[low, high] for place in places])
    for place, r in zip(places, unit(distances.T) @ unit(pairs.margins), strict=True):
        place.row.put(plain_r=float(r))
    controls = controls_for(pairs)
    # Each number's own part may add to a distance, add to its square, or multiply it. The form of
    # which the controls leave the least counts.
    logs = np.log(distances.clip(min=1e-3 * distances.std(axis=0) + 1e-30))
    forms = np.array([distances, distances**2, logs], float)
    shares = np.array([controls.share_left(form) for form in forms])
    distances = np.take_along_axis(forms, shares.argmin(axis=0)[None, None], axis=0)[0]

    def partial(margins: np.ndarray, keep: np.ndarray) -> np.ndarray:
        rest = rest_of(np.column_stack([margins, distances])[keep], controls.columns[keep])
        rest = unit(rest.T.round(9))
        return rest[1:] @ rest[0]

    values, replicates = pairs.replicated(partial)
    # Two curves that the controls miss in the same way would correlate this much.
    left = np.sqrt(controls.share_left(pairs.margins) * shares.min(axis=0))
    nulls = np.minimum(1, controls.missed / left.clip(min=1e-300))
    tested = []
    for index, (row, *_) in enumerate(places):
        if nulls[index] >= _TOO_SMOOTH:
            row.note("the states or the margins follow distance and ratio too closely to tell")
            continue
        own = {name: found[:, index] for name, found in replicates.items()}
        row.put_estimate("r", Estimate(float(values[index]), {**own}), CORRELATION)
        row.put(null_r=float(nulls[index]))
        says = (len(own["numbers"]) - 1) * (own["numbers"].mean() - own["numbers"])
        leads = values[index] - nulls[index] + says
        tested.append((row, leads / max(np.linalg.norm(leads), 1e-300)))
    return tested


def _compute(_: Row, resampling: Resampling, model: ModelResponses) -> Iterator[Row]:
    places = {responses: [] for responses in model.comparisons}
    for layer, task in model.magnitude_tasks() if places else ():
        for responses, own in places.items():
            if responses.question.format == task.format:
                inside = np.isin(task.numbers, responses.pairs.numbers)
                points = task.points[inside]
                distances = scipy.spatial.distance.cdist(points, points).astype(np.float32)
                row = responses.row(task=task.name, layer=layer)
                own.append(Place(row, task.numbers[inside], distances))
    for responses, own in places.items():
        judge(responses.pairs, own, resampling)
        yield from (place.row for place in own)


STATES = Metric(
    "behaviour_states",
    ANSWERS,
    count("n_pairs")
    | real("plain_r")
    | with_interval("r")
    | real("null_r", "p", "p_layers")
    | count("draws")
    | {"found": pl.Boolean()},
    _compute,
    [STATES_FIGURE],
    keys=text("question", "format", "task") | count("layer"),
    settings=("seed", "draws"),
    sample=WITH_STATES,
)
