"""The sections of a study that give sentences, and what all sections share."""

import math
import unicodedata
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..limits import (
    MAX_CHOICE_TEMPLATES,
    MAX_CHOICES,
    MAX_FRAMES_PER_NUMBER,
    MAX_VARIABLES,
    MAX_VARIED_TEMPLATES,
    MAX_WORD_LENGTH,
)
from ..messages import series
from .sandbox import FUNCTIONS, Program, compile_expression, compile_template, is_template
from .variables import count_values

BUILTIN_CORPUS = "builtin"
_RESERVED = (
    *("number", "choice", *FUNCTIONS, "self", "loop"),
    *("true", "false", "none", "True", "False", "None", "not"),
)


def as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


def _template(source: str) -> str:
    compile_template(source)
    return source


def _condition(source: str) -> str:
    compile_template(condition_template(source))
    return source


def condition_template(where: str) -> str:
    return f"{{% if {where} %}}yes{{% endif %}}"


def _expression(source: Any) -> Any:
    if isinstance(source := str(source) if type(source) in (int, float) else source, str):
        compile_expression(source)
    return source


def compile_answer(source: str) -> Program:
    return compile_template(source) if is_template(source) else compile_expression(source)


def _answer(source: Any) -> Any:
    is_text = isinstance(source, str) and is_template(source)
    return _template(source) if is_text else _expression(source)


def _values(value: Any) -> Any:
    """Ranges stay as they are, so that they can be counted before they are expanded."""
    if isinstance(value, range) and value and value.step > 0:
        value = f"{value[0]}..{value[-1]} step {value.step}"
    entries = as_list(value)
    if not entries or not all(type(entry) in (int, float, str) for entry in entries):
        raise ValueError('should be such as "1..9", [2, 3, 5] or ["cat", "dog"].')
    if any(type(entry) is float and not math.isfinite(entry) for entry in entries):
        raise ValueError("should hold finite numbers.")
    count_values(texts := list(map(str, entries)))
    return texts


def _variable_names(variables: dict[str, list[str]]) -> dict[str, list[str]]:
    if len(variables) > MAX_VARIABLES:
        raise ValueError(f"there are {len(variables):,}, past the limit of {MAX_VARIABLES}.")
    for name in variables:
        if not name.isidentifier() or name.startswith("_") or name in _RESERVED:
            raise ValueError(
                f"'{name}' cannot name a variable. Use letters, digits and _, begin with a "
                f"letter, and avoid: {series(_RESERVED, 30)}."
            )
    return variables


def _spellings(values: list[str]) -> list[str]:
    values = [unicodedata.normalize("NFC", value.strip()) for value in values]
    seen: dict[str, int] = {}
    for number, value in enumerate(values, start=1):
        if not value:
            raise ValueError(f"the spelling of {number} is empty.")
        if len(value) > MAX_WORD_LENGTH:
            raise ValueError(f"that of {number} is past the limit of {MAX_WORD_LENGTH} characters.")
        if (other := seen.setdefault(value, number)) != number:
            raise ValueError(f"'{value}' spells both {other} and {number}; give each its own.")
    return values


def _choices(value: Any) -> Any:
    entries = list(value[: MAX_CHOICES + 1]) if isinstance(value, range) else as_list(value)
    if not all(type(entry) in (int, float, str) for entry in entries):
        raise ValueError('should be such as "0..10", [1, 2, 3] or ["odd", "even"].')
    texts = list(map(str, entries))
    if len(templates := list(filter(is_template, texts))) > MAX_CHOICE_TEMPLATES:
        raise ValueError(f"has templates past the limit of {MAX_CHOICE_TEMPLATES}; use fewer.")
    for template in templates:
        compile_template(template)
    return texts


Text = Annotated[str, Field(min_length=1)]
TemplateText = Annotated[str, AfterValidator(_template)]
Expression = Annotated[str, BeforeValidator(_expression)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
FrameCount = Annotated[int, Field(ge=0, le=MAX_FRAMES_PER_NUMBER)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class SpellingSettings(Section):
    values: Annotated[list[str], Field(min_length=2), AfterValidator(_spellings)]
    cyclic: bool = False


class Templated(Section):
    """What tasks and questions share."""

    templates: Annotated[list[TemplateText], BeforeValidator(as_list), Field(min_length=1)]
    where: Annotated[str, AfterValidator(_condition)] | None = None
    variables: Annotated[
        dict[str, Annotated[list[str], BeforeValidator(_values)]], AfterValidator(_variable_names)
    ] = {}
    number: Expression | None = None
    formats: Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)] | None = None
    label: TemplateText | None = None

    def written(self) -> dict[str, str]:
        """By their places, the templates that write numbers in the current format."""
        return {f"templates[{index}]": source for index, source in enumerate(self.templates)}

    def _programs(self) -> dict[str, Program]:
        sources = self.written() | ({"label": self.label} if self.label else {})
        programs = {place: compile_template(source) for place, source in sources.items()}
        programs["number"] = compile_expression(self.number or "n")
        if self.where:
            programs["where"] = compile_template(condition_template(self.where))
        return programs

    def uses(self, name: str) -> bool:
        return any(name in program.names for program in self._programs().values())

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for place, program in self._programs().items():
            known = ["n", *self.variables, *["choice"] * (place == "correct")]
            if unknown := sorted(program.names - set(known)):
                raise ValueError(
                    f"in {place}, '{unknown[0]}' is unknown. Use {series(known)}, add it to "
                    "`variables`, and quote a text."
                )
        if unused := [name for name in self.variables if not self.uses(name)]:
            raise ValueError(
                f"nothing uses the variable '{unused[0]}'; write {{{{ {unused[0]} }}}}."
            )
        if (self.variables or self.number) and len(self.templates) > MAX_VARIED_TEMPLATES:
            raise ValueError(
                f"with `variables` or `number`, the limit is {MAX_VARIED_TEMPLATES} templates."
            )
        return self


class TaskSettings(Templated):
    category: Text | None = None
    source: Text | None = None


class QuestionSettings(Templated):
    answer: Annotated[str, BeforeValidator(_answer)] | None = None
    correct: Expression | None = None
    choices: Annotated[list[str], BeforeValidator(_choices)] | None = None
    reply: TemplateText | None = None

    def written(self) -> dict[str, str]:
        own = {f"choices[{i}]": c for i, c in enumerate(self.choices or ()) if is_template(c)}
        return super().written() | own | ({"reply": self.reply} if self.reply else {})

    def _programs(self) -> dict[str, Program]:
        programs = super()._programs()
        if self.answer:
            programs["answer"] = compile_answer(self.answer)
        if self.correct:
            programs["correct"] = compile_expression(self.correct)
        return programs

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.answer is None) == (self.correct is None):
            raise ValueError('needs either answer = "n + 1" or correct = "choice > n".')
        return self


class CorpusSettings(Section):
    source: Text = BUILTIN_CORPUS  # or an absolute file, or a Hub dataset when `file` is given
    file: Text | None = None
    revision: Text | None = None
    text_column: Text | None = None
    licence: Text | None = None
    pseudo: FrameCount = 100
    real: FrameCount = 50
    seed: Seed = 0
