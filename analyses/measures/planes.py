"""Flat pictures of high-dimensional points. Plain functions on arrays."""

import math

import numpy as np
import scipy
from numpy.typing import NDArray

Array = NDArray[np.float64]

PERPLEXITY = 30
_FLAT = 1e-10  # a covariance whose eigenvalues are this far apart describes a line, not a region
_ELLIPSE_MASS, _CORNERS = 0.95, 48
_REGION_MASS, _CELLS = 0.8, 56
_MARGIN = 0.05  # of a box's side
_MOST_NUDGES = 200


def perplexity_for(points: int) -> float:
    """30, or less where t-SNE's three neighbours for each unit of it do not exist."""
    return min(PERPLEXITY, max((points - 1) / 3, 1))


def tsne(points: Array, seed: int) -> Array:
    """A seeded t-SNE map of the rows, started from their principal components."""
    # Imported here because it takes seconds, and most charts never need it.
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    mapping = TSNE(perplexity=perplexity_for(len(points)), init="pca", random_state=seed)
    # Threads add up forces in a varying order, and t-SNE magnifies the last digit.
    with threadpool_limits(1):
        return np.asarray(mapping.fit_transform(points), dtype=np.float64)


def principal_plane(rows: Array) -> tuple[Array, Array]:
    """Each row's scores on the first two principal components, and their shares of variance."""
    from sklearn.decomposition import PCA

    pca = PCA(2, svd_solver="covariance_eigh" if len(rows) > rows.shape[1] else "full")
    # Centred first, or a covariance would lose the small differences between long vectors.
    scores = pca.fit_transform(rows - rows.mean(axis=0))
    shares = pca.explained_variance_ratio_
    return scores * (shares > _FLAT), shares


def plane_of(first: Array, second: Array) -> Array:
    """Two orthonormal columns: along `first`, and towards the part of `second` across it.

    The second column is zero where the two are parallel.
    """
    along = first / np.linalg.norm(first)
    across = second - (second @ along) * along
    length = np.linalg.norm(across)
    spans_a_plane = length > _FLAT * np.linalg.norm(second)
    return np.column_stack([along, across / length if spans_a_plane else np.zeros_like(along)])


def ellipse(points: Array) -> Array | None:
    """The outline that holds 95% of a Gaussian fitted to the points; None if they are flat."""
    if not _spread_out(points):
        return None
    radius = math.sqrt(-2 * math.log(1 - _ELLIPSE_MASS))  # chi-square's quantile in two dimensions
    turn = np.linspace(0, 2 * np.pi, _CORNERS + 1)
    circle = radius * np.column_stack([np.cos(turn), np.sin(turn)])
    return points.mean(axis=0) + circle @ np.linalg.cholesky(np.cov(points.T)).T


def density_region(points: Array) -> list[Array]:
    """Closed rings around the densest region that holds 80% of a Gaussian KDE (Scott's rule).

    The ring of a hole runs the other way round. Flat points have no region.
    """
    if not _spread_out(points):
        return []
    # Once whitened, the kernel is round, so one grid suits a thin slanted cloud as well, and the
    # density is a product of one factor for each axis.
    centre, shape = points.mean(axis=0), np.linalg.cholesky(np.cov(points.T))
    whitened = np.linalg.solve(shape, (points - centre).T)
    bandwidth = len(points) ** (-1 / 6)
    grids, kernels = [], []
    for values in whitened:
        low, high = values.min() - 4 * bandwidth, values.max() + 4 * bandwidth
        grids.append(np.linspace(low, high, max(_CELLS, math.ceil(3 * (high - low) / bandwidth))))
        kernels.append(np.exp(-0.5 * ((grids[-1][:, None] - values) / bandwidth) ** 2))
    density = kernels[1] @ kernels[0].T
    descending = np.sort(density, axis=None)[::-1]
    level = descending[np.searchsorted(np.cumsum(descending), _REGION_MASS * descending.sum())]
    import contourpy

    rings = contourpy.contour_generator(grids[0], grids[1], density).lines(float(level))
    return [centre + np.asarray(ring) @ shape.T for ring in rings]


def box_around(points: Array, square: bool) -> Array:
    """Two opposite corners of a box that holds the points. A square gives both axes one scale."""
    low, high = points.min(axis=0), points.max(axis=0)
    longest = (high - low).max() or 1.0
    half = (0.5 + _MARGIN) * (longest if square else np.maximum(high - low, 1e-3 * longest))
    return np.array([(low + high) / 2 - half, (low + high) / 2 + half])


def nudged_apart(points: Array, gap: float) -> Array:
    """The points, with those closer than `gap` pushed away from each other a little at a time."""
    turns = np.arange(len(points)) * 2.4  # the golden angle, to part points that coincide
    moved = points + 1e-6 * gap * np.column_stack([np.cos(turns), np.sin(turns)])
    for _ in range(_MOST_NUDGES):
        first, second = scipy.spatial.KDTree(moved).query_pairs(0.97 * gap, output_type="ndarray").T
        if not len(first):
            break
        apart = moved[first] - moved[second]
        lengths = np.linalg.norm(apart, axis=1, keepdims=True)
        push = 0.3 * (gap - lengths) * apart / lengths
        np.add.at(moved, first, push)
        np.add.at(moved, second, -push)
    return moved


def uncrowded(points: Array, gap: float, order: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which points get a label, taken in `order`, so that no two labels are closer than `gap`."""
    chosen = np.zeros(len(points), dtype=bool)
    for index in order:
        chosen[index] = not (np.linalg.norm(points[chosen] - points[index], axis=1) < gap).any()
    return chosen


def _spread_out(points: Array) -> bool:
    if len(points) < 3:
        return False
    small, large = np.linalg.eigvalsh(np.cov(points.T))
    return bool(large > 1e-24 and small > _FLAT * large)
