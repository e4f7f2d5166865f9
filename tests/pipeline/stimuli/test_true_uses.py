"""Real sentences hold true uses of their number, and older ones that do not are pointed out."""

import pytest

from numgeom.pipeline import InputError, Study, Warehouse, extract
from numgeom.pipeline.stimuli import candidates
from numgeom.pipeline.stimuli.marks import mark_row
from numgeom.pipeline.store.stimulus_set import read_stimuli, read_summary, write_stimuli
from tests.support import snapshot

NOTICE = "it stored these: the frames of real_sentence"
TRUE = "The ferry makes 4 crossings on each day of the summer ."


def study(folder, lines, real, number=4, pseudo=0, **settings):
    (folder / "c.txt").write_text("\n\n".join(lines), encoding="utf-8")
    corpus = {"source": folder / "c.txt", "pseudo": pseudo, "real": real}
    return Study(corpus=corpus, numbers=[number], formats="digit", **settings)


def frames(*arguments, **settings):
    return [mark_row(r) for r in study(*arguments, **settings).stimuli().iter_rows(named=True)]


@pytest.mark.parametrize(
    "phrase",
    [
        *("4 @,@ 200", "12 @.@ 4", "4 @-@ lane", "twenty @-@ four", "4 , 200", "12 . 4", "$ 4"),
        *("− 4", "1 ⁄ 4", "4 ½", "[ 4 ]", "four 's", "twenty - four", "four fifths"),
        *("four and a half", "10 ^ 4", "4 ^ 2"),
    ],
)
def test_pieces_are_no_uses(phrase, tmp_path):
    lines = [f"The old village had about {phrase} of them before the mill closed .", TRUE]
    with pytest.raises(InputError, match="2 uses of 4, and 1 were"):
        frames(tmp_path, lines, 2)


def test_a_rejected_use_leaves_the_other_frames_as_they_were(tmp_path, monkeypatch):
    lines = [f"Town w{i} had about 4 {'@,@ 200 ' * (i % 5 == 0)}mills in it ." for i in range(300)]
    now = frames(tmp_path, lines, 50)
    monkeypatch.setattr(candidates, "is_fragment", lambda *_: False)
    before = frames(tmp_path, lines, 50)
    sound = [frame for frame in before if "@" not in frame]
    assert len(sound) < 50 and set(now[:30]) <= set(sound) and not any("@" in f for f in now)


@pytest.mark.parametrize(
    ("language", "number", "false", "true"),
    [
        ("fr", 1, "Mon voisin est un homme très discret.", "Elle demande seulement 1 citron et"),
        ("fr", 1, "Le retard du train venait d'un orage.", "Elle demande seulement 1 citron et"),
        ("fr", 3, "La ville compte trois millions d'habitants ici.", "Il a vu trois chats noirs"),
        ("pt", 1, "O meu vizinho é um homem muito discreto.", "A receita pede 1 limão e"),
        ("it", 6, "Penso che tu sei molto stanco oggi.", "La ricetta vuole 6 uova e"),
        ("es", 2, "En la clase hay treinta y dos alumnos.", "La receta pide dos huevos y"),
    ],
)
def test_other_languages(language, number, false, true, tmp_path, capsys):
    lines = [false, true + " x y z."]
    with pytest.raises(InputError, match="and 1 were found"):
        frames(tmp_path, lines, 2, number, language=language)
    assert study(tmp_path, lines, 1, number, language=language).stimuli()["document"][0] == "line 3"
    said = capsys.readouterr().err
    assert ("an article or another word" if str(number) in true else "other senses") in said


CHINESE = [
    "昨天下午我们在河边看见了3只白色的水鸟。这家小店每天早上只卖三种口味的包子。",
    "他们去年在三亚住了十三个月。镇上住着3万多人，占3%。这条路长3.5公里，排在第3位。",
]


def test_text_without_spaces(tmp_path):
    found = sorted(frames(tmp_path, CHINESE, 2, 3, language="zh"), key=lambda f: "[3]种" in f)
    for frame, source in zip(found, CHINESE[0].replace("三", "3").split("。"), strict=False):
        assert frame.replace("[3]", "3") in source + "。" and len(frame) == 15 and frame[0] != "["
    with pytest.raises(InputError, match="and 2 were found"):
        frames(tmp_path, CHINESE, 3, 3, language="zh")
    with pytest.raises(InputError, match="without spaces.*corpus.pseudo = 0"):
        frames(tmp_path, CHINESE, 2, 3, pseudo=1, language="zh")
    for lines, language in ((CHINESE, "en"), (["เมื่อวานเราเห็นนกสามตัวที่ริมแม่น้ำ"], "th")):
        with pytest.raises(InputError, match="without spaces.*cannot be sampled"):
            frames(tmp_path, lines, 1, 3, language=language)


def forget_rules(root):
    corpus = {key: value for key, value in read_summary(root).corpus.items() if key != "rules"}
    write_stimuli(root, read_stimuli(root), corpus)


@pytest.mark.parametrize(
    ("language", "number", "false"),
    [
        ("en", 4, "It had 4 @,@ 200 people then"),
        ("fr", 1, "Mon voisin est un homme très discret"),
    ],
)
def test_old_frames_stay_until_replaced(
    language, number, false, qwen, tmp_path, monkeypatch, capsys
):
    lines = [false, *(f"The {w} makes {number} trips on each day" for w in ("bus", "van"))]
    settings = {"language": language, "models": [qwen], "layers": [0]}
    root = tmp_path / "w"
    with monkeypatch.context() as lax:
        lax.setattr(candidates, "is_fragment", lambda *_: False)
        lax.setattr(candidates, "other_senses", lambda _: [])
        extract(study(tmp_path, lines, 3, number, **settings), warehouse=root)
    forget_rules(root)
    before = snapshot(root)
    extract(study(tmp_path, lines, 3, number, **settings), warehouse=root)
    assert "They are kept; --replace" in capsys.readouterr().err and snapshot(root) == before
    Warehouse(root).sql("FROM stimuli")
    assert NOTICE in (said := capsys.readouterr().err) and "--replace" in said
    mended = extract(study(tmp_path, lines, 2, number, **settings), warehouse=root, replace=True)
    capsys.readouterr()
    assert all("trips" in text for text in mended.sql("FROM embeddings")["text"])
    assert not capsys.readouterr().err


@pytest.mark.parametrize("as_table", [False, True])
def test_old_frames_that_are_true_uses_end_the_notice(as_table, qwen, tmp_path, capsys):
    own, root = study(tmp_path, [TRUE], 1, models=[qwen], layers=[0]), tmp_path / "w"
    extract(own, warehouse=root)
    forget_rules(root)
    before = snapshot(root / "embeddings")
    Warehouse(root)
    assert NOTICE in capsys.readouterr().err
    if as_table:
        own.stimuli().write_parquet(table := tmp_path / "frames.parquet")
        own = Study(stimuli=table, models=[qwen], layers=[0])
    extract(own, warehouse=root)
    assert "0.1.0" not in capsys.readouterr().err and snapshot(root / "embeddings") == before
