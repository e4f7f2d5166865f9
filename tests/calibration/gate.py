"""How often each planted responder is said to be able to do its question."""

import zlib
from collections import Counter
from functools import cache

import duckdb
import numpy as np
import polars as pl
from joblib import Parallel, delayed

from numgeom.analyses.causal.asked import load_unedited
from numgeom.analyses.causal.behaviour import behaviour_of
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.settings import Settings
from tests.calibration.gate_worlds import CANNOT, EXACTLY, RESPONDERS, ROUGHLY, prompts_of
from tests.calibration.rates import LEAST_POWER, MOST_FALSE, exceeds


@cache
def _unanswered(design):
    """The view `answers`, but for the scores."""
    stated = prompts_of(design).stated
    rows = pl.DataFrame(
        {"format": p.format, "number": p.number, "item": p.item, "text": p.marked}
        | {"names": list(dict(p.variables)), "texts": list(dict(p.variables).values())}
        | {"choice": [c.text for c in p.choices], "choice_number": [c.number for c in p.choices]}
        | {"is_correct": [place in p.correct for place in range(len(p.choices))]}
        for p in stated
    )
    rows = rows.cast(dict.fromkeys(["names", "texts"], pl.List(pl.String)))
    return rows.explode("choice", "choice_number", "is_correct")


def behaviours(design, respond, seeds, name=""):
    """The rows of `behaviour`. Each seed is a question of its own, so one query serves all."""
    parts, prompts = [], prompts_of(design)
    owners = [row for row, p in enumerate(prompts.stated) for _ in p.choices]
    own = owners, np.searchsorted(prompts.choices, _unanswered(design)["choice_number"])
    for seed in seeds:
        rng = np.random.default_rng([zlib.crc32(f"{design} {name}".encode()), seed])
        shares = respond(rng, prompts)
        # Frames differ a little, as real ones do: those with equal scores would count once.
        scores = np.log(shares) + 0.02 * rng.normal(size=shares.shape)
        rows = _unanswered(design).with_columns(log_probability=pl.Series(scores[own]))
        parts.append(rows.with_columns(question=pl.lit(str(seed))))
    con = duckdb.connect(config={"threads": 1})
    con.register("planted", pl.concat(parts))
    con.sql("""CREATE VIEW answers AS SELECT *, 'm' AS model, NULL::DOUBLE AS donor, 1 AS position,
               NULL::TEXT AS number_name, if(len(names), map(names, texts), NULL) AS variables
               FROM planted""")
    return [
        behaviour_of(asked, Resampling(Settings(seed=int(asked.name), draws=199), True)).values
        for asked in load_unedited(con, "m")
    ]


def verdicts(name, design, seeds):
    """The count of each verdict, with None where the data cannot tell."""
    said = {True: EXACTLY, False: CANNOT, None: None}
    rows = behaviours(design, RESPONDERS[name].respond, seeds, name)
    return Counter(ROUGHLY if row["graded"] else said[row["can_do"]] for row in rows)


def passed(name, found):
    """For an impostor any pass counts, and for the others only the right one."""
    truth = RESPONDERS[name].truth
    return found[EXACTLY] + found[ROUGHLY] if truth == CANNOT else found[truth]


def is_faulty(name, found, level):
    hits, total = passed(name, found), found.total()
    if RESPONDERS[name].truth == CANNOT:
        return exceeds(hits, total, MOST_FALSE, level)
    return exceeds(total - hits, total, 1 - LEAST_POWER, level)


def print_table(seeds):
    """Gives the faults."""
    faults, level = [], 0.05 / sum(len(responder.designs) for responder in RESPONDERS.values())
    print("\n| Responder | Truth | Designs | Passes | In the worst design |\n" + "|---" * 5 + "|")
    for name, responder in RESPONDERS.items():
        counts = Parallel(-1)(delayed(verdicts)(name, d, range(seeds)) for d in responder.designs)
        cells = dict(zip(responder.designs, counts, strict=True))
        rates = [passed(name, found) / seeds for found in cells.values()]
        worst = max(rates) if responder.truth == CANNOT else min(rates)
        print(f"| {name} | {responder.truth} | {len(rates)} | {np.mean(rates):.1%} | {worst:.0%} |")
        faults += [
            f"{name}, in {design}: {dict(found)}"
            for design, found in cells.items()
            if is_faulty(name, found, level)
        ]
    return faults
