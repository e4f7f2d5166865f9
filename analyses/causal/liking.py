"""Whether a fixed liking for some choices explains the answers, where each prompt has its own.

Asked for the smaller of 3 and 7, with those two choices, a model that reads nothing and prefers
small numbers is always right. But it gives 3 the same score beside 1, where 3 is wrong.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import scipy

from .guesses import setting_of_variables


class Liking(NamedTuple):
    hits: np.ndarray  # for each prompt, whether its best liked choice is right
    # How often a choice scores higher where it is right than where it is wrong. A fixed liking
    # gives a half. None if no choice is both.
    share: float | None
    p: float


def liking_of(prompts: pl.DataFrame) -> Liking:
    """A rank-sum test within each choice. Frames that differ only in their wording count once."""
    score, right = pl.col("score"), pl.col("is_right")
    rows = (
        prompts.with_row_index()
        .select("index", "number", "correct", setting=setting_of_variables())
        .with_columns(choice=prompts["choices"], score=prompts["choice_scores"])
        .explode("choice", "score")
        .with_columns(is_right=pl.col("correct").list.contains(pl.col("choice")))
    )
    liked = rows.with_columns(score.mean().over("choice")).group_by("index")
    hits = liked.agg(right.get(score.arg_max())).sort("index")["is_right"].to_numpy()
    cells = rows.group_by("choice", "number", "setting", "is_right").agg(score.mean().round(4))
    excess, count, rights = (
        cells.with_columns((score.rank() - (pl.len() + 1) / 2).over("choice"))
        .group_by("choice")
        .agg(score.filter(right).sum(), pl.len(), right.sum())
        .drop("choice")
        .to_numpy()
        .T
    )
    if not (pairs := rights * (count - rights)).any():
        return Liking(hits, None, 1.0)
    z = (excess.sum() - 0.5) / np.sqrt(pairs @ (count + 1) / 12)
    return Liking(hits, float(0.5 + excess.sum() / pairs.sum()), float(scipy.special.ndtr(-z)))
