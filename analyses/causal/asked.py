"""One model's answers and edits, a question at a time, and means of them with intervals."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from ...sql import query
from ..edits.declaration import UNLIKE_DONORS
from ..inference.cautions import KINDS
from ..inference.frames import wordings
from ..inference.jackknife import Estimate
from ..inference.rows import Row
from ..measures.checks import Undefined

_MOST_GROUPS = 10
_PROMPT = ["question", "format", "item", "number"]


@dataclass(frozen=True, eq=False)
class Question:
    """In one format. A row's `group` is the frames that the jackknife leaves out together."""

    name: str
    format: str
    prompts: pl.DataFrame  # from sql/causal/prompts.sql
    edits: pl.DataFrame  # rows of `interventions`, each with what it changed
    task_frames: dict[str, float]  # of each magnitude task in this format, for one number

    @cached_property
    def n_groups(self) -> int:
        return self.prompts["group"].n_unique()

    def row(self, **keys: object) -> Row:
        """With the cautions that hold for all of the question's rows."""
        row = Row(question=self.name, format=self.format, **keys)
        if (self.prompts["position"] == 0).any():
            row.note(KINDS["first_token"].note)
        if self.n_groups < min(_MOST_GROUPS, self.prompts["wording"].n_unique()):
            row.note("frames that give identical answers count once in the intervals")
        if unlike := self.prompts["differs"].sum():
            late = " (only after the blank, which matters in a masked model alone)"
            late *= not self.prompts["differs_before_blank"].any()
            pairs = self.prompts["donor"].count()
            row.note(f"in {unlike:,} of {pairs:,} pairs {UNLIKE_DONORS}{late}")
        return row

    def mean(self, rows: pl.DataFrame, column: str, over: str | None = None) -> Estimate:
        """The mean of a column or, with `over`, the ratio of two columns' means."""
        rows = rows.drop_nulls(column)
        groups = rows["group"].to_numpy()
        top, bottom = (
            np.bincount(groups, None if name is None else rows[name].to_numpy(), self.n_groups)
            for name in (column, over)
        )
        if abs(bottom.sum()) <= 1e-4 * len(rows):
            raise Undefined(
                "the unedited answers do not depend on the number" if len(rows) else "no pairs"
            )
        value = float(top.sum() / bottom.sum())
        if len(np.unique(groups)) < 2 or not (bottom.sum() - bottom).all():
            return Estimate(value)
        return Estimate(value, {"frames": (top.sum() - top) / (bottom.sum() - bottom)})


def put_mean(row: Row, column: str, estimate: Estimate, bounds: tuple[float, float]) -> None:
    row.put_estimate(column, estimate, bounds)
    if estimate.replicates is None:
        row.note("no interval: only one frame")


@dataclass(frozen=True)
class ModelAnswers:
    questions: list[Question]
    magnitude_tasks: list[str]


def load_unedited(con: DuckDBPyConnection, model: str) -> list[Question]:
    """Enough to tell whether the model can do them."""
    parts = _load_prompts(con, model).partition_by(_PROMPT[:2], as_dict=True)
    return [
        Question(name, format, rows, pl.DataFrame(), {}) for (name, format), rows in parts.items()
    ]


def _load_prompts(con: DuckDBPyConnection, model: str) -> pl.DataFrame:
    return _grouped(con.sql(query("causal/prompts"), params={"model": model}).pl())


def load_asked(con: DuckDBPyConnection, model: str, magnitude_tasks: list[str]) -> ModelAnswers:
    prompts = _load_prompts(con, model)
    stored = con.sql("FROM interventions WHERE model = ? ORDER BY ALL", params=[model]).pl()
    top, swapped = pl.col("top_choice"), pl.col("donor").is_not_null()
    is_own, is_donors = (pl.col(side).list.contains(top) for side in ("correct", "donors_correct"))
    unedited = prompts.drop("top_choice", "accuracy").rename({"expected": "before"})
    unedited = unedited.drop("text", "variables", "^choice.*$")  # these are large
    edits = stored.join(unedited, _PROMPT, maintain_order="left", suffix="_asked")
    # An edit can be set only against the runs of its own pair.
    edits = edits.filter(~swapped | (pl.col("donor") == pl.col("donor_asked")))
    # Edits that have more choices than the answers bring their own unedited runs.
    edits = edits.with_columns(
        base_margin=pl.coalesce("base_margin", "base_margin_asked"),
        separation=pl.coalesce(pl.col("donor_margin") - pl.col("base_margin"), "separation"),
        before=pl.coalesce("base_expected", "before"),
        donors_top=pl.coalesce("donor_top_choice", "donors_top"),
    ).with_columns(
        moved=pl.col("margin") - pl.col("base_margin"),
        flipped=pl.when(swapped).then(is_donors & ~is_own).cast(pl.Float64),
        accuracy=is_own.cast(pl.Float64),
        shift=pl.col("expected") - pl.col("before"),
    )
    frames: dict[str, dict[str, float]] = defaultdict(dict)
    counting = "SELECT task, format, count(*) / count(DISTINCT number) FROM stimuli GROUP BY ALL"
    for task, format, count in con.sql(counting).fetchall():
        if task in magnitude_tasks:
            frames[format][task] = count
    questions = [
        Question(name, format, rows, edits.filter(question=name, format=format), frames[format])
        for (name, format), rows in prompts.partition_by(_PROMPT[:2], as_dict=True).items()
    ]
    return ModelAnswers(questions, magnitude_tasks)


def _grouped(prompts: pl.DataFrame) -> pl.DataFrame:
    """Frames that differ only after the blank are one frame to a causal model."""
    parts = []
    for rows in prompts.partition_by(_PROMPT[:2]):
        rows = rows.with_columns(wording=pl.Series(wordings(rows["item"].to_numpy())))
        distinct: dict[bytes, list[np.ndarray]] = {}
        groups: dict[int, int] = {}
        places: dict[int, int] = {}
        for frame in rows.partition_by("wording"):
            scores = frame["mean_score"].to_numpy()
            seen = distinct.setdefault(frame["number"].to_numpy().tobytes(), [])
            same = next((other for other in seen if np.abs(other - scores).max() < 1e-4), None)
            if same is None:
                seen.append(same := scores)
            groups[frame["wording"][0]] = places.setdefault(id(same), len(places)) % _MOST_GROUPS
        parts.append(rows.with_columns(group=pl.col("wording").replace_strict(groups)))
    return pl.concat(parts)
