"""Figure 5: where each number's sentences lie on the first two principal components."""

import numpy as np
import polars as pl

from ..charts import maps
from ..charts.centroids import centroids_of, framed, noted, path, placed
from ..charts.figure import Figure, NothingToDraw, Together
from ..declaration import Layer, Record
from ..inference.outline import PSEUDO
from ..inference.resampling import Resampling
from ..measures.planes import Array, density_region, principal_plane


def _compute(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    outline, rows, vectors = layer.outline, layer.sentences.rows, layer.sentences.vectors
    if len(rows) < 3 or vectors.shape[1] < 2 or np.ptp(vectors, axis=0).max() < 1e-9:
        raise NothingToDraw("PCA needs three or more sentences whose vectors differ.")
    points, shares = principal_plane(vectors)
    band_of = {number: name for name, band in maps.bands_of(outline).items() for number in band}
    band = pl.col("number").replace_strict(band_of, return_dtype=pl.String).alias("band")

    centroids = centroids_of(rows, points)
    on_top = placed(centroids.rows.drop("label"), centroids.vectors, "centroid").with_columns(band)
    parts = [on_top.filter(pl.col("task").is_in(maps.trajectories(outline)))]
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
    drawn = framed(parts, outline, 46, square=False).with_columns(panel=pl.lit(panel))
    return noted(drawn, *[note] * bool(flat))


def _region(rings: list[Array]) -> pl.DataFrame:
    """One path through all rings, so that a single fill leaves the holes empty.

    It returns to its start after each ring. Those steps enclose nothing, and have no `ring`.
    """
    pieces = []
    for index, ring in enumerate(rings):
        pieces += [path(ring, "region", ring=index), path(rings[0][:1], "region")]
    return pl.concat(pieces, how="diagonal_relaxed").with_columns(step=pl.int_range(pl.len()))


DENSITY = Record(
    "density",
    _compute,
    [
        Figure(
            "density",
            title="Where each number lies",
            reading="An outline holds 80% of the estimated density of the sentences of one "
            "number, or band of numbers, in one format, on the first two principal components. A "
            "line joins one task's centroids in numerical order.",
            key="An outline holds 80% of the estimated density of its numbers' sentences in one "
            "format.",
            reads=("density",),
            rows=lambda subject: subject.own("density"),
            draw=maps.density,
            section="paper",
            place=5,
            by=("layer",),
            measure="x",
            one_layer=True,
            follows_task=True,
            together=Together(scales="Each model has its own components and scale."),
        )
    ],
    version=2,
    every_layer=False,
)
