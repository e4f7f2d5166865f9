"""Loading a pickle of NumPy arrays in plain containers, without running anything that it names."""

import pickle
from collections import OrderedDict, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from ..messages import InputError, first_line


class _Dtype:
    """Stands in for np.dtype, whose own state could declare raw bytes to be objects."""

    def __init__(self, code: str, *_: Any) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "fiuU":
            raise pickle.UnpicklingError(f"it holds an array of type {code}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class PickledArray:
    """Stands in for np.ndarray; np.asarray gives the real one."""

    def __init__(self, *_: Any) -> None:
        self.array = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, content = state[-4:]
        self.array = _from_buffer(content, dtype, shape, "F" if fortran else "C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.array, dtype=dtype, copy=copy)


def _from_buffer(
    content: bytes, dtype: _Dtype, shape: Any, order: Any, axes: Any = None
) -> np.ndarray:
    values = np.frombuffer(content, dtype.dtype)
    if axes is not None:  # a transposed array, in the order of its memory
        return values.reshape(shape).transpose(axes)
    return values.reshape(shape, order=order)


_ADMITTED: dict[tuple[str, str], Any] = {
    ("numpy", "ndarray"): PickledArray,
    ("numpy", "dtype"): _Dtype,
    ("numpy.core.multiarray", "_reconstruct"): PickledArray,
    ("numpy.core.multiarray", "scalar"): lambda dtype, raw: np.frombuffer(raw, dtype.dtype).item(),
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): lambda text, _: text.encode("latin-1"),  # how protocol 2 writes bytes
    ("collections", "OrderedDict"): OrderedDict,
    ("collections", "defaultdict"): defaultdict,
    ("builtins", "dict"): dict,
    ("builtins", "list"): list,
}


class _Loader(pickle.Unpickler):
    def find_class(self, module: str, name: str, /) -> Any:
        admitted = _ADMITTED.get((module.replace("numpy._core", "numpy.core"), name))
        if admitted is None:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        if admitted in (OrderedDict, defaultdict, dict, list):
            return admitted
        # A fresh wrapper, as a pickle can set attributes on whatever it is handed.
        return lambda *arguments: admitted(*arguments)


def load_arrays(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return _Loader(file).load()
    except Exception as error:  # a broken pickle can raise nearly anything
        raise InputError(
            f"{path} is not a whole pickle of NumPy arrays in plain containers "
            f"({first_line(error)}). Nothing in it was run."
        ) from None
