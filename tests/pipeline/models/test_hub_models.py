"""Models and adapters on the stand-in for the Hub. One process runs all the commands."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch

from numgeom.pipeline import Warehouse
from tests.pipeline.models.families import FAMILIES, Hooked, save_family
from tests.pipeline.models.oracle import check_vectors
from tests.pipeline.models.test_adapters import changed, oracle, save_adapter
from tests.pipeline.models.test_files import take_tensors
from tests.pipeline.test_hub import Hub, hub  # noqa: F401

COMMANDS = """
import contextlib, io, json, pathlib, sys
from numgeom.pipeline.cli import main
for line in sys.stdin:
    said = io.StringIO()
    with contextlib.redirect_stderr(said), contextlib.redirect_stdout(said):
        try:
            main(json.loads(line))
        except SystemExit as exit:
            code = exit.code or 0
    weights = [p for kind in ("safetensors", "bin") for p in pathlib.Path("hf").rglob(f"*.{kind}")]
    print(json.dumps([code, said.getvalue(), len(weights)]), flush=True)
"""


class GatingHub(Hub):
    def send_file(self, commit, content):
        if "/gated/" in self.path:
            return self.reply(403, b"", {"X-Error-Code": "GatedRepo"})
        return super().send_file(commit, content)


@pytest.fixture
def run(hub, tmp_path):  # noqa: F811
    """Gives a command's status, what it said, and how many weight files have been downloaded."""
    hub.RequestHandlerClass = GatingHub
    (tmp_path / "s.csv").write_text("task,number,text\nt,1,I own [1]\nt,2,I own [2]\n")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
    environment |= {"HF_HOME": str(tmp_path / "hf")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", COMMANDS], env=environment, cwd=tmp_path, **pipes
    ) as process:

        def run(command, model, *more):
            arguments = [command, "--stimuli", "s.csv", "--model", model, *more]
            print(json.dumps(arguments), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run


@pytest.mark.slow
def test_models_and_adapters_on_the_hub(hub, run, tmp_path):  # noqa: F811
    base = save_family(tmp_path / "base", "qwen2")
    adapters = [save_adapter(tmp_path / f"local{seed}", base, seed=seed) for seed in (0, 1)]
    named = {"base_model_name_or_path": "lab/base", "revision": "base"}
    folders = {
        "base": base,
        **{f"step{n}": changed(a, tmp_path / f"hub{n}", **named) for n, a in enumerate(adapters)},
        **{name: shutil.copytree(base, tmp_path / name) for name in ("both", "odd", "pickled")},
        "whisper": save_family(tmp_path / "whisper", "whisper"),
    }
    shutil.copytree(folders["step0"], folders["both"], dirs_exist_ok=True)
    torch.save(take_tensors(folders["pickled"]), folders["pickled"] / "pytorch_model.bin")
    index = folders["odd"] / "model.safetensors.index.json"
    index.write_text(index.read_text().replace('"model-0', '"model.safetensors-0'))
    for shard in folders["odd"].glob("model-0*"):
        shard.rename(shard.with_name(shard.name.replace("model-", "model.safetensors-")))
    hub.branches = {name: str(place) * 40 for place, name in enumerate(folders)}
    hub.commits = {hub.branches[name]: folder for name, folder in folders.items()}

    for arguments, status, words in [
        (("stimuli", "lab/tuned@step0"), 0, "as an adapter of lab/base@base"),
        (("stimuli", "lab/m@odd"), 0, "can be asked as a causal model"),
        (("stimuli", "lab/m@pickled"), 0, "cannot be streamed"),
        (("extract", "lab/m@both"), 2, "both a model's weights and an adapter"),
        (("extract", "lab/m@whisper"), 2, "is not a text model"),
        (("extract", "lab/gated@base"), 2, "Ask for access at https://huggingface.co/lab/gated"),
    ]:
        code, said, downloaded = run(*arguments)
        assert (code, downloaded) == (status, 0) and words in said, said

    for model in ("lab/tuned@step0", "lab/tuned@step1", "lab/m@odd"):
        code, said, _ = run("extract", model)
        assert code == 0, said
    warehouse, commits = Warehouse(tmp_path / "warehouse/s"), dict(hub.branches)
    query = "SELECT base, revision, adapter, step, series FROM models ORDER BY model"
    assert warehouse.sql(query).rows() == [
        (None, commits["odd"], None, None, None),
        ("lab/base@base", commits["base"], commits["step0"], 0, "tuned"),
        ("lab/base@base", commits["base"], commits["step1"], 1, "tuned"),
    ]
    rows = warehouse.sql("FROM embeddings")
    check_vectors(rows.filter(model="m@odd"), Hooked(base, FAMILIES["qwen2"]))
    for step, adapter in enumerate(adapters):
        check_vectors(rows.filter(model=f"tuned@step{step}"), oracle(base, adapter))
    hub.branches |= {"base": commits["odd"], "step0": commits["step1"]}
    assert "nothing to do" in run("extract", "lab/tuned@step0")[1]
