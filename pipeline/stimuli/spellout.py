"""CLDR's rules for spelling out numbers, applied as ICU applies them.

The rules are the files of the package unicode-rbnf, which mends some of CLDR's. Its own engine
picks wrong divisors and genders, and is not used to write.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import NamedTuple
from xml.etree import ElementTree

from babel import Locale

from .unwritable import UnwritableError

_FOLDER = files("unicode_rbnf") / "rbnf"
_TOKEN = re.compile(r"([←→=])([^←→=]*)\1|\$\((\w+),(.*?)\)\$")

# Rules that the files lack, so that the one for two would serve three and four.
_ADDED = {
    ("sl", "spellout-cardinal-masculine"): {
        3 * 10**3: "←← tisoč[ →→]",
        3 * 10**6: "←← milijone[ →→]",
        3 * 10**9: "←← milijarde[ →→]",
        3 * 10**12: "←← bilijone[ →→]",
    }
}


class Rule(NamedTuple):
    base: int
    divisor: int
    text: str


@dataclass
class RuleSet:
    public: bool
    rules: list[Rule] = field(default_factory=list)  # by their base
    special: dict[str, str] = field(default_factory=dict)  # for negatives and decimals


@cache
def languages() -> list[str]:
    names = (
        file.name.removesuffix(".xml") for file in _FOLDER.iterdir() if file.name[-4:] == ".xml"
    )
    return sorted(set(names) - {"root", "es_419", "en_001", "nb"})  # these only amend others


@cache
def rule_sets(language: str) -> dict[str, RuleSet]:
    found = {}
    root = ElementTree.fromstring((_FOLDER / f"{language}.xml").read_bytes())
    for element in root.iterfind("rbnf/rulesetGrouping[@type='SpelloutRules']/ruleset"):
        own = found[element.attrib["type"]] = RuleSet(element.get("access") != "private")
        for rule in element:
            value, text = rule.attrib["value"], (rule.text or "").partition(";")[0]
            text = re.sub("^['‘]", "", text)  # it only keeps a leading space; de_CH has it curly
            if value.isdecimal():
                radix = int(rule.get("radix", "10").replace(",", ""))
                own.rules += _rules(int(value), radix, text)
            else:
                own.special[value] = text
        for base, text in _ADDED.get((language, element.attrib["type"]), {}).items():
            own.rules = sorted(own.rules + _rules(base, 10, text))
    return found


def _rules(base: int, radix: int, text: str) -> list[Rule]:
    """Text in brackets is left out at a multiple of the divisor, which makes two rules of one."""
    divisor = 1
    while divisor * radix <= base:
        divisor *= radix
    whole = text.replace("[", "").replace("]", "")
    if whole == text or base == 0 or base % divisor:
        return [Rule(base, divisor, whole)]
    return [Rule(base, divisor, re.sub(r"\[.*\]", "", text)), Rule(base + 1, divisor, whole)]


def spell_out(digits: str, language: str, name: str) -> str:
    """A number such as `-12.5` or `-12,5`, by the rule set of that name."""
    if not (words := _spell(digits, language, name).replace("\xad", "")).strip():  # soft hyphens
        raise UnwritableError
    return words


def _spell(digits: str, language: str, name: str) -> str:
    if (own := rule_sets(language).get(name)) is None:  # a pattern for digits, such as #,##0
        raise UnwritableError
    whole, mark, decimals = digits.partition("," if "," in digits else ".")
    if digits[0] == "-" and "-x" in own.special:
        return _fill(own.special["-x"], language, name, {"→": digits[1:], "=": digits})
    if decimals and digits[0] != "-":
        kinds = ["0.x"] * (whole == "0") + [f"x{mark}x", "x,x", "x.x"]
        if text := next((own.special[kind] for kind in kinds if kind in own.special), None):
            if "→%" in text or "[" in text:  # read as tenths and hundredths
                raise UnwritableError
            each = [_spell(digit, language, name) for digit in decimals] if "→" in text else []
            text = text.replace("→→→", "".join(each)).replace("→→", " ".join(each))
            return _fill(text, language, name, {"←": whole, "=": digits})
    place = bisect_right(own.rules, abs(int(whole)), key=lambda rule: rule.base) - 1
    if place < 0:
        raise UnwritableError
    if decimals or digits[0] == "-":  # other rules would drop the sign or the decimals
        return _fill(own.rules[place].text, language, name, {"=": digits}, must_hand_on=True)
    rule = own.rules[place]
    if "→" in rule.text and int(whole) % rule.divisor == 0 and rule.base % rule.divisor:
        place -= 1
    return _apply(int(whole), language, name, place)


def _apply(number: int, language: str, name: str, place: int) -> str:
    rule = rule_sets(language)[name].rules[place]
    quotient, remainder = divmod(number, rule.divisor)
    text = rule.text
    # A rule that serves past its own numbers would drop their digits.
    drops_quotient = "←" not in text and quotient != rule.base // rule.divisor
    drops_remainder = "→" not in text and remainder != rule.base % rule.divisor
    if (drops_quotient or drops_remainder) and "=" not in text and rule_sets(language)[name].public:
        raise UnwritableError
    if "→→→" in text:
        text = text.replace("→→→", _apply(remainder, language, name, place - 1))
    return _fill(text, language, name, {"←": str(quotient), "→": str(remainder), "=": str(number)})


def _fill(
    text: str, language: str, name: str, parts: dict[str, str], must_hand_on: bool = False
) -> str:
    def substitute(match: re.Match[str]) -> str:
        sign, other, kind, forms = match.groups()
        if (part := parts.get(sign or "←")) is None:
            raise UnwritableError
        if sign:
            return _spell(part, language, other.lstrip("%") or name)
        locale, words = Locale.parse(language), dict(re.findall(r"(\w+)\{(.*?)\}", forms))
        category = (locale.ordinal_form if kind == "ordinal" else locale.plural_form)(int(part))
        return words.get(category, words["other"])

    if must_hand_on and "=%" not in text:
        raise UnwritableError
    return _TOKEN.sub(substitute, text)
