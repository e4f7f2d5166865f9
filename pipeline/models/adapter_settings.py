"""The settings of an adapter that can be run. Any other is refused by name.

peft skips a setting that it does not know, and some that it knows need what no saved adapter holds.
So a setting is listed only if a test holds it to the trained model, or it has no part in a pass.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..messages import InputError, refuse_if_any, series

# Those that live inside the modules they change, and treat each token alike.
KINDS = ("LORA", "ADALORA", "IA3", "LOHA", "LOKR", "OFT", "VERA", "LN_TUNING")
TESTED = frozenset(
    """
    target_modules exclude_modules target_parameters layers_to_transform layers_pattern
    modules_to_save trainable_token_indices ensure_weight_tying fan_in_fan_out bias
    r lora_alpha rank_pattern alpha_pattern use_rslora use_dora lora_bias init_lora_weights
    kasa_config velora_config monteclora_config use_bdlora init_r feedforward_modules
    alpha decompose_both decompose_factor projection_prng_key save_projection
    oft_block_size coft eps block_share use_cayley_neumann num_cayley_neumann_terms
    """.split()  # noqa: SIM905
)
# Notes, and what acts only in training, on weights that are then loaded over, or in layers that
# never run here (quantised, Megatron's, for images). The last three are not peft 0.22's own.
INERT = frozenset(
    """
    peft_type peft_version task_type auto_mapping base_model_name_or_path revision inference_mode
    runtime_config lora_dropout rank_dropout rank_dropout_scale module_dropout vera_dropout
    target_r tinit tfinal deltaT beta1 beta2 orth_reg_weight total_step
    init_weights init_ia3_weights d_initial
    eva_config loftq_config corda_config astra_config lora_ga_config
    use_qalora qalora_group_size megatron_core use_effective_conv2d
    merge_weights transformers_version _name_or_path
    """.split()  # noqa: SIM905
)
# The values of `init_lora_weights`. The second group takes its start out of the base's weights.
STARTS = (True, False, None, "gaussian", "eva", "orthogonal", "mica", "nora")
REWRITING_STARTS = ("pissa", "olora")

_EFFECTS = {
    "alora_invocation_tokens": "it acts only after certain tokens",
    "layer_replication": "it repeats blocks",
    "arrow_config": "it routes between other adapters",
    "megatron_config": "it is made for Megatron's layers",
}
_OFF = (None, False, "", "none", [], {})  # what a new setting is saved as when it is not used
_MERGE = "If it changes only weights, merge it (peft's `merge_and_unload`) and name the result."


def check_settings(name: str, config: Mapping[str, Any]) -> None:
    if (kind := config.get("peft_type")) not in KINDS:
        raise InputError(
            f"{name} is an adapter of the kind {kind}, and these can be run: {series(KINDS)}. "
            + _MERGE
        )
    refuse_if_any(f"{name} is an adapter with settings that are not run:", list(_faults(config)))


def _faults(config: Mapping[str, Any]) -> Iterator[str]:
    for key, value in config.items():
        if key in TESTED or key in INERT or value in _OFF:
            continue
        yield f"{key}: " + (
            f"{_EFFECTS[key]}."
            if key in _EFFECTS
            else "numgeom does not know this setting, and would ignore it. If it acts only in "
            "training, delete it from a copy of adapter_config.json. Otherwise merge the adapter "
            "(`merge_and_unload`) with the peft that saved it, and name the result."
        )
    if (start := _start(config)) not in (*STARTS, *REWRITING_STARTS):
        yield (
            f"init_lora_weights = {start!r}: the base weights that it was trained on cannot be "
            "made again. In the training script, merge it (`merge_and_unload`) or save it as a "
            "plain LoRA (`path_initial_model_for_weight_conversion`), and name the result."
        )
    if config["peft_type"] == "OFT":
        release = tuple(map(int, re.findall(r"[0-9]{1,9}", str(config.get("peft_version")))[:2]))
        if "oft_block_size" not in config or (
            config.get("use_cayley_neumann") and release < (0, 18)
        ):
            yield (
                "peft_version: peft has changed OFT's formula since this was saved. Merge it "
                "(`merge_and_unload`) with the peft that saved it, and name the result."
            )


def _start(config: Mapping[str, Any]) -> Any:
    start = config.get("init_lora_weights")
    return start.lower() if isinstance(start, str) else start


def rewrites_base(config: Mapping[str, Any]) -> bool:
    """Whether peft changes the base's weights at each loading, so that they must be in memory."""
    return _start(config) in REWRITING_STARTS or config.get("kasa_config") is not None
