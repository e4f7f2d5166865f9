"""Reading values for pairs of numbers as people have them: by pair, by trial, or as a matrix."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from ..messages import InputError, collecting_notices, counted, notice, refuse_if_any, series
from ..stimuli.targets import readings
from ..tabular.matrices import Heading, read_matrix
from ..tabular.reading import NoHeaderError, read_table, table_files
from ..tabular.table import Cells, Table, is_missing

_REQUIRED = ("a", "b", "value")
_SUMMARIES = ("total", "sum", "mean", "average", "median", "all")  # in place of a participant
_PARTICIPANT = re.compile(r"(participant|subject|subj|sub|person|rater)(_?(id|nr|no|number))?|pid")


class Trial(NamedTuple):
    participant: str | None
    a: float
    b: float
    value: float


def read_trials(
    path: Path, names: Mapping[str, float], language: str, encoding: str | None
) -> list[Trial]:
    """Of a file, or of a folder with a file for each participant. `names` are in lower case."""

    @cache
    def named(cell: str) -> float | None:
        text = cell.strip().casefold()
        words = set() if re.search(r"\d", text) else set(readings(cell, language))
        return names.get(text, float(words.pop()) if len(words) == 1 else None)

    @cache
    def heading(cell: str) -> float | None:
        with suppress(ValueError):  # R's data frames call the column of 2 X2
            return float(Table([]).number({"": re.sub(r"^X(?=\d)", "", cell.strip())}, ""))
        return named(cell)

    trials: list[Trial] = []
    said: dict[str, None] = {}
    for file in table_files(path):
        with collecting_notices() as notices:  # a matrix is read twice
            try:
                table = read_table(file, _REQUIRED, encoding=encoding)
            except NoHeaderError as error:
                own = _of_matrix(file, heading, encoding, error)
            else:
                own = list(_listed(file, table, named))
        if path.is_dir():
            own = [trial._replace(participant=trial.participant or file.name) for trial in own]
        trials += own
        said |= dict.fromkeys(text.replace(f"{file.name}:", f"{path.name}:") for text in notices)
    for text in said:
        notice(text)
    if not trials:
        raise InputError(f"{path} gives no pair of different numbers a value.")
    return trials


def _listed(path: Path, table: Table, named: Heading) -> Iterator[Trial]:
    columns = [name for name in table.others if _PARTICIPANT.fullmatch(name)]
    who = "participant" if "participant" in columns else next(iter(columns), "")
    if unused := [name for name in table.others if name != who]:
        notice(
            f"{path.name}: these columns are not used, so rows count whatever they hold there: "
            f"{series(unused)}." + " Name the column of people `participant`." * (not who)
        )
    if not who or all(is_missing(row.get(who, "")) for _, row in table.rows):
        who = None

    def number(row: Cells, column: str) -> float:
        if (found := named(row.get(column, ""))) is None:
            found = float(table.number(row, column))
        return found

    several = who and len({row.get(who) for _, row in table.rows}) > 1
    faults, summaries, missing = [], [], 0
    for place, row in table.rows:
        if is_missing(row.get("value", "")):
            missing += 1
            continue
        if who and row.get(who, "").strip().casefold() in _SUMMARIES and several:
            summaries.append(place)
            continue
        try:
            a, b, value = number(row, "a"), number(row, "b"), float(table.real(row, "value"))
            if who and is_missing(row.get(who, "")):
                raise ValueError(f"has no {who}, while other rows have; fill in all or none")
        except ValueError as error:
            faults.append(f"{place}: {error}")
        else:
            if a != b:
                yield Trial(row[who].strip() if who else None, a, b, value)
    refuse_if_any(f"{path} cannot be used:", faults)
    if summaries:
        notice(f"{path.name}: these sum up other rows, and are left out: {series(summaries)}.")
    if missing:
        notice(f"{path.name}: {counted(missing, 'row')} with no value left out.")


def _of_matrix(
    path: Path, heading: Heading, encoding: str | None, error: NoHeaderError
) -> list[Trial]:
    if (table := read_matrix(path, heading, encoding)) is None:
        raise InputError(
            f"{error} A matrix needs the numbers in its first row and first column, and no number "
            "in the corner between them."
        ) from None
    cells = list(_listed(path, table, heading))
    # The headings need not ascend, so a triangle is told by their order.
    order = {n: i for i, n in enumerate(dict.fromkeys(heading(r["a"]) for _, r in table.rows))}
    upper = [order[c.a] < order.get(c.b, len(order)) for c in cells]
    halves = [list(compress(cells, (u == side for u in upper))) for side in (True, False)]
    for half, other in (halves, halves[::-1]):
        if not any(c.value for c in other) and any(c.value for c in half):
            return half  # a triangle that is filled up with zeros
    return cells
