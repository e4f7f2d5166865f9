"""A model's `site` stores what a component writes, and a shared opening is run once."""

import numpy as np
import pytest
import torch

from numgeom.pipeline import InputError, extract, intervene, trace
from numgeom.pipeline.forward import passes
from numgeom.pipeline.models import loading, resources
from tests.pipeline.models.families import FAMILIES, Hooked, save_family
from tests.pipeline.models.oracle import check_answers, check_edits, check_vectors, tiny_study
from tests.plain_swaps import check_traces, module_of
from tests.support import slow


def written(plain, ids, site):
    """By each block, at each token."""
    seen, component = [], site.split()[0]
    hooks = [
        module_of(block, component)[0].register_forward_hook(lambda *call: seen.append(call))
        for block in plain.blocks
    ]
    with torch.no_grad():
        plain.model(torch.tensor([ids]))
    for hook in hooks:
        hook.remove()
    if component != "head":
        return [output[0] for _, _, output in seen]
    weights = [m.weight.T if isinstance(m, torch.nn.Linear) else m.weight for m, _, _ in seen]
    return [given[0][0, :, 8:16] @ w[8:16] for (_, given, _), w in zip(seen, weights, strict=True)]


@pytest.mark.parametrize(
    ("family", "streamed"), [("gpt2", False), slow("bert", True), slow("mixtral", True)]
)
def test_a_site_stores_what_the_component_writes(family, streamed, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_WAYS", (streamed,))
    source = save_family(tmp_path / "m", family)
    sites = {"m-mlp": "mlp", "m-attention": "attention", "m-head-1": "head 1"}
    study = tiny_study(*({"source": source, "site": site} for site in sites.values()))
    warehouse, plain = extract(study, warehouse=tmp_path / "w"), Hooked(source, FAMILIES[family])
    assert dict(warehouse.sql("SELECT model, site FROM models").rows()) == sites
    for name, site in sites.items():
        plain.layers = lambda ids, site=site: [own.detach() for own in written(plain, ids, site)]
        assert check_vectors(warehouse.sql("FROM embeddings").filter(model=name), plain) == [
            0,
            1,
            2,
            3,
        ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"site": "head 4"}, "no site 'head 4'.*'head 0' to 'head 3'"),
        ({"site": "neuron 4"}, "there is no site 'neuron 4'"),
        ({"site": "mlp", "layers": [4]}, "at layer 4, qwen-mlp has no block"),
    ],
)
def test_an_unknown_site_is_refused_before_the_weights(
    settings, words, qwen, tmp_path, monkeypatch
):
    monkeypatch.setattr(loading, "_pretrained", lambda *_: pytest.fail("it loaded"))
    with pytest.raises(InputError, match=words):
        extract(tiny_study({"source": qwen, **settings}), warehouse=tmp_path)


def test_the_dry_run_refuses_an_unknown_site(qwen, numgeom, tmp_path):
    file = tmp_path / "head.toml"
    file.write_text(
        f"models = [{{ source = '{qwen}', site = 'head 4' }}]\n"
        "tasks.count.templates = ['I count [{{ n }}]']"
    )
    tried = numgeom("stimuli", file, "--model", qwen)
    assert tried.code == 2 and "no site 'head 4'" in tried.err


@pytest.mark.slow
@pytest.mark.parametrize("streamed", [False, True])
def test_a_shared_opening_is_run_once_and_changes_nothing(streamed, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_WAYS", (streamed,))
    source, opening = save_family(tmp_path / "m", "llama"), "We know that we saw more here. " * 4
    frames = [
        opening + "We know that [{{ n }}] comes before ___ here",
        opening + "After [{{ n }}] we find ___ more",
    ]
    study = tiny_study(
        source,
        tasks={"t": {"templates": [opening + "I own [{{ n }}] cats", opening + "See [{{ n }}]"]}},
        questions={"q": {"answer": "n + 1", "templates": frames, "choices": [2, 3, 12]}},
        interventions={"layers": [0, 2], "edits": ["whole"]},
        trace={"layers": [1], "components": ["mlp"]},
    )
    plain, batches, inputs = Hooked(source, FAMILIES["llama"]), [], passes._model_inputs
    start = plain.tokenizer(opening)["input_ids"][:16]

    def watch(runner, batch):
        if runner.layout == "tree" and np.isin(batch.ids, start).mean() > 0.5:
            batches.append(batch)
        return inputs(runner, batch)

    monkeypatch.setattr(passes, "_model_inputs", watch)
    check_vectors(extract(study, warehouse=tmp_path / "w").sql("FROM embeddings"), plain)
    holding = [b for b in batches if b.positions is not None and b.positions.min() == 0]
    assert batches and not holding
    warehouse = intervene(study, warehouse=tmp_path / "w")
    answers = warehouse.sql("FROM answers")
    check_answers(answers, plain)
    assert check_edits(warehouse.sql("FROM interventions"), answers, plain) == [0, 2]
    check_traces(
        trace(study, warehouse=tmp_path / "w").sql("FROM traces WHERE number = 1"), answers, plain
    )
