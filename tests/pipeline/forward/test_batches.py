from hypothesis import given, settings
from hypothesis import strategies as st

from numgeom.pipeline.forward.batches import make_batches, split_chunks
from numgeom.pipeline.forward.tokens import Target


@st.composite
def targets(draw):
    ids = tuple(draw(st.lists(st.integers(1, 3), min_size=1, max_size=90)))
    stop = draw(st.integers(1, len(ids)))
    return Target(ids, range(draw(st.integers(max(0, stop - 3), stop - 1)), stop), [])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(targets(), min_size=1, max_size=60), st.sampled_from([1, 300, 2048]))
def test_each_token_that_is_read_sees_just_its_own_prefix(chosen, max_tokens):
    seen = [[] for _ in chosen]
    for batch in make_batches(chosen, "tree", max_tokens):
        for row, place in zip(batch.rows, batch.places, strict=True):
            pack, index = divmod(place, batch.ids.shape[1])
            visible = batch.visible[pack, index]
            assert batch.positions[pack][visible].tolist() == list(range(visible.sum()))
            seen[row].append(tuple(batch.ids[pack][visible].tolist()))
    assert [sorted(s) for s in seen] == [[t.ids[: p + 1] for p in t.read] for t in chosen]


def test_no_sentence_or_prefix_is_computed_twice():
    chosen = [
        Target((1, 2, 3, last, 9), range(read, read + 1), []) for last in (4, 5) for read in (1, 3)
    ]
    sizes = {
        layout: sum(batch.ids.size for batch in make_batches(chosen, layout, 2048))
        for layout in ("whole", "prefix", "tree")
    }
    assert sizes == {"whole": 10, "prefix": 2 + 4 + 4, "tree": 5}


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(targets(), min_size=2, max_size=40), st.sampled_from(["whole", "tree"]))
def test_chunks_after_a_resume_are_those_of_an_undisturbed_run(chosen, layout):
    def lengths(part):
        return [len(run) for run, _ in split_chunks(part, layout, max_tokens=100, max_rows=7)]

    whole = lengths(chosen)
    assert sum(whole) == len(chosen)
    assert lengths(chosen[whole[0] :]) == whole[1:]
