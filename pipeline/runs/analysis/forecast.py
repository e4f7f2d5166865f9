"""Roughly how long an analysis will take, and which setting would cut that."""

import time
from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from ....analyses.inference.resampling import COSTLY, LIGHT, Resampling
from ....analyses.inference.rows import Row
from ....analyses.measures.permutation import LEAST_BOUNDED
from ....analyses.settings import ALL_PAIRS, Settings
from ...messages import duration_text, notice
from .scene import Scene
from .steps import Step, Worker

_LONG = 60  # seconds
_FIGURE_SECONDS = 6  # for each model and format


def _decomposing(side: float) -> float:
    """Seconds for one square matrix. All constants here were fitted on one machine."""
    return 1e-6 * (6 + 0.06 * side**2 + 1e-4 * side**3)


def _draw(side: float) -> float:
    return _decomposing(side) * (1.5 if side < LEAST_BOUNDED else 0.2)


class Costs:
    """Seconds of one core, from the sizes of the tasks in each format."""

    def __init__(self, stimuli: pl.DataFrame, settings: Settings) -> None:
        self.settings = settings
        tasks = stimuli.group_by("format", "task").agg(
            numbers=pl.col("number").n_unique(),
            rows=pl.len(),
            framed=pl.col("category").ne_missing("corpus").all(),
        )
        self.formats = (
            tasks.group_by("format")
            .agg(
                pl.len(),
                pl.col("framed").sum(),
                pl.col("numbers").median().cast(int),
                pl.col("rows").sum(),
                each=pl.col("rows").filter("framed").median().fill_null(0),
            )
            .rows()
        )

    def _draws(self, at_paper_layer: bool, numbers: int) -> tuple[int, int]:
        resampling = Resampling(self.settings, at_paper_layer)
        return resampling.draws(LIGHT, numbers, Row()), resampling.draws(COSTLY, numbers, Row())

    def layer(self, width: int, at_paper_layer: bool) -> float:
        seconds = 0.0
        for _, tasks, framed, numbers, rows, each in self.formats:
            light, costly = self._draws(at_paper_layer, numbers)
            k = self.settings.rank or 0.4 * min(each, width)
            samples = 1 + 2 * min(10, each / numbers)  # of a pair of tasks, with frames left out
            seconds += 0.03 * tasks + 0.006 * tasks**2 + 1.5e-7 * rows * width
            seconds += tasks**2 * samples * numbers**2 * width * 2e-10
            seconds += light * numbers**2 * 4e-9 * (10 * tasks + tasks**2)
            seconds += costly / 2 * (tasks**2 * _draw(numbers) + framed**2 * _draw(k))
            seconds += framed * (samples if costly else 2) * 2 * _decomposing(min(each, width))
        return seconds

    def pair(self, at_paper_layer: bool) -> float:
        seconds = 0.0
        for _, tasks, _, numbers, _, _ in self.formats:
            light, costly = self._draws(at_paper_layer, numbers)
            seconds += tasks * (0.002 + light * numbers**2 * 8e-9 + costly * _draw(numbers))
        return seconds


@cache
def _slowness() -> float:
    """Of this machine, against that of the constants."""
    matrices, timings = np.random.default_rng(0).normal(size=(100, 17, 17)), []
    for _ in range(3):
        start = time.perf_counter()
        np.linalg.eigvalsh(matrices)
        timings.append(time.perf_counter() - start)
    return min(timings) / (100 * _decomposing(17))


def announce(scene: Scene, worker: Worker, layers: Sequence[Step], pairs: Sequence[Step]) -> None:
    layers, pairs = worker.missing(layers), worker.missing(pairs)
    of_layers, of_pairs = (sum(step.seconds for step in steps) for steps in (layers, pairs))
    share = len(layers) / max(1, sum(len(model.layers) for model in scene.models))
    figures = share * len(scene.models) * len(scene.outline.formats) * _FIGURE_SECONDS
    longest = max((step.seconds for step in layers), default=0)
    seconds = _slowness() * (of_layers + of_pairs + figures) / worker.processes([*layers, *pairs])
    if seconds < _LONG:
        return
    settings = scene.settings
    if of_pairs > of_layers / 2 and settings.model_pairs == ALL_PAIRS:
        advice = 'model_pairs = "neighbours", or one reference model (--model-pairs)'
    elif settings.nulls_everywhere and len(scene.outline.numbers) > COSTLY[0]:
        advice = "nulls_everywhere = false"
    elif len(layers) > 3 * len(scene.models) and longest < of_layers / 3:
        advice = 'fewer stored layers, such as layers = "paper", or a lower draws_elsewhere'
    else:
        advice = f"fewer draws than {settings.draws:,}, or fewer numbers and tasks"
    where = " on a machine like this one, less with more workers" if worker.scheduler else ""
    notice(
        f"Expect about {duration_text(seconds)}{where}. It would be quicker with {advice}. "
        "If you stop it, the same command carries on."
    )
