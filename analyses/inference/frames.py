"""Which sentence frames repeat others, and which seem to have lost their pairing."""

import re

import numpy as np
import polars as pl

TASK = ["format", "task"]
# A template with variables gives many frames. Each item is (template + 1) * this + a code.
TEMPLATE_STRIDE = 10**12
# Whether each number has one vector, whatever its frame.
ALL_ALIKE = pl.col("seen_as").n_unique() == pl.col("number").n_unique()


def wordings(items: np.ndarray) -> np.ndarray:
    """What an interval leaves out as one: a template's frames, or each frame of a lone template.

    Frames of one template are no independent samples of wording, and would make it too narrow.
    """
    templates = np.where(items >= TEMPLATE_STRIDE, items // TEMPLATE_STRIDE - 1, items)
    return templates if len(np.unique(templates)) > 1 else items


def frames_as_seen(rows: pl.DataFrame, contextual: bool) -> pl.Series:
    """The items, with one for a whole template whose variables all come after the target.

    Its frames may each lack other numbers, as with `where`, and yet they are one to the model.
    """
    item = pl.col("item")
    if not (rows["item"] >= TEMPLATE_STRIDE).any():
        return rows["item"]
    rows = rows.with_columns(template=item // TEMPLATE_STRIDE)
    template = [*TASK, "template"]
    is_one = (item >= TEMPLATE_STRIDE) & ALL_ALIKE.over(template if contextual else TASK)
    return rows.select(pl.when(is_one).then(item.min().over(template)).otherwise(item)).to_series()


def repeated_frames(rows: pl.DataFrame, contextual: bool) -> pl.Series:
    """The rows of frames that give the model nothing that earlier frames of the task did not.

    Chance repeats belong to a sample from a corpus, and to layer 0. There, frames count as
    repeats only if the task has no two that differ.
    """
    is_new = pl.col("seen_as").is_first_distinct()
    exempt = pl.col("category").eq_missing("corpus") | (not contextual)
    flags = rows.with_columns(
        item=frames_as_seen(rows, contextual), new=is_new.over(TASK), alike=ALL_ALIKE.over(TASK)
    )
    repeats = ~pl.col("new").any().over(*TASK, "item") & (pl.col("alike") | ~exempt)
    merged = ~pl.struct(*TASK, "number", "item").is_first_distinct()
    return flags.select(repeats | merged).to_series()


def mispaired_frames(rows: pl.DataFrame) -> dict[tuple[str, str], str]:
    """By format and task, two sentences that differ only in their numbers, but also in item.

    That happens to a table with no `item` column once it is sorted anew or loses a row.
    """
    text, start, stop = pl.col("text"), pl.col("span_start"), pl.col("span_stop")
    rows = rows.filter(start.is_not_null(), pl.col("category").ne_missing("corpus"))
    rows = rows.filter(pl.col("item") < TEMPLATE_STRIDE)  # the others are paired by construction
    rows = rows.with_columns(
        before=text.str.slice(0, start),
        target=text.str.slice(start, stop - start),
        after=text.str.slice(stop),
    )
    words = {word for word in rows["target"].unique() if re.fullmatch(r"[^\W\d_]{2,}", word)}
    numbers = "|".join([r"\d+", *(rf"\b{word}\b" for word in sorted(words)[:1000])])
    frame = [*TASK, "before", "after"]
    mixed = (
        rows.with_columns(
            pl.col("before", "after").str.replace_all(numbers, "0"),
            marked=pl.format("{}[{}]{}", "before", "target", "after"),
        )
        # Two frames of one number that differ only in their other numbers cannot be told apart.
        .filter((pl.col("number").n_unique() == pl.len()).over(frame))
        .filter(pl.col("item").n_unique().over(frame) > 1)
    )
    found = {}
    for first in mixed.unique(TASK, keep="first", maintain_order=True).to_dicts():
        others = mixed.filter(pl.col("item") != first["item"], **{key: first[key] for key in frame})
        found[first["format"], first["task"]] = ", but ".join(
            f"{row['marked']!r} is item {row['item']} of {row['number']:.15g}"
            for row in (first, others.row(0, named=True))
        )
    return found
