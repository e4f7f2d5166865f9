"""Networks that read a known code, through `intervene` and `analyze`."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from numgeom.analyses import chart_data
from numgeom.analyses.causal.code_use import CODE_USE
from numgeom.analyses.causal.words import accounts
from numgeom.analyses.charts.figure import Subject
from numgeom.analyses.edits.registry import EDITS, with_companions
from numgeom.analyses.inference.outline import read_models, read_outline
from numgeom.analyses.report.outputs import figure_output
from numgeom.analyses.settings import Settings
from numgeom.pipeline import InputError, Study, Warehouse, intervene
from numgeom.pipeline.store.verification import verify
from numgeom.pipeline.study.settings import InterventionSettings
from tests.analyses.metrics.running import only, with_tables
from tests.planted_networks import NETWORKS, save
from tests.support import few_figures  # noqa: F401

DATA = Path(__file__).parents[2] / "data"
YES, NO, OPEN = "supported", "not supported", "undetermined"
PREDICTED = ["line_carries_it", "generalises"]
# The two verdicts, and the code that is named.
RIGHT = {
    "scrambled": (NO, NO, None),
    "log-line": (YES, YES, "log"),
    "table": (NO, NO, None),
    "one-hot": (NO, NO, None),
    "curve": (NO, YES, "neighbours"),
    "helix": (NO, YES, "helix"),
    "short-helix": (NO, NO, None),
}
ORDER = "FROM interventions ORDER BY edit, item, number, dose"


def analysed(warehouse):
    con, tables = with_tables(warehouse, Settings())
    return con, {row["claim"]: row for row in tables["causal_claims"].to_dicts()}


def assert_right(name, claims, said):
    *verdicts, code = RIGHT[name]
    assert [claims[claim]["verdict"] for claim in PREDICTED] == verdicts
    assert claims["number_is_read"]["verdict"] == YES and "table" not in said
    best = claims["generalises"]
    if code:
        assert best["code"] == code and f"A code ({code}) holds for held-out numbers" in said
        assert [best["effect_size"], best["without_one_low"]] == pytest.approx([1, 1])
    else:
        assert "no code that could be tried (linear, log, neighbours)" in said
        assert "these numbers do not allow: local, helix, digits" in best["note"]


@pytest.mark.slow
@pytest.mark.parametrize("name", RIGHT)
def test_each_network_gets_its_verdicts_from_the_commands(name, numgeom, tmp_path):
    study = save(tmp_path / "net", *NETWORKS[name])
    assert numgeom("intervene", study).code == 0
    said = numgeom("analyze", study)
    assert said.code == 0
    rows = Warehouse("warehouse/net").sql("FROM causal_claims").to_dicts()
    claims = {row["claim"]: row for row in rows}
    assert_right(name, claims, accounts(Warehouse("warehouse/net").connect())[0].text)
    code = RIGHT[name][-1]
    assert (f"({code})" if code else " no\n") in said.out.split("generalises\n")[1].split("no:")[0]


@pytest.mark.slow
def test_gpt2_gives_the_reference_flips_through_the_views(numgeom):
    for command in ("intervene", "analyze"):
        assert numgeom(command, DATA / "predicted.toml").code == 0
    expected = pl.read_csv(DATA / "predicted-expected.csv").to_dicts()
    assert len(expected) == 4
    for row in expected:
        table, column, value = (row.pop(key) for key in ("table", "column", "value"))
        found = only(Warehouse("warehouse/predicted").sql(f"FROM {table}"), **row)
        assert found[column] == pytest.approx(value, abs=1e-6)


@pytest.fixture(scope="module")
def log_line(tmp_path_factory):
    return save(tmp_path_factory.mktemp("log") / "net", *NETWORKS["log-line"])


@pytest.fixture
def as_in_0_2_0(monkeypatch):
    """Runs `intervene` with the edits that release 0.2.0 had."""
    old = ["whole", "own", "complement", "heldout", "magnitude", "input", "random", "task"]
    old += ["erase", "erase_random", "steer", "steer_random"]

    def run(study, **options):
        with monkeypatch.context() as patch:
            patch.setattr(InterventionSettings, "needed_edits", old)
            return intervene(study, **options)

    return run


@pytest.mark.slow
def test_missing_edits_are_named_and_then_added_alone(log_line, as_in_0_2_0, tmp_path):
    warehouse = as_in_0_2_0(log_line, warehouse=tmp_path)
    before, (con, claims) = warehouse.sql(ORDER), analysed(warehouse)
    for claim in PREDICTED:
        assert (claims[claim]["verdict"], claims[claim]["reason"]) == (OPEN, "lacks_edits")
        assert "`numgeom intervene` adds it" in claims[claim]["note"]
    (account,) = accounts(con)
    assert "line_carries_it, generalises needs edits" in account.text
    assert "run `numgeom intervene`" in account.text and "carries it at" not in account.text
    assert [cell[:2] for cell in account.claims["generalises"].cells] == [
        ("cannot tell", "(run numgeom intervene)")
    ]

    warehouse = intervene(log_line, warehouse=tmp_path)
    assert (
        warehouse.sql(ORDER).filter(pl.col("edit").is_in(before["edit"].implode())).equals(before)
    )
    assert verify(tmp_path) == []
    con, claims = analysed(warehouse)
    assert_right("log-line", claims, accounts(con)[0].text)
    drives = dict(chart_data(con, "code_use")["code", "value"].rows())
    assert drives["log"] == pytest.approx(1) and drives["linear"] < 0.8
    effects = con.table("causal_effects").pl().drop_nulls("recovery")
    assert set(effects["wrong_donor"]) == {only(effects, edit="wrong_donor")["recovery"]}


def test_directions_keep_a_name_that_a_later_edit_took(log_line, as_in_0_2_0, tmp_path, capsys):
    directions = {"centroid": np.eye(24)[:1]}
    mine = f"FROM ({ORDER}) WHERE edit = 'centroid'"
    before = as_in_0_2_0(log_line, directions=directions, warehouse=tmp_path).sql(mine)
    warehouse = intervene(log_line, warehouse=tmp_path)
    assert "your own directions have their names: centroid" in capsys.readouterr().err
    assert before.height == 72 and warehouse.sql(mine).equals(before)
    row = analysed(warehouse)[1]["generalises"]
    assert row["verdict"] == OPEN and "give them another" in row["note"]
    with pytest.raises(InputError, match="built-in edits with these names: as_log"):
        intervene(log_line, directions={"as_log": np.ones(24)}, warehouse=tmp_path)


def test_a_study_that_names_an_edit_gets_what_its_claim_needs(log_line, tmp_path):
    study = Study(log_line, interventions={"layers": [1], "edits": ["magnitude"]})
    claims = analysed(intervene(study, warehouse=tmp_path))[1]
    assert [claims[claim]["verdict"] for claim in PREDICTED] == [YES, OPEN]
    codes = {name for name, edit in EDITS.items() if edit.code}
    assert codes | {"centroid", "as_shuffled"} <= set(with_companions(["heldout"]))
    assert {"context_free", "wrong_donor"} <= set(with_companions(["task"]))


def test_code_use_is_saved_at_an_edited_layer(log_line, tmp_path):
    con, tables = with_tables(intervene(log_line, warehouse=tmp_path), Settings())
    (model,) = read_models(con, also_asked=True)
    assert model.layer != 1
    subject = Subject(read_outline(con), model, [model.layer], tables)
    (saved,) = figure_output(CODE_USE, subject)["saved"].values()
    assert saved["title"]["subtitle"][0] == "net · layer 1 · format digit"
