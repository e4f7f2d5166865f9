"""The corpus files of the paper's authors."""

import json
import re
from pathlib import Path

from ..limits import MAX_FRAMES_PER_NUMBER
from ..messages import InputError, collecting_notices, notice
from ..tabular.encoding import read_text
from ..tabular.numbers import parse_number
from ..tabular.records import HALF_CHARACTER, JSON
from ..tabular.sizes import check_size
from ..tabular.table import Table, shortened
from .marks import mark
from .sampling import PSEUDO, REAL, frame_item

_AUTHORS_TASKS = {"real_insert": PSEUDO, "real_sample": REAL}


def authors_corpus(path: Path, encoding: str | None) -> Table | None:
    """A file of the shape {number: [[texts], [word indices]]} as a table; None for any other."""
    if path.suffix.lower() != ".json":
        return None
    check_size(path)
    with path.open("rb") as file:
        if re.match(rb"[^{]*\[", file.read(1000)):  # an array, which need not be decoded twice
            return None
    with collecting_notices() as notices:  # `read_table` gives those of any other file
        text = read_text(path, encoding).strip()
    try:
        content = JSON.decode(text) if text.startswith("{") else None
    except (json.JSONDecodeError, RecursionError):
        return None
    if not isinstance(content, dict) or not all(isinstance(v, list) for v in content.values()):
        return None
    for text in notices:
        notice(text)
    known = re.search("|".join(_AUTHORS_TASKS), path.stem.lower())
    shared = {"task": _AUTHORS_TASKS[known[0]] if known else path.stem, "category": "corpus"}
    rows = []
    for key, entry in content.items():
        number = parse_number(key)
        paired = len(entry) == 2 and all(isinstance(column, list) for column in entry)
        if (
            number is None
            or not paired
            or not all(
                isinstance(text, str) and not HALF_CHARACTER.search(text) for text in entry[0]
            )
            or not len(entry[0]) == len(entry[1]) <= MAX_FRAMES_PER_NUMBER
        ):
            raise InputError(
                f"{path}, entry '{shortened(key)}': expected a number, then "
                f"[[texts], [word indices]] of equal length and at most {MAX_FRAMES_PER_NUMBER:,}."
            )
        for index, (text, word_index) in enumerate(zip(*entry, strict=True)):
            row = {
                "number": key,
                "item": str(frame_item(float(number), index)),
                "text": mark(text, 0, 0).removeprefix("[]"),  # its brackets are literal
                "word_index": str(word_index),
                "source": path.name,
            }
            rows.append((f"number {key}, sentence {index + 1}", {**shared, **row}))
    return Table(rows) if rows else None
