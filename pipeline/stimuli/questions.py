"""Questions: sentences with a marked number to use, a blank to answer at, and choices."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, NamedTuple

from ..limits import MAX_ANSWERS, MAX_MAGNITUDE, MAX_WORD_LENGTH
from ..messages import InputError, counted, notice, number_text, refuse_if_any, series
from ..names import name_faults
from ..tabular.numbers import parse_number
from .caps import Allowance
from .choices import (
    Choice,
    Stated,
    Value,
    check_choices,
    render_choice,
    stated_choices,
    usual_choices,
    written_choices,
)
from .marks import mark
from .numerals import Format, Formats
from .sandbox import compile_expression, compile_template, exact, is_template
from .schema import Stimulus, check_count
from .settings import QuestionSettings, compile_answer
from .templates import Renderer, Sentence, count_sentences, naming_limits, writer_for
from .unwritable import UnwritableError
from .variables import Case

BLANK = re.compile(r"_{3,}")
_UNWRITABLE = object()
_ORIGIN = "The study's `questions`"
_DIGITS = Format("digit", "digit", "en")

_Offer = tuple[tuple[Choice, ...], tuple[int, ...]]  # a prompt's choices, and the correct ones


class Prompt(NamedTuple):
    question: str
    format: str
    number: float
    item: int
    text: str  # with its blank, and without brackets
    span: tuple[int, int]  # of the mark
    blank: tuple[int, int]
    choices: tuple[Choice, ...]
    correct: tuple[int, ...]  # places among the choices
    variables: tuple[tuple[str, str], ...] = ()
    number_name: str | None = None
    reply: str | None = None  # the end of `text`, after a space: how a chat model's turn begins
    label: str | None = None  # names the prompt's condition

    @property
    def fingerprinted(self) -> tuple[Any, ...]:
        """A prompt with no reply or label keeps the fingerprint that it has in format 2."""
        return self[:-2] if self.reply is None and self.label is None else self[:]

    @property
    def marked(self) -> str:
        return mark(self.text, *self.span)

    def __str__(self) -> str:
        return (
            f"question {self.question}, format {self.format}, "
            f"number {number_text(self.number)}, item {self.item}"
        )


def make_prompt(
    sentence: Stimulus,
    choices: tuple[Choice, ...],
    correct: Iterable[int],
    reply: str | None = None,
) -> Prompt:
    """Raises ValueError unless the sentence has one blank, outside its mark and in any reply."""
    text, start, stop = sentence.text, sentence.span_start, sentence.span_stop
    assert text is not None and start is not None and stop is not None
    blanks = [match.span() for match in BLANK.finditer(text)]
    quoted = repr(mark(text, start, stop)[:200])
    if not blanks:
        raise ValueError(f"{quoted} has no blank; write ___ where the model answers")
    if len(blanks) > 1:
        raise ValueError(f"{quoted} has {len(blanks)} blanks; keep one")
    if blanks[0][0] < stop and start < blanks[0][1]:
        raise ValueError(f"{quoted} has its blank in brackets; mark the number instead")
    if reply is not None and blanks[0][0] < len(text) - len(reply):
        raise ValueError(f"{quoted} has its blank before the reply; move ___ into `reply`")
    keys = (sentence.task, sentence.format, sentence.number, sentence.item)
    descriptors = tuple((sentence.variables or {}).items()), sentence.number_name
    descriptors += reply, sentence.label
    return Prompt(*keys, text, (start, stop), blanks[0], choices, tuple(correct), *descriptors)


def check_size(answers: int, origin: str) -> None:
    if answers > MAX_ANSWERS:
        raise InputError(
            f"{origin} gives {answers:,} answers (prompts times choices), past the limit of "
            f"{MAX_ANSWERS:,}. Use fewer numbers, sentences or `choices`."
        )


def render_questions(
    questions: Mapping[str, QuestionSettings], numbers: Sequence[str], formats: Formats
) -> list[Prompt]:
    counts = {name: count_sentences(q, numbers, formats) for name, q in questions.items()}
    check_count(sum(counts.values()), _ORIGIN)
    faults = name_faults("question", questions)
    keys: dict[str, _Key] = {}
    widths: dict[str, int] = {}  # the count of each question's choices, as far as it is known
    for name, question in questions.items():
        try:
            keys[name] = _Key(name, question, formats)
            widths[name] = len(keys[name].stated or ()) + len(keys[name].templates)
            check_size(sum(counts[name] * widths[name] for name in widths), _ORIGIN)
        except InputError:
            raise
        except ValueError as error:
            faults.append(f"questions.{name}: {error}")
    renderer = Renderer("questions", questions, numbers, formats)
    allowance = Allowance(sum(counts.values()))
    prompts: list[Prompt] = []
    for name, key in keys.items():
        others = sum(counts[other] * widths[other] for other in widths if other != name)
        try:
            for format in renderer.formats_of(name):
                rows: list[_Answered] = []
                seen: set[Value] = set()
                for row in key.answered(renderer.sentences(name, format), format, allowance):
                    rows.append(row)
                    if key.stated is None:  # refuse as the choices come, not after all of them
                        seen |= row.implies
                        check_size(others + counts[name] * len(seen), _ORIGIN)
                choices = _implied_choices(rows, format) if key.stated is None else key.stated
                widths[name] = max(widths[name], len(choices))
                check_size(others + counts[name] * len(choices), _ORIGIN)
                prompts += key.prompts(rows, choices, format, faults)
        except InputError:
            raise
        except ValueError as error:
            faults.append(f"questions.{name}: {error}")
    faults += renderer.finish()
    refuse_if_any("Some questions cannot be asked:", list(dict.fromkeys(faults)))
    return prompts


class _Answered(NamedTuple):
    sentence: Sentence
    answer: Value | None  # None where the question has `correct`, or the format cannot write it
    text: str | None  # of an answer that was given as one: 9.10 is then not 9.1

    @property
    def implies(self) -> set[Value]:
        """Choices that it brings in, where the question lists none."""
        if isinstance(self.answer, str):
            return {self.answer}
        return {self.sentence.number, self.answer or self.sentence.number}


def _implied_choices(rows: Sequence[_Answered], format: Format) -> Stated:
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
    return value if isinstance(value, str) else _DIGITS.write(value)


class _Key:
    """Which choices of a question are correct. Its methods raise ValueError."""

    def __init__(self, name: str, question: QuestionSettings, formats: Formats) -> None:
        self._name, self._question, self._formats = name, question, formats
        self.templates = [entry for entry in question.choices or () if is_template(entry)]
        fixed = [entry for entry in question.choices or () if not is_template(entry)]
        self.stated = stated_choices(fixed) if question.choices else None
        self._padded = {how: v for v, how in (self.stated or {}).items() if isinstance(how, str)}
        self._source = question.answer or question.correct or ""
        self._rule = (compile_answer if question.answer else compile_expression)(self._source)
        self._faulty: set[int] = set()  # templates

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
    ) -> Iterator[_Answered]:
        case, answer, text = None, None, None
        for sentence in sentences:
            allowance.advance()
            if self._question.answer and sentence.case is not case:
                case = sentence.case
                given = self._given(case, format, allowance)
                text = given if isinstance(given, str) else None
                answer = None if given is _UNWRITABLE else self._answer(given, case, format)
            yield _Answered(sentence, answer, text)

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
        self, row: _Answered, choices: Collection[Value], format: Format, allowance: Allowance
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

    def _shared(
        self, rows: Sequence[_Answered], stated: Stated, format: Format
    ) -> Iterator[_Offer]:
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
            yield choices, known[deciding]

    def _own(self, rows: Sequence[_Answered], stated: Stated, format: Format) -> Iterator[_Offer]:
        """Where choices are templates. A prompt that lacks one of them has no correct choice."""
        entries, width = self._question.choices or (), len(stated) + len(self.templates)
        fixed = {
            entry: written_choices(stated_choices([entry]), format).items()
            for entry in entries
            if not is_template(entry)
        }
        allowance, case, offer = Allowance(len(rows) * width), None, ((), ())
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
            yield offer

    def _offer(
        self,
        row: _Answered,
        offered: Sequence[tuple[Value, Choice]],
        format: Format,
        allowance: Allowance,
    ) -> _Offer:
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

    def prompts(
        self, rows: Sequence[_Answered], stated: Stated, format: Format, faults: list[str]
    ) -> list[Prompt]:
        offers = (self._own if self.templates else self._shared)(rows, stated, format)
        prompts, unanswerable = [], []
        for row, (choices, correct) in zip(rows, offers, strict=True):
            stimulus, _, template, _, reply = row.sentence
            try:
                prompt = make_prompt(stimulus, choices, correct, reply)
                (prompts if prompt.correct else unanswerable).append(prompt)
            except ValueError as error:
                if template not in self._faulty:
                    self._faulty.add(template)
                    faults.append(f"questions.{self._name}.templates[{template}]: {error}")
        if prompts:
            try:
                check_choices(prompts[0].choices)
            except ValueError as error:
                faults.append(f"questions.{self._name}, in format {format.name}: {error}")
        if unanswerable:
            lacking = "a choice" if self.templates else "the answer"
            notice(
                f"Left out {counted(len(unanswerable), 'prompt')} of question {self._name} because "
                f"format {format.name} cannot write {lacking} "
                f"(n = {series(dict.fromkeys(prompt.number for prompt in unanswerable))})."
            )
        return prompts
