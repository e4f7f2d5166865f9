"""Questions, and planted responders who can do them, can do them roughly, or only seem to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from numgeom.pipeline import Study
from numgeom.pipeline.messages import collecting_notices
from numgeom.pipeline.study.assembly import assemble_questions

EXACTLY, ROUGHLY, CANNOT = "can", "can, roughly", "cannot"


@dataclass(frozen=True)
class Design:
    numbers: str | tuple
    answer: str
    text: str = "[{{ n }}]"
    b: str | None = None
    choices: str | list | None = None
    where: str | None = None
    frames: int = 5

    def study(self, *models):
        templates = [f"{'so ' * frame}take {self.text} is ___" for frame in range(self.frames)]
        question = {"templates": templates, "answer": self.answer, "choices": self.choices}
        question |= {"where": self.where, "variables": self.b and {"b": self.b}}
        numbers = self.numbers if isinstance(self.numbers, str) else list(self.numbers)
        asked = {"q": {key: value for key, value in question.items() if value}}
        return Study(models=list(models), numbers=numbers, formats="digit", questions=asked)


LARGER = "n if n > b else b"
PAIR = "[{{ n }}] or {{ b }}"
WORDS = "[{{ spell(n, 'word') }}] or {{ spell(b, 'word') }}"
OPERANDS = ["{{ n }}", "{{ b }}"]
DESIGNS = {
    "larger": Design("1..9", LARGER, PAIR, "1..9", "1..9", "n != b"),
    "larger, with ties": Design("1..6", LARGER, PAIR, "1..6", "1..6", frames=3),
    "larger, mostly the first": Design("3..12", LARGER, PAIR, "1..6", "1..12", "n != b"),
    "larger, asked in words": Design("1..9", LARGER, WORDS, "1..9", "1..9", "n != b"),
    "larger, signed halves": Design(
        "-2..2 step 0.5", LARGER, PAIR, "-2..2 step 0.5", where="n != b"
    ),
    "larger than 7": Design("1..12", "n if n > 7 else 7", "[{{ n }}] or 7", choices="1..12"),
    "larger, of its two": Design("1..9", LARGER, PAIR, "1..9", OPERANDS, "n != b"),
    "larger, of its two, mostly the first": Design(
        "3..12", LARGER, PAIR, "1..6", OPERANDS, "n != b"
    ),
    "larger, of it and 7": Design(
        "1..9", "max(n, 7)", "[{{ n }}] or 7", choices=["{{ n }}", "7"], where="n != 7"
    ),
    "next, or one more": Design("1..9", "n + 1", choices=["{{ n + 1 }}", "{{ n + 2 }}"], frames=8),
    "sum, among near ones": Design(
        "1..9",
        "n + b",
        "[{{ n }}] plus {{ b }}",
        "2..5",
        [f"{{{{ n + b + {k} }}}}" for k in (-1, 0, 1)],
    ),
    "at least 7": Design("1..9", "n if n > 7 else 7", choices="1..9", frames=8),
    "the first": Design("1..9", "n", PAIR, "1..9", "1..9"),
    "repeat": Design("1..9", "n", frames=8),
    "next": Design("1..9", "n + 1", frames=8),
    "next, in two frames": Design("1..9", "n + 1", frames=2),
    "next, to 60": Design("1..60", "n + 1"),
    "sum": Design("1..9", "n + b", "[{{ n }}] plus {{ b }}", "1..9", "1..18"),
    "sum, mostly b": Design("1..6", "n + b", "[{{ n }}] plus {{ b }}", "10..40 step 10", "10..46"),
    "sum, mostly n": Design(
        "10..90 step 10", "n + b", "[{{ n }}] plus {{ b }}", "1..9", "10..99", frames=3
    ),
    "mean": Design("2..18 step 2", "(n + b) / 2", PAIR, "2..18 step 4", "2..18", "n != b"),
    "years": Design("20..80 step 2", "2020 - n", choices="1920..2020"),
    "ragged years": Design((3, 9, 14, 30, 33, 47, 58, 71, 90), "2020 - n", choices="1920..2020"),
    "thousandths": Design("0.001..0.04 step 0.001", "0.05 - n"),
    "one outlier": Design((*range(1, 9), 1000), "2 * n"),
    "log-spaced": Design("1..1e6 per decade 2", "2 * n"),
    "seldom negative": Design("-3..9", "n if n > 0 else 0 - n", choices="-9..9"),
    "four numbers": Design("1..4", "5 - n", choices="1..4"),
}


@dataclass(frozen=True)
class Prompts:
    """A design's prompts, and arrays with a row for each."""

    stated: list
    choices: np.ndarray  # of all prompts. A responder does not know which are a prompt's own
    n: np.ndarray
    b: np.ndarray
    truth: np.ndarray

    def near(self, values, width=0.0):
        """Probabilities over the choices. Without a width, nearly all goes to the nearest."""
        gaps = np.abs(self.choices - np.broadcast_to(values, self.n.shape)[:, None])
        nearest = gaps.argmin(axis=1)[:, None] == np.arange(len(self.choices))
        weights = (np.exp(-0.5 * (gaps / width) ** 2) if width else nearest) + 1e-12
        return weights / weights.sum(axis=1, keepdims=True)

    def by_number(self, draw):
        """What is drawn for a number is the same in all frames, as with a real model."""
        numbers, places = np.unique(self.n, return_inverse=True)
        return draw(len(numbers))[places]


@cache
def prompts_of(name):
    with collecting_notices():  # of the prompts that a design leaves out on purpose
        stated = assemble_questions(DESIGNS[name].study()._settings)
    choices = np.unique([choice.number for p in stated for choice in p.choices])
    columns = [
        (p.number, float(dict(p.variables).get("b", 7)), p.choices[p.correct[0]].number)
        for p in stated
    ]
    return Prompts(stated, choices, *np.array(columns).T)


def _either(rng, p, first, second, share=0.5):
    return np.where(rng.random(len(p.n)) < share, first, second)


def _any(rng, p):
    return rng.choice(p.choices, len(p.n))


def _commonest(p):
    values, counts = np.unique(p.truth, return_counts=True)
    return values[counts.argmax()]


def _fixed_copy(rng, p):
    pairs = np.unique(np.column_stack([p.n, p.b]), axis=0, return_inverse=True)[1].ravel()
    return p.near(np.where(rng.random(len(p.n))[pairs] < 0.5, p.n, p.b))


def _favourite(rng, p):
    liking = rng.permutation(len(p.choices))
    first, second = (liking[np.searchsorted(p.choices, side)] for side in (p.n, p.b))
    return p.near(np.where(first > second, p.n, p.b))


def _unread(rng, p, liking):
    """The same for every prompt, but for a little that each number adds."""
    quirks = p.by_number(lambda count: rng.normal(size=(count, len(p.choices))))
    return np.exp(liking + 0.1 * quirks) / np.exp(liking).sum()


def _noisy(rng, p, values, share):
    """Off by this share of the answers' spread, mostly for the same numbers in every frame."""
    spread = share * p.truth.std()
    off = p.by_number(lambda count: rng.normal(size=count)) + 0.5 * rng.normal(size=len(p.n))
    return p.near(values + spread * off, max(spread, np.diff(p.choices).min() / 2))


def _leaky(rng, p):
    """As much leaks as brings its expected answer nearest to the truth."""
    shares = np.geomspace(1e-4, 1, 200)[:, None]
    errors = np.abs(p.n + shares * (p.choices.max() - p.n) - p.truth).mean(axis=1)
    share = shares[errors.argmin()] * np.exp(0.05 * rng.normal(size=(len(p.n), 1)))
    return (1 - share) * p.near(p.n) + share * p.near(p.choices.max())


def _given_b(p):
    return np.array([np.median(p.truth[p.b == b]) for b in p.b])


def _given_n(p):
    return np.array([np.median(p.truth[p.n == n]) for n in p.n])


def _by_size(rng, p, seen, other):
    """Picks the operand that it looks at if that is large, with slips that all frames share."""
    cells = np.unique(np.column_stack([p.n, p.b]), axis=0, return_inverse=True)[1].ravel()
    is_large = seen + 0.2 * seen.std() * rng.normal(size=len(seen))[cells] > np.median(other)
    return p.near(np.where(is_large, seen, other))


def _largest(count):
    def respond(rng, p):
        known = p.n >= np.unique(p.n)[-count]
        return p.near(np.where(known, p.truth, np.median(p.truth[~known])))

    return respond


@dataclass(frozen=True)
class Responder:
    truth: str
    respond: Callable  # from a generator and the prompts: probabilities [prompt, choice]
    designs: list


_LARGER = [name for name in DESIGNS if name.startswith("larger")]
_TWO_OPERANDS = [name for name in _LARGER if DESIGNS[name].b]
_TOO_FEW = ["four numbers", "next, in two frames", "seldom negative"]  # the gate abstains
_OWN = [name for name, design in DESIGNS.items() if isinstance(design.choices, list)]
_WIDE = ["years", "ragged years", "thousandths"]
RESPONDERS = {
    "Right nine times in ten": Responder(
        EXACTLY,
        lambda rng, p: p.near(_either(rng, p, p.truth, _any(rng, p), 0.9)),
        [name for name in DESIGNS if name not in _TOO_FEW],
    ),
    "Near the answer, but seldom on it": Responder(
        ROUGHLY, lambda rng, p: _noisy(rng, p, p.truth, 0.15), _WIDE
    ),
    "Near the answer, but drawn halfway to the middle": Responder(
        ROUGHLY, lambda rng, p: _noisy(rng, p, (p.truth + p.truth.mean()) / 2, 0.15), _WIDE
    ),
    "Copies either operand at random": Responder(
        CANNOT,
        lambda rng, p: p.near(_either(rng, p, p.n, p.b)),
        [*_LARGER, "the first", "mean", "sum"],
    ),
    "Copies either operand, the same in every frame": Responder(CANNOT, _fixed_copy, _LARGER),
    "Spreads its probability over both operands": Responder(
        CANNOT, lambda rng, p: (p.near(p.n) + p.near(p.b)) / 2, [*_LARGER, "the first", "mean"]
    ),
    "Copies an operand seven times in ten": Responder(
        CANNOT,
        lambda rng, p: p.near(_either(rng, p, _either(rng, p, p.n, p.b), _any(rng, p), 0.7)),
        _LARGER,
    ),
    "Always copies the first operand": Responder(CANNOT, lambda rng, p: p.near(p.n), _LARGER),
    "Mostly copies the first operand": Responder(
        CANNOT, lambda rng, p: p.near(_either(rng, p, p.n, p.b, 0.8)), _LARGER
    ),
    "Copies the operand that it likes better": Responder(CANNOT, _favourite, _LARGER),
    "Copies n, or gives the commonest answer": Responder(
        CANNOT,
        lambda rng, p: p.near(_either(rng, p, p.n, _commonest(p))),
        ["at least 7", "larger than 7", "larger"],
    ),
    "Says n for n + 1": Responder(
        CANNOT, lambda rng, p: p.near(p.n, rng.uniform(0.1, 0.5)), ["next", "next, to 60"]
    ),
    "Follows only the other variable": Responder(
        CANNOT, lambda rng, p: _noisy(rng, p, _given_b(p), 0.03), ["sum", "sum, mostly b", "larger"]
    ),
    "Follows only the marked number": Responder(
        CANNOT, lambda rng, p: _noisy(rng, p, _given_n(p), 0.03), ["sum, mostly n", "sum", "mean"]
    ),
    "Says n + 1 for n + b": Responder(CANNOT, lambda rng, p: p.near(p.n + 1), ["sum"]),
    "Picks n if it is large, whatever b is": Responder(
        CANNOT, lambda rng, p: _by_size(rng, p, p.n, p.b), _TWO_OPERANDS
    ),
    "Picks b if it is large, whatever n is": Responder(
        CANNOT, lambda rng, p: _by_size(rng, p, p.b, p.n), _TWO_OPERANDS
    ),
    "Gives the commonest answer": Responder(
        CANNOT, lambda rng, p: p.near(_commonest(p)), ["at least 7", "larger", "sum", "years"]
    ),
    "Knows only the largest number": Responder(CANNOT, _largest(1), ["one outlier", "log-spaced"]),
    "Gives n, with some probability on the greatest choice": Responder(
        CANNOT, _leaky, ["next", "next, to 60", "larger", "sum", "one outlier"]
    ),
    "Follows, but far too high": Responder(
        CANNOT, lambda rng, p: _noisy(rng, p, p.truth + 1.2 * p.truth.std(), 0.1), _WIDE[:2]
    ),
    "Has a random answer for each number": Responder(
        CANNOT,
        lambda rng, p: p.near(p.by_number(lambda count: rng.choice(p.truth, count))),
        ["next", "repeat", "years", "ragged years", "one outlier", "log-spaced", "four numbers"],
    ),
    "Reads nothing, and likes small numbers": Responder(
        CANNOT, lambda rng, p: _unread(rng, p, -p.choices), _OWN[3:] + _OWN[:3]
    ),
    "Reads nothing, and likes large numbers": Responder(
        CANNOT, lambda rng, p: _unread(rng, p, p.choices), _OWN
    ),
    "Has random scores for each number": Responder(
        CANNOT,
        lambda rng, p: p.by_number(lambda count: rng.dirichlet(np.ones(len(p.choices)), count)),
        _OWN,
    ),
    "Noise": Responder(
        CANNOT,
        lambda rng, p: rng.dirichlet(np.ones(len(p.choices)), len(p.n)),
        [
            "next",
            "next, in two frames",
            "larger",
            "sum",
            "years",
            "one outlier",
            "four numbers",
            *_OWN,
        ],
    ),
}
