"""Number words and alphabets, against the system's ICU."""

import random
import re
from contextlib import suppress
from fractions import Fraction
from functools import cache
from importlib.resources import files
from xml.etree import ElementTree

import pytest
from babel.localedata import locale_identifiers

from numgeom.pipeline.stimuli.languages import number_names
from numgeom.pipeline.stimuli.numerals import Format, _rules
from numgeom.pipeline.stimuli.spellout import _ADDED, languages
from numgeom.pipeline.stimuli.unwritable import UnwritableError
from tests import icu

pytestmark = pytest.mark.slow

_random = random.Random(0)
WHOLE = {*range(-3, 230), *(_random.randrange(10**k) for k in range(3, 15) for _ in range(8))}
WHOLE |= {a * 10**k + c for a in [*range(1, 13), 20, 21, 25] for k in range(2, 13) for c in (0, 1)}
NUMBERS = [*sorted(WHOLE), 0.5, 1.5, 2.25, -1.5, -0.05, 21.1, 100.05, 1001.125]
# Their rules are not CLDR's; see the manual.
AMENDED = {"cs", "ro", "sk", "sl", "sr", "sr_Latn", "zu"}
# CLDR changed their rules between its versions 42 and 48, or added them.
REVISED = {"bg", "ca", "de_CH", "id", "lt", "pt", "vec"}
PLAIN = set(languages()) - AMENDED - REVISED
# From here on, the rules lack some numbers, and ICU gives them the words of others.
FIRST_GAP = {("be", "ordinal"): 3000, ("zu", "word"): 12_429}


@cache
def written(language, style):
    found = {}
    for number in NUMBERS:
        try:  # a format of its own for each, so that none gives way to another
            found[number] = Format(style, style, language).write(Fraction(str(number)))
        except UnwritableError:
            continue
    return found


def rules_for_icu(language):
    root = ElementTree.fromstring((files("unicode_rbnf") / "rbnf" / f"{language}.xml").read_bytes())
    lines = []
    for rule_set in root.iterfind("rbnf/rulesetGrouping[@type='SpelloutRules']/ruleset"):
        name = rule_set.get("type")
        lines.append(f"{'%%' if rule_set.get('access') == 'private' else '%'}{name}:")
        rules = [(r.get("value"), r.get("radix"), r.text.rstrip(";") + ";") for r in rule_set]
        rules += [(str(k), None, f"{v};") for k, v in _ADDED.get((language, name), {}).items()]
        for value, radix, text in sorted(rules, key=lambda r: int(r[0]) if r[0].isdigit() else -1):
            lines.append(
                text
                if name == "lenient-parse"
                else f"{value}{f'/{radix}' if radix else ''}: {text}"
            )
    return "\n".join(lines).replace("←", "<").replace("→", ">").replace(": ‘", ": '")


@pytest.mark.parametrize("language", languages())
def test_words_are_icus(language):
    for style in ("word", "ordinal"):
        if style == "ordinal" and _rules(language, style) is None:
            continue
        rule_set, ours = _rules(language, style)[1], written(language, style)
        oracles = [icu.speller(language, rule_set, rules_for_icu(language))]
        if language in PLAIN:
            oracles.append(icu.speller(language, rule_set))
        for oracle in oracles:
            assert ours == {number: oracle(number) for number in ours}
        # A whole number is left out only where ICU has no words for it either.
        left_out = [n for n in WHOLE - ours.keys() if n > 0 and not re.search(r"\d", oracles[0](n))]
        assert min(left_out, default=None) == FIRST_GAP.get((language, style))


def test_a_region_has_icus_words():
    regions = [code for code in locale_identifiers() if code not in languages()]
    regions = [code for code in regions if (rules := _rules(code, "word")) and rules[0] in PLAIN]
    assert {"es_MX", "es_ES", "en_GB", "fr_CA"} < set(regions)
    for code in regions:
        oracle = icu.speller(code, _rules(code, "word")[1])
        for number in (1.5, -0.25, 16, 71, 80, 10**5, 10**9):
            with suppress(UnwritableError):
                ours = Format("word", "word", code).write(Fraction(str(number)))
                assert ours == oracle(number), code


@pytest.mark.parametrize("language", languages())
def test_no_words_serve_two_numbers(language):
    for style in ("word", "ordinal"):
        ours = written(language, style)
        alike = (language, style) in [
            ("ff", "word"),
            ("ff", "ordinal"),
            ("zu", "word"),
            ("hr", "ordinal"),
        ]
        assert (len(set(ours.values())) < len(ours)) == alike
        if alike:  # within a study, the later one is left out
            format, kept = Format(style, style, language), []
            for number in ours:
                with suppress(UnwritableError):
                    kept.append(format.write(Fraction(str(number))))
            assert sorted(kept) == sorted(set(ours.values()))


@pytest.mark.parametrize("language", ["en", "de", "es", "sv", "ru", "uk", "el", "he", "ar", "ko"])
def test_letters_are_icus(language):
    assert list(number_names("letter", language)) == icu.index_letters(language) != []


@pytest.mark.parametrize("style", ["grouped", "percent"])
@pytest.mark.parametrize("language", ["de_CH", "de_LI", "en_CH", "it_CH", "gsw", "de", "hi", "en"])
def test_digits_are_grouped_as_icus(language, style):
    oracle = icu.notation(language, style)
    for number in [*(n for n in WHOLE if 0 <= n < 10**12), 0.5, 1234567.25, 1000000000.125]:
        ours = Format(style, style, language).write(Fraction(str(number)))
        assert ours == oracle(number).replace("’", "'")  # CLDR's versions differ in the apostrophe
