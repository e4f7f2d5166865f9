"""One layer's sentences, with the unit vectors that the view `task_matrices` shows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from ..measures.checks import normalized
from ..measures.subspaces import spanned
from .frames import frames_as_seen, repeated_frames

_IDENTICAL = 2e-5  # what other batches can do to a float32 vector of length 1


@dataclass(frozen=True)
class LayerRows:
    """One layer's sentences, ordered by format, task, number and item."""

    rows: pl.DataFrame  # the stimuli's columns; with `compared`, also `seen_as`
    vectors: np.ndarray  # float64, one of length 1 for each row
    contextual: bool = True  # the states of layer 0 are not: they are expected to coincide
    of_head: bool = False  # they are what one attention head writes

    @cached_property
    def dimensions(self) -> int:
        """In which the vectors are free to lie. A head has far fewer than the model's width."""
        return spanned(self.vectors) if self.of_head else self.vectors.shape[1]

    def compared(self) -> "LayerRows":
        """With the column `seen_as`, which is equal where a number's vectors are identical."""
        numbers = self.rows["number"].to_numpy()
        # Identical vectors are neighbours along any direction.
        along = (
            self.vectors
            @ normalized(np.random.default_rng(0).normal(size=(1, self.vectors.shape[1])))[0]
        )
        order = np.lexsort([along, numbers])
        same = (np.diff(numbers[order]) == 0) & (np.diff(along[order]) <= _IDENTICAL)
        near = np.flatnonzero(same)
        gaps = self.vectors[order[near]] - self.vectors[order[near + 1]]
        same[near] = np.linalg.norm(gaps, axis=1) <= _IDENTICAL
        seen_as = np.empty(len(order), np.int64)
        seen_as[order] = np.cumsum(np.append(False, ~same))
        return replace(self, rows=self.rows.with_columns(seen_as=seen_as))

    def distinct(self) -> "LayerRows":
        """Without the frames that repeat others. It must have been `compared`."""
        merged = self.rows.with_columns(item=frames_as_seen(self.rows, self.contextual))
        return replace(self, rows=merged).where(~repeated_frames(self.rows, self.contextual))

    def columns(self, places: np.ndarray, *names: str) -> pl.DataFrame:
        """Of some sentences. Columns that the layer lacks are left out."""
        return self.rows[[name for name in names if name in self.rows]][places]

    def where(self, keep: pl.Series) -> "LayerRows":
        if keep.all():
            return self
        return replace(self, rows=self.rows.filter(keep), vectors=self.vectors[keep.to_numpy()])


def cycle_of(rows: pl.DataFrame) -> int | None:
    """The length of the cycle that all these rows' numbers go round, if there is one."""
    return rows["cycle"][0] if "cycle" in rows and rows["cycle"].n_unique() == 1 else None


def load_layer(con: DuckDBPyConnection, model: str, layer: int) -> LayerRows:
    """It scales and orders the vectors itself, in a quarter of the time that the view takes."""
    keys = ["format", "task", "number", "item"]
    stored = con.sql(
        f"SELECT {', '.join(keys)}, category, label, text, span_start, span_stop, position, "
        "len(tokens) AS n_tokens, vector FROM embeddings WHERE model = ? AND layer = ?",
        params=[model, layer],
    ).to_arrow_table()
    if not stored.num_rows:
        raise ValueError(f"No vectors are stored for layer {layer} of {model}.")
    rows = pl.DataFrame(stored.drop_columns("vector")).with_row_index().sort(keys)
    values = stored["vector"].combine_chunks().flatten().to_numpy(zero_copy_only=False)
    vectors = values.reshape(len(rows), -1)[rows["index"].to_numpy()].astype(np.float64)
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise ValueError(f"Layer {layer} of {model} holds a vector that is zero or not finite.")
    vectors /= lengths[:, None]
    design = con.sql(f"SELECT {', '.join(keys)}, variables, number_name, cycle FROM stimuli").pl()
    rows = rows.drop("index").with_columns(length=lengths)  # of each vector as it is stored
    rows = rows.join(design, keys, "left", maintain_order="left")
    query = "SELECT coalesce(site, '') FROM models WHERE model = ?"
    ((site,),) = con.execute(query, [model]).fetchall()
    # With a site, layer 0 is the first block's output, which has seen the context.
    return LayerRows(rows.rechunk(), vectors, layer > 0 or bool(site), site.startswith("head"))
