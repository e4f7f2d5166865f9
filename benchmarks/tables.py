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

from numgeom.analyses.inference.layer import load_layer
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.inference.rows import Row
from numgeom.analyses.inference.tasks import Task, split_tasks
from numgeom.analyses.metrics import procrustes as shape_tables
from numgeom.analyses.metrics import svcca as subspace_tables
from numgeom.analyses.settings import Settings

Values = dict[tuple[str, str, str], float]  # by column, task and other

# scikit-learn's CCA iterates, and stops short of the exact answer.
TOLERANCES = {"disparity": 1e-10, "overlap": 1e-10, "svcca": 1e-3}


class ValuesOnly(Resampling):
    """No nulls and no intervals, since the baseline has none."""

    def allows(self, cost: tuple[int, int], n_numbers: int, row: Row) -> bool:
        return False


def measure(con: DuckDBPyConnection, model: str, layer: int) -> tuple[float, float]:
    """Seconds for our values and for the baseline's, on the non-corpus tasks of one format.

    Both start from unit vectors in memory, choose k, and compute symmetric values once.
    """
    formats = split_tasks(load_layer(con, model, layer))
    tasks = [task for task in formats[min(formats)] if not task.is_corpus]
    our_seconds, ours = _timed(_ours, tasks)
    baseline_seconds, baseline = _timed(_baseline, tasks)
    for key, value in baseline.items():
        assert abs(ours[key] - value) < TOLERANCES[key[0]], f"{key}: {ours[key]} against {value}"
    return our_seconds, baseline_seconds


def _timed(compute: Callable[[list[Task]], Values], tasks: list[Task]) -> tuple[float, Values]:
    start = time.perf_counter()
    values = compute(tasks)
    return time.perf_counter() - start, values


def _ours(tasks: list[Task]) -> Values:
    resampling = ValuesOnly(Settings(), at_paper_layer=False)
    k = subspace_tables.choose_k(tasks, list(map(subspace_tables.dimensionality_row, tasks)), None)
    tables = {
        "disparity": shape_tables.procrustes_rows(tasks, resampling),
        "overlap": subspace_tables.overlap_rows(tasks, k, resampling),
        "svcca": subspace_tables.svcca_rows(tasks, k, resampling),
    }
    return {
        (column, row.values["task"], row.values["other"]): row.values[column]
        for column, rows in tables.items()
        for row in rows
    }


def _baseline(tasks: list[Task]) -> Values:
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
