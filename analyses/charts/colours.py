"""Colours, shapes and dashes that stay apart for colour-blind readers."""

from collections import Counter
from collections.abc import Mapping
from itertools import cycle
from math import cos, sin, tau

INK = "#1a1a1a"
MUTED = "#5f6368"
FAINT = "#c9ccd1"
BLUE = "#2a62d9"
ORANGE = "#e08a00"
RED = "#cf5005"

# One hue for each category, in steps of lightness, which every kind of colour vision keeps.
_CATEGORY_HUES = {
    "quantity": [INK],
    "comparison": [RED, "#f5a623"],
    "arithmetic": ["#16297a", BLUE, "#5aa2f0", "#abd1fe"],
    "property": ["#7c1d56", "#e680b9"],
    "ordinal": ["#068949", "#7fd08a"],
    "corpus": ["#7e7372", "#c5ccbd"],
}
# The same colours, the most different first, for tasks that their category has no colour for.
DISTINCT = [BLUE, RED, INK, "#7fd08a", "#7c1d56", "#f5a623", "#5aa2f0", "#068949", "#e680b9"]
DISTINCT += ["#16297a", "#7e7372", "#abd1fe", "#c5ccbd"]
_FEW_TASKS = 4  # these need no grouping, and are better off with unrelated hues

# Roomy shapes come first, since a number is written on them.
SHAPES = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross"]
SHAPES += ["triangle-left", "triangle-right"]
DASHES = [[1, 0], [6, 3], [2, 2], [8, 3, 2, 3]]


def format_shapes(count: int) -> list[str]:
    """No two alike. After the named shapes come polygons and stars, of ever more corners."""
    shapes = SHAPES[:count]
    for place in range(count - len(shapes)):
        corners, is_star = 5 + place // 2 if place < 4 else place + 3, place % 2 or place >= 4
        radii = [1.3, 0.72] * corners if is_star else [1.15] * corners
        turns = [tau * step / len(radii) for step in range(len(radii))]
        points = (f"{r * sin(t):.2f},{-r * cos(t):.2f}" for r, t in zip(radii, turns, strict=True))
        shapes.append(f"M{'L'.join(points)}Z")
    return shapes


def task_colours(categories: Mapping[str, str | None]) -> dict[str, str]:
    """A colour for each task, given its category. Colours repeat only beyond 13 tasks."""
    if len(categories) <= _FEW_TASKS:
        return dict(zip(categories, DISTINCT, strict=False))
    seen: Counter[str | None] = Counter()
    colours = {}
    for task, category in categories.items():
        hues = _CATEGORY_HUES.get(category or "", [])
        if seen[category] < len(hues):
            colours[task] = hues[seen[category]]
        seen[category] += 1
    taken = set(colours.values())
    spare = cycle(sorted(DISTINCT, key=lambda colour: colour in taken))
    return {task: colours.get(task) or next(spare) for task in categories}


def task_dashes(colours: Mapping[str, str]) -> dict[str, list[int]]:
    """Solid lines, but another dash each time that a colour comes round again."""
    seen: Counter[str] = Counter()
    dashes = {}
    for task, colour in colours.items():
        dashes[task] = DASHES[seen[colour] % len(DASHES)]
        seen[colour] += 1
    return dashes
