"""Where to write the numbers beside points, so that none hides a point or another."""

from __future__ import annotations

import numpy as np
import polars as pl

from ..measures.planes import Array
from .colours import INK
from .vega import SMALL_FONT, alt

# The eight sides of a point, anticlockwise from its right.
SIDES = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
SMALL_SHARE = 0.5  # of its width, how far a panel with labels is usually narrowed
LABELS = {"numeral": pl.String, "side": pl.Int32, "small_side": pl.Int32}
_LETTER = 0.56  # a mean width, in font sizes


def by_importance(numbers: Array) -> np.ndarray:
    """The places of ascending numbers: the ends first, and then the rounder the earlier."""
    ends = np.isin(numbers, numbers[[0, -1]])
    return np.lexsort([numbers, *(numbers % step != 0 for step in (5, 10, 50, 100)), ~ends])


def label_sides(
    pixels: Array, labels: list[str], order: np.ndarray, font: float
) -> list[int | None]:
    """For each point, the place in `SIDES` of its label, or None where there is no room."""
    gap, sides = 0.45 * font, np.array(SIDES)
    halves = np.array([(_LETTER * font * len(label) / 2 + 1, font / 2) for label in labels])[order]
    reach = np.where(abs(sides).sum(axis=1) == 2, 0.6 * gap, gap)[:, None]
    centres = pixels[order, None] + sides * (halves[:, None] + reach)
    # Labels go outwards where they can, which keeps them off a circle or a horseshoe.
    outwards = (pixels - pixels.mean(axis=0)) @ (sides / np.linalg.norm(sides, axis=1)[:, None]).T
    preferred = np.argsort(-outwards[order], axis=1, kind="stable")

    def clear_of(middles: Array, sizes: Array | float) -> np.ndarray:
        """For each label, side and box, whether the label there would miss the box."""
        apart = abs(centres[:, :, None] - middles) >= halves[:, None, None] + sizes
        return apart[..., 0] | apart[..., 1]

    free = np.asarray(clear_of(pixels, 0.2 * font).all(axis=2))
    chosen: list[int | None] = [None] * len(pixels)
    for label, point in enumerate(order.tolist()):
        is_free = free[label].tolist()
        chosen[point] = side = next((s for s in preferred[label].tolist() if is_free[s]), None)
        if side is not None:
            free &= clear_of(centres[label, side], halves[label])[..., 0]
    return chosen


def labels_beside(points: alt.Chart, font: float, width: int) -> alt.Chart:
    """The labels of a panel that was designed this wide, on the sides that `label_sides` chose.

    The column `side` is for that width and font, and `small_side` for a narrowed panel.
    """
    is_small = f"panel_width && panel_width < {0.95 * width * SMALL_FONT / font:.0f}"
    across, up = (f"{[side[axis] for side in SIDES]}[datum.at]" for axis in (0, 1))
    size = f"(panel_width ? {SMALL_FONT} : {font})"
    gap = f"(datum.at % 2 ? 0.27 : 0.45) * {size}"
    return (
        points.transform_calculate(at=f"{is_small} ? datum.small_side : datum.side")
        .transform_filter("isValid(datum.at)")
        .mark_text(
            fontSize=font,
            color=INK,
            align=alt.expr(f"['right', 'center', 'left'][{across} + 1]"),
            baseline="middle",
            dx=alt.expr(f"{across} * ({gap} + 1)"),
            dy=alt.expr(f"-{up} * ({gap} + {size} / 2)"),
        )
        .encode(text="numeral:N")
    )


def both_sides(
    pixels: Array, labels: list[str], order: np.ndarray, font: float, shrunk: float = SMALL_SHARE
) -> dict[str, list]:
    """The columns that `labels_beside` reads. In a narrowed panel, the points are `shrunk`."""
    sides = label_sides(pixels, labels, order, font)
    written = np.array([place for place in order if sides[place] is not None], dtype=int)
    return {
        "numeral": [None if s is None else text for text, s in zip(labels, sides, strict=True)],
        "side": sides,
        "small_side": label_sides(shrunk * pixels, labels, written, SMALL_FONT),
    }
