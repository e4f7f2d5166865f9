"""The check of a design: what in the sentences, or in how a model reads them, can mislead."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..measures.confounds import MOST_CONFOUND, with_magnitude
from .frames import ALL_ALIKE, TASK, mispaired_frames, repeated_frames
from .layer import cycle_of
from .variables import MIXED, is_mixed

_OUTLYING_SHARE = 0.75  # of a vector's sum of squares, in its two largest dimensions


@dataclass(frozen=True)
class Kind:
    note: str  # goes with the values
    remedy: str
    tables: tuple[str, ...] | None = None  # that it affects; None for all
    concerns: Callable[[Mapping[str, Any]], bool] = lambda row: True  # among their rows


KINDS = {
    "first_token": Kind(
        "the mark is the first token, where causal models have outlying states",
        "Put a word before it, or set start_token = true",
    ),
    "identical_frames": Kind(
        "frames that give identical vectors count once",
        "A causal model sees only the words before the mark, so vary those",
        concerns=lambda row: "variable" not in row,  # there, they show that it has no effect
    ),
    "identical_tasks": Kind(
        "tasks that give identical vectors count once in the claims",
        "A causal model sees only the words before the mark, so vary those",
    ),
    "identical_formats": Kind(
        "formats with identical tokens are not compared",
        "Drop one of them, or use a model that tells them apart",
        ("claims",),  # the other tables that compare formats give it as their reason
        lambda row: row["claim"] == "shared_formats",
    ),
    "token_counts": Kind(
        "the count of tokens goes with magnitude, and can pass for it",
        "Compare numbers of one length, or compare the model with a twin",
    ),
    "confounded_parity": Kind(
        "parity goes with magnitude among these numbers",
        "Use odd and even numbers throughout the range",
        ("probes", "rdm_fits"),
        lambda row: "parity" in (row.get("target"), row.get("predictor")),
    ),
    "confounded_labels": Kind(
        "the labels go with magnitude, so their axis may be that of magnitude",
        "Give both labels to numbers throughout the range",
        ("axes", "axes_plane"),
    ),
    "mixed_number": Kind(
        MIXED,
        "See what the number adds to them: unique_r2 in variable_effects",
        concerns=lambda row: not {"variable", "claim"} & row.keys(),  # claims leave the task out
    ),
    "mispaired_frames": Kind(
        "one frame seems to have several values of `item`, which misleads controls and intervals",
        "Give the table an `item` column that numbers its frames",
    ),
    "outlying_activations": Kind(
        "outlying values in a few dimensions dominate vectors that pool several tokens",
        'One token, such as a decimal point, may bring them in. Try pooling = "last"',
    ),
}


class Caution(NamedTuple):
    format: str
    task: str
    kind: str
    detail: str

    def affects(self, tables: Iterable[str]) -> bool:
        wanted = KINDS[self.kind].tables
        return wanted is None or not set(wanted).isdisjoint(tables)


def check_design(
    rows: pl.DataFrame, vectors: np.ndarray | None = None, contextual: bool = True
) -> list[Caution]:
    """`rows` are stimuli. Each of `position`, `n_tokens` and `seen_as` allows further checks."""
    found = [
        Caution(*task, "mispaired_frames", example)
        for task, example in (mispaired_frames(rows) if "text" in rows else {}).items()
    ]
    if "seen_as" in rows:
        rows = rows.with_columns(repeated=repeated_frames(rows, contextual))
        found += _identical(rows, contextual)
    if vectors is not None and "n_tokens" in rows:
        rows = rows.with_columns(outlying=_outlying(rows, vectors))
    for (format, task), own in rows.partition_by(TASK, as_dict=True).items():
        found += [Caution(format, task, *finding) for finding in _of_task(own)]
    return sorted(found)


def _outlying(rows: pl.DataFrame, vectors: np.ndarray) -> np.ndarray:
    pooled = (rows["n_tokens"].fill_null(1) > 1).to_numpy() & (vectors.shape[1] >= 64)
    flags = np.zeros(len(rows), bool)
    if pooled.any():
        largest = np.partition(vectors[pooled].astype(np.float32) ** 2, -2, axis=1)[:, -2:]
        flags[pooled] = largest.sum(axis=1) > _OUTLYING_SHARE
    return flags


def _of_task(rows: pl.DataFrame) -> Iterator[tuple[str, str]]:
    flags = {
        "first_token": ("position", pl.col("position") == 0),
        "identical_frames": ("repeated", pl.col("repeated")),
        "outlying_activations": ("outlying", pl.col("outlying")),
    }
    for kind, (column, flag) in flags.items():
        if column in rows and (count := rows.select(flag.sum()).item()):
            yield kind, f"{count:,} of {len(rows):,} sentences"
    numbers = rows["number"].to_numpy()
    if is_mixed(rows):
        yield "mixed_number", "no one variable gives the number"
    whole = np.unique(numbers[numbers % 1 == 0])
    classes = {} if cycle_of(rows) else {"confounded_parity": (whole, whole % 2)}
    if "n_tokens" in rows and not rows["n_tokens"].has_nulls():
        classes["token_counts"] = numbers, rows["n_tokens"].to_numpy()
    if "label" in rows and (labelled := rows.drop_nulls("label"))["label"].n_unique() == 2:
        first = labelled["label"] == labelled["label"][0]
        classes["confounded_labels"] = labelled["number"].to_numpy(), first.to_numpy()
    for kind, (sizes, values) in classes.items():
        if len(np.unique(sizes)) > 2 and (r := with_magnitude(sizes, values)) > MOST_CONFOUND:
            yield kind, f"a correlation of {r:.2f}"


def _identical(rows: pl.DataFrame, contextual: bool) -> Iterator[Caution]:
    """Tasks, or formats of a task, that share vectors."""
    rows = rows.filter(~pl.col("repeated")).select(*TASK, "category", "number", "seen_as")
    for kind, same, other in (("tasks", "format", "task"), ("formats", "task", "format")):
        among = rows
        if kind == "tasks":
            among = rows.filter(pl.col("category").ne_missing("corpus"))
            among = among if contextual else among.filter(ALL_ALIKE.over("format"))
        shared = (
            among.with_columns(others=pl.col(other).unique().implode().over(same, "seen_as"))
            .filter(pl.col("others").list.len() > 1)
            .group_by(TASK, maintain_order=True)
            .agg(pl.len(), pl.col("others").explode().unique().sort())
        )
        for row in shared.to_dicts():
            names = few([name for name in row["others"] if name != row[other]])
            detail = f"{row['len']:,} sentences have the vectors of {names}"
            yield Caution(row["format"], row["task"], f"identical_{kind}", detail)


def few(names: list[str], most: int = 3) -> str:
    rest = len(names) - most
    return ", ".join(names) if rest <= 1 else f"{', '.join(names[:most])} and {rest} more"


def in_words(cautions: Iterable[Caution]) -> list[str]:
    """A sentence or two for each kind, with where it was found and what to do."""
    by_kind: dict[str, list[Caution]] = defaultdict(list)
    for caution in cautions:
        by_kind[caution.kind].append(caution)
    texts = []
    for kind, found in sorted(by_kind.items(), key=lambda item: list(KINDS).index(item[0])):
        tasks, formats = (
            [*dict.fromkeys(getattr(c, key) for c in found)] for key in ("task", "format")
        )
        where, note = f"{few(tasks)} ({few(formats)})", KINDS[kind].note
        example = f"in {found[0].task}, " * (len(tasks) > 1) + found[0].detail
        texts.append(f"in {where}, {note} ({example}). {KINDS[kind].remedy}.")
    return texts


def for_models(found: Iterable[tuple[str, Iterable[Caution]]]) -> list[str]:
    """Each caution in words, once for all the models that have it."""
    models = defaultdict(list)
    for model, cautions in found:
        for text in in_words(cautions):
            models[text].append(model)
    return [f"Caution for {few(names)}: {text}" for text, names in models.items()]
