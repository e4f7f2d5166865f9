"""The choices that a question of a study file offers, and which of them are correct."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, NamedTuple

from ..limits import MAX_MAGNITUDE, MAX_WORD_LENGTH
from ..messages import InputError, series
from ..tabular.numbers import parse_number
from .caps import Allowance
from .choices import (
    Choice,
    Stated,
    Value,
    render_choice,
    stated_choices,
    usual_choices,
    written_choices,
)
from .numerals import DIGITS, Format, Formats
from .sandbox import compile_expression, compile_template, exact, is_template
from .settings import QuestionSettings, compile_answer
from .templates import Sentence, naming_limits, writer_for
from .unwritable import UnwritableError
from .variables import Case

_UNWRITABLE = object()

Offer = tuple[Sentence, tuple[Choice, ...], tuple[int, ...]]  # with the places of correct choices


class Answered(NamedTuple):
    sentence: Sentence
    answer: Value | None  # None where the question has `correct`, or the format cannot write it
    text: str | None  # of an answer that was given as one: 9.10 is then not 9.1

    @property
    def implies(self) -> set[Value]:
        """Choices that it brings in, where the question lists none."""
        if isinstance(self.answer, str):
            return {self.answer}
        return {self.sentence.number, self.answer or self.sentence.number}


def implied_choices(rows: Sequence[Answered], format: Format) -> Stated:
    answers = [row.answer for row in rows if row.answer is not None]
    values = usual_choices(list({row.sentence.number for row in rows}), answers)
    if answers:  # so that December is among the choices for January
        values = [value if isinstance(value, str) else format.wrap(value) for value in values]
        values.sort(key=lambda value: (1, 0) if isinstance(value, str) else (0, value))
    fractions = {
        v for r in rows if r.sentence.case.as_fraction for v in (r.sentence.number, r.answer)
    }
    return {value: value in fractions for value in values}


def _valued(text: str, written: Fraction | None) -> tuple[Value, Choice]:
    """A choice in digits is a number, however the template put it together."""
    number = parse_number(text) if written is None else written
    return (text, Choice(text, None)) if number is None else (number, Choice(text, float(number)))


def _in_digits(value: Value) -> str:
    return value if isinstance(value, str) else DIGITS.write(value)


class AnswerKey:
    """Which choices of a question are correct. Its methods raise ValueError."""

    def __init__(self, name: str, question: QuestionSettings, formats: Formats) -> None:
        self._name, self._question, self._formats = name, question, formats
        self.templates = [entry for entry in question.choices or () if is_template(entry)]
        fixed = [entry for entry in question.choices or () if not is_template(entry)]
        self.stated = stated_choices(fixed) if question.choices else None
        self._padded = {how: v for v, how in (self.stated or {}).items() if isinstance(how, str)}
        self._source = question.answer or question.correct or ""
        self._rule = (compile_answer if question.answer else compile_expression)(self._source)

    @contextmanager
    def _running(self, source: str, case: Case, *choice: Any) -> Iterator[None]:
        try:
            with naming_limits(f"questions.{self._name}", case):
                yield
        except (InputError, UnwritableError):
            raise
        except ValueError as error:
            chosen = "".join(f", choice = {value!r}" for value in choice)
            raise ValueError(f"`{source}`, for {case}{chosen}: {error}") from None

    def _evaluate(self, case: Case, format: Format, allowance: Allowance, **more: Any) -> Any:
        writer = writer_for(format, self._formats, case)
        try:
            with self._running(self._source, case, *more.values()):
                return self._rule.evaluate(case.values | more, allowance, writer)
        except UnwritableError as error:
            reason = str(error).replace("in them", "in it") or "`spell` cannot write its number"
            raise ValueError(f"`{self._source}`, for {case}: {reason}") from None

    def _render(
        self, source: str, case: Case, format: Format, allowance: Allowance
    ) -> tuple[str, Fraction | None]:
        with self._running(source, case):
            return render_choice(compile_template(source), case, format, self._formats, allowance)

    def answered(
        self, sentences: Iterable[Sentence], format: Format, allowance: Allowance
    ) -> Iterator[Answered]:
        case, answer, text = None, None, None
        for sentence in sentences:
            allowance.advance()
            if self._question.answer and sentence.case is not case:
                case = sentence.case
                given = self._given(case, format, allowance)
                text = given if isinstance(given, str) else None
                answer = None if given is _UNWRITABLE else self._answer(given, case, format)
            yield Answered(sentence, answer, text)

    def _given(self, case: Case, format: Format, allowance: Allowance) -> Any:
        if not is_template(self._source):
            return self._evaluate(case, format, allowance)
        try:
            text, number = self._render(self._source, case, format, allowance)
        except UnwritableError:
            return _UNWRITABLE
        return text if number is None else number

    def _answer(self, value: Any, case: Case, format: Format) -> Value:
        if isinstance(value, bool) or not isinstance(value, str | int | Fraction):
            raise ValueError(
                f"`answer` gives {repr(value)[:100]} for {case}, and not a number or a text. Write "
                "such as \"n + 1\" or \"'even' if n is even else 'odd'\"; a condition goes in "
                "`correct`"
            )
        if isinstance(value, str):  # as it would be read among the choices
            if re.search(r"\d\s*\.\.\s*\S*\d", value[:MAX_WORD_LENGTH]):
                raise ValueError(
                    f"`answer` gives the range {value[:40]!r} for {case}; use `correct`"
                )
            return self._padded.get(value, next(iter(stated_choices([value]))))
        if abs(value) >= MAX_MAGNITUDE:
            raise ValueError(
                f"for {case} the answer is past the limit of 1e15; leave it out with `where`"
            )
        return Fraction(value) if self._padded else format.wrap(Fraction(value))

    def _correct(
        self, row: Answered, choices: Collection[Value], format: Format, allowance: Allowance
    ) -> list[Value]:
        case = row.sentence.case
        if self._question.correct:
            correct = [
                c for c in choices if self._evaluate(case, format, allowance, choice=exact(c))
            ]
            if not correct:
                raise ValueError(
                    f"for {case} no choice is correct; add one, or leave it out with `where`"
                )
            return correct
        if row.answer is None:
            return []
        if row.answer not in choices:
            raise ValueError(
                f"for {case} the answer, {_in_digits(row.answer)}, is not among the choices "
                f"({series(map(_in_digits, choices))}); add it to them, or leave the number out "
                "with `where`"
            )
        return [row.answer]

    def shared(self, rows: Sequence[Answered], stated: Stated, format: Format) -> Iterator[Offer]:
        """Where all prompts have the same choices."""
        written = written_choices(stated, format)
        choices, places = tuple(written.values()), {value: i for i, value in enumerate(written)}
        allowance, used = Allowance(len(rows) * len(stated)), sorted(self._rule.names - {"choice"})
        known: dict[tuple[str, ...], tuple[int, ...]] = {}  # by the variables that decide
        for row in rows:
            allowance.advance(len(stated))
            case = row.sentence.case
            if (deciding := tuple(case.texts[name] for name in used)) not in known:
                correct = self._correct(row, stated, format, allowance)
                known[deciding] = tuple(places[value] for value in correct if value in places)
            yield row.sentence, choices, known[deciding]

    def own(self, rows: Iterable[Answered], count: int, format: Format) -> Iterator[Offer]:
        """Where choices are templates. A prompt that lacks one of them has no correct choice.

        The rows, `count` at most, are taken as they come, so that a costly template shows at once.
        """
        entries, width = self._question.choices or (), len(self.stated or ()) + len(self.templates)
        fixed = {
            entry: written_choices(stated_choices([entry]), format).items()
            for entry in entries
            if not is_template(entry)
        }
        allowance, case, offer = Allowance(count * width), None, ((), ())
        for row in rows:
            allowance.advance(width)
            if row.sentence.case is not case:
                case, offered = row.sentence.case, []
                try:
                    for entry in entries:
                        if entry in fixed:
                            offered += fixed[entry]
                        else:
                            offered.append(_valued(*self._render(entry, case, format, allowance)))
                    offer = self._offer(row, offered, format, allowance)
                except UnwritableError:
                    offer = (), ()
            yield row.sentence, offer[0], offer[1]

    def _offer(
        self,
        row: Answered,
        offered: Sequence[tuple[Value, Choice]],
        format: Format,
        allowance: Allowance,
    ) -> tuple[tuple[Choice, ...], tuple[int, ...]]:
        values, choices = zip(*offered, strict=True)
        texts, case = [choice.text for choice in choices], row.sentence.case
        remedy = 'leave such cases out with `where`, as in where = "n != b"'
        if len(set(texts)) < len(texts):
            twice = Counter(texts).most_common(1)[0][0]
            raise ValueError(f"for {case} two choices come out as '{twice}'; {remedy}")
        if row.text in texts:
            return choices, (texts.index(row.text),)
        if row.answer is not None and row.answer not in values:
            raise ValueError(
                f"for {case} the answer, {row.text or _in_digits(row.answer)}, is not among the "
                f"choices ({series(texts)}); where those hold more than a number, write `answer` "
                'as a template too, as in "{{ max(n, b) }} km"'
            )
        if len(values) > 1 and len(set(values)) == 1 and row.answer is not None:
            raise ValueError(f"for {case} the choices {series(texts)} are one number; {remedy}")
        correct = set(self._correct(row, values, format, allowance))
        return choices, tuple(place for place, value in enumerate(values) if value in correct)
