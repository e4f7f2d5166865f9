"""Planted worlds, what is true of each, and a layer of one in a design."""

import numpy as np
import polars as pl

from numgeom.analyses.declaration import Layer
from numgeom.analyses.inference.layer import LayerRows
from tests.analyses.planted import noise, rotated
from tests.calibration.designs import TASKS
from tests.calibration.impostors import IMPOSTORS

WIDTH = 256
CLAIMS = [
    "ordered",
    "compressed",
    "shared_shape",
    "distinct_subspaces",
    "linear_map",
    "parity_direction",
    "shared_formats",
]
# + is strongly planted, - is false, and ? is true too weakly, or in too loose a sense, to demand.
WORLDS = {
    "log line, shifted": "+++-+-+",
    "log line, rotated": "+++++-+",
    "even line, shifted": "?-?-?-?",
    "log line with parity": "??+-+++",
    "scrambled lines": "---?---",
    "unrelated codes": "---+---",
    "one random code": "--?-?-?",
    "noise": "-------",
}


def truth(world):
    if world in IMPOSTORS:
        return dict.fromkeys(IMPOSTORS[world].claims, "-")
    return dict(zip(CLAIMS, WORLDS[world], strict=True))


def codes(rng, world, numbers):
    """One for each task, and one more for the first task in a second format."""
    places = (
        numbers
        if "even" in world
        else np.log(numbers - min(numbers.min() - 1, 0) * (numbers.min() <= 0))
    )
    direction, parity = np.linalg.qr(noise(rng, 2).T)[0].T
    line = np.outer((places - places.mean()) / places.std(), direction) + 0.5 * noise(
        rng, len(numbers)
    )
    line += (
        ("parity" in world) * 1.5 * np.outer(np.where(numbers % 1, 0, numbers % 2 - 0.5), parity)
    )
    tokens = noise(rng, len(numbers))
    made = {
        "log line, rotated": lambda: rotated(rng, line),
        "scrambled lines": lambda: rotated(rng, rng.permutation(line)),
        "unrelated codes": lambda: noise(rng, len(numbers)),
        "one random code": lambda: tokens,
        "noise": lambda: 0 * line,
    }
    return [made.get(world, lambda: line)() for _ in range(TASKS + 1)]


def sentences(rng, design, code, offset):
    """[frames, numbers, width]. A frame's wording and a sentence's noise are as in `planted`."""
    count = code.shape[-2]
    shape = design.frames, count if design.natural else 1
    nuisance = offset * noise(rng, 1) + noise(rng, *shape)
    nuisance = nuisance + 0.3 * noise(rng, design.frames, count)
    common = np.full(WIDTH, 8 / np.sqrt(WIDTH))
    if design.outliers:
        nuisance[..., :3] *= 8
        common[:3] = 40, -25, 15
    return common + code + nuisance


def layer_of(rng, design, numbers, task_codes, offset=1):
    present = design.present(rng, design.frames, numbers)
    parts = design.parts(rng, numbers) if design.parts else [numbers == numbers] * TASKS
    grids = [sentences(rng, design, code, offset) for code in task_codes]
    if design.twin_tasks:
        grids[1][2:] = grids[0][2:]
    places = [("digit", f"task{i}", parts[i]) for i in range(TASKS)] + [("word", "task0", parts[0])]
    rows, vectors = [], []
    for (format, task, part), grid in zip(places, grids, strict=True):
        at, item = np.nonzero(np.tile(present & part, (design.copies, 1)).T)
        vectors.append(grid[item % design.frames, at])
        item = item + design.natural * 1000 * at
        rows.append(
            pl.DataFrame({"format": format, "task": task, "number": numbers[at], "item": item})
        )
    vectors = np.concatenate(vectors)
    rows = pl.concat(rows).with_columns(category=pl.lit(None, pl.String))
    return Layer(LayerRows(rows, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)), None)


def planted_layer(rng, world, design):
    numbers = design.numbers(rng) if callable(design.numbers) else design.numbers
    made = (
        IMPOSTORS[world].codes(rng, numbers) if world in IMPOSTORS else codes(rng, world, numbers)
    )
    return layer_of(rng, design, numbers, made)
