"""Figure 1: a t-SNE map of the centroids of all tasks and formats."""

import numpy as np
import polars as pl

from ..charts import maps
from ..charts.centroids import centroids_of, evenly, framed, noted, placed
from ..charts.figure import Figure, NothingToDraw, Together
from ..declaration import Layer, Record
from ..inference.resampling import Resampling
from ..measures.planes import PERPLEXITY, nudged_apart, perplexity_for, tsne

MOST_WITH_NUMERALS = 650  # one-digit marks; any more, and most are drawn as small dots
MOST_CENTROIDS = 3000  # t-SNE takes half a minute at this size, and the map is full


def _compute(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    centroids = centroids_of(layer.sentences.rows, layer.sentences.vectors)
    rows, vectors, notes = centroids.rows, centroids.vectors, []
    if len(rows) > MOST_CENTROIDS:
        numbers = rows["number"].unique().sort()
        kept = numbers[evenly(len(numbers), max(2, len(numbers) * MOST_CENTROIDS // len(rows)))]
        shown = rows["number"].is_in(kept.implode())
        rows, vectors = rows.filter(shown), vectors[shown.to_numpy()]
        notes.append(f"{len(kept)} of the {len(numbers)} numbers are mapped, spread evenly.")
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors = vectors / np.where(lengths > 0, lengths, 1)
    if len(rows) < 4 or vectors.shape[1] < 2 or np.ptp(vectors, axis=0).max() < 1e-9:
        raise NothingToDraw("t-SNE needs four or more centroids that differ.")
    if (perplexity := perplexity_for(len(rows))) != PERPLEXITY:
        notes.append(f"Perplexity is {perplexity:.3g}, since there are only {len(rows)} centroids.")
    exact = tsne(vectors, resampling.seed)
    # Kindred tasks land on the very same spot, where one would hide the other.
    crowding = layer.outline.crowding
    across = 38 / crowding if len(rows) * crowding**2 <= MOST_WITH_NUMERALS else 100
    shown = nudged_apart(exact, np.ptp(exact, axis=0).max() / across)
    notes.append("Marks that would overlap are nudged apart.")
    points = placed(rows.drop("label"), shown, "centroid")
    points = points.with_columns(tsne_1=exact[:, 0], tsne_2=exact[:, 1])
    labels_across = 54 if across < 100 else 26
    return noted(framed([points], layer.outline, labels_across).drop("step"), *notes)


TASK_MAP = Record(
    "task_map",
    _compute,
    [
        Figure(
            "tsne",
            title="Map of tasks and formats",
            reading="Each point is one number's centroid in one task and format, placed by t-SNE "
            "so that similar vectors lie close. Look at what forms the clusters, colour or "
            "number, but read nothing into their sizes or the gaps between them.",
            reads=("task_map",),
            rows=lambda subject: subject.own("task_map").drop("seed"),
            draw=maps.tsne,
            section="paper",
            place=1,
            by=("layer",),
            measure="x",
            one_layer=True,
            follows_task=True,
            together=Together(scales="Each model has a map of its own, so places do not compare."),
        )
    ],
    version=2,
    every_layer=False,
    settings=("seed",),
)
