"""What many choices are expected to cost."""

import pytest

from numgeom.pipeline import InputError, Study, intervene
from numgeom.pipeline.forward import scoring
from numgeom.pipeline.runs import question_job, question_preparation


def test_the_forecast_counts_the_places_at_which_choices_are_read(qwen, tmp_path, monkeypatch):
    """The tokenizer splits digits, so each choice of 1 to 999 is read on to its full stop."""
    costs = []

    def stop(*arguments):
        costs.append(question_preparation.cost_of(*arguments).seconds)
        raise KeyboardInterrupt

    monkeypatch.setattr(question_job, "cost_of", stop)
    monkeypatch.setattr(question_preparation, "expected_seconds", lambda *_: 0)
    for most in (99, 999):
        question = {"templates": ["After [{{ n }}] ___."], "answer": "n", "choices": f"1..{most}"}
        study = Study(models=[qwen], numbers="1..2", formats="digit", questions={"q": question})
        with pytest.raises(KeyboardInterrupt):
            intervene(study, warehouse=tmp_path / str(most))
    assert costs[1] / costs[0] == pytest.approx(10, rel=0.05)


def test_a_choice_adds_its_own_tokens_and_not_the_prompt(qwen, tmp_path, monkeypatch):
    run_pass, sizes = scoring.run_pass, []

    def counting(runner, batch, *rest):
        sizes.append(batch.ids.size)
        return run_pass(runner, batch, *rest)

    monkeypatch.setattr(scoring, "run_pass", counting)
    template, counts = "After [{{ n }}] we saw that there came ___.", []
    for most in (9, 509):
        question = {"templates": [template], "answer": "n", "choices": f"1..{most}"}
        settings = {"questions": {"q": question}, "interventions": {"layers": 2, "edits": "whole"}}
        study = Study(models=[qwen], numbers="1..2", formats="digit", **settings)
        intervene(study, warehouse=tmp_path / str(most))
        counts.append(sum(sizes))
        sizes.clear()
    # Two prompts, unedited and under `whole`. Each pack repeats a few tokens.
    assert 1 <= (counts[1] - counts[0]) / (500 * 2 * 2) < 1.5


def test_many_numbers_without_choices_are_refused(qwen, tmp_path):
    question = {"templates": ["After [{{ n }}] ___."], "answer": "n + 1"}
    study = Study(models=[qwen], numbers="1..30000", formats="digit", questions={"q": question})
    with pytest.raises(InputError, match="at least 10,0[0-9,]+ answers"):  # and not all 900 million
        intervene(study, warehouse=tmp_path)
