"""The local code: near numbers are alike, and nothing more is known of them."""

import math

import numpy as np

from .checks import require_at_least
from .code_features import features_of, wave
from .components import Components
from .gram import gram_of

LOCAL = "local"
LEAST_NUMBERS = 8

_NARROWEST = 1.5  # usual gaps; a narrower kernel could not be told from a number's own vector
_NOISES = np.geomspace(1e-5, 1e3, 129)  # a number's own variance over that of the kernel


def predict_locally(
    numbers: np.ndarray, centroids: np.ndarray, number: float, cycle: int | None = None
) -> np.ndarray:
    """The centroid of `number`, by kernel regression on the other `numbers` and their `centroids`.

    The kernel is fitted to the others too. Raises `Undefined` below 8 numbers in all.
    """
    require_at_least(LEAST_NUMBERS, len(numbers) + 1)
    kernels = local_kernels(np.append(numbers, number), cycle)
    gram = gram_of(centroids)
    weights = Components([kernel[:-1, :-1] for kernel in kernels]).weights(gram)[0]
    kernel = np.tensordot(weights, kernels, 1)
    known = kernel[:-1, :-1]
    beside_mean = kernel[-1, :-1] - known.mean(axis=0)
    return (1 / len(numbers) + precision_of(known, gram) @ beside_mean) @ centroids


def local_kernels(numbers: np.ndarray, cycle: int | None) -> list[np.ndarray]:
    """A line, and Gaussian and exponential kernels of several widths, on n and on log n.

    In a cyclic format, the same on the circle too, where distances are chords.
    """
    ranks = np.argsort(np.argsort(numbers))
    line, log = (
        features_of(code, np.sort(numbers), None, None, False)[ranks] for code in ("linear", "log")
    )
    circle = _kernels_on(wave(numbers, cycle), 2.0) if cycle else []
    return [*circle, *_kernels_on(line, 2.0), *_kernels_on(log, 3.0)]


def _kernels_on(places: np.ndarray, factor: float) -> list[np.ndarray]:
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    if not (widest := apart.max()):
        return []
    gap = np.median(np.where(apart > 0, apart, widest).min(axis=1))
    count = min(1 + math.ceil(math.log(widest / gap / _NARROWEST, factor)), round(20 / factor))
    widths = np.geomspace(_NARROWEST * gap, widest, max(count, 1))
    return [
        places @ places.T,
        *(np.exp(-((apart / width) ** 2) / 2) for width in widths),
        *(np.exp(-apart / width) for width in widths[1::2]),
    ]


def precision_of(kernel: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The inverse of the kernel plus the likeliest amount of noise, with the mean left free."""
    axes, sizes, _ = _with_noise(kernel, gram)
    return axes / sizes @ axes.T


def noise_beside(kernel: np.ndarray, gram: np.ndarray) -> float:
    """The likeliest variance of a row's own vector, beside some multiple of the kernel."""
    return _with_noise(kernel, gram)[2]


def _with_noise(kernel: np.ndarray, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Restricted maximum likelihood: the covariance's axes and sizes, and the rows' noise."""
    count = len(kernel)
    kernel = kernel - kernel.mean(axis=0)
    kernel -= kernel.mean(axis=1, keepdims=True)
    scale = kernel.trace() / count or 1.0
    # Lowering the constant direction puts it first, where it is dropped.
    sizes, axes = np.linalg.eigh(kernel / scale - 1 / count)
    sizes, axes = np.maximum(sizes[1:], 0) + _NOISES[:, None], axes[:, 1:]
    found = np.vecdot(axes.T, axes.T @ gram)
    multiples = (found / sizes).mean(axis=1)
    best = np.argmin(np.log(multiples) + np.log(sizes).mean(axis=1))
    return axes, scale * sizes[best], float(multiples[best] * _NOISES[best])
