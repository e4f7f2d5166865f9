"""Vectors with a known structure, as arrays [frames, numbers, width] and as importable frames."""

import numpy as np
import polars as pl

NUMBERS = np.arange(1.0, 10.0)
WIDTH = 256
LINES = {"linear": lambda n: n, "log": np.log, "expanding": lambda n: n**1.5}


def noise(rng, *shape, width=WIDTH):
    """Random vectors of about length 1."""
    return rng.normal(size=(*shape, width)) / np.sqrt(width)


def line_code(rng, numbers=NUMBERS, line="log", token_noise=0.5, width=WIDTH):
    """Points along one direction with an SD of 1, each moved by a vector of its own."""
    places = LINES[line](numbers)
    places = (places - places.mean()) / places.std()
    direction = np.linalg.qr(noise(rng, 1, width=width).T)[0].T
    return places[:, None] * direction + token_noise * noise(rng, len(numbers), width=width)


def features(code, numbers):
    """Written apart from the product's, to serve as an oracle too."""
    line = (numbers - numbers.mean()) / numbers.std()
    log = np.log(numbers if numbers.min() > 0 else numbers - numbers.min() + 1)
    if code == "digits":
        texts = np.array([list(f"{number:+012.2f}") for number in numbers])
        return np.column_stack([place == d for place in texts.T for d in sorted(set(place))]) * 1.0
    periods = {"helix": (2, 5, 10, 100), "circle": (len(numbers),)}.get(code, ())
    waves = [f(2 * np.pi * numbers / p).round(11) for p in periods for f in (np.cos, np.sin)]
    trends = {"log": [log], "smooth": [line, line**2, line**3, log], "circle": []}
    return np.column_stack(trends.get(code, [line]) + waves)


def planted_code(rng, code, numbers, token_noise=0.4, width=WIDTH):
    """Each feature along a direction of its own, with a variance of 1 in all."""
    columns = features(code, numbers)
    columns = columns[:, columns.std(axis=0) > 0]
    points = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    points = points @ noise(rng, columns.shape[1], width=width)
    spread = np.sqrt(points.var(axis=0).sum())
    return points / spread + token_noise * noise(rng, len(numbers), width=width)


def sentences(rng, code, frames=5, sentence_noise=0.3):
    """A number code as one task writes it: shifted by task and by frame, and blurred."""
    count, width = code.shape[-2:]
    common = np.full(width, 8 / np.sqrt(width))  # real vectors share a large component too
    task, wording = noise(rng, 1, width=width), noise(rng, frames, 1, width=width)
    return common + task + wording + code + sentence_noise * noise(rng, frames, count, width=width)


def rotated(rng, code):
    """The same points, in a random subspace."""
    coordinates = np.linalg.qr(code.T, mode="r").T
    return coordinates @ np.linalg.qr(rng.normal(size=code.T.shape))[0].T


def world(kind, seed=0, *, line="log", tasks=6, numbers=NUMBERS, frames=5, parity=0.0, width=WIDTH):
    """Task -> array. Its tasks have one code `shifted`, one `rotated`, or `unrelated` ones.

    In a `scrambled` world each has the line in an order of its own. In a `tokens` world they share
    a code that has no line, and in a `noise` world they have no code at all.
    """
    rng = np.random.default_rng(seed)
    code = line_code(rng, numbers, line, width=width)
    code += parity * (numbers % 2 - 0.5)[:, None] * noise(rng, 1, width=width)
    tokens = noise(rng, len(numbers), width=width)
    codes = {
        "shifted": lambda: code,
        "rotated": lambda: rotated(rng, code),
        "unrelated": lambda: noise(rng, len(numbers), width=width),
        "scrambled": lambda: rotated(rng, rng.permutation(code)),
        "tokens": lambda: tokens,
        "noise": lambda: np.zeros_like(code),
    }
    return {f"task{place}": sentences(rng, codes[kind](), frames) for place in range(tasks)}


def as_frame(tasks, numbers=NUMBERS, *, model="planted", layer=1, format="digit"):
    """The rows that `numgeom import` takes."""
    return pl.concat(
        pl.DataFrame(
            {
                "model": model,
                "layer": layer,
                "task": task,
                "format": format,
                "number": np.tile(numbers, len(grid)).astype(float),
                "item": np.repeat(np.arange(len(grid)), len(numbers)),
                "vector": grid.reshape(-1, grid.shape[2]).astype(np.float32),
            }
        ).with_columns(pl.col("vector").arr.to_list())
        for task, grid in tasks.items()
    )
