"""Rendering templates for each format and each combination of their variables."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import NamedTuple

from ..limits import MAX_MAGNITUDE, MAX_SENTENCE_LENGTH
from ..messages import InputError, counted, notice, refuse_if_any, series
from .caps import Allowance, LimitError
from .marks import unmark
from .numerals import Format, Formats
from .sandbox import Writer, compile_expression, compile_template
from .schema import Stimulus
from .settings import QuestionSettings, TaskSettings, Templated, condition_template
from .targets import check_target, check_whole
from .unwritable import PAST_MAGNITUDE, TooLargeError, UnwritableError
from .variables import Case, Items, combine, count_values, expand_values, item_of, number_values


class Sentence(NamedTuple):
    stimulus: Stimulus
    case: Case
    template: int
    number: Fraction
    reply: str | None  # the end of a question's text


def render_tasks(
    tasks: Mapping[str, TaskSettings], numbers: Sequence[str], formats: Formats
) -> list[Stimulus]:
    renderer = Renderer("tasks", tasks, numbers, formats)
    stimuli = [
        sentence.stimulus
        for name in tasks
        for format in renderer.formats_of(name)
        for sentence in renderer.sentences(name, format)
    ]
    refuse_if_any("Some templates do not give a usable sentence:", renderer.finish())
    return stimuli


def count_sentences(task: Templated, numbers: Sequence[str], formats: Formats) -> int:
    """An upper bound, found without expanding any range."""
    count = len(task.templates) * len(chosen_formats(task, formats))
    count *= len(numbers) if _runs_on_numbers(task) else 1
    return count * math.prod(map(count_values, task.variables.values()))


def chosen_formats(task: Templated, formats: Formats) -> list[Format]:
    """Those of the study's formats that the task asks for. `month` includes `month:de`."""
    wanted = task.formats
    return [f for f in formats.listed if wanted is None or f.name in wanted or f.style in wanted]


def _runs_on_numbers(task: Templated) -> bool:
    return "n" not in task.variables and task.uses("n")


def cases_of(task: Templated, numbers: Sequence[str]) -> Iterator[Case]:
    """Raises ValueError."""
    domains = {name: expand_values(entries) for name, entries in task.variables.items()}
    return combine(domains | ({"n": number_values(numbers)} if _runs_on_numbers(task) else {}))


def writer_for(format: Format, formats: Formats, case: Case) -> Writer:
    def write(number: Fraction, name: str | None) -> str:
        own = format if name is None else formats.named(name)
        written = own.write(own.wrap(number), case.as_fraction)
        return written.replace("[", r"\[").replace("]", r"\]")

    return write


def holds(where: str | None, case: Case, allowance: Allowance, writer: Writer) -> bool:
    return not where or bool(
        compile_template(condition_template(where)).render(case.values, allowance, writer)
    )


@contextmanager
def naming_limits(place: str, case: Case) -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        raise InputError(f"{place} costs too much, for {case}: {error}.") from None


class Renderer:
    """The sentences of one section of a study. It gathers their faults, and what is left out."""

    def __init__(
        self, section: str, tasks: Mapping[str, Templated], numbers: Sequence[str], formats: Formats
    ) -> None:
        self._section, self._tasks, self._numbers, self._formats = section, tasks, numbers, formats
        self._noun = "prompt" if section == "questions" else "sentence"
        self._allowance = Allowance(
            sum(count_sentences(t, numbers, formats) for t in tasks.values())
        )
        self._faults: dict[str, str] = {}  # the first of each place
        self._left_out: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)  # task, n
        self._too_large: dict[str, str] = {}
        self._usable: set[str] = set()
        self._notices: dict[str, str] = {}

    def formats_of(self, name: str) -> list[Format]:
        task, place = self._tasks[name], f"{self._section}.{name}"
        for wanted in task.formats or []:
            try:
                self._formats.named(wanted)
            except ValueError as error:
                self._faults.setdefault(f"{place}.formats", f"{place}.formats: {error}")
        if not (chosen := chosen_formats(task, self._formats)):
            self._notices[place] = f"Left out {place}: none of its formats is among the study's."
        return chosen

    def sentences(self, name: str, format: Format) -> Iterator[Sentence]:
        task, place = self._tasks[name], f"{self._section}.{name}"
        needed = compile_expression(task.number or "n").names
        items = Items("n" if "n" in needed else min(needed, default=None))
        try:
            cases = cases_of(task, self._numbers)
        except ValueError as error:
            self._faults.setdefault(place, f"{place}.variables: {error}")
            return
        templates = {f"{place}.templates[{index}]": index for index in range(len(task.templates))}
        for case in cases:
            if place in self._faults or all(own in self._faults for own in templates):
                return
            self._allowance.advance(len(templates))
            writer, filed = writer_for(format, self._formats, case), None
            with self._attempt(place, name, format, case, len(templates)):
                if holds(task.where, case, self._allowance, writer):
                    filed = (
                        *self._filed(name, format, case, writer),
                        *self._reply(task, case, writer),
                    )
                else:
                    self._leave_out(f"`{task.where}` does not hold", name, case, len(templates))
                self._usable.add(place)
            if filed is None:
                continue
            number, blank, ending, reply = filed
            code = items.code(case, number)
            for own, index in templates.items():
                if own not in self._faults:
                    with self._attempt(own, name, format, case):
                        text, span = self._text(own, task, index, format, case, number, ending)
                        self._usable.add(own)
                        stimulus = blank._replace(
                            item=item_of(index, code),
                            text=text,
                            span_start=span[0],
                            span_stop=span[1],
                        )
                        yield Sentence(stimulus, case, index, number, reply)

    @contextmanager
    def _attempt(
        self, place: str, name: str, format: Format, case: Case, count: int = 1
    ) -> Iterator[None]:
        try:
            with naming_limits(place, case):
                yield
        except TooLargeError as error:
            self._too_large[place] = f"{place} gives no {self._noun}s, as {error}"
            self._leave_out(str(error), name, case, count)
        except UnwritableError:
            reason = f"format {format.name} cannot write a number in them"
            self._leave_out(reason, name, case, count)
        except InputError:
            raise
        except ValueError as error:
            self._faults[place] = f"{place}, for {case}: {error}"

    def _leave_out(self, reason: str, name: str, case: Case, count: int) -> None:
        self._left_out[reason][name, case.texts.get("n", "")] += count

    def _filed(
        self, name: str, format: Format, case: Case, writer: Writer
    ) -> tuple[Fraction, Stimulus]:
        """The number that the case is filed under, and a stimulus that lacks only text and item."""
        task, source = self._tasks[name], (self._tasks[name].number or "n").strip()
        number = case.values.get(source)
        if number is None:
            number = compile_expression(source).evaluate(case.values, self._allowance, writer)
        if type(number) not in (int, Fraction):
            raise ValueError(
                f"`{source}` gives {str(number)[:40]!r}, which is no number to file under"
            )
        if abs(number := Fraction(number)) >= MAX_MAGNITUDE:
            raise TooLargeError(PAST_MAGNITUDE)
        if source not in case.values:
            number = format.wrap(number)
        if task.number is None or format.names:  # leave out a number that the format cannot write
            format.write(number, case.as_fraction)
        for template in task.written().values() if format.cyclic else ():
            for value in map(case.values.__getitem__, compile_template(template).printed):
                if not isinstance(value, str):  # n + 1 may wrap to January, but n = 13 is left out
                    format.write(Fraction(value))
        stimulus = Stimulus(
            name,
            None,
            format.name,
            float(number),
            0,
            variables=case.texts if task.variables or task.number else None,
            number_name=format.name_of(number),
            cycle=format.cycle,
        )
        if task.label:  # it names a class of numbers, and so is the same in every format
            digits = writer_for(self._formats.named("digit"), self._formats, case)
            label = compile_template(task.label).render(case.values, self._allowance, digits)
            stimulus = stimulus._replace(label=label.strip() or None)
        if isinstance(task, TaskSettings):
            stimulus = stimulus._replace(category=task.category, source=task.source)
        beside = [name, stimulus.category, stimulus.label, stimulus.source, *case.texts.values()]
        self._allowance.keep(len(task.templates) * sum(map(len, filter(None, beside))))
        return number, stimulus

    def _reply(self, task: Templated, case: Case, writer: Writer) -> tuple[str, str | None]:
        """What follows each template, and the reply in it as plain text."""
        if not (isinstance(task, QuestionSettings) and task.reply):
            return "", None
        marked = compile_template(task.reply).render(case.values, self._allowance, writer).strip()
        try:
            return f" {marked}", unmark(unicodedata.normalize("NFC", marked))[0]
        except ValueError as error:
            raise ValueError(f"the reply {marked[:300]!r} {error}") from None

    def _text(
        self,
        place: str,
        task: Templated,
        index: int,
        format: Format,
        case: Case,
        number: Fraction,
        ending: str,
    ) -> tuple[str, tuple[int, int]]:
        template = compile_template(task.templates[index])
        writer = writer_for(format, self._formats, case)
        marked = template.render(case.values, self._allowance, writer).strip() + ending
        if len(marked) > MAX_SENTENCE_LENGTH:
            raise LimitError(
                f"the sentence is past the limit of {MAX_SENTENCE_LENGTH:,} characters"
            )
        self._allowance.keep(len(marked))
        marked = unicodedata.normalize("NFC", marked)  # as a table would give it
        try:
            text, span = unmark(marked)
            if span is None:
                raise ValueError("has no mark; put one in square brackets, as in [{{ n }}]")
            if task.number is None:
                self._check_mark(place, task, text, span, format, case, number)
        except ValueError as error:
            raise ValueError(f"{marked[:300]!r} {error}") from None
        return text, span

    def _check_mark(
        self,
        place: str,
        task: Templated,
        text: str,
        span: tuple[int, int],
        format: Format,
        case: Case,
        number: Fraction,
    ) -> None:
        """A mark on another word is allowed. A mark on another number is refused or pointed out."""
        target = text[slice(*span)]
        try:
            check_whole(text, span)
            if target != format.write(number, case.as_fraction) and place not in self._notices:
                check_target(text, span, number, format.language)
        except ValueError as error:
            if "{" in target:
                raise
            if not task.variables:
                raise ValueError(f'{error}, or set number = "n" if that is meant') from None
            self._notices[place] = (
                f"{place} marks '{target}' for {case}, and is counted as the number n. "
                'Set `number` to what it should be counted as, or to "n".'
            )

    def finish(self) -> list[str]:
        """The faults. Where there are none, say what was left out."""
        faults = list(self._faults.values())
        faults += [text for place, text in self._too_large.items() if place not in self._usable]
        if faults:
            return faults
        for reason, places in self._left_out.items():
            names, values = (dict.fromkeys(column) for column in zip(*places, strict=True))
            numbers = f"; n = {series(filter(None, values))}" * any(values)
            notice(
                f"Left out {counted(places.total(), self._noun)} because {reason} "
                f"({self._section} {series(names)}{numbers})."
            )
        for text in self._notices.values():
            notice(text)
        return []
