"""Every number in the findings is that of its table, which is read here from its Parquet file."""

import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

from numgeom.pipeline import Warehouse
from tests.analyses.causal.test_planted_network import judged
from tests.analyses.report.reading import opened, visit

pytestmark = pytest.mark.slow

NUMBER = re.compile(r"(?<![\w.])[−-]?\d+(?:\.\d+)?%?")
ENDS = ("", "_low", "_high")
TRAINED_LAYER = 2


def table(folder, name, **keys):
    rows = pl.read_parquet(folder / "metrics" / f"{name}.parquet").fill_nan(None)
    return rows.filter(**keys).to_dicts()


def assert_numbers(text, *expected):
    """The text has just these numbers, in order, each rounded as it is written."""
    written, expected = NUMBER.findall(text), [value for value in expected if value is not None]
    assert len(written) == len(expected), (text, expected)
    for numeral, value in zip(written, expected, strict=True):
        digits = numeral.replace("−", "-").removesuffix("%")
        value *= 100 if numeral.endswith("%") else 1
        places = len(digits.partition(".")[2])
        assert abs(float(digits) - value) <= 0.5001 * 10**-places, (text, numeral, value)
        assert places or numeral.endswith("%") or float(digits) == value, (text, numeral, value)


def interval(row, column):
    return [row[column + end] for end in ENDS]


def in_note(row):
    numerals = [numeral.replace("−", "-") for numeral in NUMBER.findall(row["note"] or "")]
    return [
        float(numeral.removesuffix("%")) / (100 if "%" in numeral else 1) for numeral in numerals
    ]


def word(row):
    if row["verdict"] != "undetermined":
        return row["verdict"]
    return "cannot tell" if row["applicable"] else "does not apply"


def check_overview(item, row, contrast):
    expected = []
    if row["effect_size"] is None:
        assert set(NUMBER.findall(item.inner_text())) <= set(NUMBER.findall(row["note"]))
        return
    if "luck" in item.inner_text():
        assert row["p"] > 0.05
        expected.append(row["p"])
    if "Part of the code depends on the task" in item.inner_text():
        expected += [float(percent) / 100 for percent in re.findall(r"(\d+)%", row["note"])]
    expected += [*interval(row, "effect_size"), row["threshold"]]
    if contrast and contrast["difference_low"] is not None:
        expected += interval(contrast, "difference")
        assert ("above its twins" in item.inner_text()) == (contrast["difference_low"] > 0)
        assert ("below its twins" in item.inner_text()) == (contrast["difference_high"] < 0)
    assert_numbers(item.inner_text(), *expected)


def check_evidence(item, row, contrast):
    expected = []
    if row["control"] is not None:
        expected += [*interval(row, "control"), row["null_control"], row["ceiling"], row["p"]]
    if row["effect_size"] is not None:
        if row["effect_size"] != row["control"]:
            expected += interval(row, "effect_size")
        if row["effect_size_min"] != row["effect_size_max"] and not row["tasks_disagree"]:
            expected += [row["effect_size_min"], row["effect_size_max"]]
        expected += [row["without_one_low"], row["without_one_high"]]
        expected += [row["threshold"], row["p"] and 0.05]
    expected += in_note(row)
    if contrast and contrast["effect_size"] is not None:
        expected += [contrast["effect_size"], contrast["baseline_effect_size"]]
    assert_numbers(item.inner_text(), *expected, row["statistic"])


def in_contest(leaders):
    """The numbers of one layer's contest, with its winners and its reasons by frequency."""
    expected, won = [], [row for row in leaders if row["outcome"] == "wins"]
    for code, count in Counter(row["code"] for row in won).most_common():
        expected += [count, len(leaders)]
        for column in ("r2", "lead"):
            values = [row[column] for row in won if row["code"] == code]
            ends = {round(v, 2 if v >= 0.0095 else 3): v for v in (min(values), max(values))}
            expected += ends.values()
    reasons = Counter(
        frozenset([row["code"], row["rival"]]) if "close" in row["outcome"] else row["outcome"]
        for row in leaders
        if row not in won
    )
    return expected + [n for _, count in reasons.most_common() for n in (count, len(leaders))]


@pytest.mark.parametrize("model", ["trained", "twin"])
@pytest.mark.parametrize("format", ["digit", "word"])
def test_the_geometry(page, outputs, model, format):
    folder, keys = outputs("regular")[0], {"model": model, "format": format}
    visit(page, **keys)
    claims = table(folder, "claims", layer=TRAINED_LAYER, **keys)
    contrasts = table(folder, "contrasts", layer=TRAINED_LAYER, baseline="twin", **keys)
    assert len(claims) == 7 and len(contrasts) == 7 * (model == "trained")
    assert_numbers(page.inner_text("#overview .whose"), TRAINED_LAYER)
    for row in claims:
        contrast = next((c for c in contrasts if c["claim"] == row["claim"]), None)
        for part, check in (("overview", check_overview), ("evidence", check_evidence)):
            item = page.locator(f"#{part} [data-claim={row['claim']}]")
            assert item.locator(".verdict").inner_text() == word(row)
            check(item, row, contrast)
    tally = re.findall(r"(\d+) ([a-z ]+)", page.inner_text("#tally").replace("do not", "does not"))
    assert {verdict: int(count) for count, verdict in tally} == Counter(map(word, claims))
    if contrasts:
        sized = [row for row in contrasts if row["effect_size"] is not None]
        above = sum((row["difference_low"] or 0) > 0 for row in sized)
        assert_numbers(page.inner_text("#training"), len(sized), above, 1)

    leaders = [row for row in table(folder, "codes", **keys) if row["outcome"]]
    contests = {n: in_contest([row for row in leaders if row["layer"] == n]) for n in (0, 2)}
    assert_numbers(page.inner_text("#best-code"), *contests[TRAINED_LAYER])
    lines = page.locator("#contests tbody tr").all()
    for line, (layer, numbers) in zip(lines, contests.items(), strict=True):
        assert_numbers(" ".join(line.locator("> *").all_text_contents()), layer, *numbers)


def test_the_published_comparison(page, outputs):
    keys = {"model": "trained", "layer": TRAINED_LAYER, "format": "digit"}
    (row,) = table(outputs("regular")[0], "procrustes_summary", **keys)
    shown = page.inner_text("#evidence .published tbody")
    assert_numbers(shown, row["disparity"], 0.0089, row["null_disparity"], 0.271)


def test_the_answers_and_edits(browser, report_of, tmp_path):
    judged(tmp_path, np.eye(9), "read")
    folder = report_of(tmp_path / "w", few_figures=True)
    (asked,) = table(folder, "behaviour", question="repeat")
    claims = table(folder, "causal_claims", question="repeat")
    ability = [*interval(asked, "accuracy"), asked["baseline_accuracy"]]
    layers = [1, 2] + [  # those that were tried come first
        row["layer"]
        for claim in ("number_is_read", "tasks_share_it", "line_carries_it", "generalises")
        for row in claims
        if row["claim"] == claim and row["applicable"]
    ]
    (unread,) = table(folder, "causal_claims", claim="number_is_read", verdict="not supported")
    with opened(browser, folder) as page:
        assert_numbers(
            page.inner_text("#overview [data-question]"), *ability, *in_note(asked), *layers
        )
        assert_numbers(page.inner_text("#answers .plain"), *ability, *in_note(asked))
        assert_numbers(
            page.inner_text(".caution >> nth=0"), 2, unread["layer"], unread["effect_size"]
        )
        assert_numbers(page.inner_text("#answers thead"), 1, 2)
        by_claim = claims[0::5] + claims[1::5] + claims[2::5] + claims[3::5] + claims[4::5]
        for cell, row in zip(page.locator("#answers td").all(), by_claim, strict=True):
            assert cell.locator(".verdict").inner_text() == word(row)
            is_ratio = row["claim"] != "number_is_read" and row["effect_size"] is not None
            ratio = [row["statistic"], row["ceiling"]] * is_ratio
            assert_numbers(cell.inner_text(), *interval(row, "effect_size"), *ratio)
        heads = page.locator("#answers tbody th").all_inner_texts()
        assert ["divided by" in head for head in heads] == [False, True, True, True, True]
        methods = page.inner_text("#prose")
        for said in (
            "The edited layers were 1, 2 in net.",
            f"“repeat” in {asked['n_prompts']} prompts",
            "forced choice",
            "had one donor",
            "the recovery of the edit own, divided by that of whole, with a threshold of 0.5",
            *(f"{row['edit']}: " for row in table(folder, "causal_effects")),
        ):
            assert said in methods
        shown = page.locator("#prompts li").all_text_contents()
        prompts = set(Warehouse(tmp_path / "w").sql("SELECT text FROM answers")["text"])
        assert shown and all(line.split(" → ")[0] in prompts for line in shown)
