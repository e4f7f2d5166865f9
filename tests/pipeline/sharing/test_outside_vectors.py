import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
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
        ({"number": ["one", "two", "three"]}, "row 1: has a number that is not"),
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


def imported(source):
    warehouse = Warehouse(import_vectors(source, source.parent / f"of {source.name}"))
    keys = "model, layer, task, format, number, item, vector"
    return warehouse.sql(f"SELECT {keys} FROM embeddings ORDER BY layer, number").rows()


def test_folders_categories_and_arrays_read_like_one_file(tmp_path):
    rows = ROWS.with_columns(task=pl.lit("007"), model=pl.lit("a/b"), number=pl.Series([0.1, 5, 7]))
    rows = pl.concat([rows, rows.with_columns(layer=10, vector=pl.Series(-VECTORS))])
    rows.write_parquet(tmp_path / "clean.parquet")
    pq.write_to_dataset(rows.to_arrow(), tmp_path / "hive", ["model", "layer", "task", "number"])
    (tmp_path / "hive" / "._part.parquet").write_text("junk")
    (tmp_path / "parts.parquet").mkdir()
    rows[:2].cast({"number": pl.Float32}).write_parquet(tmp_path / "parts.parquet/0.parquet")
    rows[2:].write_parquet(tmp_path / "parts.parquet/1.parquet")
    keys = pl.exclude("vector")
    rows.with_columns(keys.cast(pl.String).cast(pl.Categorical)).write_parquet(tmp_path / "c.pq")
    frame = rows.to_pandas().astype(dict.fromkeys(["number", "layer", "task"], "category"))
    frame.to_parquet(tmp_path / "pandas.parquet")
    shared = {"model": "a/b", "task": b"007", "format": ["digit"], "item": 0}
    numbers = np.float32([0.1, 5, 7])
    flat = {"layer": np.repeat([2, 10], 3), "number": np.tile(numbers, 2)}
    np.savez(tmp_path / "flat.npz", vector=np.vstack([VECTORS, -VECTORS]), **flat, **shared)
    deep = np.stack([VECTORS, -VECTORS], axis=1)
    np.savez_compressed(
        tmp_path / "deep.npz", vectors=deep, layer=[2, 10], number=numbers, **shared
    )
    expected = imported(tmp_path / "clean.parquet")
    assert len(expected) == 6
    for name in ("hive", "parts.parquet", "c.pq", "pandas.parquet", "flat.npz", "deep.npz"):
        assert imported(tmp_path / name) == expected, name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"number": [1, 2]}, "`number` needs .* each of 3 rows"),
        ({"task": np.array(["a"] * 3, dtype=object)}, "never unpickled"),
        ({"vector": np.ones(3)}, "needs an array `vector`"),
        ({"vector": np.ones((3, 2, 4))}, "`layer` needs .* each of 2 layers"),
    ],
)
def test_faulty_arrays(change, message, tmp_path):
    keys = {
        "model": "m",
        "layer": 1,
        "task": "t",
        "format": "digit",
        "number": [1, 2, 3],
        "item": 0,
    }
    np.savez(tmp_path / "v.npz", **(keys | {"vector": VECTORS} | change))
    with pytest.raises(InputError, match=message):
        imported(tmp_path / "v.npz")


def test_variables_names_and_cycles_travel_and_merge(numgeom, tmp_path):
    def described(folder):
        query = "SELECT variables, number_name, cycle FROM stimuli ORDER BY number"
        return Warehouse(tmp_path / folder / "warehouse").sql(query).rows()

    names = pl.Series(["Mon", "Tue", "Wed"])
    rich = ROWS.with_columns(variables=pl.struct(b="number"), number_name=names, cycle=7)
    source = vectors_warehouse(tmp_path / "rich", rich).path
    expected = [({"b": str(n)}, name, 7) for n, name in enumerate(names, start=1)]
    assert described("rich") == expected
    assert numgeom("export", "e.zip", "--warehouse", source).code == 0
    vectors_warehouse(tmp_path / "bare", ROWS)
    for folder in ("new", "bare"):
        assert numgeom("import", "e.zip", "--warehouse", f"{folder}/warehouse").code == 0
        assert described(folder) == expected
    maps = pl.Series([{"b": "9", "c": "x"}] * 3, dtype=pl.Map(pl.String, pl.String))
    ROWS.with_columns(variables=maps).write_parquet(tmp_path / "other.parquet")
    assert (
        "keeps its own, in: variables"
        in numgeom("import", "other.parquet", "--warehouse", source).err
    )
    assert described("rich") == [(v | {"c": "x"}, *rest) for v, *rest in expected]
    assert verify(source) == []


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
