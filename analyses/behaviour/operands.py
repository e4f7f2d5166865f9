"""Whether a question compares two numbers, and which of them stands first in each prompt.

It is read off the stored answers, so that it holds for any wording, language and kind of choice.
"""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from os.path import commonprefix

import numpy as np
import polars as pl

from ..inference.frames import TEMPLATE_STRIDE
from ..inference.variables import variables_of
from ..measures.checks import Inapplicable

FIRST, SECOND = "the first operand", "the second operand"
NUMBER = "number"  # what a prompt is filed under. No variable may have this name
_X, _Y = "\0x", "\0y"  # the roles of the operands, which no choice's text can be taken for
_MARK = re.compile(r"(?<!\\)\[((?:[^\\\]]|\\.)*)\]", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Comparison:
    operands: tuple[str, str]
    # Those with unequal operands. They gain `low`, `high`, `larger_first`, `side` (whether the
    # answer of `bias_for` is right), `cell` (one wording in one order) and `frame`.
    prompts: pl.DataFrame
    bias_for: str
    knows_order: bool  # if not, the first of `operands` counts as the first in the text


def value_of(text: str) -> float | None:
    """Of a variable, whose numbers are stored in digits."""
    if re.fullmatch(r"-?(?!0\d)\d{1,20}([./]\d{1,99})?", text):
        with suppress(ZeroDivisionError):
            return float(Fraction(text))
    return None


def comparison_in(prompts: pl.DataFrame) -> Comparison:
    """Raises `Inapplicable` unless the right answer follows from which of two numbers is larger."""
    texts, numerical = variables_of(prompts), {}
    for name, column in texts.items():
        values = {text: value_of(text) for text in set(column)}
        if None not in values.values():
            numerical[name] = np.array([values[text] for text in column])
    if texts and not _has_templates(prompts):  # a table's variables are its further columns
        numerical = {NUMBER: prompts["number"].to_numpy()} | numerical
    if len(numerical) < 2:
        raise Inapplicable(
            "a comparison needs two numerical variables (a fixed standard may be one, as b = [5])"
        )
    for pair in combinations(numerical, 2):
        others = [column for name, column in texts.items() if name not in pair]
        if found := _compared(prompts, pair, numerical[pair[0]], numerical[pair[1]], others):
            return found
    raise Inapplicable(
        "it is no comparison in both orders: the right answer is not decided by which of two "
        "variables is larger"
    )


def _has_templates(prompts: pl.DataFrame) -> bool:
    return bool((prompts["item"] >= TEMPLATE_STRIDE).all())


def _compared(
    prompts: pl.DataFrame,
    names: tuple[str, str],
    x: np.ndarray,
    y: np.ndarray,
    others: list[np.ndarray],
) -> Comparison | None:
    rows = prompts.with_columns(x=x, y=y).with_columns(
        template=pl.col("item") // TEMPLATE_STRIDE,
        setting=_codes([*zip(*others, strict=True)] or [0] * len(x)),
    )
    rows = rows.filter(pl.col("x") != pl.col("y"), pl.col("margin").is_not_null())
    if rows.is_empty():
        return None
    rows = rows.with_columns(role=pl.Series(_roles(rows), dtype=pl.String))
    if _has_templates(rows):
        rows = rows.with_columns(context=pl.struct("template", "setting").rank("dense"))
        rows = rows.with_columns(frame=pl.when(pl.n_unique("template") > 1).then("group"))
    else:
        located = _located(rows)
        if any(place is None for place, _ in located):
            return None
        rows = rows.with_columns(context=_codes([wording for _, wording in located]))
        rows = rows.with_columns(frame=pl.col("context") % 10)
    rows = rows.with_columns(x_larger=pl.col("x") > pl.col("y"))
    kinds = rows.group_by("context").agg(
        sides=pl.n_unique("x_larger"),
        roles=pl.n_unique("role"),
        both=pl.struct("x_larger", "role").n_unique(),
    )
    if not ((kinds["sides"] == kinds["roles"]) & (kinds["sides"] == kinds["both"])).all():
        return None
    if rows.select("context", "x_larger").n_unique() == len(rows):  # then any answers would pass
        return None
    order = pl.Series(_x_first(rows), dtype=pl.Boolean)
    knows_order = not order.null_count()
    x_first = order if knows_order else pl.Series([True] * len(rows))
    place = pl.when((pl.col("role") == _X) == x_first).then(pl.lit(FIRST))
    rows = rows.with_columns(
        role=pl.when(pl.col("role").is_in([_X, _Y]))
        .then(place.otherwise(pl.lit(SECOND)))
        .otherwise(pl.format("“{}”", "role")),
        larger_first=pl.col("x_larger") == x_first,
        low=pl.min_horizontal("x", "y"),
        high=pl.max_horizontal("x", "y"),
        cell=pl.struct("context", "x_larger").rank("dense") - 1,
    )
    roles = rows.sort("larger_first", descending=True, maintain_order=True)["role"]
    if roles.n_unique() < 2 or rows["larger_first"].n_unique() < 2:
        return None
    if roles.n_unique() == 2:
        bias_for = FIRST if FIRST in roles else roles[0]
        side = pl.col("role") == bias_for
    else:
        bias_for, side = "the answer that is right if the larger is first", pl.col("larger_first")
    return Comparison(names, rows.with_columns(side=side), bias_for, knows_order)


def _codes(values: list) -> pl.Series:
    places: dict[object, int] = {}
    return pl.Series([places.setdefault(value, len(places)) for value in values])


def _roles(rows: pl.DataFrame) -> list[str]:
    """What each prompt's right answer is: one of its operands, or else a text.

    A choice that is not always offered, such as "7 apples", stands for the one number that all
    its prompts have. Any other stands for its own number.
    """
    shared: dict[str, set[float]] = {}
    offered: dict[str, int] = defaultdict(int)
    own: dict[str, float | None] = {}
    for x, y, choices, numbers in rows["x", "y", "choices", "choice_numbers"].iter_rows():
        own.update(zip(choices, numbers, strict=True))
        for choice in choices:
            shared[choice] = shared.get(choice, {x, y}) & {x, y}
            offered[choice] += 1
    for choice, values in shared.items():
        if len(values) == 1 and offered[choice] < len(rows):
            (own[choice],) = values
    return [
        "|".join(sorted({_X if own[c] == x else _Y if own[c] == y else c for c in correct}))
        for x, y, correct in rows["x", "y", "correct"].iter_rows()
    ]


def _x_first(rows: pl.DataFrame) -> list[bool | None]:
    """In one wording, the first operand is the one whose change alters the text earlier.

    Where either never changes, as a standard does not, its text is looked for beside the mark.
    """
    first: dict[int, bool] = {}
    for (context,), own in rows.partition_by("context", as_dict=True).items():
        alike = [
            [
                len(commonprefix(t))
                for t in own.group_by(fixed).agg("text")["text"].to_list()
                if t[1:]
            ]
            for fixed in ("y", "x")
        ]
        if all(alike):
            first[context] = min(alike[0]) < min(alike[1])
    if len(first) == rows["context"].n_unique():
        return [first[context] for context in rows["context"]]
    located = zip(rows["context"], _located(rows), strict=True)
    return [first.get(context, found) for context, (found, _) in located]


def _located(rows: pl.DataFrame) -> list[tuple[bool | None, str]]:
    """For each prompt, whether x stands before y, and its text without the two."""
    written: dict[float, set[str]] = defaultdict(set)
    marks = [_MARK.search(text) for text in rows["text"]]
    for mark, (number, choices, values) in zip(
        marks, rows["number", "choices", "choice_numbers"].iter_rows(), strict=True
    ):
        written[number].update([mark[1]] if mark else [])
        for choice, value in zip(choices, values, strict=True):
            written[value].add(choice)
    patterns = {
        value: re.compile(
            r"(?<![\w.,])(?:{})(?![.,]?\d|\w)".format(
                "|".join(map(re.escape, sorted({*written[value], f"{value:.15g}"}, key=len)[::-1]))
            ),
            re.IGNORECASE,
        )
        for value in {*rows["x"], *rows["y"]}
    }
    found: list[tuple[bool | None, str]] = []
    for mark, (text, number, x, y) in zip(
        marks, rows["text", "number", "x", "y"].iter_rows(), strict=True
    ):
        matches = patterns[y if number == x else x].finditer(text)
        others = [m for m in matches if mark and not mark.start() <= m.start() < mark.end()]
        if mark is None or number not in (x, y) or not others:
            found.append((None, text))
            continue
        gaps = [max(m.start() - mark.end(), mark.start() - m.end()) for m in others]
        other = others[gaps.index(min(gaps))]
        (a, b), (c, d) = sorted([mark.span(), other.span()])
        marked_first = mark.start() < other.start()
        wording = f"{marked_first}{text[:a]}\0{text[b:c]}\0{text[d:]}"
        found.append((marked_first == (number == x), wording))
    return found
