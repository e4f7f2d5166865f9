"""Helpers that several test folders share."""

from pathlib import Path

from numgeom.pipeline import Warehouse
from numgeom.pipeline.sharing.merging import import_vectors


def vectors_warehouse(folder, frame):
    """A warehouse in `folder` that holds the frame's vectors, filled as `numgeom import` does."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    frame.write_parquet(folder / "vectors.parquet")
    return Warehouse(import_vectors(folder / "vectors.parquet", folder / "warehouse"))
