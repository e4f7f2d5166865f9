"""Rows of release 0.2.0: the wrong ones are named and mended, and the right ones stay."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from numgeom.pipeline import InputError, Study, Warehouse, ask, intervene
from numgeom.pipeline.forward import pairing
from numgeom.pipeline.runs import driver, old_rows, question_job
from numgeom.pipeline.store.catalog import read_catalog
from numgeom.pipeline.store.records import read_models, write_model, write_study
from tests.pipeline.models.families import save_family

PLAIN = {"answer": "n + 1", "templates": "We know that [{{ n }}] comes before ___."}
JOINED = {"answer": "'fore' if n > 2 else 'ing'", "templates": "We know [{{ n }}] comes be___ it"}
TOUCHING = {"answer": "n + 1", "templates": "We know that [{{ n }}] comes before=___ here"}
MIXED = {"answer": "n + 1", "templates": "We saw [{{ n }}] of {{ n // 3 }} before ___ here"}


def study(model, **questions):
    edits = {"layers": [1, 3], "edits": ["whole"]}
    return Study(
        models=[model], numbers="1..5", formats="digit", questions=questions, interventions=edits
    )


def as_of_0_2_0(root, **changes):
    for record in read_models(root).records:
        parts = [replace(part, rules=0) for part in record.parts]
        write_model(root, replace(record, parts=parts, **changes))


def flagged(root):
    outdated = read_catalog(root).outdated.values()
    return {part.question: reason.is_doubt for own in outdated for part, reason in own.items()}


def files(root, question):
    return sorted(root.glob(f"*/*/question={question}/*"))


def any_donor(prompts):
    """As in 0.2.0: another number of the frame, whatever its text."""
    return dict(zip(prompts, [*prompts][1:] + [*prompts][:1], strict=True))


def test_a_doubt_is_settled_without_computing_anything(qwen, tmp_path, numgeom, monkeypatch):
    own = study(qwen, plain=PLAIN, touching=TOUCHING, mixed=MIXED)
    root = intervene(own, warehouse=tmp_path / "w").path
    as_of_0_2_0(root)
    assert flagged(root) == {"touching": True, "mixed": True}
    said = numgeom("sql", "FROM answers LIMIT 1", "--warehouse", root).err
    assert "may be outdated" in said and "To check them, repeat `numgeom intervene`" in said
    monkeypatch.setattr(driver, "load_weights", lambda *_: pytest.fail("it loaded"))
    ask(own, warehouse=root)  # which clears the edits too
    assert flagged(root) == {}


@pytest.mark.parametrize("kind", ["tokens", "donors"])
def test_wrong_rows_are_named_and_mended_alone(kind, qwen, tmp_path, monkeypatch):
    own = study(qwen, plain=PLAIN, wrong=JOINED if kind == "tokens" else MIXED)
    with monkeypatch.context() as patch:
        patch.setattr(question_job, "choose_donors", any_donor)
        root = ask(own, warehouse=tmp_path).path
    as_of_0_2_0(root)
    right, wrong = files(root, "plain"), files(root, "wrong")
    with pytest.raises(InputError, match={"tokens": "other tokens", "donors": "took donors"}[kind]):
        ask(own, warehouse=root)
    assert files(root, "wrong") == wrong and flagged(root) == {"wrong": True}
    ask(own, warehouse=root, replace=True)
    assert files(root, "plain") == right and files(root, "wrong") != wrong
    assert flagged(root) == {}


@pytest.mark.parametrize("how", ["import", "repair"])
def test_old_edits_are_not_made_right_by_new_answers(how, qwen, tmp_path, numgeom, monkeypatch):
    own = study(qwen, wrong=MIXED)
    with monkeypatch.context() as patch:
        patch.setattr(pairing, "choose_donors", lambda prompts, **_: any_donor(prompts))
        as_of_0_2_0(root := intervene(own, warehouse=tmp_path / "old").path)
    if how == "import":
        old, root = root, ask(own, warehouse=tmp_path / "new").path
        assert numgeom("import", old, "--warehouse", root).code == 0
        assert flagged(root) == {"wrong": True}
        with pytest.raises(InputError, match="took donors.*: interventions for 1 question .wrong"):
            intervene(own, warehouse=root)
    else:
        files(root, "wrong")[0].unlink()  # the answers
        ask(own, warehouse=root, replace=True)
        assert flagged(root) == {"wrong": True}
    intervene(own, warehouse=root, replace=True)
    rows = "SELECT DISTINCT item, number, donor FROM {} WHERE question = 'wrong' AND donor > 0"
    edited, asked = (Warehouse(root).sql(rows.format(v)) for v in ("interventions", "answers"))
    assert flagged(root) == {} and sorted(edited.rows()) == sorted(asked.rows()) != []


def test_a_doubted_question_that_the_study_lacks_is_named_too(qwen, tmp_path, capsys):
    as_of_0_2_0(root := ask(study(qwen, plain=PLAIN, touching=TOUCHING), warehouse=tmp_path).path)
    write_study(root, replace(read_catalog(root).study, scopes=[]))
    ask(study(qwen, plain=PLAIN), warehouse=root)
    assert "numgeom remove --question touching" in capsys.readouterr().err


def test_choices_that_look_like_saved_cells_are_doubted(qwen, tmp_path):
    cells = {"float": "9.0", "list": "['9']", "failed": "#N/A", "comma": "0,5", "right": "9.5"}
    rows = [
        f'{name},{n},After [{n}] comes ___ here,x,"x|{cell}"'
        for name, cell in cells.items()
        for n in (1, 2)
    ]
    (tmp_path / "q.csv").write_text("\n".join(["question,number,text,answer,choices", *rows]))
    own = Study(models=[qwen], questions=tmp_path / "q.csv")
    as_of_0_2_0(root := ask(own, warehouse=tmp_path / "w").path)
    assert flagged(root) == dict.fromkeys(cells.keys() - {"right"}, True)
    ask(own, warehouse=root)  # they are listed, and so meant
    assert flagged(root) == {}


@pytest.mark.slow
@pytest.mark.parametrize(("family", "wrong"), [("olmoe", False), ("deepseek_v3", True)])
def test_experts_are_wrong_only_beside_dense_blocks(family, wrong, tmp_path):
    own = study(save_family(tmp_path / family, family), plain=PLAIN)
    as_of_0_2_0(root := ask(own, warehouse=tmp_path / "w").path)
    before = files(root, "plain")
    assert flagged(root) == {"plain": True}
    ask(own, warehouse=root, replace=True)
    assert flagged(root) == {} and (files(root, "plain") != before) == wrong


def test_what_the_record_shows_is_certain_or_doubted(qwen, tmp_path):
    root = ask(study(qwen, plain=PLAIN), warehouse=tmp_path).path
    (record,) = read_models(root).records
    for identity, model_type, expected in [
        ({}, "qwen2", {}),
        ({"dtype": "bfloat16"}, "qwen2", {"plain": False}),
        ({}, "jamba", {"plain": False}),
        ({}, "qwen3_5_text", {"plain": False}),
        ({}, "xlm-roberta", {"plain": True}),  # its tokenizer has "3." as one token
        ({"adapter": "sha256:0"}, "qwen2", {"plain": True}),
    ]:
        as_of_0_2_0(root, identity=replace(record.identity, **identity), model_type=model_type)
        assert flagged(root) == expected, (identity, model_type)


@pytest.mark.parametrize(
    ("setting", "wrong"), [('"r": 8', False), ('"target_parameters": ["w"]', True)]
)
def test_an_adapters_own_settings_settle_its_doubt(setting, wrong, tmp_path):

    (tmp_path / "adapter_config.json").write_text(f"{{{setting}}}")
    architecture = SimpleNamespace(files=SimpleNamespace(adapter=tmp_path))
    assert bool(old_rows.fault_of_adapter(architecture)) == wrong
