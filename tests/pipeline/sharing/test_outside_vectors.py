import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from numgeom.pipeline import InputError, Warehouse
from numgeom.pipeline.sharing.merging import import_vectors
from numgeom.pipeline.store.verification import verify
from tests.support import snapshot, vectors_warehouse

VECTORS = np.random.default_rng(0).normal(size=(3, 4))
ROWS = pl.DataFrame({"number": [1, 2, 3], "vector": VECTORS}).with_columns(
    model=pl.lit("m"), layer=2, task=pl.lit("parity"), format=pl.lit("digit"), item=0
)


def test_the_required_columns_are_enough(tmp_path):
    warehouse = vectors_warehouse(tmp_path, ROWS)
    rows = warehouse.sql("FROM embeddings ORDER BY number")
    assert (np.array(rows["vector"].to_list()) == VECTORS.astype(np.float32)).all()
    assert rows.select("category", "text", "tokens").row(0) == ("property", None, None)
    assert warehouse.sql("SELECT n_layers, paper_layer, width FROM models").row(0) == (
        None,
        None,
        4,
    )
    deep = vectors_warehouse(
        tmp_path / "deep", ROWS.with_columns(n_layers=28, text=pl.format("a [{}]", "number"))
    )
    assert deep.sql("SELECT paper_layer FROM models").item() == 22
    assert deep.sql("SELECT text, span_start FROM stimuli").row(0) == ("a 1", 2)


def test_rounding_is_skipped_and_a_difference_refused(tmp_path):
    folder = vectors_warehouse(tmp_path, ROWS).path
    before = snapshot(folder)
    vectors_warehouse(tmp_path, ROWS.with_columns(vector=pl.Series(VECTORS * (1 + 1e-5))))
    with pytest.raises(InputError, match="3 vectors differ, by up to 1.0%"):
        vectors_warehouse(tmp_path, ROWS.with_columns(vector=pl.Series(VECTORS * 1.01)))
    assert snapshot(folder) == before


def test_vectors_join_extracted_ones_only_with_the_same_sentences(small, tmp_path):
    keys = "'theirs' AS model, layer, task, format, number, item, vector"
    Warehouse(small).sql(f"SELECT {keys} FROM embeddings").write_parquet(tmp_path / "bare.parquet")
    with pytest.raises(InputError, match="`text` column"):
        import_vectors(tmp_path / "bare.parquet", small)
    Warehouse(small).sql(f"SELECT {keys}, text FROM embeddings").write_parquet(
        tmp_path / "text.parquet"
    )
    import_vectors(tmp_path / "text.parquet", small)
    assert Warehouse(small).sql("SELECT count(*), count(DISTINCT stimulus_id) FROM embeddings").row(
        0
    ) == (720, 72)
    assert verify(small) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vector": [[1.0], [1.0, 2.0], [1.0]]}, "number 2, item 0 is not 1 wide"),
        ({"vector": [[1.0], [np.nan], [1.0]]}, "number 2.*not finite"),
        ({"vector": [[1.0], [None], [1.0]]}, "number 2.*missing"),
        ({"vector": [[1.0], [0.0], [1.0]]}, "number 2.*all zero"),
        ({"vector": [[1.0], None, [1.0]]}, "number 2.*no vector"),
        ({"vector": ["a", "b", "c"]}, "list of numbers"),
        ({"number": [1, 1, 3]}, "more than once"),
        ({"number": [1, None, 3]}, "row 2: has no number"),
        ({"number": ["one", "two", "three"]}, "cannot be read"),
        ({"layer": [1.0, 1.5, 2.0]}, "row 2: has a layer"),
        ({"n_layers": [1, 1, 1]}, "at least 2"),
    ],
)
def test_faulty_vectors(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        vectors_warehouse(
            tmp_path, ROWS.with_columns(**{k: pl.Series(v) for k, v in change.items()})
        )
    assert not (tmp_path / "warehouse").exists()


def import_pickle(folder, content, protocol=4):
    (folder / "spatial_analysis_bert.pkl").write_bytes(pickle.dumps(content, protocol))
    return Warehouse(import_vectors(folder / "spatial_analysis_bert.pkl", folder / "w"))


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_the_authors_pickles(protocol, tmp_path):
    rng = np.random.default_rng(0)
    keys = [
        ("prime", "composite", 4, "english"),
        ("prime", "prime", np.int64(5), "english"),
        ("addition", "post_equal", 4, "digit"),
        ("real_insert", "real_data", "4", "digit"),
    ]
    content = {
        key: rng.normal(size=(3, 2, 5)).astype(np.float32).transpose(1, 0, 2) for key in keys
    }
    warehouse = import_pickle(tmp_path, content, protocol)
    assert warehouse.sql("SELECT model, layers, paper_layer FROM models").row(0) == (
        "bert",
        [1, 2, 3],
        3,
    )
    ours = [("primality", "word", 4, "non-prime"), ("primality", "word", 5, "prime")]
    ours += [("addition_post", "digit", 4, None), ("pseudo_sentence", "digit", 4, None)]
    for key, (task, format, number, label) in zip(keys, ours, strict=True):
        rows = warehouse.sql("FROM embeddings ORDER BY item, layer").filter(
            task=task, format=format, number=number
        )
        assert (np.array(rows["vector"].to_list()) == content[key].reshape(6, 5)).all()
        assert set(rows["label"]) == {label}


def test_pickles_run_nothing(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    key = ("quantity", "control", 1, "digit")
    for value, message in ((Toucher(), "asks for pathlib"), (np.array([Toucher()]), "type O")):
        with pytest.raises(InputError, match=message):
            import_pickle(tmp_path, {key: value})
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="entry .'other'"):
        import_pickle(tmp_path, {("other", *key[1:]): np.ones((1, 1, 1))})
