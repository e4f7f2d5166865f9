"""`run` reads vectors from a model that was loaded with its head. They must be the same.

The conformance tests check this for each family.
"""

import pytest

from numgeom.pipeline import Warehouse, extract
from numgeom.pipeline.runs.run import store_study
from numgeom.pipeline.runs.sweep import start_sweep
from tests.pipeline.models.families import save_family
from tests.pipeline.models.oracle import tiny_study
from tests.pipeline.models.test_adapters import CASES, save_adapter
from tests.support import assert_same_rows, plain_rows

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def assert_vectors_as_extracted(model, folder):
    study = tiny_study(model, interventions={"edits": []})
    store_study(start_sweep(study, folder / "run", False, None, None))
    assert Warehouse(folder / "run").sql("FROM answers").height
    alone = extract(study, warehouse=folder / "alone")
    assert_same_rows(plain_rows(folder / "run"), plain_rows(alone.path))


@pytest.mark.parametrize("case", CASES)
def test_an_adapter(case, tmp_path):
    family, config, options = CASES[case]
    base = save_family(tmp_path / "base", family)
    assert_vectors_as_extracted(save_adapter(tmp_path / "tuned", base, config, **options), tmp_path)


@pytest.mark.parametrize("model", ["qwen", "tiny_bert"])
def test_a_twin(model, request, tmp_path):
    assert_vectors_as_extracted(
        {"source": request.getfixturevalue(model), "twin_seed": 3}, tmp_path
    )
