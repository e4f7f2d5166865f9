import gzip
import json

import polars as pl
import pytest

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.stimuli.corpora import _BUILTIN_FILE
from numgeom.pipeline.stimuli.prose import natural_uses, numberless_segments, use_pattern

LINES = _BUILTIN_FILE.read_text().splitlines()
PATTERN = use_pattern(dict.fromkeys(["1", "one", "3", "three", "5", "five"]))


def sample(source="builtin", numbers="1..9", **corpus):
    return Study(
        numbers=numbers, corpus={"source": source, "pseudo": 10, "real": 5, **corpus}
    ).stimuli()


def uses(phrase):
    return list(natural_uses(f"In those days they had {phrase} near the river", PATTERN, "en"))


@pytest.mark.parametrize(
    "phrase", ["3 mills", "three mills", "(3 mills)", "3, then", "only one point"]
)
def test_uses(phrase):
    assert len(uses(phrase)) == 1


@pytest.mark.parametrize(
    "phrase",
    [
        "3.5",
        "1,300",
        "3-5",
        "3–5",
        "3 - 5",
        "3/5",
        "3:15",
        "-3",
        "$3",
        "3%",
        "3rd",
        "13",
        "٣",
        "[3]",
        "3 000",
        "3 million",
        "3 1/2",
        ".5",
        "B-3",
        "twenty-one",
        "twenty one",
        "one hundred",
        "a hundred and one",
        "minus three",
        "three point five",
        "no one",
        "someone",
        "one another",
        "one's",
        "three-legged",
    ],
)
def test_not_uses(phrase):
    assert uses(phrase) == []


@pytest.mark.parametrize("word", ["1990s", "twenty-odd", "Three", "٣", "½", "thousands"])
def test_segments_hold_no_number(word):
    segments = list(numberless_segments(f"b c d {word} e f g h i j k l", "en"))
    assert segments == [list("efghijk")]


def test_the_built_in_sentences_vary():
    assert len(set(LINES)) == 450
    stimuli = Study("default").stimuli().filter(category="corpus")
    for row in stimuli.iter_rows(named=True):
        before, after = row["text"][: row["span_start"]], row["text"][row["span_stop"] :]
        assert before.strip()
        source = LINES[int(row["document"].removeprefix("line ")) - 1]
        if row["task"] == "pseudo_sentence":
            assert len(row["text"].split()) == 8
            assert " ".join((before + after).split()) in source
        else:
            assert len(row["text"].split()) == 7
            assert before in source and after in source
    frames = stimuli.group_by("task", "item").agg(pl.len(), pl.n_unique("number", "span_start"))
    assert set(frames.drop("task", "item").rows()) == {(2, 1, 1)}
    assert frames.height == 9 * 150


def test_sampling_is_seeded_by_task_and_number():
    few = sample(numbers=[4, 7])
    assert few.join(sample(pseudo=30, real=20), on="stimulus_id").height == few.height
    assert few.join(sample(seed=1), on="stimulus_id").height < few.height / 4


@pytest.mark.parametrize(
    "name", ["a.txt", "utf16.txt", "wrapped.txt", "a.jsonl", "a.jsonl.gz", "a.parquet"]
)
def test_every_kind_of_file_gives_the_same_frames(name, tmp_path):
    path = tmp_path / name
    records = [{"url": f"page {i}", "body": line} for i, line in enumerate(LINES)]
    lines = "\n".join(map(json.dumps, records)).encode()
    if name == "a.parquet":
        pl.DataFrame(records).write_parquet(path)
    elif "jsonl" in name:
        path.write_bytes(gzip.compress(lines) if name.endswith("gz") else lines)
    else:
        text = "\r\n".join(LINES).replace(" the ", "\r\nthe " if name == "wrapped.txt" else " the ")
        path.write_bytes(text.encode("utf-16" if name == "utf16.txt" else "utf-8-sig"))
    stimuli = sample(path)
    assert stimuli["stimulus_id"].equals(sample()["stimulus_id"])
    assert stimuli["document"].str.starts_with("line " if "txt" in name else "page ").all()
    assert set(stimuli["source"]) == {name}


def test_a_small_corpus_says_what_it_lacks():
    with pytest.raises(
        InputError, match=r"(?s)60 uses of 2, and 50 were.*60 uses of 12, and 0 were"
    ):
        sample(numbers=[2, 12], real=60)


def test_faulty_corpora(tmp_path):
    with pytest.raises(InputError, match="gone.txt is not a file"):
        sample(tmp_path / "gone.txt")
    (tmp_path / "a.jsonl").write_text('{"story": "Once"}\n[1]\n')
    with pytest.raises(InputError, match="text_column to one of: story"):
        sample(tmp_path / "a.jsonl")
    with pytest.raises(InputError, match="line 2"):
        sample(tmp_path / "a.jsonl", text_column="story")


@pytest.mark.slow
@pytest.mark.parametrize("padding", range(3))
@pytest.mark.parametrize("saved", ["utf-8", "utf-16", "cp1251"])
def test_a_long_corpus_keeps_its_letters(saved, padding, tmp_path):
    line = "Вчера вечером мы купили на рынке много больших спелых арбуза для наших гостей.\n"
    (tmp_path / "c.txt").write_bytes((" " * padding + line * 4000).encode(saved))
    corpus = {"source": tmp_path / "c.txt", "pseudo": 1, "real": 0}
    encoding = saved if saved == "cp1251" else None
    study = Study(corpus=corpus, numbers=[3], formats="digit", language="ru", encoding=encoding)
    assert set(study.stimuli()["text"][0]) <= set(line + "3")
