import pytest

from numgeom.pipeline import Study, extract


@pytest.fixture(scope="session")
def reference_warehouse(tmp_path_factory):
    """The real BERT and GPT-2 on the 990 task sentences, at the layers of expected.csv."""
    study = Study("default", corpus=False, layers=[6, 10, 12])
    return extract(study, warehouse=tmp_path_factory.mktemp("reference") / "warehouse")
