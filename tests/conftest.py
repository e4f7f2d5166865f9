import gc
import shutil
from types import SimpleNamespace

import pytest

from numgeom.pipeline import Study, Warehouse, extract, intervene
from numgeom.pipeline.cli import main
from tests.support import asking_study, made_once, small_study


def pytest_collection_finish():
    """Searching the imported libraries for garbage, again and again, took a twelfth of a run."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def reference_warehouse(tmp_path_factory):
    """The real BERT and GPT-2 on the 990 task sentences, at the layers of expected.csv."""

    def fill(folder):
        extract(Study("default", corpus=False, layers=[6, 10, 12]), warehouse=folder)

    return Warehouse(made_once("reference", fill, tmp_path_factory))


@pytest.fixture(scope="session")
def causal_reference_warehouse(tmp_path_factory):
    """The real BERT and GPT-2, with what causal-expected.csv needs. It takes minutes."""
    return Warehouse(made_once("causal", _edit_real_models, tmp_path_factory))


def _edit_real_models(folder):
    from numgeom.analyses.edits.registry import with_companions
    from numgeom.pipeline.study import settings

    swaps = ["whole", "own", "task", "heldout", "magnitude", "input", "complement", "random"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "with_companions", list)  # they are most of the work
        for questions, formats, layers, edits in (
            (["next"], ["digit"], [7], with_companions(swaps)),
            (["next"], ["digit"], [1, 4, 10], [*swaps, "wrong_donor"]),
            (["previous", "repeat"], ["digit"], [7], swaps),
            (["next"], ["digit", "word"], [7], swaps),
        ):
            study = Study(
                "default",
                corpus=False,
                tasks=["quantity", "successor"],
                questions=questions,
                formats=formats,
                interventions={"layers": layers, "edits": edits},
            )
            intervene(study, warehouse=folder)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    from tests.tiny_models import save_tiny

    return save_tiny(tmp_path_factory.mktemp("models") / "bert", "bert", head="MaskedLM")


@pytest.fixture(scope="session")
def intervened_original(qwen, tiny_bert, tmp_path_factory):
    """Answers and every edit of `asking_study`, in a tiny causal and a tiny masked model."""
    folder = tmp_path_factory.mktemp("intervened") / "small"
    return intervene(asking_study(qwen, tiny_bert), warehouse=folder).path


@pytest.fixture
def intervened(intervened_original, tmp_path):
    """A copy, free to be changed."""
    return shutil.copytree(intervened_original, tmp_path / "intervened")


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


@pytest.fixture(scope="module")
def cluster():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **options
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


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
