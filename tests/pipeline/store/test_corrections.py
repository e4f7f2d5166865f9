"""Rows of release 0.2.0: the wrong ones are named and mended, and the right ones stay."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from numgeom.pipeline import InputError, Study, ask
from numgeom.pipeline.runs import old_rows, question_job
from numgeom.pipeline.store.catalog import read_catalog
from numgeom.pipeline.store.records import read_models, write_model
from tests.pipeline.models.families import save_family

PLAIN = {"answer": "n + 1", "templates": "We know that [{{ n }}] comes before ___."}
JOINED = {"answer": "'fore' if n > 2 else 'ing'", "templates": "We know [{{ n }}] comes be___ it"}
TOUCHING = {"answer": "n + 1", "templates": "We know that [{{ n }}] comes before=___ here"}
MIXED = {"answer": "n + 1", "templates": "We saw [{{ n }}] of {{ n // 3 }} before ___ here"}


def study(model, **questions):
    return Study(models=[model], numbers="1..5", formats="digit", questions=questions)


def as_of_0_2_0(root, **changes):
    for record in read_models(root).records:
        parts = [replace(part, rules=0) for part in record.parts]
        write_model(root, replace(record, parts=parts, **changes))


def flagged(root):
    outdated = read_catalog(root).outdated.values()
    return {part.question: reason.is_doubt for own in outdated for part, reason in own.items()}


def files(root, question):
    return sorted(root.glob(f"answers/*/question={question}/*"))


def test_a_doubt_is_settled_without_computing_anything(qwen, tmp_path, numgeom, monkeypatch):
    own = study(qwen, plain=PLAIN, touching=TOUCHING, mixed=MIXED)
    root = ask(own, warehouse=tmp_path / "w").path
    as_of_0_2_0(root)
    assert flagged(root) == {"touching": True, "mixed": True}
    said = numgeom("sql", "FROM answers LIMIT 1", "--warehouse", root).err
    assert "may be outdated" in said and "To check them, repeat `numgeom ask`" in said
    monkeypatch.setattr(question_job, "load_weights", lambda *_: pytest.fail("it loaded"))
    ask(own, warehouse=root)
    assert flagged(root) == {}


@pytest.mark.parametrize("kind", ["tokens", "donors"])
def test_wrong_rows_are_named_and_mended_alone(kind, qwen, tmp_path, monkeypatch):
    own = study(qwen, plain=PLAIN, wrong=JOINED if kind == "tokens" else MIXED)
    with monkeypatch.context() as patch:  # as then, a donor is any other number of the frame
        patch.setattr(
            question_job, "choose_donors", lambda p: dict(zip(p, [*p][1:] + [*p][:1], strict=True))
        )
        root = ask(own, warehouse=tmp_path).path
    as_of_0_2_0(root)
    right, wrong = files(root, "plain"), files(root, "wrong")
    with pytest.raises(InputError, match={"tokens": "other tokens", "donors": "took donors"}[kind]):
        ask(own, warehouse=root)
    assert files(root, "wrong") == wrong and flagged(root) == {"wrong": True}
    ask(own, warehouse=root, replace=True)
    assert files(root, "plain") == right and files(root, "wrong") != wrong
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
