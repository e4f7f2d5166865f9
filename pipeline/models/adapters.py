"""Running an adapter on its base. It is never merged: that would round it away in 16 bits."""

import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightRenaming, rename_source_key

from ..messages import InputError, first_line, series
from ..study.model_folders import ADAPTER_FILES, weight_files
from ..study.models import ModelSpec
from .adapter_settings import check_settings
from .architecture import Architecture, Top, body_of, build_empty
from .matching import Shapes, list_weights, stored_shapes
from .repos import Repo, download
from .sources import read_adapter_config

_PEFT = "0.22"  # the release whose settings are listed and tested
_PREFIX = "base_model.model."
_OTHER_HEADS = re.compile(r"(?<![^.])(score|(pre_)?classifier|pooler|qa_outputs|v_head)\.")


def adapter_shapes(spec: ModelSpec, repo: Repo, folder: Path) -> Shapes:
    """Its tensors, named as in the model that it was trained in. Refuses what cannot be run."""
    config = read_adapter_config(folder)
    check_settings(spec.name, config)
    if spec.twin_seed is None and not (
        find_spec("peft") and version("peft").startswith(f"{_PEFT}.")
    ):
        raise InputError(
            f"{spec.name} is an adapter, which needs the `peft` extra: "
            f"pip install 'peft=={_PEFT}.*'. "
            "Or merge it into its base (peft's `merge_and_unload`), and name the result."
        )
    files, shapes = list_weights(repo, folder, ADAPTER_FILES)
    if shapes is None:  # a pickle has no header to ask for
        shapes = stored_shapes(weight_files(download(repo, files), ADAPTER_FILES), spec.name)
    if config.get("use_bdlora"):  # only the blocks on their diagonals are stored
        shapes |= {name: None for name in shapes if ".lora_A." in name}
    return {name.removeprefix(_PREFIX): shape for name, shape in shapes.items()}


def adapted_modules(host: Any, names: Collection[str]) -> dict[str, Any]:
    """For each tensor that has a place in this model, the innermost module that it lies in."""
    modules = dict(host.named_modules(remove_duplicate=False))
    renamings = [t for t in get_model_conversion_mapping(host) if isinstance(t, WeightRenaming)]
    found = {}
    for name in names:
        for parts in (name.split("."), rename_source_key(name, renamings, [])[0].split(".")):
            paths = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
            module = next((modules[path] for path in paths if path in modules), None)
            if module is not None and list(module.parameters(recurse=False)):
                found[name] = module
    return found


def trained_top(spec: ModelSpec, config: Any, names: Collection[str]) -> Top:
    """The class in which the adapter's names make most sense."""
    counts: dict[Top, int] = {}
    for top in (None, "seq2seq") if config.is_encoder_decoder else (None, "causal", "masked"):
        with suppress(Exception):  # the architecture has no such class
            counts[top] = len(adapted_modules(build_empty(spec, config, top), names))
    return max(counts, key=counts.__getitem__, default=None)


def host_of(model: Any, top: Top, names: Collection[str]) -> Any:
    """An adapter that was trained without a head goes on the body of a model that has one."""
    hosts = (model, body_of(model, top))
    return max(hosts, key=lambda host: len(adapted_modules(host, names)))


def check_fit(spec: ModelSpec, placed: dict[str, Any], shapes: Shapes) -> None:
    """`placed` is what `adapted_modules` gives."""
    # The embedding's own tensors are left out, as an adapter may enlarge it.
    misfits = [
        name
        for name, module in placed.items()
        if name.endswith(".lora_A.weight")
        and (shape := shapes[name])
        and isinstance(module, torch.nn.Linear)
        and shape[1] != module.in_features
    ]
    shared = ("base_model.vera_",)  # one projection for all modules
    misfits += [
        name
        for name in shapes
        if name not in placed and not _OTHER_HEADS.search(name) and not name.startswith(shared)
        if ".experts." not in name and ".shared_expert" not in name  # peft fuses these itself
    ]
    if misfits or not placed:
        raise _misfit(spec, series(misfits or shapes, 3))


def _misfit(spec: ModelSpec, detail: str) -> InputError:
    return InputError(
        f"The adapter {spec.name} does not fit its base ({detail}). "
        "Set `base` in a study file to the model that it was trained on."
    )


def attach_adapter(spec: ModelSpec, model: Any, architecture: Architecture) -> None:
    from peft import PeftConfig, PeftModel

    folder = architecture.files.adapter
    assert folder is not None
    stored = stored_shapes(weight_files(folder, ADAPTER_FILES), spec.name)
    host = host_of(model, architecture.top, [name.removeprefix(_PREFIX) for name in stored])
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
            if architecture.embedded_tokens != host.get_input_embeddings().num_embeddings:
                model.resize_token_embeddings(architecture.embedded_tokens, mean_resizing=False)
            config = PeftConfig.from_pretrained(str(folder))
            config.task_type, config.inference_mode = None, True
            wrapped = PeftModel(host, config)
            report = wrapped.load_adapter(
                str(folder),
                "default",
                torch_device="cpu",
                key_mapping=getattr(host, "_checkpoint_conversion_mapping", {}),
                strict_adapter_check="ignore",
            )
    except MemoryError:
        raise
    except Exception as error:  # wrong shapes and names raise errors of many kinds
        raise _misfit(spec, first_line(error)) from None
    weights = dict(wrapped.named_parameters(remove_duplicate=False))
    body = set(map(id, body_of(model, architecture.top).parameters()))
    missing = {name for name in report.missing_keys if not _OTHER_HEADS.search(name)}
    # peft saves an enlarged embedding a second time, under its wrapper's name.
    unused = [name for name in report.unexpected_keys if ".modules_to_save." not in name]
    faults = [name for name in unused if not _OTHER_HEADS.search(name)]
    if faults := faults + sorted(name for name in missing if id(weights.get(name)) in body):
        raise _misfit(spec, series((name.removeprefix(_PREFIX) for name in faults), 3))
    for path, module in wrapped.named_modules():  # in a head that the training did not have
        if hasattr(module, "base_layer") and any(n.startswith(f"{path}.") for n in missing):
            module.enable_adapters(False)  # pyright: ignore[reportCallIssue]
