"""Questions: sentences with a marked number to use, a blank to answer at, and choices."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from jinja2 import TemplateError

from ..limits import MAX_ANSWERS, MAX_CHOICES
from ..messages import InputError, counted, notice, number_text, refuse_if_any, series
from ..names import name_faults
from ..tabular.numbers import parse_number
from .marks import mark
from .numbers import count_numbers, expand_numbers
from .numerals import Format, UnwritableError
from .schema import Stimulus, check_count
from .settings import QuestionSettings, TaskSettings
from .templates import evaluate, holds, render_sentences

_BLANK = re.compile(r"_{3,}")
_NUMBER_OR_RANGE = re.compile(r"[+−-]?(?!0\d)\d+([./]\d+)?(e-?\d+)?(\s*\.\..*)?")  # 007 is a text

Value = Fraction | str  # of a choice, before it is written in a format


class Choice(NamedTuple):
    text: str
    number: float | None


class Prompt(NamedTuple):
    question: str
    format: str
    number: float
    item: int
    text: str  # with its blank, and without brackets
    span: tuple[int, int]  # of the mark
    blank: tuple[int, int]
    choices: tuple[Choice, ...]  # the same throughout a frame
    correct: tuple[int, ...]  # places among the choices
    variables: tuple[tuple[str, str], ...] = ()
    number_name: str | None = None

    @property
    def marked(self) -> str:
        return mark(self.text, *self.span)

    def __str__(self) -> str:
        return (
            f"question {self.question}, format {self.format}, "
            f"number {number_text(self.number)}, item {self.item}"
        )


def make_prompt(sentence: Stimulus, choices: tuple[Choice, ...], correct: Iterable[int]) -> Prompt:
    """Raises ValueError unless the sentence has one blank, outside its mark."""
    text, start, stop = sentence.text, sentence.span_start, sentence.span_stop
    assert text is not None and start is not None and stop is not None
    blanks = [match.span() for match in _BLANK.finditer(text)]
    quoted = repr(mark(text, start, stop)[:200])
    if not blanks:
        raise ValueError(f"{quoted} has no blank; write ___ where the model answers")
    if len(blanks) > 1:
        raise ValueError(f"{quoted} has {len(blanks)} blanks; keep one")
    if blanks[0][0] < stop and start < blanks[0][1]:
        raise ValueError(f"{quoted} has its blank in brackets; mark the number instead")
    keys = (sentence.task, sentence.format, sentence.number, sentence.item)
    descriptors = tuple((sentence.variables or {}).items()), sentence.number_name
    return Prompt(*keys, text, (start, stop), blanks[0], choices, tuple(correct), *descriptors)


def check_choices(choices: Sequence[Choice]) -> None:
    """Raises ValueError."""
    texts = [choice.text for choice in choices]
    if len(set(texts)) < len(texts):
        twice = next(text for text in texts if texts.count(text) > 1)
        raise ValueError(f"has the choice '{twice}' twice; keep one")
    if len(texts) < 2:
        raise ValueError(f"needs two choices or more, and has only: {series(texts) or 'none'}")


def check_size(answers: int, origin: str) -> None:
    if answers > MAX_ANSWERS:
        raise InputError(
            f"{origin} gives {answers:,} answers (prompts times choices), past the limit of "
            f"{MAX_ANSWERS:,}. Use fewer numbers, sentences or `choices`."
        )


def usual_choices(numbers: Sequence[Fraction], answers: Iterable[Value]) -> list[Value]:
    """The numbers, their answers, and the integer on each side of each run of integers.

    Where the answers are texts, they are the only choices.
    """
    answers = list(dict.fromkeys(answers))
    texts = [answer for answer in answers if isinstance(answer, str)]
    values = {answer for answer in answers if isinstance(answer, Fraction)}
    if values or not texts:
        whole = {number for number in numbers if number.denominator == 1}
        values |= {*numbers, *(n + step for n in whole for step in (-1, 1) if n - step in whole)}
    return [*sorted(values), *texts]


def stated_choices(entries: Iterable[str]) -> dict[Value, bool]:
    """Each choice, and whether it is written as a fraction. Raises ValueError."""
    choices: dict[Value, bool] = {}
    for entry in entries:
        text = unicodedata.normalize("NFC", entry.strip())
        if not text:
            raise ValueError("has an empty choice")
        numeric = _NUMBER_OR_RANGE.fullmatch(text)
        if len(choices) + (count_numbers(text) if numeric else 1) > MAX_CHOICES:
            raise ValueError(f"has choices past the limit of {MAX_CHOICES:,}; use fewer")
        for written in expand_numbers(text) if numeric else [text]:
            value = _number(written) if numeric else written
            if value in choices:
                raise ValueError(f"has the choice '{written}' twice; keep one")
            choices[value] = "/" in written
    return choices


def written_choices(values: Mapping[Value, bool], format: Format) -> dict[Value, Choice]:
    """Those that the format can write."""
    written = {}
    for value, as_fraction in values.items():
        with suppress(UnwritableError):
            written[value] = (
                Choice(value, None)
                if isinstance(value, str)
                else Choice(format.write(value, as_fraction), float(value))
            )
    return written


def render_questions(
    questions: Mapping[str, QuestionSettings], numbers: Sequence[str], formats: Sequence[Format]
) -> list[Prompt]:
    frames = sum(len(question.templates) for question in questions.values())
    check_count(frames * len(numbers) * len(formats), "The study's `questions`")
    faults = name_faults("question", questions)
    keys: dict[str, _Key] = {}
    size = 0
    for name, question in questions.items():
        try:
            keys[name] = _answer_key(name, question, numbers, formats)
            size += len(question.templates) * len(numbers) * len(formats) * len(keys[name].choices)
        except InputError:
            raise
        except (TemplateError, ValueError, TypeError, ArithmeticError) as error:
            faults.append(f"questions.{name}: {error}")
    check_size(size, "The study's `questions`")
    as_tasks = {
        name: TaskSettings(templates=question.templates, where=question.where)
        for name, question in questions.items()
    }
    sentences: dict[tuple[str, str], list[Stimulus]] = defaultdict(list)
    rendered, unusable = render_sentences(as_tasks, numbers, formats, "questions")
    faults += unusable
    for sentence in rendered:
        sentences[sentence.task, sentence.format].append(sentence)
    prompts = [
        prompt
        for name, key in keys.items()
        for format in formats
        for prompt in _prompts(name, key, format, sentences[name, format.name], faults)
    ]
    refuse_if_any("Some questions cannot be asked:", list(dict.fromkeys(faults)))
    return prompts


class _Key(NamedTuple):
    choices: dict[Value, bool]  # as `stated_choices` gives them
    correct: dict[float, list[Value]]  # for each number


def _answer_key(
    name: str, question: QuestionSettings, numbers: Sequence[str], formats: Sequence[Format]
) -> _Key:
    asked = {_number(text): text for text in numbers if holds(question.where, n=_number(text))}
    answers = {n: _answer(question.answer, n) for n in asked} if question.answer else {}
    if question.choices is None:
        fractions = {
            value for n, text in asked.items() if "/" in text for value in (n, answers.get(n))
        }
        values = usual_choices(list(asked), answers.values())
        choices = {value: value in fractions for value in values}
    else:
        choices = stated_choices(question.choices)
    check_size(
        len(question.templates) * len(asked) * len(formats) * len(choices), f"Question {name}"
    )
    correct: dict[float, list[Value]] = {}
    for n, text in asked.items():
        if n in answers:
            if answers[n] not in choices:
                raise ValueError(
                    f"for n = {text} the answer, {answers[n]}, is not among the choices "
                    f"({series(choices)}); add it to them, or leave the number out with `where`"
                )
            correct[float(n)] = [answers[n]]
        else:
            correct[float(n)] = [c for c in choices if holds(question.correct, n=n, choice=c)]
            if not correct[float(n)]:
                raise ValueError(
                    f"for n = {text} no choice is correct; add one, or leave the number out "
                    "with `where`"
                )
    return _Key(choices, correct)


def _answer(expression: str, n: Fraction) -> Value:
    value = evaluate(expression, n=n)
    if isinstance(value, bool) or not isinstance(value, str | int | Fraction):
        raise ValueError(
            f"`answer` gives {value!r} for n = {n}, and not a number or a text. Write such as "
            "\"n + 1\" or \"'even' if n is even else 'odd'\"; a condition goes in `correct`"
        )
    if isinstance(value, str):  # as it would be read among the choices
        return next(iter(stated_choices([value])))
    return Fraction(value)


def _prompts(
    name: str, key: _Key, format: Format, sentences: Sequence[Stimulus], faults: list[str]
) -> list[Prompt]:
    written = written_choices(key.choices, format)
    choices, places = tuple(written.values()), {value: i for i, value in enumerate(written)}
    prompts, unanswerable, by_item = [], [], {}
    for sentence in sentences:
        correct = [places[value] for value in key.correct[sentence.number] if value in places]
        try:
            prompt = make_prompt(sentence, choices, correct)
            (prompts if correct else unanswerable).append(prompt)
        except ValueError as error:
            by_item.setdefault(
                sentence.item, f"questions.{name}.templates[{sentence.item}]: {error}"
            )
    faults += [text for text in by_item.values() if not any(_same_place(text, f) for f in faults)]
    if prompts:
        try:
            check_choices(choices)
        except ValueError as error:
            faults.append(f"questions.{name}, in format {format.name}: {error}")
    if unanswerable:
        notice(
            f"Left out {counted(len(unanswerable), 'prompt')} of question {name} because format "
            f"{format.name} cannot write the answer "
            f"(n = {series(dict.fromkeys(prompt.number for prompt in unanswerable))})."
        )
    return prompts


def _same_place(fault: str, other: str) -> bool:
    return fault.partition("]: ")[0] == other.partition("]: ")[0]


def _number(text: str) -> Fraction:
    value = parse_number(text)
    assert value is not None  # `expand_numbers` wrote it
    return value
