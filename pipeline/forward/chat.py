"""Wrapping users' texts in a model's chat template, whose special tokens alone are real."""

import re
import secrets
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

# The library's sandbox. `apply_chat_template` passes on no function, so it cannot fix the date.
from transformers.utils.chat_template_utils import _compile_jinja_template

from ..messages import InputError, first_line, series
from ..study.models import ModelSpec

_DATE = datetime(2024, 7, 26)  # the one that Llama 3's templates write when they are told none
_SWITCHES = {"enable_thinking": False, "thinking": False}
_SECRET = secrets.token_hex(8)  # no user's text holds it, and no normaliser changes it
_HOLE = f"x{_SECRET}x"


class Wrapped(NamedTuple):
    text: str  # with the template's special tokens under their aliases
    shifts: list[int]  # for each turn, what to add to a place in its text


def template_of(name: str, tokenizer: Any) -> str:
    templates = tokenizer.chat_template
    if isinstance(templates, dict) and templates:
        if "default" not in templates:
            raise InputError(
                f"{name} has chat templates ({series(sorted(templates))}), but no default one. "
                "In a copy of its folder, save the one to use as chat_template.jinja."
            )
        templates = templates["default"]
    if not templates:
        raise InputError(
            f"{name} has no chat template. Remove `chat = true`, or use its instruction-tuned "
            "version. A folder's template is its file chat_template.jinja."
        )
    return str(templates)


def any_of(tokens: Iterable[str]) -> re.Pattern[str]:
    """Finds the longest first, as a tokenizer does."""
    return re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)")


class Chat:
    """A conversation is a user's turn, and perhaps the model's reply."""

    def __init__(self, spec: ModelSpec, tokenizer: Any) -> None:
        self.name, self.system = spec.name, spec.settings.system
        self.template = template_of(spec.name, tokenizer)
        self._variables = {**tokenizer.special_tokens_map, **_SWITCHES}
        # Some makers do not mark such tokens as <think> special. The template shows that they are.
        self.control: dict[str, int] = {
            token.content: index
            for index, token in tokenizer.added_tokens_decoder.items()
            if token.special
            or (re.fullmatch(r"[<\[].+[>\]]", token.content) and token.content in self.template)
        }
        self._spelled = any_of(self.control)
        try:
            self._compiled = _compile_jinja_template(self.template)
        except Exception as error:  # the template's own code
            raise self._fault(f"fails ({first_line(error)})") from None
        if self.system is not None:
            self._check_system()
        self._asking = self._surroundings(1)

    def alias(self, token: str) -> str:
        """The only spelling that the tokenizer reads as this special token."""
        return f"<{_SECRET}-{self.control[token]}>"

    def wrap(self, *turns: str) -> Wrapped:
        """Raises ValueError if the template does more to a turn than trim it."""
        plain, aliased = self._asking if len(turns) == 1 else self._replying
        try:
            rendered = self._render(turns, self._hidden_system)
        except Exception as error:  # the template's own code
            raise ValueError(f"makes the chat template fail ({first_line(error)})") from None
        for kept in product(*((t, t.strip(), t.rstrip(), t.lstrip()) for t in turns)):
            if rendered == plain[0] + "".join(map(str.__add__, kept, plain[1:])):
                text, shifts = aliased[0], []
                for turn, own, after in zip(turns, kept, aliased[1:], strict=True):
                    shifts.append(len(text) - turn.index(own))
                    text += own + after
                return Wrapped(text, shifts)
        raise ValueError("is rewritten by the chat template; write it as the template would")

    @property
    def opening(self) -> str:
        """What stands before the user's turn."""
        return self._asking[1][0]

    def check_aliases(self, text: str, found: int) -> None:
        """An alias that the tokenizer missed would give other tokens in each run."""
        if text.count(_SECRET) != found:
            raise self._fault("writes a special token where its tokenizer reads it as plain text")

    def readable(self, text: str) -> str:
        """A wrapped text as the template writes it."""
        return self._restore(f"<{_SECRET}-([0-9]+)>", text)

    def _restore(self, pattern: str, text: str) -> str:
        tokens = {str(index): token for token, index in self.control.items()}
        return re.sub(pattern, lambda match: tokens[match[1]], text)

    @cached_property
    def _hidden_system(self) -> str | None:
        """With the special tokens that it spells disguised, so that they get no alias."""
        return self.system and self._spelled.sub(
            lambda match: f"y{_SECRET}-{self.control[match[0]]}y", self.system
        )

    @cached_property
    def _replying(self) -> tuple[list[str], list[str]]:
        return self._surroundings(2)

    def _surroundings(self, turns: int) -> tuple[list[str], list[str]]:
        """What stands before, between and after the turns: as it is rendered, and with aliases."""
        try:
            parts = self._render([_HOLE] * turns, self._hidden_system).split(_HOLE)
        except Exception as error:  # the template's own code
            raise self._fault(f"fails ({first_line(error)})") from None
        if len(parts) != turns + 1:
            raise self._fault("does not write each turn once")
        aliased = (self._spelled.sub(lambda match: self.alias(match[0]), part) for part in parts)
        return parts, [self._restore(f"y{_SECRET}-([0-9]+)y", part) for part in aliased]

    def _render(self, turns: Iterable[str], system: str | None) -> str:
        said = [*zip(("user", "assistant"), turns, strict=False)]
        messages = [("system", system)] * (system is not None) + said
        return self._compiled.render(
            messages=[{"role": role, "content": content} for role, content in messages],
            # A reply is written as a turn of its own, as `continue_final_message` has it.
            add_generation_prompt=len(said) == 1,
            tools=None,
            documents=None,
            strftime_now=_DATE.strftime,
            **self._variables,
        )

    def _check_system(self) -> None:
        try:
            fault = None if _HOLE in self._render(["Hello"], _HOLE) else "drops the system prompt"
        except Exception as error:  # the template's own code
            fault = f"refuses a system prompt ({first_line(error)})"
        if fault:
            raise InputError(
                f"The chat template of {self.name} {fault}. Remove `system`, and begin your "
                "sentences and questions with its text."
            )

    def _fault(self, what: str) -> InputError:
        return InputError(
            f"The chat template of {self.name} {what}. Remove `chat = true`, or mend "
            "chat_template.jinja in a copy of its folder."
        )
