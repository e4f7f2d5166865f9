"""Reading vectors that were made elsewhere, as the named arrays of a NumPy archive."""

import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl

from ..messages import InputError, first_line, notice, series
from ..store.parts import with_vectors
from ..tabular.sizes import unpacked_size
from .from_parquet import KEY_COLUMNS, plain_types, read_vectors
from .incoming import Incoming


def read_npz(path: Path) -> Incoming:
    """`vector` is [rows, width] or [rows, layers, width]; the rest hold one value, or one a row."""
    arrays = _load(path)
    vectors = arrays.pop("vector", None)
    if vectors is None or vectors.ndim not in (2, 3) or vectors.dtype.kind not in "fiu":
        raise InputError(
            f"{path} needs an array `vector` of numbers, shaped [rows, width] or [rows, layers, "
            f"width], beside model, layer, task, format, number and item. It has: "
            f"{series(arrays) or 'nothing else'}."
        )
    if not vectors.size:
        raise InputError(f"{path} has no vectors: their shape is {vectors.shape}.")
    if unused := [name for name in arrays if name not in KEY_COLUMNS]:
        notice(f"{path.name}: these arrays are not used: {series(unused)}.")
    keys = pl.DataFrame(
        [_column(path, name, arrays[name], vectors.shape) for name in KEY_COLUMNS if name in arrays]
        + [pl.Series("row", np.arange(vectors.size // vectors.shape[-1]))]
    )
    table = with_vectors(keys, vectors.reshape(keys.height, -1).astype(np.float32, copy=False))
    try:
        return read_vectors(plain_types(table.lazy()), path)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} cannot be read as vectors ({first_line(error)}).") from None


def _load(path: Path) -> dict[str, np.ndarray]:
    """Arrays that are of no use are not read, and come out empty."""
    try:
        with ZipFile(path) as archive:
            unpacked_size(path, archive)
        with np.load(path, allow_pickle=False) as content:
            names = {name: "vector" if name == "vectors" else name for name in content.files}
            return {
                name: np.asarray(content[own] if name in ("vector", *KEY_COLUMNS) else ())
                for own, name in names.items()
            }
    except InputError:
        raise
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, MemoryError) as error:
        raise InputError(
            f"{path} is not a whole .npz of plain arrays ({first_line(error)}). Arrays of objects "
            "are never unpickled: save text with .astype(str)."
        ) from None


def _column(path: Path, name: str, values: np.ndarray, shape: tuple[int, ...]) -> pl.Series:
    along_layers = name == "layer" and len(shape) == 3
    length = shape[along_layers]
    shared = values.size == 1 and not along_layers
    if values.dtype.kind not in "fiuUS" or not (
        shared or values.size == length == max(values.shape, default=1)
    ):
        wanted = f"{length} layers" if along_layers else f"{length} rows, or one for all"
        raise InputError(
            f"{path}: `vector` has the shape {shape}, so `{name}` needs a number or a text for "
            f"each of {wanted}. It has the shape {values.shape}."
        )
    values = values.reshape((-1, 1) if len(shape) == 3 and not along_layers else -1)
    if values.dtype.kind == "f":  # through text, a float32 0.1 stays 0.1
        values = values.astype(str)
    spread = np.broadcast_to(values, shape[:-1]).ravel()
    return pl.Series(name, spread.tolist())
