"""The sections of a study that give sentences, and what all sections share."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..limits import MAX_FRAMES_PER_NUMBER
from .templates import compile_expression, compile_template, condition_template

BUILTIN_CORPUS = "builtin"


def as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


def _template(source: str) -> str:
    compile_template(source)
    return source


def _condition(source: str) -> str:
    compile_template(condition_template(source))
    return source


def _expression(*variables: str) -> AfterValidator:
    def check(source: str) -> str:
        compile_expression(source, *variables)
        return source

    return AfterValidator(check)


def _choices(value: Any) -> Any:
    entries = list(value) if isinstance(value, range) else as_list(value)
    if not all(type(entry) in (int, float, str) for entry in entries):
        raise ValueError('should be such as "0..10", [1, 2, 3] or ["odd", "even"].')
    return [str(entry) for entry in entries]


Text = Annotated[str, Field(min_length=1)]
TemplateText = Annotated[str, AfterValidator(_template)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
FrameCount = Annotated[int, Field(ge=0, le=MAX_FRAMES_PER_NUMBER)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class TaskSettings(Section):
    templates: Annotated[list[TemplateText], BeforeValidator(as_list), Field(min_length=1)]
    category: Text | None = None
    label: TemplateText | None = None
    where: Annotated[str, AfterValidator(_condition)] | None = None
    source: Text | None = None


class QuestionSettings(Section):
    templates: Annotated[list[TemplateText], BeforeValidator(as_list), Field(min_length=1)]
    answer: Annotated[str, _expression("n")] | None = None
    correct: Annotated[str, _expression("n", "choice")] | None = None
    choices: Annotated[list[str], BeforeValidator(_choices)] | None = None
    where: Annotated[str, _expression("n")] | None = None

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
