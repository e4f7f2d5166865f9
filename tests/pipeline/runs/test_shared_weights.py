"""`run` reads vectors from a model that was loaded with its head. They must be the same."""

import pytest

from numgeom.pipeline import InputError, Warehouse, extract
from numgeom.pipeline.models import resources
from numgeom.pipeline.runs.run import store_study
from numgeom.pipeline.runs.sweep import start_sweep
from tests.pipeline.models.families import FAMILIES, save_family
from tests.pipeline.models.oracle import tiny_study
from tests.pipeline.models.test_adapters import CASES, save_adapter
from tests.pipeline.models.test_conformance import manual_table
from tests.support import assert_same_rows, plain_rows

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
ASKED = [name for name in FAMILIES if manual_table()[name][1]]


def assert_vectors_as_extracted(model, folder):
    study = tiny_study(model, interventions={"edits": []})
    store_study(start_sweep(study, folder / "run", False, None, None))
    assert Warehouse(folder / "run").sql("FROM answers").height
    alone = extract(study, warehouse=folder / "alone")
    assert_same_rows(plain_rows(folder / "run"), plain_rows(alone.path))


@pytest.mark.parametrize("name", ASKED)
def test_a_family(name, tmp_path, monkeypatch):
    layers, _, _, streams, _ = manual_table()[name]
    source = save_family(tmp_path / name, name)
    if layers is None:
        with pytest.raises(InputError, match="at each of its layers"):
            assert_vectors_as_extracted(source, tmp_path)
        return
    for streamed in [False] + [True] * streams:
        monkeypatch.setattr(resources, "_WAYS", (streamed,))
        assert_vectors_as_extracted(source, tmp_path / str(streamed))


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
