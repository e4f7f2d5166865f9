"""The records of JSON and Parquet files, and their values as text."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from ..limits import MAX_MAGNITUDE, MAX_STIMULI
from ..messages import InputError, number_text
from .grids import lines_of
from .sizes import check_rows, check_unpacked, count_up

Records = list[tuple[int, Any]]  # each with its number from 1

# Python refuses to make an int of more than 4,300 digits.
JSON = json.JSONDecoder(
    parse_int=lambda digits: int(digits) if len(digits) < 99 else Decimal(digits)
)
TOO_DEEP = "its lists or objects are nested too deeply"
HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can hold one, and UTF-8 cannot
_AFTER_ELEMENT = re.compile(r"\s*(?:,\s*|(\]\s*\Z))")


def json_records(path: Path, text: str) -> Records:
    """Of one object a line, or of one array."""
    as_array = re.match(r"\s*\[\s*", text)
    records: Records = []
    line = 1
    try:
        if as_array:
            if text.count(",") >= MAX_STIMULI:  # counting is far quicker than keeping
                check_rows(path, count_up(_elements(text, as_array.end())))
            records += enumerate(_elements(text, as_array.end()), start=1)
        else:
            check_rows(path, count_up(filter(str.strip, lines_of(text))))
            for line, piece in enumerate(lines_of(text), start=1):
                if piece.strip():
                    records.append((line, JSON.decode(piece.rstrip())))
    except json.JSONDecodeError as error:
        line, reason = line + error.lineno - 1, error.msg
    except RecursionError:
        reason = TOO_DEEP
    else:
        return records
    raise InputError(
        f"{path}, line {line}: is not valid JSON ({reason}). "
        "Write one object a line, or one array of objects."
    )


def _elements(text: str, place: int) -> Iterator[Any]:
    """One at a time, so that an array past the limit is not built first."""
    if re.compile(r"\]\s*\Z").match(text, place):
        return
    while True:
        element, place = JSON.raw_decode(text, place)
        yield element
        if not (after := _AFTER_ELEMENT.match(text, place)):
            raise json.JSONDecodeError("Expecting ',' or a final ']'", text, place)
        if after[1]:
            return
        place = after.end()


def parquet_records(path: Path) -> Records:
    return list(enumerate(parquet_frame(path).iter_rows(named=True), start=1))


def parquet_frame(path: Path) -> pl.DataFrame:
    try:
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        check_rows(path, table.select(pl.len()).collect().item())
        # Through text, a float32 0.1 stays 0.1.
        frame = table.with_columns(pl.col(pl.Float32).cast(pl.String)).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}).") from None
    texts = frame.select(pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum())
    check_unpacked(path, sum(column.item() for column in texts))
    return frame


def as_text(value: Any) -> str:
    """Raises ValueError for what cannot be stored as text."""
    if isinstance(value, dict | list):
        try:
            value = json.dumps(value, ensure_ascii=False, default=str)
        except (RecursionError, TypeError):
            raise ValueError(TOO_DEEP) from None
    if value is None or value != value:  # pandas writes a missing value as NaN
        return ""
    if isinstance(value, float):
        return number_text(value) if abs(value) < MAX_MAGNITUDE else repr(value)
    text = str(value)
    if not text.isascii() and (half := HALF_CHARACTER.search(text)):
        raise ValueError(f"{half[0]!a} is half a character")
    return text
