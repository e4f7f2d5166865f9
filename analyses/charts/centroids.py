"""Centroids with the sentences behind them, and what the three maps of them share."""

import numpy as np
import polars as pl

from ..inference.layer import LayerRows
from ..inference.outline import Outline, numeral
from ..inference.rows import NOTE_SEPARATOR
from ..measures.planes import Array, box_around, uncrowded

_EXAMPLE_MARGIN = 90  # characters kept on each side of the target
_SIDES = (160, 200, 240, 280, 320, 380, 420, 480, 560, 660)  # of a panel, in pixels


def marked_sentence() -> pl.Expr:
    """The text with its target in brackets, cut short around it. NULL where there is no text."""
    text, start, stop = pl.col("text"), pl.col("span_start"), pl.col("span_stop")
    before, after = text.str.slice(0, start), text.str.slice(stop)

    def dots(side: pl.Expr) -> pl.Expr:
        return (
            pl.when(side.str.len_chars() > _EXAMPLE_MARGIN).then(pl.lit("…")).otherwise(pl.lit(""))
        )

    pieces = [dots(before), before.str.tail(_EXAMPLE_MARGIN), pl.lit("[")]
    pieces += [text.str.slice(start, stop - start), pl.lit("]")]
    pieces += [after.str.head(_EXAMPLE_MARGIN), dots(after)]
    return pl.coalesce(pl.concat_str(pieces), text)


def names_in(rows: pl.DataFrame) -> list[str]:
    """The column of the numbers' names, if any has one."""
    return ["number_name"] if "number_name" in rows and rows["number_name"].count() else []


def centroids_of(rows: pl.DataFrame, vectors: Array) -> LayerRows:
    """The mean vector of each format, task and number, with one of its sentences as an example."""
    groups = (
        rows.with_row_index("places")
        .group_by("format", "task", "number", maintain_order=True)
        .agg(
            "places",
            *(pl.col(name).first() for name in names_in(rows)),
            label=pl.when(pl.col("label").n_unique() == 1).then(pl.col("label").first()),
            sentences=pl.len(),
            text=pl.col("text").first(),
            span_start=pl.col("span_start").first(),
            span_stop=pl.col("span_stop").first(),
        )
    )
    means = np.array([vectors[places].mean(axis=0) for places in groups["places"].to_list()])
    named = groups.select(
        "task", "format", "number", *names_in(rows), "label", "sentences", example=marked_sentence()
    )
    return LayerRows(named, means)


def placed(rows: pl.DataFrame, points: Array, part: str) -> pl.DataFrame:
    return rows.with_columns(part=pl.lit(part), x=points[:, 0], y=points[:, 1])


def path(points: Array, part: str, **columns: str | int) -> pl.DataFrame:
    """The rows of one line, in the order of `step`."""
    steps = pl.DataFrame({"step": np.arange(len(points))})
    return placed(steps.with_columns(**{k: pl.lit(v) for k, v in columns.items()}), points, part)


def mark_side(outline: Outline) -> float:
    """In pixels, of a mark that holds the longest numeral."""
    return max(13 * outline.crowding, 6.4 * outline.crowding**2.5)


def framed(
    parts: list[pl.DataFrame], outline: Outline, labels_across: float, square: bool = True
) -> pl.DataFrame:
    """The parts of one panel, with a frame and with numerals on the centroids.

    Numerals are left out where they would collide; `labels_across` digits fit the panel's side.
    Centroids in earlier parts have the first claim, and among them the ends and round numbers.
    `least_side` is the side in pixels that the panel must have for a numeral to be written.
    """
    rows = pl.concat(
        [part.with_columns(rank=i) for i, part in enumerate(parts)], how="diagonal_relaxed"
    )
    corners = box_around(rows.select("x", "y").to_numpy(), square)
    centroids = rows.filter(part="centroid")
    numbers = centroids["number"].to_numpy()
    ends = np.isin(numbers, [numbers.min(), numbers.max()])
    order = np.lexsort(
        [numbers, numbers % 5 != 0, numbers % 10 != 0, ~ends, centroids["rank"].to_numpy()]
    )
    in_panel = centroids.select("x", "y").to_numpy() / np.ptp(corners, axis=0)
    chosen = uncrowded(in_panel, outline.crowding / labels_across, order)
    numerals = [
        outline.short_names.get(format, {}).get(number, numeral(number)) if show else None
        for format, number, show in zip(centroids["format"], numbers, chosen, strict=True)
    ]
    gap = mark_side(outline) * (1 if outline.names else 0.78)  # letters are wider than digits
    least = _least_sides(in_panel, order[chosen[order]], gap)
    centroids = centroids.with_columns(
        numeral=pl.Series(numerals, dtype=pl.String), least_side=pl.Series(least).fill_nan(None)
    )
    # Marks with a numeral come last, so that they are drawn on top.
    centroids = centroids.sort("least_side", "rank", descending=True, maintain_order=True)
    others = rows.filter(pl.col("part") != "centroid")
    return pl.concat([centroids, others, path(corners, "frame")], how="diagonal_relaxed").drop(
        "rank"
    )


def _least_sides(in_panel: Array, order: np.ndarray, gap: float) -> Array:
    """Numerals that a small panel has keep their place in a larger one."""
    least = np.full(len(in_panel), np.nan)
    least[order] = 2 * _SIDES[-1]
    for side in _SIDES:
        chosen = uncrowded(in_panel, gap / side, order[np.argsort(least[order], kind="stable")])
        least[chosen] = np.minimum(least[chosen], side)
    return least


def noted(rows: pl.DataFrame, *notes: str) -> pl.DataFrame:
    """The rows with notes that hold for all of them."""
    return rows.with_columns(note=pl.lit(NOTE_SEPARATOR.join(notes) or None, dtype=pl.String))


def evenly(count: int, most: int) -> list[int]:
    """At most `most` of the places 0 to count - 1, spread evenly, with both ends."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int)).tolist()
