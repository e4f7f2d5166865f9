"""What a notebook has set, and the machines that there are only mocks of."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch

from numgeom.pipeline import extract, intervene
from numgeom.pipeline.models import memory, resources
from numgeom.pipeline.models.kernels import exact_arithmetic
from tests.pipeline.models.families import FAMILIES, Hooked
from tests.pipeline.models.oracle import check_answers, check_vectors, tiny_study
from tests.simulated_device import simulated_device

BACKENDS = torch.backends
OPERATIONS = (BACKENDS.cuda.matmul, BACKENDS.mkldnn.matmul, BACKENDS.cudnn.conv, BACKENDS.cudnn.rnn)


@pytest.mark.slow
def test_autocast_and_a_default_dtype_change_no_result(qwen, tmp_path):
    with torch.autocast("cpu", torch.bfloat16), ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.float32)
        torch.set_default_dtype(torch.bfloat16)
        for command in (extract, intervene):
            warehouse = command(tiny_study(qwen), warehouse=tmp_path)
        assert torch.is_autocast_enabled("cpu") and torch.get_default_dtype() == torch.bfloat16
    plain = Hooked(qwen, FAMILIES["qwen2"])
    check_vectors(warehouse.sql("FROM embeddings"), plain)
    check_answers(warehouse.sql("FROM answers"), plain)


@pytest.mark.parametrize(
    "setting",
    [
        lambda: setattr(BACKENDS.cuda.matmul, "fp32_precision", "tf32"),
        lambda: setattr(BACKENDS, "fp32_precision", "tf32"),
        lambda: setattr(BACKENDS.cuda.matmul, "allow_tf32", True),
        lambda: torch.set_float32_matmul_precision("medium"),
    ],
)
def test_tf32_is_suspended_however_it_was_set(setting):
    def precisions():
        return [operation.fp32_precision for operation in OPERATIONS]

    with exact_arithmetic():  # which puts back what the setting changes
        for operation in OPERATIONS:
            operation.fp32_precision = "none"
        try:
            setting()
            before = precisions()
            assert before[0] == "tf32"
            with exact_arithmetic():
                assert set(precisions()) == {"ieee"} and not BACKENDS.cuda.matmul.allow_tf32
            assert precisions() == before
        finally:
            BACKENDS.fp32_precision = "none"


def test_an_earlier_models_cache_is_not_counted_as_taken(monkeypatch):
    cached = [28e9]
    monkeypatch.setattr(torch.cuda, "empty_cache", cached.clear)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (48e9 - sum(cached), 48e9))
    assert resources._free_on_card("cuda") == 48e9


@pytest.mark.parametrize("command", [extract, intervene])
def test_a_model_is_computed_in_the_dtype_of_its_forecast(command, qwen, tmp_path, monkeypatch):
    with simulated_device("cuda") as card:
        # The card fills up after the forecast, so that float32 no longer fits.
        monkeypatch.setattr(resources, "check_disk", lambda _: setattr(card, "free", 2e5))
        warehouse = command(tiny_study(qwen), warehouse=tmp_path)
    assert card.free == 2e5 and warehouse.sql("FROM models")["dtype"][0] == "float32"


@pytest.fixture
def node(tmp_path, monkeypatch):
    """A machine with 100 GiB free. It gives the limit in GiB."""
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100 * 2**30))
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    return lambda: memory.available_memory() / 0.9 / 2**30


@pytest.mark.parametrize(
    "variables",
    [
        {"MEM_PER_NODE": "8192"},
        {"MEM_PER_CPU": "2048", "CPUS_ON_NODE": "4"},
        {"MEM_PER_CPU": "2G", "JOB_CPUS_PER_NODE": "4(x2)", "MEM_PER_NODE": "0"},
        {"MEM_PER_CPU": "8192"},
        {"MEM_PER_GPU": "4096", "GPUS_ON_NODE": "2"},
        {"MEM_PER_GPU": "4096", "GPUS": "a100:2"},
    ],
)
def test_a_slurm_job_keeps_to_its_limit(variables, node, monkeypatch):
    assert node() >= 100
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert node() == pytest.approx(8)


@pytest.mark.parametrize(
    ("own", "limited"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("5:cpu,memory:/slurm/job_7\n0::/", "memory/slurm/job_7/memory.limit_in_bytes"),
        ("0::/not/mounted", "memory.max"),
    ],
)
def test_a_control_group_keeps_to_its_limit(own, limited, node, tmp_path):
    (tmp_path / "own").write_text(own + "\n")
    for name, text in (("slurm/job_7/step_0/memory.max", "max"), (limited, str(8 * 2**30))):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert node() == pytest.approx(8)


@pytest.mark.parametrize(
    ("pretence", "message"),
    [
        ("sys.version_info = (3, 15, 0)", "Python 3.11 to 3.14"),
        ("platform.system, platform.machine = lambda: 'Darwin', lambda: 'x86_64'", "Intel Macs"),
    ],
)
def test_make_says_where_torch_has_no_wheel(pretence, message, tmp_path):
    (tmp_path / "python.py").write_text(f"import platform, sys\n{pretence}\nexec(sys.argv[2])")
    makefile = Path(__file__).parents[3] / "Makefile"
    command = ["make", "-f", makefile, ".venv/bin/python", f"PYTHON={sys.executable} python.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and message in done.stderr
