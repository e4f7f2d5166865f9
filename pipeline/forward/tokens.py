"""Which tokens of each sentence are its target. This goes by character span, never by search."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from tokenizers import AddedToken, Tokenizer
from transformers import AutoTokenizer

from ..messages import InputError, counted, first_line, refuse_if_any
from ..models.architecture import Architecture, quietly, text_config
from ..stimuli.marks import mark_row
from ..stimuli.schema import describe
from ..study.models import ModelSpec
from .chat import Chat, Wrapped, any_of

_SPACE_PIECES = "▁Ġ \t\n"  # how SentencePiece and byte-level tokenizers write a space
NO_TEXT = "\U0010fffe"
_ROWS_AT_ONCE = 2048


class Target(NamedTuple):
    ids: tuple[int, ...]  # the whole sentence, with its special tokens
    read: range  # the positions that are pooled
    tokens: list[str]  # the pieces at those positions


class Pieces(NamedTuple):
    """The tokens of a text."""

    ids: list[int]
    offsets: list[tuple[int, int]]  # the characters that each holds
    tokens: list[str]

    def cut(self, start: int, stop: int | None = None) -> "Pieces":
        return Pieces(self.ids[start:stop], self.offsets[start:stop], self.tokens[start:stop])

    def then(self, more: "Pieces") -> "Pieces":
        return Pieces(self.ids + more.ids, self.offsets + more.offsets, self.tokens + more.tokens)

    def shifted(self, by: int) -> "Pieces":
        return Pieces(self.ids, [(a + by, b + by) for a, b in self.offsets], self.tokens)


@dataclass(frozen=True)
class Splitter:
    """A tokenizer for plain text, and the special tokens or the chat template that go round it."""

    text: Tokenizer
    other: Tokenizer  # of tokenizer.json's and transformers' own, the one that is not followed
    before: tuple[int, ...]
    after: tuple[int, ...]
    special: frozenset[int]
    unknown: int | None
    mask: int | None
    max_tokens: int | None
    embedded: int  # how many tokens the model has a row for
    spelled: re.Pattern[str]  # finds a special token in a user's text
    chat: Chat | None
    real: dict[int | None, int]  # for the id of an alias, that of its special token
    has_template: bool

    def wrap(self, *turns: str) -> Wrapped:
        """Without a chat template, one turn follows the other after a space."""
        if self.chat:
            return self.chat.wrap(*turns)
        return Wrapped(" ".join(turns), [0, len(turns[0]) + 1])

    def split(self, texts: Sequence[str]) -> list[Pieces]:
        """Of texts that are wrapped already."""
        found = []
        encodings = self.text.encode_batch(texts, add_special_tokens=False)
        for text, encoding in zip(texts, encodings, strict=True):
            ids = encoding.ids
            if self.chat:
                self.chat.check_aliases(text, sum(token in self.real for token in ids))
                ids = [self.real.get(token, token) for token in ids]
            found.append(Pieces(ids, encoding.offsets, encoding.tokens))
        return found

    def continuation(self, text: str, start: int, stop: int) -> Pieces:
        """A part of a text that goes on within a token: it gets no space, and begins no word."""
        part, tokenizer = text[start:stop], self.text
        normal = tokenizer.normalizer.normalize_str(part) if tokenizer.normalizer else part
        cutter = tokenizer.pre_tokenizer
        words = [word for word, _ in cutter.pre_tokenize_str(normal)] if cutter else [normal]
        prefix = getattr(tokenizer.model, "continuing_subword_prefix", None) or ""
        if words and not part[:1].isspace():
            words[0] = prefix + words[0].lstrip(_SPACE_PIECES)
        found = [token for word in words if part for token in tokenizer.model.tokenize(word)]
        ids, tokens = [token.id for token in found], [token.value for token in found]
        if prefix and tokens and not tokens[0].removeprefix(prefix).strip(prefix):
            ids = [self.unknown or 0]  # the prefix was read as text: no piece goes on with this
        return Pieces(ids, [(start, stop)] * len(ids), tokens[: len(ids)])

    def caution(self, text: str) -> str | None:
        """What to say of a user's text that spells a special token."""
        if not (found := self.spelled.search(text)):
            return None
        remedy = (
            "The chat template writes the real ones"
            if self.chat
            else "To give a chat model its turns, set `chat = true` for it"
        )
        return f"the special token {found[0]} is spelled, and is read as plain text. {remedy}."

    def system_notices(self) -> list[str]:
        caution = self.chat and self.caution(self.chat.system or "")
        return [f"{self.chat.name}: in `system`, {caution}"] if self.chat and caution else []

    def check_length(self, tokens: int) -> None:
        if self.max_tokens and tokens > self.max_tokens:
            raise ValueError(
                f"needs {tokens:,} tokens, past the model's limit of {self.max_tokens:,}; "
                "shorten it"
            )

    def check_embedded(self, ids: Iterable[int]) -> None:
        if (last := max(ids)) >= self.embedded:
            raise ValueError(
                f"has the token {self.text.id_to_token(last)!r}, for which the model has no "
                "embedding; use the tokenizer that it was trained with, or save the model after "
                "`resize_token_embeddings`"
            )


def load_tokenizer(spec: ModelSpec, architecture: Architecture) -> Any:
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
            "so a mark cannot be located. Use a model that has a tokenizer.json."
        )
    if not any(
        (folder / name).is_file() for name in ["tokenizer.json", *auto.vocab_files_names.values()]
    ):
        raise InputError(f"{spec.name} has no tokenizer files. Save the tokenizer in its folder.")
    return auto


def load_splitter(spec: ModelSpec, architecture: Architecture) -> Splitter:
    auto = load_tokenizer(spec, architecture)
    chat = Chat(spec, auto) if spec.settings.chat else None
    # transformers rebuilds some tokenizers, and not always as their makers saved them. A chat is
    # split as `apply_chat_template` splits it.
    library, path = auto.backend_tokenizer.to_str(), architecture.files.tokenizer / "tokenizer.json"
    saved = path.read_text("utf-8") if path.is_file() else library
    text, other = (
        _plain_text(own, chat) for own in ((library, saved) if chat else (saved, library))
    )
    special = chat.control if chat else _special_tokens(auto)
    real = {text.token_to_id(chat.alias(t)): i for t, i in special.items()} if chat else {}
    # Tokenizers that know no limit claim 1e30.
    stated = auto.model_max_length if auto.model_max_length < 1e9 else None
    before, after = ((), ()) if chat else _added_round_text(auto)
    splitter = Splitter(
        text,
        other,
        before,
        after,
        frozenset(auto.all_special_ids),
        auto.unk_token_id,
        auto.mask_token_id,
        architecture.max_tokens or stated,
        architecture.embedded_tokens,
        any_of(special),
        chat,
        real,
        bool(auto.chat_template),
    )
    opening = _opening(splitter, chat) if chat else before
    if spec.settings.start_token and not before:
        start = auto.bos_token_id
        if start is None:
            start = getattr(text_config(architecture.config), "bos_token_id", None)
        if start is None:
            raise InputError(f"{spec.name} has no start token. Remove start_token = true.")
        if opening[:1] != (start,):
            return replace(splitter, before=(start,))
    return splitter


def _special_tokens(auto: Any) -> dict[str, int]:
    return {t.content: index for index, t in auto.added_tokens_decoder.items() if t.special}


def _added_round_text(auto: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    wrapped = auto("a", return_special_tokens_mask=True)
    ids, added = wrapped["input_ids"], wrapped["special_tokens_mask"] + [0]
    first = added.index(0)
    after = (i for i, a in zip(ids[first:], added[first:-1], strict=True) if a)
    return tuple(ids[:first]), tuple(after)


def _opening(splitter: Splitter, chat: Chat) -> tuple[int, ...]:
    """The tokens before the user's turn. If they fill the model, no sentence need be tried."""
    ids = splitter.split([chat.opening])[0].ids
    if splitter.max_tokens and len(ids) >= splitter.max_tokens:
        raise InputError(
            f"The chat template and the system prompt of {chat.name} take {len(ids):,} tokens, "
            f"and the model's limit is {splitter.max_tokens:,}. Shorten `system`."
        )
    return tuple(ids)


def _plain_text(serialised: str, chat: Chat | None) -> Tokenizer:
    """The tokenizer, changed to cut nothing off, use no dropout and read `[SEP]` as text.

    A chat template's special tokens come back under aliases. So one pass splits the whole
    conversation, and each space falls as it would beside the tokens themselves.
    """
    content = json.loads(serialised)
    content["truncation"] = content["padding"] = None
    for sampling in ("dropout", "alpha", "nbest_size"):
        content["model"].pop(sampling, None)
    aliases = []
    for token in content["added_tokens"]:
        if chat and token["content"] in chat.control:
            token["special"] = True
            ways = {key: token[key] for key in ("lstrip", "rstrip", "normalized")}
            aliases.append(AddedToken(chat.alias(token["content"]), **ways))
    if content["model"].get("type") == "Unigram" or "unk_id" in content["model"]:
        # Here special tokens are ordinary pieces as well. Renamed, they match no text.
        special = {token["content"] for token in content["added_tokens"] if token["special"]}
        for token in content["added_tokens"]:
            token["content"] = NO_TEXT * token["special"] + token["content"]
        for entry in content["model"]["vocab"]:
            entry[0] = NO_TEXT * (entry[0] in special) + entry[0]
    tokenizer = Tokenizer.from_str(json.dumps(content))
    tokenizer.add_tokens(aliases)
    tokenizer.encode_special_tokens = True
    return tokenizer


def find_targets(
    spec: ModelSpec, splitter: Splitter, stimuli: pl.DataFrame, *, causal: bool
) -> tuple[list[Target], list[str]]:
    """A target for each stimulus, and notices. Refuses with every row that cannot be read."""
    targets: list[Target] = []
    faults: list[str] = []
    oddities: dict[str, list[str]] = {}
    for index, (row, wrapped, pieces, differs) in enumerate(_encodings(splitter, stimuli)):
        try:
            if isinstance(wrapped, ValueError):
                raise wrapped
            text, shift = wrapped.text, wrapped.shifts[0]
            span = row["span_start"] + shift, row["span_stop"] + shift
            start, stop = target_tokens(span, pieces, splitter)
            offset = len(splitter.before)
            ids = (*splitter.before, *pieces.ids, *splitter.after)
            needed = offset + stop if causal else len(ids)
            splitter.check_length(needed)
            splitter.check_embedded(ids[:needed])
        except ValueError as error:
            faults.append(f"sentence {index + 1} ({describe(row)}): {_quote(row)} {error}")
            continue
        covered = text[pieces.offsets[start][0] : pieces.offsets[stop - 1][1]]
        found = (
            _WIDER * (covered.strip() != text[span[0] : span[1]]),
            _DIFFERS.format("transformers" if splitter.chat else "tokenizer.json") * differs,
            splitter.caution(row["text"]),
        )
        for oddity in filter(None, found):
            oddities.setdefault(oddity, []).append(_quote(row))
        start = stop - 1 if spec.settings.pooling == "last" else start
        targets.append(Target(ids, range(offset + start, offset + stop), pieces.tokens[start:stop]))
    refuse_if_any(f"{spec.name} cannot read these sentences:", faults)
    return targets, splitter.system_notices() + [
        f"{spec.name}: in {counted(len(rows), 'sentence')}, such as {rows[0]}, {oddity}"
        for oddity, rows in oddities.items()
    ]


_WIDER = "a token of the mark also holds neighbouring characters. `tokens` records it."
_DIFFERS = "transformers splits the text otherwise than tokenizer.json, and {} is followed."


def _encodings(
    splitter: Splitter, stimuli: pl.DataFrame
) -> Iterator[tuple[dict[str, Any], Wrapped | ValueError, Pieces, bool]]:
    """The last of each says whether the other tokenizer splits the sentence otherwise."""

    def wrap(text: str) -> Wrapped | ValueError:
        try:
            return splitter.wrap(text)
        except ValueError as error:
            return error

    for rows in stimuli.iter_slices(_ROWS_AT_ONCE):
        texts = rows["text"].to_list()
        wrapped = [*map(wrap, texts)]
        pieces = splitter.split([own.text if isinstance(own, Wrapped) else "" for own in wrapped])
        fast = partial(Tokenizer.encode_batch_fast, input=texts, add_special_tokens=False)
        bare = fast(splitter.text) if splitter.chat else pieces
        differs = (a.ids != b.ids for a, b in zip(bare, fast(splitter.other), strict=True))
        yield from zip(rows.iter_rows(named=True), wrapped, pieces, differs, strict=True)


def target_tokens(span: tuple[int, int], encoding: Pieces, splitter: Splitter) -> tuple[int, int]:
    pieces, ids = encoding.tokens, encoding.ids
    # A lone space piece may carry the offsets of the digit after it.
    inside = [
        index
        for index, (start, stop) in enumerate(encoding.offsets)
        if start < span[1] and stop > span[0] and pieces[index].strip(_SPACE_PIECES)
    ]
    if not inside:
        raise ValueError("has a mark that the tokenizer drops; write it another way")
    if any(ids[index] == splitter.unknown or ids[index] in splitter.special for index in inside):
        raise ValueError("has a mark that becomes the unknown token; write it another way")
    return inside[0], inside[-1] + 1


def _quote(row: dict[str, Any]) -> str:
    marked = mark_row(row) or ""
    start = max(0, row["span_start"] - 60)
    return repr(("..." if start else "") + marked[start : row["span_stop"] + 40])
