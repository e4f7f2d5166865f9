"""Traces of GPT-2 and BERT against reference values and nnsight."""

import polars as pl
import pytest

from benchmarks.tracing import loaded_trace, with_nnsight
from numgeom.pipeline import Study, analyze, trace
from tests.support import few_figures  # noqa: F401
from tests.surface import DATA

pytestmark = pytest.mark.slow
GPT2, BERT = "openai-community/gpt2", "google-bert/bert-base-uncased"


def test_the_reference_is_reproduced_through_the_views(tmp_path):
    for source, layers in ((GPT2, [7, 9, 10]), (BERT, [10])):
        study = Study(DATA / "trace.toml", models=[source], trace={"layers": layers})
        warehouse = trace(study, warehouse=tmp_path)
    analyze(warehouse=warehouse, only=["site_effects"])
    expected = pl.read_csv(DATA / "trace-expected.csv", schema_overrides={"unit": pl.Int32})
    keys = ["model", "format", "question", "component", "layer", "unit", "position"]
    both = expected.join(warehouse.sql("FROM site_effects"), keys, nulls_equal=True)
    assert both.height == expected.height == 84
    assert both["recovery"].to_list() == pytest.approx(both["value"].to_list(), abs=2e-3)


@pytest.mark.parametrize("source", [GPT2, BERT])
def test_head_swaps_equal_those_of_nnsight(source):
    ours, job = loaded_trace(source, layers=[0, 9], pairs=2)
    rows = ours()
    assert rows.height == 48
    with_nnsight(source, job, rows)()
    with pytest.raises(AssertionError):
        with_nnsight(source, job, rows.with_columns(pl.col("margin") + 2e-3))()
