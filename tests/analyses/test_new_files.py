"""A claim, an edit's line and a figure of several models each take one new source file."""

import json
import os
import shutil
import subprocess
import sys
from importlib.resources import files

import numpy as np
import polars as pl
import pytest

from numgeom.pipeline import Study, analyze, intervene
from tests.analyses.causal.test_planted_network import FRAMES, save_network
from tests.support import draw_few_figures

pytestmark = pytest.mark.slow

NEW_FILES = {
    "claims/geometry/neighbours.py": """
from ...inference.rows import CORRELATION
from ..claim import PAIRS, UNDETERMINED, Claim
from ..judging import against_shuffles, samples
from ..reasons import Reason

_SHY = Reason("shy", "it is shy of {what}", "This claim is shy of {what}.")


def _judge(row, groups, resampling):
    def measure(task, other):
        return task.shape.rank_correlation(other.shape)

    def null(orders, task, other):
        return task.shape.rsa(other.shape, orders).null

    against_shuffles(row, samples(row, groups), resampling, measure, null, CORRELATION)
    row.decide(UNDETERMINED, _SHY, what="verdicts")


NEIGHBOURS = Claim(
    name="neighbours", statement="Neighbours stay together", heading="Stay|close|by",
    colour="#123456", threshold=0.25, holds="They do.", fails="They do not.", measure="likeness",
    baseline="by chance", effect_size="likeness", evidence=PAIRS, judge=_judge, reasons=(_SHY,),
)
""",
    "edits/most.py": """
from .declaration import Edit, Needs

MOST = Edit(
    "most", "Is most of it enough?", lambda base, donor, _: 0.8 * (donor.state - base.state),
    needs=Needs.DONOR, control="random", ceiling="whole", colour="#654321",
)
""",
    "causal/claims/most.py": """
from ..claim import CausalClaim

MOST = CausalClaim(
    name="most_serves", statement="Most of the state serves", heading="Most|of it|serves",
    edit="most", sentences={"supported": "Most of it serves at {}."},
)
""",
    "comparison/ranks.py": """
from ..charts.curves import lines_by_depth
from .lineup import JointFigure
import polars as pl


def _rows(lineup):
    rows = lineup.own("compression").group_by("model", "layer", "format").agg(
        value=pl.len().cast(float), measure=pl.lit("Tasks"), series=pl.lit("this model")
    )
    return lineup.with_depths(rows.sort("model", "layer"))


RANKS = JointFigure(
    "ranks", "Tasks by depth", "A line for each model.", ("compression",), _rows, lines_by_depth
)
""",
}


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A study that the package analysed as it is, and then a copy of it with the new files."""
    folder = tmp_path_factory.mktemp("extended")
    for part in ("analyses", "pipeline", "sql"):
        shutil.copytree(str(files(f"numgeom.{part}")), folder / "numgeom" / part)
    for path, source in NEW_FILES.items():
        (folder / "numgeom" / "analyses" / path).write_text(source)
    turns = np.linspace(0, 2.4, 9)
    arc = 10 * np.column_stack([np.cos(turns), np.sin(turns), np.zeros((9, 7))])
    study = {
        "models": [str(save_network(folder / name, arc)) for name in ("one", "two")],
        "formats": "digit",
        "tasks": {
            task: {"templates": [f"{word} [{token}{{{{ n }}}}]" for word in "ab"]}
            for task, token in (("read", "r"), ("both", ""))
        },
        "questions": {
            "repeat": {
                "answer": "n",
                "choices": "1..9",
                "templates": [frame.format("{{ n }}") for frame in FRAMES],
            }
        },
        "interventions": {"layers": [1]},
        "draws": 39,
        "draws_elsewhere": 19,
    }
    with pytest.MonkeyPatch.context() as patch:
        draw_few_figures(patch)
        intervene(Study(**study), warehouse=folder / "w")
        analyze(warehouse=folder / "w")
    script = f"""
from numgeom.analyses import chart
from numgeom.pipeline import Study, intervene
from numgeom.pipeline.cli import app
warehouse = intervene(Study(**{study!r}), warehouse="w")
app(["analyze", "--warehouse", "w"], standalone_mode=False)
chart(warehouse.connect(), "ranks").save("ranks.json")
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return folder / "w", " ".join(done.stdout.split())


def test_a_claim_on_the_geometry(extended):
    folder, headline = extended
    claims = pl.read_parquet(folder / "metrics" / "claims.parquet")
    new, same = (claims.filter(claim=name) for name in ("neighbours", "shared_shape"))
    assert new["effect_size"].count() == 2 and new["effect_size"].equals(same["effect_size"])
    assert new["note"].str.contains("it is shy of verdicts").all()
    assert "shared_formats neighbours" in headline
    assert "#123456" in (folder / "figures/one/recovery-digit.svg").read_text()
    assert "Neighbours" in (folder / "figures/one/verdicts-digit.svg").read_text()
    assert ">Stay<" in (folder / "figures/atlas-digit.svg").read_text()
    report = (folder / "report.html").read_text()
    assert "Neighbours stay together" in report and "This claim is shy of verdicts." in report


def test_an_edit_and_a_claim_on_it(extended):
    folder, headline = extended
    rows = pl.read_parquet(folder / "metrics" / "causal_claims.parquet").filter(claim="most_serves")
    # The network is linear in the state that it reads.
    assert rows["effect_size"].to_list() == pytest.approx([0.8, 0.8], abs=0.01)
    assert "generalises most_serves" in headline
    assert "Most of it serves at layer 1." in (folder / "report.html").read_text()
    assert "#654321" in (folder / "figures/one/recovery-digit.svg").read_text()
    assert ">serves<" in (folder / "figures/atlas-digit.svg").read_text()
    assert "Most of the state serves" in (folder / "report.html").read_text()


def test_a_figure_of_several_models(extended):
    folder, _ = extended
    rows = json.loads((folder.parent / "ranks.json").read_text())["datasets"]["rows"]
    assert [(row["model"], row["depth"], row["value"]) for row in rows] == [
        (model, 0.5, 2) for model in ("one", "two")
    ]
    assert ">Tasks by depth<" in (folder / "figures/ranks-digit.svg").read_text()
    assert "Tasks by depth" in (folder / "report.html").read_text()
