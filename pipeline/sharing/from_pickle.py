"""Reading the `spatial_analysis_<model>.pkl` files that the paper's authors' code writes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..messages import InputError, series
from ..stimuli.sampling import PSEUDO, REAL, frame_item
from ..store.parts import with_vectors
from .from_parquet import read_vectors
from .incoming import VECTOR_COLUMNS, Incoming, IncomingModel
from .safe_pickle import load_arrays

_FORMATS = {"digit": "digit", "english": "word"}
# Their task and subset -> our task and label.
_TASKS = {
    ("quantity", "control"): ("quantity", None),
    ("comparison", "greater"): ("comparison_greater", None),
    ("comparison", "smaller"): ("comparison_smaller", None),
    ("addition", "pre_equal"): ("addition_pre", None),
    ("addition", "post_equal"): ("addition_post", None),
    ("multiplication", "pre_equal"): ("multiplication_pre", None),
    ("multiplication", "post_equal"): ("multiplication_post", None),
    ("parity", "odd"): ("parity", "odd"),
    ("parity", "even"): ("parity", "even"),
    ("prime", "prime"): ("primality", "prime"),
    ("prime", "composite"): ("primality", "non-prime"),
    ("successor", "next"): ("successor", None),
    ("predecessor", "prev"): ("predecessor", None),
    ("real_insert", "real_data"): (PSEUDO, None),
    ("real_sample", "real_data"): (REAL, None),
}


def read_authors_pickle(path: Path) -> Incoming:
    content = load_arrays(path)
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a dict from (task, subset, number, format) to arrays.")
    rows, arrays = [], []
    for key, value in content.items():
        (task, label), number, format, array = _entry(path, key, value)
        if len(array):
            items = range(len(array))
            items = [frame_item(number, i) for i in items] if task in (PSEUDO, REAL) else items
            rows += [(task, format, number, item, label) for item in items]
            arrays.append(array)
    shapes = {array.shape[1:] for array in arrays}
    if len(shapes) != 1 or 0 in arrays[0].shape:
        raise InputError(
            f"{path} needs one [blocks, width] in all arrays, and has: {series(shapes)}."
        )
    blocks = arrays[0].shape[1]
    names = ["task", "format", "number", "item", "label"]
    keys = pl.DataFrame(rows, names, orient="row", infer_schema_length=None).with_columns(
        model=pl.lit(path.stem.removeprefix("spatial_analysis_")),
        layer=1,
        n_layers=blocks,
        tokens=pl.lit(None, pl.List(pl.String)),
        position=pl.lit(None, pl.Int32),
    )

    def with_layer(layer: int) -> pl.DataFrame:  # their first block's output is our layer 1
        vectors = np.concatenate([array[:, layer - 1] for array in arrays])
        return with_vectors(keys, vectors).cast({"vector": pl.List(pl.Float32)})

    first = read_vectors(with_layer(1).lazy(), path)
    record = replace(first.models[0].record, layers=list(range(1, blocks + 1)))
    model = IncomingModel(record, lambda layer: with_layer(layer).select(VECTOR_COLUMNS))
    return replace(first, models=[model])


def _entry(
    path: Path, key: Any, value: Any
) -> tuple[tuple[str, str | None], float, str, np.ndarray]:
    try:
        task, subset, number, format = key
        array = np.asarray(value, dtype=np.float32)
        if array.ndim != 3 and len(array):
            raise ValueError
        return _TASKS[task, subset], float(number), _FORMATS[format], array
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path}, entry {key!r}: expected (task, subset, number, format) and an array of "
            f"[sentences, blocks, width]. Formats: {series(_FORMATS)}. "
            f"Tasks and subsets: {series(map('/'.join, _TASKS), 20)}."
        ) from None
