"""Which frame each row of a table belongs to."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...analyses.inference.frames import TEMPLATE_STRIDE
from ..limits import MAX_VARIED_TEMPLATES
from ..tabular.table import Cells
from .schema import Stimulus, describe
from .table_doubts import RowDoubts, excerpt
from .targets import readings
from .variables import item_of


class Entry(NamedTuple):
    place: str
    cells: Cells
    sentence: Stimulus


def with_items(
    entries: Sequence[Entry],
    kind: str,
    numbered: bool,
    language: str,
    faults: list[str],
    doubts: RowDoubts,
) -> list[Entry]:
    """In their order, and each with an item that no other row of its number has.

    `kind` is task or question. Where rows are `numbered`, they come with the table's own items.
    """
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.sentence.task, entry.sentence.format].append(entry)
    items: dict[str, int] = {}
    for group in groups.values():
        if numbered:
            frames = [entry.sentence.item for entry in group]
            _check_repeats(group, kind, language, faults, doubts)
        else:
            frames = _frames(group, kind)
        items |= zip((entry.place for entry in group), _apart(group, frames), strict=True)
        if kind == "question" and not numbered:
            _note_mixed(group, items, doubts)
    return [e._replace(sentence=e.sentence._replace(item=items[e.place])) for e in entries]


def target_of(s: Stimulus) -> str:
    return (s.text or "")[s.span_start : s.span_stop].strip().casefold()


def _outside(s: Stimulus) -> tuple[str, str]:
    return (s.text or "")[: s.span_start], (s.text or "")[s.span_stop :]


def _turns(keys: Iterable[Hashable]) -> Iterator[int]:
    """How often each key has come before."""
    counts: Counter[Hashable] = Counter()
    for key in keys:
        yield counts[key]
        counts[key] += 1


def _check_repeats(
    group: Sequence[Entry], kind: str, language: str, faults: list[str], doubts: RowDoubts
) -> None:
    """An item may hold two names of one number, such as two people of one year."""
    firsts: dict[tuple[float, int], Entry] = {}
    names: dict[tuple[float, int, str], Entry] = {}
    for entry in group:
        s = entry.sentence
        first = firsts.setdefault((s.number, s.item), entry)
        namesake = names.setdefault((s.number, s.item, target_of(s)), entry)
        if first is entry:
            continue
        if namesake is entry and not readings(target_of(s), language):
            doubt = "the item has another name for that number, so the row gets a further item"
            doubts.note(doubt, entry.place, excerpt(s))
        else:
            described = describe(s._asdict()).replace("task", kind, 1)
            earlier = first if namesake is entry else namesake
            faults.append(f"{entry.place}: repeats {earlier.place}: {described}")


def _frames(group: Sequence[Entry], kind: str) -> list[int]:
    """Each number's rows are counted in order, unless that parts rows with one text round the mark.

    Such a text is then a frame, and only the other rows are counted. A task's rows keep their
    count, which has its caution, but where two names of one number put it out of step.
    """
    sentences = [entry.sentence for entry in group]
    counted = list(_turns(s.number for s in sentences))
    slots = [(_outside(s), s.number) for s in sentences]
    if kind == "task" and len({*slots}) == len(
        {*zip(slots, map(target_of, sentences), strict=True)}
    ):
        return counted
    turns = [(text, turn) for (text, _), turn in zip(slots, _turns(slots), strict=True)]
    if len({*turns}) == len({*zip(turns, counted, strict=True)}):
        return counted
    numbers = Counter(text for text, turn in turns if not turn)
    shared = {text: i for i, text in enumerate(t for t, count in numbers.items() if count > 1)}
    others = _turns(number for text, number in slots if text not in shared)
    return [shared[text] if text in shared else len(shared) + next(others) for text, _ in slots]


def _apart(group: Sequence[Entry], frames: Sequence[int]) -> Iterator[int]:
    """A number that comes again in a frame goes to a further one, which counts as its wording."""
    taken, further = set(frames), {(frame, 0): frame for frame in frames}
    turns = _turns(zip(frames, (entry.sentence.number for entry in group), strict=True))
    codes: dict[int, Iterator[int]] = defaultdict(itertools.count)
    for frame, turn in zip(frames, turns, strict=True):
        if (frame, turn) not in further:
            wording = frame // TEMPLATE_STRIDE - 1 if frame >= TEMPLATE_STRIDE else frame
            wording = min(wording, MAX_VARIED_TEMPLATES)
            items = (item_of(wording, code) for code in codes[wording])
            further[frame, turn] = next(item for item in items if item not in taken)
        yield further[frame, turn]


def _note_mixed(group: Sequence[Entry], items: dict[str, int], doubts: RowDoubts) -> None:
    firsts: dict[int, tuple[str, str]] = {}
    for place, _, s in group:
        if firsts.setdefault(items[place], _outside(s)) != _outside(s):
            doubt = (
                "the text outside the mark is not that of the first row of its frame. Edits pair "
                "the rows of a frame, so give the table an `item` column that numbers the frames"
            )
            doubts.note(doubt, place, excerpt(s))
