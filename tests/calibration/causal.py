"""How often the claims on edits are wrong: the real edits and rules, on planted responders."""

import zlib
from collections import Counter, defaultdict
from functools import cache
from itertools import product

import duckdb
import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy import stats

from numgeom.analyses.causal.asked import load_asked
from numgeom.analyses.causal.claim_table import TABLE
from numgeom.analyses.claims.claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED
from numgeom.analyses.edits.registry import EDITS, with_companions
from numgeom.analyses.inference.frames import TEMPLATE_STRIDE
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.settings import Settings
from numgeom.pipeline.forward.edits import choose_donors, choose_thirds
from numgeom.pipeline.forward.materials import Design, Materials
from numgeom.pipeline.forward.prompts import Encoded
from numgeom.pipeline.forward.spans import Centroids
from numgeom.pipeline.stimuli.choices import Choice
from numgeom.pipeline.stimuli.questions import Prompt
from tests.calibration.causal_worlds import CLAIMS, DESIGNS, WORLDS, Responder, truth

MOST_FALSE, LEAST_POWER = 0.05, 0.8
TASKS = ["first", "second", "third"]
_OWN = [EDITS[name] for name in with_companions(["task", "as_neighbours"]) if name != "task"]
_KEYS = {"model": pl.lit("m"), "question": pl.lit("q"), "format": pl.lit("digit")}


class Examined:
    """A world's answers to a design's question, and its edits, as the warehouse would hold them."""

    def __init__(self, rng, world, design, seed):
        self.design, self.numbers = design, np.array(design.numbers, float)
        self.layers = [Responder(rng, world, design) for _ in range(design.layers)]
        answers = [[design.answer(n, f) for n in design.numbers] for f in range(design.frames)]
        self.choices = sorted({answer for frame in answers for answer in frame})
        self.choices = list(design.numbers) if design.operand else self.choices
        self.texts = [str(choice) for choice in self.choices]
        self.is_numerical = not isinstance(self.choices[0], str)
        self.gives = np.array(answers)[:, None, :] == np.array(self.choices)[:, None]
        self.places, self.errors = {}, design.error * rng.normal(size=np.shape(answers))
        stated = tuple(Choice(text, None) for text in self.texts)
        for frame, (place, number) in product(range(design.frames), enumerate(self.numbers)):
            if rng.random() >= design.missing and number != self._operand(frame):
                template, setting = divmod(frame, design.settings)
                item = frame if design.settings == 1 else (template + 1) * TEMPLATE_STRIDE + setting
                correct = (self.choices.index(answers[frame][place]),)
                prompt = Prompt("q", "digit", number, item, "", (0, 0), (0, 0), stated, correct)
                self.places[prompt] = frame, place
        encoded = dict.fromkeys(self.places, Encoded([(1, 2)], [range(1)], [], 2, None))
        donors = choose_donors(encoded)
        thirds = choose_thirds(encoded, donors, seed)
        self.pairing = Design([*self.places], donors, thirds, design.cycle, "mean", seed)

    def _operand(self, frame):
        return self.design.operand and self.design.operand(frame)

    def state(self, prompt, layer):
        (frame, place), responder = self.places[prompt], self.layers[layer]
        return responder.states[responder.homes[frame], place][None, None]

    def scores(self, prompt, layer, state):
        frame, place = self.places[prompt]
        beliefs = self.layers[layer].beliefs(state[0, 0], frame, place)
        if self.design.error:
            believed = (self.numbers + self.errors[frame])[beliefs.argmax()]
            beliefs = -(((self.numbers - believed) / self.design.error) ** 2) / 2
        scores = np.where(self.gives[frame], beliefs, beliefs.min()).max(axis=1)
        return scores - np.logaddexp.reduce(scores)

    def answers(self):
        rows = []
        for p in self.places:
            donor, operand = self.pairing.donors.get(p), self._operand(self.places[p][0])
            text = f"[{p.number:g}] {operand or ''} ___"
            facts = p.item, p.number, text, donor and donor.number
            rows += [
                (*facts, self.texts[i], score, i in p.correct)
                for i, score in enumerate(self.scores(p, 0, self.state(p, 0)).tolist())
                if not operand or self.choices[i] in (p.number, operand)
            ]
        names = "item", "number", "text", "donor", "choice", "log_probability", "is_correct"
        return pl.DataFrame(rows, names, orient="row", infer_schema_length=None).with_columns(
            **_KEYS, choice_number=pl.col("choice").cast(float, strict=False), position=1
        )

    def interventions(self):
        rows = [row for layer in range(len(self.layers)) for row in self._edits(layer)]
        schema = {"layer": pl.Int32, "edit": str, "task": str, "item": int, "top_choice": str}
        schema |= dict.fromkeys(["number", "donor", "margin", "expected"], float)
        edits = pl.DataFrame(rows, schema, orient="row").with_columns(**_KEYS)
        schema = dict.fromkeys(["number", "base_margin", "donor_margin", "base_expected"], float)
        schema |= {"donor_top_choice": str, "item": int}
        unedited = list(self._unedited()) if self.design.operand else []
        return edits.join(pl.DataFrame(unedited, schema, orient="row"), ["item", "number"], "left")

    def _unedited(self):
        """On all of the frame's choices."""
        for base, donor in self.pairing.donors.items():
            runs = [self.scores(p, 0, self.state(p, 0)) for p in (base, donor)]
            margins = [run[donor.correct[0]] - run[base.correct[0]] for run in runs]
            expected = np.exp(runs[0]) @ self.choices
            yield base.number, *margins, expected, self.texts[runs[1].argmax()], base.item

    def _edits(self, layer):
        elsewhere = self.layers[layer].centroids_elsewhere()
        *spans, neutral = (Centroids(self.numbers, states).span for states in elsewhere)
        materials = Materials(self.pairing, layer, self.state, neutral)
        units = [
            (None, _OWN, None),
            *((t, [EDITS["task"]], s) for t, s in zip(TASKS, spans, strict=True)),
        ]
        for (base, donor), (task, edits, span) in product(self.pairing.donors.items(), units):
            for edit, _, state in materials.edited(base, edits, span):
                scores = self.scores(base, layer, state)
                margin = scores[donor.correct[0]] - scores[base.correct[0]]
                expected = np.exp(scores) @ self.choices if self.is_numerical else None
                top = self.texts[scores.argmax()]
                yield (
                    layer,
                    edit.name,
                    task,
                    base.item,
                    top,
                    base.number,
                    donor.number,
                    margin,
                    expected,
                )


@cache
def _connection():
    return duckdb.connect(config={"threads": 1})


def asked(design, world, seed):
    rng = np.random.default_rng([zlib.crc32(f"{design} {world}".encode()), seed])
    examined, con = Examined(rng, WORLDS[world], DESIGNS[design], seed), _connection()
    stimuli = pl.DataFrame({"task": TASKS * WORLDS[world].task_frames})
    con.register("stimuli", stimuli.with_columns(**_KEYS, number=1))
    con.register("scores", examined.answers())
    con.register("interventions", examined.interventions())
    con.execute(
        """CREATE OR REPLACE VIEW answers AS SELECT *, NULL::MAP(VARCHAR, VARCHAR) AS variables,
           NULL::VARCHAR AS number_name FROM scores"""
    )
    return load_asked(con, "m", TASKS)


def resampling(seed):
    return Resampling(Settings(seed=seed, draws=199), True)


def judged(answers, seed=0):
    return TABLE.frame(answers, resampling(seed))


def verdicts(design, world, seeds):
    """Claim -> the count of each verdict. Support in any one layer counts, as in the headline."""
    counts = {claim: Counter() for claim in CLAIMS}
    for seed in seeds:
        rows = judged(asked(design, world, seed), seed)
        for claim in CLAIMS:
            found = set(rows.filter(claim=claim)["verdict"])
            counts[claim][
                next(v for v in (SUPPORTED, UNDETERMINED, NOT_SUPPORTED) if v in found)
            ] += 1
    return counts


def pooled(results):
    """For each claim: the verdicts by world where it is false, planted, and promised power."""
    kinds = {claim: defaultdict(lambda: defaultdict(Counter)) for claim in CLAIMS}
    for (design, world), counts in results.items():
        for claim, planted in truth(world, design).items():
            found = {"-": ["false"], "?": [], "+": ["planted"]}[planted]
            found += ["promised"] * (planted == "+" and claim not in DESIGNS[design].abstains)
            for kind, part in product(found, ("all", design, world)):
                kinds[claim][kind][part] += counts[claim]
    return kinds


def faults(results, level):
    """What is wrong by more than sampling error, over all, in a design or in a world."""
    limits = [
        ("false", "is false but supported", lambda c: c[SUPPORTED], MOST_FALSE),
        ("planted", "is planted but not supported", lambda c: c[NOT_SUPPORTED], MOST_FALSE),
        ("promised", "is missed", lambda c: c.total() - c[SUPPORTED], 1 - LEAST_POWER),
    ]
    return [
        f"{part}: {claim} {words}, {dict(found)}"
        for claim, kinds in pooled(results).items()
        for kind, words, wrong, most in limits
        for part, found in kinds[kind].items()
        if stats.binomtest(wrong(found), found.total(), most, "greater").pvalue < level
    ]


def print_table(seeds):
    """Gives the faults."""
    cells = list(product(DESIGNS, WORLDS))
    counts = Parallel(-1)(
        delayed(verdicts)(design, world, range(seeds * DESIGNS[design].weight))
        for design, world in cells
    )
    return report(dict(zip(cells, counts, strict=True)))


def report(results):
    def rate(found, verdict=SUPPORTED):
        return found[verdict] / max(found.total(), 1)

    print(
        "\n| Claim | False, but supported | Worst design or world | Planted and supported | "
        "Worst design or world | Planted, but not supported |"
    )
    print("|---" * 6 + "|")
    for claim, kinds in pooled(results).items():
        false, promised, cells = kinds["false"], kinds["promised"], []
        for parts, worst in ((false, max), (promised, min)):
            cells.append(f"{rate(parts['all']):.1%} of {parts['all'].total()}")
            name = worst(parts, key=lambda name, parts=parts: rate(parts[name]))
            cells.append(f"{rate(parts[name]):.1%} of {parts[name].total()} ({name})")
        cells.append(f"{rate(kinds['planted']['all'], NOT_SUPPORTED):.1%}")
        print(f"| `{claim}` | {' | '.join(cells)} |")
    # One chance in twenty that a sound rule is called faulty anywhere.
    return faults(results, 0.05 / (len(CLAIMS) * (len(DESIGNS) + len(WORLDS))))
