"""The stored files that an earlier release computed wrongly, or may have.

To correct a kind of rows, raise `records.RULES` unless this release has done so, and add a
`Correction`. Every reader then names those files, and --replace computes them again.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ..stimuli.marks import unmark
from ..stimuli.table_answers import unsaved
from ..tabular.lists import list_in
from ..tabular.table import is_failed
from .datasets import ANSWERS, EMBEDDINGS
from .records import ModelRecord, Part


class Correction(NamedTuple):
    rules: int  # the first value of `RULES` under which such rows are right
    why: str  # completes "These rows are outdated, as"
    concerns: Callable[[Path, ModelRecord, Part], bool]  # given the warehouse; quick, and no torch
    is_doubt: bool = False  # only the model's files can tell: see `runs/old_rows.py`


# Model types with blocks of unlike kinds, on which 0.2.0 tried its shortcuts too little.
_HYBRIDS = re.compile(
    r"jamba|zamba|bamba|qwen3_(5|next)|lfm\d|recurrent_gemma|nemotron_h|falcon_h1|minimax$|\w+(hybrid|_linear)"
)
_EXPERTS = re.compile(r"moe|deepseek|llama4|dots|kimi")  # some have dense blocks too
# Those whose tokenizers never join a letter or a digit to the punctuation after it.
_APART = re.compile(
    r"(distil|modern)?bert|electra|roberta|gpt(2|j|_neox?)|opt|llama|mistral|qwen[23]|olmo2|phi3"
)


class _Texts(NamedTuple):
    """What the stored prompts of a question show without a tokenizer."""

    touch_blank: bool  # a choice could share a token with the text beside it, in any tokenizer
    touch_anything: bool  # also punctuation, as in "___."
    differ_in_frame: bool  # outside the mark
    look_saved: bool  # a choice is written as a program saves a cell: 9.0, ['9'] or #N/A


@lru_cache(maxsize=256)
def _texts(path: Path, checksum: str) -> _Texts:
    try:
        rows = pl.read_parquet(path.read_bytes(), columns=["item", "text", "choice"])
        prompts = [(item, *unmark(text)) for item, text in rows["item", "text"].unique().rows()]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError, TypeError):
        return _Texts(False, False, False, False)  # it is damaged, which `verify` says
    touching = [text for _, text, _ in prompts if not re.search(r"(^|\S )_{3,}+( |$)", text)]
    plain = all(re.search(r"(^|\S )_{3,}+[^\w'’]", text) for text in touching)
    choices = rows["choice"].unique().to_list()
    plain = plain and all(choice[-1:].isalnum() for choice in choices)
    frames = {(item, text[: span[0]], text[span[1] :]) for item, text, span in prompts if span}
    comma = not any(re.search(r"\d,\d", text) for _, text, _ in prompts)
    saved = any(unsaved(c, comma=comma) != c or list_in(c) or is_failed(c) for c in choices)
    mixed = len(frames) > rows["item"].n_unique()
    return _Texts(bool(touching) and not plain, bool(touching), mixed, saved)


def _in_16_bits(_: Path, record: ModelRecord, part: Part) -> bool:
    return part.dataset == ANSWERS and record.identity.dtype in ("bfloat16", "float16")


def _of_hybrid(_: Path, record: ModelRecord, part: Part) -> bool:
    return part.dataset == ANSWERS and bool(_HYBRIDS.match(record.model_type or ""))


def _of_experts(_: Path, record: ModelRecord, part: Part) -> bool:
    return part.dataset == ANSWERS and bool(_EXPERTS.search(record.model_type or ""))


def _of_adapter(_: Path, record: ModelRecord, part: Part) -> bool:
    adapted = record.identity.adapter is not None and record.identity.twin_seed is None
    return adapted and part.dataset in (EMBEDDINGS, ANSWERS)


def _may_merge(root: Path, record: ModelRecord, part: Part) -> bool:
    if part.dataset != ANSWERS:
        return False
    texts = _texts(root / part.path, part.sha256)
    return texts.touch_blank if _APART.fullmatch(record.model_type or "") else texts.touch_anything


def _may_mix_texts(root: Path, _: ModelRecord, part: Part) -> bool:
    return part.dataset == ANSWERS and _texts(root / part.path, part.sha256).differ_in_frame


def _may_be_misread(root: Path, _: ModelRecord, part: Part) -> bool:
    return part.dataset == ANSWERS and _texts(root / part.path, part.sha256).look_saved


# What concerns answers concerns their edits too. What is certain comes first.
CORRECTIONS = [
    Correction(1, "numgeom 0.2.0 rounded the logits of a model in 16 bits", _in_16_bits),
    Correction(1, "numgeom 0.2.0 took shortcuts that are wrong for some hybrid models", _of_hybrid),
    Correction(1, "numgeom 0.2.0 erred where only some blocks have experts", _of_experts, True),
    Correction(1, "numgeom 0.2.0 misapplied some kinds of adapter", _of_adapter, True),
    Correction(1, "numgeom 0.2.0 scored cells such as 9.0 as texts", _may_be_misread, True),
    Correction(1, "numgeom 0.2.0 split choices from the text that they touch", _may_merge, True),
    Correction(1, "numgeom 0.2.0 took donors with another text", _may_mix_texts, True),
]


def correction_of(root: Path, record: ModelRecord, part: Part) -> Correction | None:
    """Why a file is wrong, or may be. The file must be there.

    Each file goes by its own rules, as an import or a repair can put new answers under old edits.
    """
    if not (earlier := [own for own in CORRECTIONS if part.rules < own.rules]):
        return None
    answers = (p for p in record.parts_of(ANSWERS) if part.question and p.unit == part.unit.answers)
    files = {part, *(p for p in answers if (root / p.path).is_file())}
    return next((own for own in earlier if any(own.concerns(root, record, p) for p in files)), None)
