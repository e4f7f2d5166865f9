"""Questions: sentences with a marked number to use, a blank to answer at, and choices."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..limits import MAX_ANSWERS
from ..messages import InputError, counted, notice, number_text, refuse_if_any, series
from ..names import name_faults
from .answer_key import Answered, AnswerKey, Offer, implied_choices
from .caps import Allowance
from .choices import Choice, Value, check_choices
from .marks import mark
from .numerals import Format, Formats
from .schema import Stimulus, check_count
from .settings import QuestionSettings
from .templates import Renderer, count_sentences

BLANK = re.compile(r"_{3,}")
_ORIGIN = "The study's `questions`"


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
        raise ValueError(
            f"{quoted} has no blank; write ___ where the model answers, which for a chat model "
            "is in a `reply`"
        )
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


def check_size(answers: int, origin: str, bound: str = "") -> None:
    if answers > MAX_ANSWERS:
        raise InputError(
            f"{origin} gives {bound}{answers:,} answers (prompts times choices), past the limit "
            f"of {MAX_ANSWERS:,}. Use fewer numbers or prompts, or list a few `choices`."
        )


def render_questions(
    questions: Mapping[str, QuestionSettings], numbers: Sequence[str], formats: Formats
) -> list[Prompt]:
    counts = {name: count_sentences(q, numbers, formats) for name, q in questions.items()}
    check_count(sum(counts.values()), _ORIGIN, "prompt")
    faults = name_faults("question", questions)
    keys: dict[str, AnswerKey] = {}
    widths: dict[str, int] = {}  # the count of each question's choices, as far as it is known
    for name, question in questions.items():
        try:
            keys[name] = AnswerKey(name, question, formats)
            widths[name] = len(keys[name].stated or ()) + len(keys[name].templates)
            check_size(sum(counts[name] * widths[name] for name in widths), _ORIGIN)
        except InputError:
            raise
        except ValueError as error:
            faults.append(f"questions.{name}: {error}")
    renderer = Renderer("questions", questions, numbers, formats)
    allowance = Allowance(sum(counts.values()))
    prompts: list[Prompt] = []
    unsound: dict[str, str] = {}
    for name, key in keys.items():
        others = sum(counts[other] * widths[other] for other in widths if other != name)
        try:
            for format in renderer.formats_of(name):
                answered = key.answered(renderer.sentences(name, format), format, allowance)
                if key.templates:
                    offers = key.own(answered, counts[name], format)
                    prompts += _prompts(name, offers, format, "a choice", unsound)
                    continue
                rows: list[Answered] = []
                seen: set[Value] = set()
                for row in answered:
                    rows.append(row)
                    if key.stated is None:  # refuse as the choices come, not after all of them
                        seen |= row.implies
                        check_size(others + counts[name] * len(seen), _ORIGIN, "at least ")
                choices = implied_choices(rows, format) if key.stated is None else key.stated
                widths[name] = max(widths[name], len(choices))
                check_size(others + counts[name] * len(choices), _ORIGIN)
                offers = key.shared(rows, choices, format)
                prompts += _prompts(name, offers, format, "the answer", unsound)
        except InputError:
            raise
        except ValueError as error:
            faults.append(f"questions.{name}: {error}")
    faults += [f"{place}: {fault}" for place, fault in unsound.items()]
    faults += renderer.finish()
    refuse_if_any("Some questions cannot be asked:", list(dict.fromkeys(faults)))
    return prompts


def _prompts(
    name: str, offers: Iterable[Offer], format: Format, lacking: str, faults: dict[str, str]
) -> list[Prompt]:
    """`lacking` is what a prompt with no correct choice lacks. `faults` keeps a place's first."""
    prompts, unanswerable = [], []
    for (stimulus, _, template, _, reply), choices, correct in offers:
        try:
            prompt = make_prompt(stimulus, choices, correct, reply)
            (prompts if prompt.correct else unanswerable).append(prompt)
        except ValueError as error:
            faults.setdefault(f"questions.{name}.templates[{template}]", str(error))
    if prompts:
        try:
            check_choices(prompts[0].choices)
        except ValueError as error:
            faults[f"questions.{name}, in format {format.name}"] = str(error)
    if unanswerable:
        notice(
            f"Left out {counted(len(unanswerable), 'prompt')} of question {name} because "
            f"format {format.name} cannot write {lacking} "
            f"(n = {series(dict.fromkeys(prompt.number for prompt in unanswerable))})."
        )
    return prompts
