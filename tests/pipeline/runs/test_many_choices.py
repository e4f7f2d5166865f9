"""What many choices are expected to cost."""

import pytest

from numgeom.pipeline import Study, intervene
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
