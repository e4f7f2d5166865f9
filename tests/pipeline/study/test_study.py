import re

import pytest

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.stimuli.numbers import expand_numbers
from numgeom.pipeline.study.builtin_studies import BUILTIN_STUDIES, starting_text
from numgeom.pipeline.study.study import analysis_settings, with_options


def study_file(folder, text, name="s.toml", encoding="utf-8"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text, encoding=encoding)
    return folder / name


def names(study):
    return [spec.name for spec in study._models]


def test_built_in_studies():
    both = ["bert-base-uncased", "gpt2"]
    assert names(Study("default")) == both
    assert names(Study("paper")) == [*both, "Qwen2.5-7B", "Qwen2.5-Math-7B"]
    assert analysis_settings(Study("paper"))["rank"] == 17
    assert names(Study("controls")) == [n + twin for n in both for twin in ("", "-random-0")]
    with pytest.raises(InputError, match="Did you mean 'default'"):
        Study("defualt")


def test_all_faults_are_reported_at_once(tmp_path):
    text = """
    extends = "papre"
    numbrs = "1..9"
    formats = ["digit", "wrod"]
    language = "german"
    rank = 0
    draws = "many"
    stimuli = "gone.csv"
    [[models]]
    source = "gpt2"
    poolng = "mean"
    dtype = "float"
    layers = [-1]
    seed = 3
    [tasks.t]
    template = "[{{ n }}]"
    """
    with pytest.raises(InputError) as error:
        Study(study_file(tmp_path, text))
    for expected in (
        "extends: .*Did you mean 'paper'",
        "numbrs: .*Did you mean 'numbers'",
        r"formats\[1\]: .*Did you mean 'word'",
        "language: 'german'",
        "rank: .*1, not 0",
        "draws: .*not 'many'",
        "stimuli.*gone.csv does not exist",
        r"models\[0\].poolng: .*Did you mean 'pooling'",
        r"models\[0\].dtype: .*Did you mean 'float",
        r"models\[0\].layers: ",
        r"models\[0\].seed: .*above the first",
        "tasks.t.template: .*Did you mean 'templates'",
    ):
        assert re.search(expected, str(error.value)), expected


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    study_file(tmp_path / "base", "task,number,text\nt,3,a [3]", "rows.csv")
    study_file(tmp_path / "base", "a,b,value\n2,1,0.5\n1,2,0.5\n1,1,9", "rt.csv")
    (tmp_path / "base" / "weights").mkdir()
    base = 'extends = "default"\nstimuli = "rows.csv"\nmodels = ["weights"]\n'
    base += 'predictors = {rt = "rt.csv"}'
    study_file(tmp_path / "base", base, encoding="utf-16")
    study = Study(study_file(tmp_path / "own", 'extends = "../base/s.toml"', "mine.toml"))
    assert study.name == "mine"
    assert study.stimuli()["text"].to_list() == ["a 3"]
    assert study._models[0].folder == tmp_path / "base" / "weights"
    assert analysis_settings(study)["predictors"] == {"rt": [[1, 2, 0.5]]}


def test_extending_adds_drops_and_picks_tasks():
    def tasks(setting):
        return set(Study("default", corpus=False, tasks=setting).stimuli()["task"])

    assert tasks({"parity": False, "own": {"templates": "a [{{ n }}]"}}) ^ tasks({}) == {
        "parity",
        "own",
    }
    assert tasks(["parity"]) == {"parity"}
    rewritten = Study("default", corpus=False, tasks={"parity": {"templates": "a [{{ n }}]"}})
    assert rewritten.stimuli().filter(task="parity").select("label", "source").row(0) == (
        "odd",
        None,
    )
    assert Study("paper", corpus={"source": "builtin"})._settings.corpus.licence is None


def test_checkpoints_and_twins_are_named():
    entry = {"source": "EleutherAI/pythia-70m", "revision": ["step1000", "main"], "twin_seed": 3}
    assert names(Study(models=[entry, "a/b@v2"])) == [
        "pythia-70m@step1000",
        "pythia-70m",
        "pythia-70m-random-3",
        "b@v2",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": ["a/gpt2", "b/gpt2"]}, "2 models are called 'gpt2'"),
        ({"models": [{"source": ".", "revision": "v1"}]}, "revisions are its subfolders"),
        ({"models": ["./gone"]}, "gone is not a folder"),
        ({"numbers": "1..1e12"}, "past the limit"),
        ({"numbers": "1..20000"}, "past the limit of 1,000,000"),
        ({"numbers": "9..1"}, "upwards"),
        ({"numbers": "1-9"}, r"1\.\.9"),
        ({"numbers": [0.5, "1/2"]}, "the same number"),
        ({"numbers": [True]}, "neither a number"),
        ({"tasks": ["parrity"]}, "Did you mean 'parity'"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        Study("default", **settings).stimuli()


def test_a_study_that_extends_itself(tmp_path):
    with pytest.raises(InputError, match="extends itself"):
        Study(study_file(tmp_path, 'extends = "s.toml"'))


def test_numbers():
    assert expand_numbers(["0..0.3 step 0.1", -2, "3/4", 3.0, "2..3"]) == [
        "-2",
        "0",
        "0.1",
        "0.2",
        "0.3",
        "3/4",
        "2",
        "3",
    ]
    assert expand_numbers(range(2)) == ["0", "1"]


def test_options_replace_the_studys_own_but_keep_a_known_models_settings():
    study = with_options("controls", models=["gpt2", "x/y"], stimuli=None, layers="0,6")
    assert names(study) == ["gpt2", "gpt2-random-0", "y"]
    assert study._models[0].source == "openai-community/gpt2"
    assert {tuple(spec.layers) for spec in study._models} == {(0, 6)}


def test_every_example_in_the_starter_file_is_valid(tmp_path):
    text = re.sub(r"(?m)^# (\w+ = |\[\w+\])", r"\1", starting_text(None))
    study_file(tmp_path, "a,b,value\n1,2,3", "ratings.csv")
    study_file(tmp_path, "task,number,text\nt,3,a [3]", "rows.csv")
    study = Study(study_file(tmp_path, text.replace("sentences.xlsx", "rows.csv")))
    assert set(study.stimuli()["task"]) == {
        "shopping",
        "halving",
        "pseudo_sentence",
        "real_sentence",
        "t",
    }


def test_studies_reserve_the_names_of_the_built_in_predictors(tmp_path):
    (tmp_path / "mine.csv").write_text("a,b,value\n1,2,3\n")
    with pytest.raises(InputError, match="a built-in predictor has this name"):
        analysis_settings(Study(predictors={"parity": tmp_path / "mine.csv"}))


@pytest.mark.parametrize("name", BUILTIN_STUDIES)
def test_a_copy_of_a_built_in_study_is_that_study_under_its_own_name(name, numgeom):
    assert numgeom("init", "mine.toml", "--from", name).code == 0
    copy, original = (Study(source)._settings.model_dump() for source in ("mine.toml", name))
    assert copy == original | {"name": "mine"}


def test_init_names_the_study_that_was_meant(numgeom, tmp_path):
    result = numgeom("init", "mine.toml", "--from", "shah23")
    assert result.code == 2 and "shah2023" in result.err
    assert not (tmp_path / "mine.toml").exists()
