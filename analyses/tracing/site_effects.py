"""The table `site_effects`: what a swap of each site does, and which sites stand out."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy

from ..causal.behaviour import BEHAVIOUR
from ..declaration import ANSWERS, Metric
from ..inference.columns import count, real, text, with_interval
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..measures.checks import Undefined
from ..measures.permutation import ALPHA
from .maps import HEADS, SITES
from .traced import TRACED, Traced

# A network has no noise, so with enough pairs nearly every head does something. A site must also
# move the answer this share of the way.
LEAST_RECOVERY = 0.05
_LEAST_NUMBERS = 4
_KEYS = ["component", "layer", "unit", "position"]


def _compute(_: Row, resampling: Resampling, traced: list[Traced]) -> Iterator[Row]:
    for own in traced:
        can_do = own.behaviour(resampling)["can_do"]
        # Each component and position is a family: all heads at the blank, for one.
        for family in own.sites.partition_by("component", "position"):
            sites = family.partition_by(_KEYS, as_dict=True)
            for keys, swaps in sites.items():
                row = own.question.row(**dict(zip(_KEYS, keys, strict=True)), n_pairs=len(swaps))
                own.put_effect(row, swaps)
                if "recovery" in row.values:
                    with row.attempt("stands_out"):
                        judge(row, swaps, len(sites), can_do)
                yield row


def judge(row: Row, swaps: pl.DataFrame, sites: int, can_do: bool | None) -> None:
    """Whether the site stands out among so many `sites`. The row has its recovery."""
    row.put(corrected_p=min(1.0, sites * _p_over_numbers(swaps, "moved", "separation")))
    if not can_do:
        why = (
            "the model cannot" if can_do is False else "the data cannot tell whether the model can"
        )
        raise Undefined(f"{why} do the question")
    found = row.values
    stands_out = found["recovery"] >= LEAST_RECOVERY and found["corrected_p"] <= ALPHA
    if stands_out and found.get("recovery_low", 1) <= 0:
        stands_out = False
        row.note("a site does not stand out where its effect differs too much between the frames")
    # A swap that only confuses the model moves the margin too, and favours no other answer.
    # Where the right answers are all those above the number, about half of the pairs can show it.
    gains = swaps.drop_nulls("gain").with_columns(pair=1.0)
    if (
        stands_out
        and 4 * len(gains) >= len(swaps)
        and _p_over_numbers(gains, "gain", "pair") > ALPHA
    ):
        stands_out = False
        row.note("a site may only do damage where the donor's answer gains on no other wrong one")
    row.put(stands_out=stands_out)


def _p_over_numbers(swaps: pl.DataFrame, top: str, bottom: str) -> float:
    """That a ratio of sums is above 0, from a jackknife that leaves out one number's pairs.

    A head may write something for each number that suits the answers by luck. That luck is the same
    in every frame, and in every pair with that number, so only the numbers can test it.
    """
    numbers, sides = np.unique(swaps["number", "donor"].to_numpy().T, return_inverse=True)
    if (n := len(numbers)) < _LEAST_NUMBERS:
        raise Undefined(f"it needs pairs of {_LEAST_NUMBERS} numbers or more")
    sums = []
    for values in (swaps[name].to_numpy() for name in (top, bottom)):
        sums.append(values.sum() - np.r_[0, np.bincount(sides.ravel(), np.tile(values, 2))])
    if sums[1].min() <= 1e-6 * abs(sums[1][0]):
        raise Undefined("the unedited answers follow too few of the numbers")
    value, *others = sums[0] / sums[1]
    if not (error := np.sqrt((n - 1) * np.var(others))):
        return float(value <= 0)
    return float(scipy.special.stdtr(n - 1, -value / error))


SITE_EFFECTS = Metric(
    "site_effects",
    ANSWERS,
    with_interval("recovery")
    | with_interval("flipped")
    | count("n_pairs")
    | real("corrected_p")
    | {"stands_out": pl.Boolean()},
    _compute,
    [SITES, HEADS],
    keys=text("question", "format", "component") | count("layer", "unit") | text("position"),
    version=f"2.{BEHAVIOUR.version}",
    settings=BEHAVIOUR.settings,
    sample=TRACED,
)
