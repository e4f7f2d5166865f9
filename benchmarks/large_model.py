"""A checkpoint of Qwen2.5-7B's true shape, with random weights, under a laptop's memory limit."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers
from safetensors.torch import save_file

from numgeom.pipeline import Study, Warehouse

from .extraction import needed_flops, vector_job
from .timing import Result, against_rates, product_rates, time_and_memory

_SHAPE = {
    "num_hidden_layers": 28,
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "vocab_size": 152064,
}
_TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"  # it splits digits as Qwen's does
_SHARD_BYTES = 3.5e9


def write_checkpoint(folder: Path) -> None:
    config = transformers.Qwen2Config(**_SHAPE, dtype="bfloat16")
    config.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(_TOKENIZER).save_pretrained(folder)
    with torch.device("meta"):
        shapes = {k: v.shape for k, v in transformers.Qwen2ForCausalLM(config).state_dict().items()}
    shards: list[list[str]] = [[]]
    for name in shapes:
        if sum(2 * shapes[other].numel() for other in shards[-1]) > _SHARD_BYTES:
            shards.append([])
        shards[-1].append(name)
    torch.manual_seed(0)
    places = {}
    for index, names in enumerate(shards, start=1):
        file = f"model-{index:05d}-of-{len(shards):05d}.safetensors"
        save_file(
            {name: _random(name, shapes[name]) for name in names}, folder / file, {"format": "pt"}
        )
        places |= dict.fromkeys(names, file)
    (folder / "model.safetensors.index.json").write_text(
        json.dumps({"metadata": {}, "weight_map": places})
    )


def _random(name: str, shape: torch.Size) -> torch.Tensor:
    return (torch.randn(shape) * 0.02 + ("norm" in name)).bfloat16()


def seven_billion() -> Iterator[Result]:
    shape = (_SHAPE["hidden_size"], _SHAPE["intermediate_size"])
    with TemporaryDirectory() as scratch:
        model, file, folder = (
            Path(scratch, name) for name in ("random-7b", "tasks.toml", "warehouse")
        )
        write_checkpoint(model)
        file.write_text('extends = "default"\ncorpus = false\nmodels = ["./random-7b"]\n')
        flops = needed_flops(vector_job(Study(file), folder)[1])
        before = product_rates(*shape)
        took, peak = time_and_memory("extract", file, "--warehouse", folder, "--max-memory", "6GB")
        rates = before + product_rates(*shape)
        assert Warehouse(folder).sql("SELECT count(*) FROM embeddings").item() == 990 * 29
    work = "990 task sentences, Qwen2.5-7B's shape, random weights"
    yield against_rates(f"{work}: speed", flops, took, rates, 0.65)
    yield Result(f"{work}: memory", "", f"{peak / 1e9:.2f} GB", "under 4 GB", peak < 4e9)
