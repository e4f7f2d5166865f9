"""Templates, ranges and study files that would cost too much, or that make no sense."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.stimuli.numbers import count_numbers, expand_numbers
from numgeom.pipeline.study.assembly import assemble_questions
from numgeom.pipeline.tabular.numbers import parse_number

LONG = "{% set s = 'x' | center(90000) %}"
TEN = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
COSTLY = {
    "center": "{{ 'x' | center(1000000000) }}",
    "center by name": "{{ 'x' | center(width=10**9) }}",
    "center in map": "{{ ['x'] | map('center', 10**9) | first }}",
    "center as a block": "{% filter center(10**9) %}x{% endfilter %}",
    "method": "{{ 'x'.zfill(10**9) }}",
    "method by attr": "{{ ('x' | attr('ljust'))(10**9) }}",
    "tabs": "{{ '\\t'.expandtabs(10**9) }}",
    "bytes": "{{ n.to_bytes(10**9, 'big') }}",
    "indent": "{{ 'a\\nb' | indent(10**9) }}",
    "json": "{{ [[1]] | tojson(10**9) }}",
    "batch": "{{ [1] | batch(10**9, 0) | list }}",
    "slice": "{{ [1] | slice(10**9) | list }}",
    "round": "{{ (n / 7) | round(10**9) }}",
    "round down": "{{ n | round(-(10**9)) }}",
    "percent": "{{ '%999999999d' % n }}",
    "percent by key": "{{ '%(a(b))999999999d' % {'a(b)': n} }}",
    "precision": "{{ '%.999999999f' | format(n) }}",
    "star": "{{ '%*d' % (10**9, n) }}",
    "a later star": "{{ '%d%% %s %-*.*f' % (1, 'a', 2, 10**9, n) }}",
    "a negative star": "{{ '%*d' | format(-(10**9), n) }}",
    "nested format in pieces": "{{ '{:{}{}}'.format(n, 99999, 9999) }}",
    "nested format of a map": "{{ '{a:{b}}'.format_map({'a': n, 'b': 10**9}) }}",
    "format": "{{ '{:>999999999}'.format(n) }}",
    "format in other digits": "{{ '{:>٠٠٠٠٠٠٠٠٠٠٩٩٩٩٩٩٩٩٩}'.format(n) }}",
    "nested format": "{{ '{:{}}'.format(n, 10**9) }}",
    "nested format by key": "{{ '{0[}]:{1}}'.format({'}': n}, 10**9) }}",
    "replace": LONG + "{{ s | replace(' ', s) }}",
    "join": LONG + "{{ s.join(s) }}",
    "translate": LONG + "{{ s.translate({32: s}) }}",
    "wordwrap": LONG + "{{ s | replace(' ', 'x') | wordwrap(1, wrapstring=s) }}",
    "doubling": "{% set s = 'x' %}" + "{% set s = s ~ s %}" * 40,
    "doubling a list": "{% set s = [1] %}" + "{% set s = [s, s] %}" * 60 + "{{ s }}",
    "extending": "{% set s = [1] %}" + "{% set _ = s.extend(s) %}" * 40,
    "a growing loop": "{% set s = [1] %}{% for x in s %}{{ s.append(x) or '' }}{% endfor %}",
    "loops": f"{{% for x in {TEN} %}}" * 12 + "{% endfor %}" * 12,
    "a loop that keeps nothing": LONG
    + "{% for x in s %}{% for y in s if false %}{% endfor %}{% endfor %}",
    "branching macro": "{% macro f(k) %}{% if k %}{{ f(k - 1) }}{{ f(k - 1) }}{% endif %}"
    "{% endmacro %}{{ f(40) }}",
    "recursive macro": "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "recursive block": "{% block a %}{{ self.a() }}{% endblock %}",
    "squaring": "{% set k = 99 %}" + "{% set k = k * k %}" * 40,
    "a long denominator": "{{ (((1 / 999) ** 64) ** 64) ** 64 }}",
    "power": "{{ 9**9**9 }}",
    "tower": "{{ 9**(9**9) }}",
    "prime": "{{ (2**61-1) is prime }}",
    "digits": "{{ " + "9" * 5000 + " }}",
    "hexadecimal": "{{ ('f' | center(90000) | replace(' ', 'f')) | int(base=16) }}",
    "brackets": "{{ " + "(" * 5000 + "n" + ")" * 5000 + " }}",
    "a long sum": "{{ n" + "+n" * 6000 + " }}",
    "doubling in a block": "{% set s = 'x' %}" + "{% set s %}{{ s }}{{ s }}{% endset %}" * 40,
    "doubling by a macro": "{% macro f(s) %}{{ f(s + s) }}{% endmacro %}{{ f('x') }}",
    "long text in a loop": LONG
    + "{% set t %}{% for x in s %}"
    + "x" * 9000
    + "{% endfor %}{% endset %}",
    "recursive loop": "{% for x in [1, 2] recursive %}{{ loop([1, 2]) }}{% endfor %}",
    "width of a mode": "{% autoescape 'x' | center(10**9) %}{% endautoescape %}",
    "a test of each": LONG + "{{ s | select('in', s) | list }}",
    "summing lists": LONG + "{{ s | batch(1) | sum(start=[]) }}",
    "primes in a loop": LONG + "{% for x in s if 999999999999989 is prime %}{% endfor %}",
    "words in a loop": LONG + "{% for x in s %}{{ spell(loop.index, 'word') }}{% endfor %}",
    "powers in a loop": LONG
    + "{% set k = (9999999999998 / 9999999999999) ** 64 %}{% for x in s if k ** 64 %}{% endfor %}",
    "a long template": "x" * 200_000,
}


def stimuli(template, numbers="1..9", **task):
    tasks = {"t": {"templates": template, **task}}
    return Study(numbers=numbers, formats="digit", tasks=tasks).stimuli()


@pytest.mark.parametrize("template", COSTLY.values(), ids=COSTLY)
def test_a_costly_template_is_refused_with_its_limit(template):
    if "10**9" in template or "99" in template or "٩" in template or LONG in template:
        tracemalloc.start()  # a refusal after the allocation would read the same
    try:
        with pytest.raises(InputError, match="limit") as error:
            stimuli("[{{ n }}] " + template)
        assert len(str(error.value)) < 1000 and tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_costly_template_is_refused_in_any_thread():
    with ThreadPoolExecutor() as pool, pytest.raises(InputError, match="limit"):
        pool.submit(stimuli, "[{{ n }}] " + COSTLY["loops"]).result()


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("x" * 3000, "characters in all"),
        (f"{{% for x in {TEN} %}}" * 3 + "{% endfor %}" * 3, "steps on average"),
    ],
    ids=["text", "loops"],
)
def test_what_is_cheap_once_is_refused_a_million_times(template, words):
    with pytest.raises(InputError, match=words):
        stimuli("[{{ n }}] {{ b }}" + template, "1..1000", variables={"b": "1..1000"})


@pytest.mark.parametrize("setting", ["where", "number", "answer", "correct"])
@pytest.mark.parametrize(
    "source", ["'x' | center(10**9) | length", "9**(9**9)", "(2**61-1) is prime"]
)
def test_expressions_are_capped_too(setting, source):
    question = {"templates": "[{{ n }}] ___", "answer": None if setting == "correct" else "n"}
    with pytest.raises(InputError, match="limit"):
        assemble_questions(Study(questions={"q": question | {setting: source}})._settings)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ('{{ "{x}".format(n) }}', "no value for 'x'"),
        ('{{ "{1}".format(n) }}', "index"),
        ("{{ '%999999999d' is odd }}", "is a text"),
        ("{{ (-n) ** 0.5 }}", "no such power"),
        ("{{ [] | random }}", "nothing to choose from"),
        ("{{ n is pirme }}", "Did you mean 'prime'"),
        ("{% include 'other.txt' %}", "cannot read other files"),
        ("{{ spell(n, 'wrod') }}", "Did you mean 'word'"),
        ("{{ 1e999 }}", r"templates\[0\]"),
    ],
)
def test_other_faults_name_their_cause(template, words):
    with pytest.raises(InputError, match=words):
        stimuli("[{{ n }}] " + template)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ '%*d' % (12, n) }}", "  1000000000"),
        ("{{ '%.*f' | format(1, n) }}", "1000000000.0"),
        ("{{ '{:{}}'.format(n, 12) }}", "  1000000000"),
        ("{{ '{:.{places}f}'.format(n, places=1) }}", "1000000000.0"),
        ("{{ '%d%% * 1000000000' % 5 }}", "5% * 1000000000"),
        ("{{ '%(a)s * 1000000000' % {'a': 5} }}", "5 * 1000000000"),
    ],
)
def test_only_a_width_counts_as_one(template, text):
    assert stimuli("[{{ n }}]:" + template, 10**9)["text"].item() == f"1000000000:{text}"


def test_random_draws_the_same_in_every_run_format_and_range():
    def words(numbers, format):
        template = "[{{ n }}] {% for _ in 'xy' %}{{ 'abcdefgh' | random }}{% endfor %}"
        study = Study(numbers=numbers, formats=format, tasks={"t": {"templates": template}})
        return [text.split()[-1] for text in study.stimuli()["text"]]

    assert words("1..9", "digit")[4:] == words("5..20", "word")[:5]
    assert words("1..4", "digit") == ["he", "gb", "be", "fd"]  # as warehouses hold them


def test_too_large_an_answer_is_refused():
    question = {"templates": "[{{ n }}] ___", "answer": "9**9**9"}
    with pytest.raises(InputError, match="past the limit of 1e15"):
        assemble_questions(Study(questions={"q": question})._settings)


def test_a_sentence_with_too_large_a_number_is_left_out(capsys):
    assert stimuli("[{{ n }}] {{ 10 ** n }}", "14..15").height == 1
    assert "past the limit of 1e15" in capsys.readouterr().err


def test_primes():
    # Carmichael numbers and strong pseudoprimes to the first bases, then two large primes.
    hard = [561, 2047, 1373653, 3215031751, 341550071728321, 2**31 - 1, 999999999999989]
    rows = stimuli("[{{ n }}]", ["-2..600", *hard], where="n is prime")
    small = [n for n in range(2, 601) if all(n % d for d in range(2, n))]
    assert rows["number"].to_list() == [*small, *hard[-2:]]


STUDY_FILES = {
    "lists": "numbers = " + "[" * 5000 + "]" * 5000,
    "shallower lists": "numbers = " + "[" * 200 + "]" * 200,
    "tables": "tasks = " + "{a = " * 5000 + "1" + "}" * 5000,
    "keys": "a." * 100_000 + "a = 1",
    "quoted keys": "[" + "'a' . " * 100_000 + "a]",
    "integer": "seed = " + "9" * 5000,
    "hexadecimal": "seed = 0x" + "f" * 5000,
    "size": "# x\n" * 2_500_001,
    "range": 'numbers = "1..1e14"',
    "fine range": 'numbers = "0..1 step 1e-99"',
    "slow growth": 'numbers = "1..10 times 1.01"',
    "dots": 'numbers = "' + "." * 100_000 + ' x y"',
    "many variables": "[tasks.t]\ntemplates = 'x'\n"
    + "".join(f"variables.v{k} = '1..1e14'\n" for k in range(400)),
    "a long spelling": f"spellings.x.values = ['a', '{'b' * 100_000}']",
    "a long source": f"numbers = '1..999'\ntasks.t = {{templates='[a]', source='{'b' * 10**6}'}}",
    "many ranges": "numbers = [" + '"1..1e14 per decade 1000",' * 1000 + "]",
}


@pytest.mark.parametrize("text", STUDY_FILES.values(), ids=STUDY_FILES)
def test_a_costly_study_file_is_refused_with_its_limit(text, numgeom, tmp_path):
    (tmp_path / "s.toml").write_text(text)
    result = numgeom("stimuli", "s.toml")
    assert result.code == 2 and "limit" in result.err and len(result.err) < 1000


def test_a_range_of_python_is_counted_before_it_is_listed():
    for more in ({"numbers": range(10**30)}, {"numbers": [10**5000]}):
        with pytest.raises(InputError, match="too large"):
            Study(**more)
    with pytest.raises(InputError, match="past the limit"):
        stimuli("[{{ n }}] {{ b }}", variables={"b": range(10**12)})


def pieces(*words, most=8):
    return st.lists(st.sampled_from(words), max_size=most).map("".join)


seeded = settings(derandomize=True, deadline=None, max_examples=100)
NUMBERS = st.sampled_from(
    ["0", "1", "-3", "0.5", "1/3", "1/0", "1e14", "1e-99", "1e-400", "٣", "½"]
)
NUMBERS |= pieces(*"0123456789.-+/e,_ ²", most=5)
KINDS = st.sampled_from([" step ", " times ", " per decade ", " "])
RANGES = st.builds("{}..{}{}{}".format, NUMBERS, NUMBERS, KINDS, NUMBERS)


@seeded
@given(NUMBERS | RANGES | pieces("1", "..", " ", "step", "x", "\0"))
def test_any_range_is_read_or_refused(entry):
    try:
        if count_numbers(entry) > 2000:
            return
        found = expand_numbers(entry)
    except ValueError as error:
        assert type(error) is ValueError and "math" not in str(error)
    else:
        values = list(map(parse_number, found))
        assert values == sorted(set(values)) and len(values) <= count_numbers(entry)


@seeded
@given(st.integers(-999, 999), st.integers(1, 99), st.sampled_from([1, 3, 8, 10, 1000, 10**14]))
def test_an_even_range_is_exact(first, stride, unit):
    expected = [Fraction(first + k * stride, unit) for k in range(5)]
    write = str if unit == 3 else lambda value: f"{float(value):.14f}"
    entry = f"{write(expected[0])}..{write(expected[-1])} step {write(Fraction(stride, unit))}"
    if unit in (10, 1000):  # floats would show their rounding
        entry = f"{first / unit}..{(first + 4 * stride) / unit} step {stride / unit}"
    assert list(map(Fraction, expand_numbers(entry))) == expected


ATOMS = [
    "n",
    "b",
    "0",
    "-2",
    "0.5",
    "10**9",
    "'a'",
    "'%s'",
    "'{}'",
    "[n, 'a']",
    "{}",
    "none",
    "true",
]
SHAPES = [
    *("({} + {})", "({} / {})", "({} % {})", "({} ** {})", "({} ~ {})", "({} < {})", "{}[{}]"),
    *("({} if {})", "({} in {})", "plural({}, {})", "spell({}, {})", "({}).format({})"),
    *(
        f"({{}} | {name}({{}}))"
        for name in ["center", "round", "join", "map", "batch", "int", "sum"]
    ),
    *("({} is prime or {})", "({} is divisibleby({}))", "({})({})", "({} | list | first)[:{}]"),
]
EXPRESSIONS = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(str.format, st.sampled_from(SHAPES), inner, inner),
    max_leaves=4,
)
TEXTS = pieces(
    "{{", "}}", "{%", "%}", "[", "]", "n", " ", "\\", "for x in", "if", "endif", "___", "'"
)


@seeded
@given(EXPRESSIONS, TEXTS, st.sampled_from(["templates", "where", "number", "answer", "correct"]))
def test_any_template_is_read_or_refused(expression, text, setting):
    question = {"templates": "[{{ n }}] {{ b }} ___" + text, "variables": {"b": [2, "x"]}}
    question |= {"answer": None if setting == "correct" else "n"}
    if setting == "templates":
        expression = f"[{{{{ n }}}}] {{{{ b }}}} ___ {{{{ {expression} }}}}"
    for own in (question, question | {"templates": "[{{ n }}] {{ b }} ___", setting: expression}):
        with suppress(InputError):
            study = Study(numbers="0..2", formats=["digit", "month"], questions={"q": own})
            for prompt in assemble_questions(study._settings):
                assert prompt.text[slice(*prompt.span)].strip() and prompt.correct
