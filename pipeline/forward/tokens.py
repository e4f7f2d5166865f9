"""Which tokens of each sentence are its target. This goes by character span, never by search."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
from tokenizers import Encoding, Tokenizer
from transformers import AutoTokenizer

from ..messages import InputError, counted, first_line, refuse_if_any
from ..models.architecture import Architecture, quietly, text_config
from ..stimuli.marks import mark_row
from ..stimuli.schema import describe
from ..study.models import ModelSpec

_SPACE_PIECES = "▁Ġ \t\n"  # how SentencePiece and byte-level tokenizers write a space
_ROWS_AT_ONCE = 2048


class Target(NamedTuple):
    ids: tuple[int, ...]  # the whole sentence, with its special tokens
    read: range  # the positions that are pooled
    tokens: list[str]  # the pieces at those positions


@dataclass(frozen=True)
class Splitter:
    """A tokenizer for plain text, and the special tokens that go round it."""

    text: Tokenizer
    library: Tokenizer  # the one that transformers builds, to compare with
    before: tuple[int, ...]
    after: tuple[int, ...]
    special: frozenset[int]
    unknown: int | None
    mask: int | None
    max_tokens: int | None
    embedded: int  # how many tokens the model has a row for

    def check_embedded(self, ids: Iterable[int]) -> None:
        if (last := max(ids)) >= self.embedded:
            raise ValueError(
                f"has the token {self.library.id_to_token(last)!r}, for which the model has no "
                "embedding; use the tokenizer that it was trained with, or save the model after "
                "`resize_token_embeddings`"
            )


def load_splitter(spec: ModelSpec, architecture: Architecture) -> Splitter:
    folder = architecture.files.tokenizer
    try:
        with quietly():
            auto: Any = AutoTokenizer.from_pretrained(
                folder,
                config=architecture.config,
                trust_remote_code=spec.settings.trust_remote_code,
            )
    except Exception as error:  # any tokenizer's own code runs here
        raise InputError(
            f"{spec.name} has no usable tokenizer ({first_line(error)}). "
            "Save the tokenizer in the model's folder."
        ) from None
    if not isinstance(getattr(auto, "backend_tokenizer", None), Tokenizer):
        raise InputError(
            f"The tokenizer of {spec.name} ({type(auto).__name__}) gives no character offsets, "
            "so a target cannot be located. Use a model that has a tokenizer.json."
        )
    if not any(
        (folder / name).is_file() for name in ["tokenizer.json", *auto.vocab_files_names.values()]
    ):
        raise InputError(f"{spec.name} has no tokenizer files. Save the tokenizer in its folder.")
    # transformers rebuilds some tokenizers, and not always as their makers saved them.
    library, saved = auto.backend_tokenizer.to_str(), folder / "tokenizer.json"
    text = _plain_text(saved.read_text("utf-8") if saved.is_file() else library)
    wrapped = auto("a", return_special_tokens_mask=True)
    ids, added = wrapped["input_ids"], wrapped["special_tokens_mask"] + [0]
    first = added.index(0)
    before, after = (
        tuple(ids[:first]),
        tuple(i for i, a in zip(ids[first:], added[first:-1], strict=True) if a),
    )
    if spec.settings.start_token and not before:
        start = auto.bos_token_id
        if start is None:
            start = getattr(text_config(architecture.config), "bos_token_id", None)
        if start is None:
            raise InputError(f"{spec.name} has no start token. Remove start_token = true.")
        before = (start,)
    # Tokenizers that know no limit claim 1e30.
    stated = auto.model_max_length if auto.model_max_length < 1e9 else None
    return Splitter(
        text,
        _plain_text(library),
        before,
        after,
        frozenset(auto.all_special_ids),
        auto.unk_token_id,
        auto.mask_token_id,
        architecture.max_tokens or stated,
        architecture.embedded_tokens,
    )


def _plain_text(serialised: str) -> Tokenizer:
    """The tokenizer, changed to cut nothing off, use no dropout and read `[SEP]` as text."""
    content = json.loads(serialised)
    content["truncation"] = content["padding"] = None
    for sampling in ("dropout", "alpha", "nbest_size"):
        content["model"].pop(sampling, None)
    if content["model"].get("type") == "Unigram" or "unk_id" in content["model"]:
        # Here special tokens are ordinary pieces as well. Renamed, they match no text.
        special = {token["content"] for token in content["added_tokens"] if token["special"]}
        content["added_tokens"] = [t for t in content["added_tokens"] if not t["special"]]
        for entry in content["model"]["vocab"]:
            entry[0] = f"\U0010fffe{entry[0]}" if entry[0] in special else entry[0]
    tokenizer = Tokenizer.from_str(json.dumps(content))
    tokenizer.encode_special_tokens = True
    return tokenizer


def find_targets(
    spec: ModelSpec, splitter: Splitter, stimuli: pl.DataFrame, *, causal: bool
) -> tuple[list[Target], list[str]]:
    """A target for each stimulus, and notices. Refuses with every row that cannot be read."""
    targets: list[Target] = []
    faults: list[str] = []
    oddities: dict[str, list[str]] = {"wider": [], "differs": []}
    for index, (row, encoding, other) in enumerate(_encodings(splitter, stimuli)):
        try:
            start, stop = target_tokens((row["span_start"], row["span_stop"]), encoding, splitter)
            offset = len(splitter.before)
            ids = (*splitter.before, *encoding.ids, *splitter.after)
            needed = offset + stop if causal else len(ids)
            if splitter.max_tokens and needed > splitter.max_tokens:
                raise ValueError(
                    f"needs {needed:,} tokens, past the model's limit of {splitter.max_tokens:,}; "
                    "shorten it"
                )
            splitter.check_embedded(ids[:needed])
        except ValueError as error:
            faults.append(f"stimulus {index + 1} ({describe(row)}): {_quote(row)} {error}")
            continue
        covered = row["text"][encoding.offsets[start][0] : encoding.offsets[stop - 1][1]]
        found = {
            "wider": covered.strip() != row["text"][row["span_start"] : row["span_stop"]],
            "differs": encoding.ids != other.ids,
        }
        for kind in filter(found.get, found):
            oddities[kind].append(_quote(row))
        start = stop - 1 if spec.settings.pooling == "last" else start
        targets.append(
            Target(ids, range(offset + start, offset + stop), encoding.tokens[start:stop])
        )
    refuse_if_any(f"{spec.name} cannot read these stimuli:", faults)
    return targets, [
        f"{spec.name}: in {counted(len(rows), 'stimulus', 'stimuli')}, such as {rows[0]}, "
        + _EXPLANATIONS[kind]
        for kind, rows in oddities.items()
        if rows
    ]


_EXPLANATIONS = {
    "wider": "a token of the target also holds neighbouring characters. `tokens` records it.",
    "differs": "transformers splits the text otherwise than tokenizer.json, which is followed.",
}


def _encodings(
    splitter: Splitter, stimuli: pl.DataFrame
) -> Iterator[tuple[dict[str, Any], Encoding, Encoding]]:
    for rows in stimuli.iter_slices(_ROWS_AT_ONCE):
        texts = rows["text"].to_list()
        yield from zip(
            rows.iter_rows(named=True),
            splitter.text.encode_batch(texts, add_special_tokens=False),
            splitter.library.encode_batch_fast(texts, add_special_tokens=False),
            strict=True,
        )


def target_tokens(span: tuple[int, int], encoding: Encoding, splitter: Splitter) -> tuple[int, int]:
    pieces, ids = encoding.tokens, encoding.ids
    # A lone space piece may carry the offsets of the digit after it.
    inside = [
        index
        for index, (start, stop) in enumerate(encoding.offsets)
        if start < span[1] and stop > span[0] and pieces[index].strip(_SPACE_PIECES)
    ]
    if not inside:
        raise ValueError("has a target that the tokenizer drops; write it another way")
    if any(ids[index] == splitter.unknown or ids[index] in splitter.special for index in inside):
        raise ValueError("has a target that becomes the unknown token; write it another way")
    return inside[0], inside[-1] + 1


def _quote(row: dict[str, Any]) -> str:
    marked = mark_row(row) or ""
    start = max(0, row["span_start"] - 60)
    return repr(("..." if start else "") + marked[start : row["span_stop"] + 40])
