import pytest

from numgeom.analyses.inference.frames import mispaired_frames
from numgeom.pipeline import Study

ROWS = [f"t,{n},{text}" for n in (1, 2, 3) for text in (f"After {n - 1} is [{n}]", f"I own [{n}]")]


@pytest.mark.parametrize(
    ("rows", "example"),
    [
        (ROWS, None),
        (ROWS[:-1], None),
        (ROWS[::2] + ROWS[1::2], None),
        ([*ROWS[:2], *ROWS[3:]], "'I own [1]' is item 1 of 1, but 'I own [2]' is item 0 of 2"),
        ([ROWS[1], ROWS[0], *ROWS[2:]], "'I own [1]' is item 0 of 1, but 'I own [2]' is item 1"),
        ([*ROWS[::2], "t,1,After 7 is [1]", "t,2,After 8 is [2]"], None),
    ],
    ids=["by number", "last row lost", "by frame", "row lost", "rows swapped", "alike frames"],
)
def test_a_frame_whose_item_shifts_is_warned_of(rows, example, tmp_path, capsys):
    (tmp_path / "t.csv").write_text("\n".join(["task,number,text", *rows]))
    Study(stimuli=tmp_path / "t.csv").stimuli()
    said = capsys.readouterr().err
    assert example in said if example else not said


@pytest.mark.parametrize("name", ["default", "wide"])
def test_the_built_in_studies_keep_their_frames(name):
    assert mispaired_frames(Study(name).stimuli()) == {}
