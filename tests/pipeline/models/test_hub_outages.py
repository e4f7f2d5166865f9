"""A stand-in for the Hub that stalls or is busy. One process makes all the requests."""

import json
import os
import shutil
import subprocess
import sys
import threading

import pytest

from tests.pipeline.test_hub import NEW, OLD, Hub, hub  # noqa: F401

FINDING = """
import json, sys
from huggingface_hub import _tree_cache, constants
from numgeom.pipeline import InputError, Study
from numgeom.pipeline.messages import collecting_notices
from numgeom.pipeline.models import hub
from numgeom.pipeline.models.sources import fetch_files, fetch_weights, resolve_weights
for line in sys.stdin:
    model, constants.HF_HUB_ETAG_TIMEOUT = json.loads(line)
    hub._outage.until = 0  # as in a new process
    _tree_cache._IN_MEMORY_TREE_CACHE.clear()
    with collecting_notices() as said:
        try:
            (spec,) = Study(models=[model])._models
            weights = resolve_weights(spec, [])
            fetch_weights(spec, weights, fetch_files(spec, weights))
            found = weights.own.version
        except InputError as error:
            found = str(error)
    print(json.dumps([found, said]), flush=True)
"""


class FailingHub(Hub):
    """`server.fault` meets each request whose path holds `server.where`."""

    def do_GET(self):
        if not (self.server.fault and self.server.where in self.path):
            if "/nested/tree/" in self.path:
                files = ["config.json", "0_Transformer/pytorch_model.bin"]
                listing = [{"type": "file", "path": f, "size": 1, "oid": "a"} for f in files]
                return self.reply(200, json.dumps(listing).encode())
            return super().do_GET()
        if self.server.fault == "stall":
            return self.server.ended.wait()
        return self.reply(self.server.fault, b"", {"Retry-After": "3600"})

    do_HEAD = do_GET


@pytest.fixture
def find(hub, qwen, tmp_path):  # noqa: F811
    """Gives the commit of a model whose files are at hand, or the refusal; and the notices."""
    hub.RequestHandlerClass, hub.ended = FailingHub, threading.Event()
    hub.commits, hub.branches = {OLD: qwen}, {"main": OLD}
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
    environment |= {"HF_HOME": str(tmp_path / "hf")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", FINDING], env=environment, **pipes) as process:

        def find(model, fault=None, where="", limit=0.3):
            hub.fault, hub.where = fault, where
            print(json.dumps([model, limit if fault else 60]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        try:
            yield find
            process.stdin.close()
            assert process.wait(60) == 0  # though requests are still waiting
        finally:
            hub.ended.set()
            process.kill()


def from_cache(why, name="lab/tiny"):
    return f"The Hub {why}, so {name} is taken from this machine's cache."


@pytest.mark.slow
def test_a_cached_model_does_without_the_hub(hub, find, other_qwen, tmp_path):  # noqa: F811
    late = from_cache("does not answer in time")
    assert find("lab/tiny") == [OLD, []]
    assert find("lab/tiny", "stall") == [OLD, [late]]
    for status in (429, 500, 503):
        busy = from_cache(f"is busy or down (HTTP {status})")
        assert find("lab/tiny", status, limit=60) == [OLD, [busy]]
    assert "Check the name" in find("lab/tiny", 404, limit=60)[0]

    # Other programs fetch fewer files than numgeom does, and may keep no list of them.
    cache = tmp_path / "hf/hub/models--lab--tiny"
    (cache / "snapshots" / OLD / "generation_config.json").resolve().unlink()
    assert find("lab/tiny", 429, "/resolve/") == [OLD, [late]]
    (cache / "snapshots" / OLD / "tokenizer_config.json").resolve().unlink()
    assert "cannot be fetched" in find("lab/tiny", 403, "/resolve/", limit=60)[0]

    hub.commits[NEW], hub.branches["main"] = other_qwen, NEW
    assert find("lab/tiny") == [NEW, []]
    shutil.rmtree(cache / "trees")
    assert find("lab/tiny", "stall", "/tree/") == [NEW, [late]]

    adapter = tmp_path / "adapter"
    adapter.mkdir()
    (adapter / "adapter_config.json").write_text('{"base_model_name_or_path": "lab/tiny"}')
    shutil.copy(next(other_qwen.glob("*.safetensors")), adapter / "adapter_model.safetensors")
    hub.commits["c" * 40], hub.branches["v1"] = adapter, "c" * 40
    assert find("lab/tuned@v1") == ["c" * 40, []]
    found, said = find("lab/tuned@v1", "stall")
    assert found == "c" * 40 and late in said

    for fault, where, limit in (("stall", "", 0.1), ("stall", "/tree/", 0.3), (429, "", 60)):
        refusal, _ = find("lab/other", fault, where, limit)
        assert "run the same command later" in refusal and "Check the name" not in refusal
    assert "as in './copy/0_Transformer'" in find("lab/nested")[0]
