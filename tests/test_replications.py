"""The built-in studies of other papers give what those papers published."""

import pytest

from numgeom.analyses.report import published
from numgeom.pipeline import Study, analyze, extract, trace
from tests.support import words_of

pytestmark = pytest.mark.slow


def test_shah2023_is_within_five_thousandths(tmp_path):
    warehouse = extract("shah2023", warehouse=tmp_path / "shah")
    effects = analyze(Study("shah2023", draws=19, draws_elsewhere=19), warehouse=warehouse)[
        "effects"
    ]
    words, checked = words_of(warehouse.path), 0
    for source, formats in published.SHAH_2023.items():
        for format, theirs in formats.items():
            rows = effects.filter(model=source.partition("/")[2], format=format)
            ours = [(rows["distance_r"] ** 2).mean(), (rows["size_r"] ** 2).mean()]
            ours.append(rows["ratio_exp_r2"].mean())
            assert rows["layer"].to_list() == list(range(12))
            assert ours == pytest.approx(theirs, abs=0.005)
            assert f"Size effect, {format} {ours[1]:.3f} {theirs[1]:.3f}" in words
            checked += len(ours)
    assert checked == 15


def test_hanna2023_is_within_five_hundredths_and_has_their_circuit(tmp_path):
    study = Study("hanna2023", trace={"components": ["head", "mlp"], "positions": "blank"})
    warehouse = trace(study, warehouse=tmp_path / "hanna")
    tables = analyze(warehouse=warehouse)
    (row,) = tables["behaviour"].to_dicts()
    ours = row["probability_difference"]
    assert ours == pytest.approx(published.HANNA_2023["openai-community/gpt2"], abs=0.05)
    words = words_of(warehouse.path)
    assert "Hanna, Liu and Variengien (2023)" in words and f"others {ours:.3f} [" in words
    best = tables["site_effects"].sort("recovery", descending=True)
    heads = [f"{k}.{h}" for k, h in best.filter(component="head")["layer", "unit"].rows()[:7]]
    assert len({*heads} & {"5.1", "5.5", "6.9", "7.10", "8.8", "8.11", "9.1"}) >= 6
    assert sorted(best.filter(component="mlp")["layer"][:4]) == [8, 9, 10, 11]
    assert set(best["n_pairs"]) == {48} and "5.1, 5.5, 6.9, 7.10, 8.8, 8.11, 9.1" in words


def test_hanna2023_has_the_years_that_gpt2_splits_in_two():
    from transformers import AutoTokenizer

    tokenizer, years = AutoTokenizer.from_pretrained("openai-community/gpt2"), []
    for century in range(10, 19):
        years += [
            f"{century}{year:02}"
            for year in range(100)
            if tokenizer.tokenize(f" {century}{year:02}") == [f"Ġ{century}", f"{year:02}"]
        ][1:-1]
    assert Study("hanna2023")._settings.numbers == years
    assert len(years) == 768
