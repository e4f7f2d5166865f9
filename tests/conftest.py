import shutil
from types import SimpleNamespace

import pytest

from numgeom.pipeline import Study, extract
from numgeom.pipeline.cli import main
from tests.support import small_study


@pytest.fixture(scope="session")
def reference_warehouse(tmp_path_factory):
    """The real BERT and GPT-2 on the 990 task sentences, at the layers of expected.csv."""
    study = Study("default", corpus=False, layers=[6, 10, 12])
    return extract(study, warehouse=tmp_path_factory.mktemp("reference") / "warehouse")


@pytest.fixture(scope="session")
def qwen(tmp_path_factory):
    from tests.tiny_models import save_tiny

    return save_tiny(tmp_path_factory.mktemp("models") / "qwen")


@pytest.fixture(scope="session")
def other_qwen(tmp_path_factory):
    from tests.tiny_models import save_tiny

    return save_tiny(tmp_path_factory.mktemp("models") / "other", seed=1)


@pytest.fixture(scope="session")
def small_original(qwen, tmp_path_factory):
    return extract(small_study(qwen), warehouse=tmp_path_factory.mktemp("small") / "small").path


@pytest.fixture
def small(small_original, tmp_path):
    """A copy of the small study's warehouse, free to be changed."""
    return shutil.copytree(small_original, tmp_path / "small")


@pytest.fixture
def numgeom(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=exit.value.code or 0, out=out, err=err)

    return run
