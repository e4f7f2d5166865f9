"""Questions whose answers depend on further variables."""

import duckdb
import polars as pl
import pytest

from numgeom.analyses.causal.asked import load_unedited
from numgeom.analyses.causal.behaviour import behaviour_of
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.settings import Settings
from numgeom.pipeline import Study
from numgeom.pipeline.study.assembly import assemble_questions

TEMPLATES = [start + " [{{ n }}] + {{ spell(b, 'digit') }} is ___" for start in "abc"]


def behaviour(answer):
    """Of a model that gives `answer(n, b, template)` when asked for the weekday n + b."""
    question = {"templates": TEMPLATES, "variables": {"b": "1..7"}, "answer": "n + b"}
    study = Study(numbers="1..7", formats="weekday", questions={"q": question})
    rows = pl.DataFrame(
        {"model": "m", "question": "q", "format": "weekday", "number": p.number, "item": p.item}
        | {"choice": text, "choice_number": number, "is_correct": place in p.correct}
        | {"log_probability": -9 + 8.0 * (given % 7 == number % 7) - ord(p.text[0]) / 100}
        | {"donor": p.number % 7 + 1, "position": 1, "number_name": p.number_name}
        | {"text": p.marked, "b": dict(p.variables)["b"]}
        for p in assemble_questions(study._settings)
        for given in [answer(p.number, int(dict(p.variables)["b"]), p.text[0])]
        for place, (text, number) in enumerate(p.choices)
    )
    con = duckdb.connect()
    con.register("planted", rows)
    con.sql("CREATE VIEW answers AS SELECT *, MAP {'b': b} AS variables FROM planted")
    [asked] = load_unedited(con, "m")
    return behaviour_of(asked, Resampling(Settings(), True)).values


def test_the_shuffle_keeps_the_other_variables():
    # Pooled over b, every number gets every answer equally often, right or not.
    perfect, deaf = behaviour(lambda n, b, _: n + b), behaviour(lambda n, b, _: b)
    assert perfect["can_do"] and perfect["null_accuracy"] == pytest.approx(1 / 7, abs=0.02)
    assert not deaf["can_do"] and deaf["accuracy"] == pytest.approx(deaf["null_accuracy"])


def test_the_interval_knows_that_there_are_three_wordings():
    row = behaviour(lambda n, b, template: n + b + (template == "c"))
    assert row["accuracy"] == pytest.approx(2 / 3)
    assert (row["accuracy_low"], row["accuracy_high"]) == (0, 1)
