"""Figure 5: where each number's sentences lie on the first two principal components."""

import numpy as np
import polars as pl

from ..charts.centroids import at_layer, centroids_of, framed, path, placed
from ..charts.subject import NothingToDraw, Subject
from ..inference.outline import PSEUDO, Outline, numeral
from ..measures.planes import Array, density_region, principal_plane

MOST_REGIONS = 12  # of one format; more numbers are pooled into ten bands
_TRAJECTORIES = ("quantity", "multiplication_post")


def bands(numbers: list[float]) -> dict[str, list[float]]:
    """The numbers that share a region, by the region's name."""
    groups = np.array_split(numbers, len(numbers) if len(numbers) <= MOST_REGIONS else 10)
    names = [" to ".join(map(numeral, sorted({group[0], group[-1]}))) for group in groups]
    if len(set(names)) < len(names):  # they differ only beyond the digits of a numeral
        names = [" to ".join(map(str, sorted({group[0], group[-1]}))) for group in groups]
    return {name: group.tolist() for name, group in zip(names, groups, strict=True)}


def trajectories(outline: Outline) -> list[str]:
    """The paper's two tasks, or in their absence the first two magnitude tasks."""
    papers = [task for task in _TRAJECTORIES if task in outline.categories]
    return papers or (outline.magnitude_tasks or outline.tasks)[:2]


def density_rows(subject: Subject) -> pl.DataFrame:
    outline, rows, vectors = subject.outline, subject.sentences.rows, subject.sentences.vectors
    if len(rows) < 3 or vectors.shape[1] < 2 or np.ptp(vectors, axis=0).max() < 1e-9:
        raise NothingToDraw("PCA needs three or more sentences whose vectors differ.")
    points, shares = principal_plane(vectors)
    band_of = {number: name for name, band in bands(outline.numbers).items() for number in band}
    band = pl.col("number").replace_strict(band_of, return_dtype=pl.String).alias("band")

    centroids = centroids_of(rows, points)
    on_top = placed(centroids.rows.drop("label"), centroids.vectors, "centroid").with_columns(band)
    parts = [on_top.filter(pl.col("task").is_in(trajectories(outline)))]
    groups = (
        rows.with_row_index("places")
        .filter(pl.col("task") != PSEUDO)
        .group_by("format", band, maintain_order=True)
        .agg("places")
    )
    flat = 0
    for format, name, places in groups.iter_rows():
        rings = density_region(points[places])
        flat += not rings
        if rings:
            parts.append(_region(rings).with_columns(format=pl.lit(format), band=pl.lit(name)))
    note = (
        f"{flat} of {len(groups)} regions are left out: "
        "a region needs three or more sentences that do not lie on one line."
    )
    panel = f"PC 1 holds {shares[0]:.1%} of the variance, PC 2 {shares[1]:.1%}"
    drawn = framed(parts, 46 / outline.crowding, square=False).with_columns(panel=pl.lit(panel))
    return at_layer(subject, drawn, note if flat else None)


def _region(rings: list[Array]) -> pl.DataFrame:
    """One path through all rings, so that a single fill leaves the holes empty.

    It returns to its start after each ring. Those steps enclose nothing, and have no `ring`.
    """
    pieces = []
    for index, ring in enumerate(rings):
        pieces += [path(ring, "region", ring=index), path(rings[0][:1], "region")]
    return pl.concat(pieces, how="diagonal_relaxed").with_columns(step=pl.int_range(pl.len()))
