"""The Procrustes, overlap and SVCCA values, against SciPy and scikit-learn."""

import time
from collections.abc import Callable
from itertools import combinations, product

import numpy as np
from duckdb import DuckDBPyConnection
from scipy.spatial import procrustes
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from numgeom.analyses.declaration import Layer
from numgeom.analyses.inference.layer import LayerRows, load_layer
from numgeom.analyses.inference.outline import read_outline
from numgeom.analyses.inference.resampling import ValuesOnly
from numgeom.analyses.registry import METRICS
from numgeom.analyses.settings import Settings

Values = dict[tuple[str, str, str], float]  # by column, task and other

# scikit-learn's CCA iterates, and stops short of the exact answer.
TOLERANCES = {"disparity": 1e-10, "overlap": 1e-10, "svcca": 1e-3}


def measure(con: DuckDBPyConnection, model: str, layer: int) -> tuple[float, float]:
    """Seconds for our values and for the baseline's, on the non-corpus tasks of one format.

    Both start from unit vectors in memory, choose k, and compute symmetric values once.
    """
    whole = load_layer(con, model, layer)
    kept = (whole.rows["format"] == "digit") & (whole.rows["category"] != "corpus")
    rows = LayerRows(whole.rows.filter(kept), whole.vectors[kept.to_numpy()])
    our_seconds, ours = _timed(_ours, Layer(rows, read_outline(con)))
    baseline_seconds, baseline = _timed(_baseline, Layer(rows, read_outline(con)))
    for key, value in baseline.items():
        assert abs(ours[key] - value) < TOLERANCES[key[0]], f"{key}: {ours[key]} against {value}"
    return our_seconds, baseline_seconds


def _timed(compute: Callable[[Layer], Values], layer: Layer) -> tuple[float, Values]:
    start = time.perf_counter()
    values = compute(layer)
    return time.perf_counter() - start, values


def _ours(layer: Layer) -> Values:
    values: Values = {}
    for column, name in {"disparity": "procrustes", "overlap": "overlap", "svcca": "svcca"}.items():
        table = METRICS[name].frame(layer, ValuesOnly(Settings(), False, METRICS[name].settings))
        values |= {(column, a, b): value for a, b, value in table["task", "other", column].rows()}
    return values


def _baseline(layer: Layer) -> Values:
    tasks = layer.tasks
    rows = {task.name: task.vectors for task in tasks}
    centroids = {
        task.name: [rows[task.name][task.row_numbers == n].mean(axis=0) for n in task.numbers]
        for task in tasks
    }
    scaled = {name: StandardScaler().fit_transform(x) for name, x in rows.items()}
    k = round(np.mean([PCA(0.95).fit(x).n_components_ for x in scaled.values()]))
    k = min(k, (min(map(len, rows.values())) - 2) // 2)
    bases = {name: PCA(k, svd_solver="full").fit(x) for name, x in rows.items()}
    scores = {name: PCA(k, svd_solver="full").fit_transform(x) for name, x in scaled.items()}
    values: Values = {}
    for a, b in product(rows, rows):
        inside = bases[a].transform(rows[b]).var(axis=0).sum()
        values["overlap", a, b] = inside / rows[b].var(axis=0).sum()
    for a, b in combinations(rows, 2):
        values["disparity", a, b] = procrustes(centroids[a], centroids[b])[2]
        x, y = CCA(k, max_iter=5000).fit_transform(scores[a], scores[b])
        values["svcca", a, b] = float(
            np.mean([np.corrcoef(x[:, i], y[:, i])[0, 1] for i in range(k)])
        )
    return values
