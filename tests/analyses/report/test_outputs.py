"""The files that `analyze` leaves, and the words in the report."""

import json
from importlib.metadata import version
from urllib.parse import unquote

import duckdb
import polars as pl
import pytest

from numgeom.analyses import chart
from numgeom.analyses.inference.outline import read_models
from numgeom.analyses.report.packing import columns
from numgeom.analyses.report.published import HU_2026, of_geometry, sources
from numgeom.pipeline import InputError, analyze
from tests.analyses.charts.studies import ODD_MODEL, SETTINGS, analysed, marks_in, stored
from tests.support import outputs_of, words_of


@pytest.mark.slow
def test_each_model_gets_its_figures_as_svg_and_vega_lite(outputs):
    folder, notices = outputs("regular")
    for model in ("trained", "twin"):
        images = {file.stem: file for file in (folder / "figures" / model).glob("*.svg")}
        assert len(images) == 3 + 2 * 19
        assert {"figure1-tsne", "figure2-effects-word", "claims-digit"} <= set(images)
        for name, file in images.items():
            assert marks_in(file.read_text(encoding="utf-8")) >= 5, name
            assert file.with_suffix(".vl.json").exists()
    assert [line for line in notices if not line.startswith(("Figures: ", "Images: "))] == [
        "Figures not drawn for this study: helix, code_parts, variable_effects, periodicity. "
        "The report says why."
    ]


@pytest.mark.slow
def test_a_saved_figure_is_the_notebooks_chart(outputs, tmp_path_factory):
    saved = json.loads((outputs("regular")[0] / "figures/twin/figure1-tsne.vl.json").read_text())
    drawn = chart(analysed("regular", tmp_path_factory), "tsne", "twin", seed=SETTINGS.seed)
    assert saved["usermeta"].pop("phone")  # only the report reads it
    assert saved == drawn.to_dict(validate=False)


@pytest.mark.slow
def test_names_of_models_and_formats_become_safe_file_names(outputs):
    folder, notices = outputs("ragged")
    (model,) = (folder / "figures").iterdir()
    assert unquote(model.name) == ODD_MODEL
    assert (model / "figure2-effects-word%3Ade.svg").exists()
    assert f"{ODD_MODEL}: The paper layer is unknown, so layer 3 stands in." in notices


@pytest.mark.slow
def test_the_page_closes_with_the_settings_that_were_used(outputs):
    words = words_of(outputs("regular")[0])
    assert "39 times at the paper layer and 19 times elsewhere, with seed 7" in words
    assert "source bundled (model-written); licence MIT; sampling seed 3." in words
    assert f"numgeom {version('numgeom')}" in words
    assert "random weights, seed 0 configuration: Hugging Face commit c0ffee" in words
    assert "a frame, that is, a fixed wording" in words
    assert "the magnitude tasks (quantity, successor), which are" in words
    assert "The model was trained (openai-community/gpt2). The analysis" in words
    ranks = pl.read_parquet(outputs("regular")[0] / "metrics/transfer.parquet")["k"].drop_nulls()
    assert f"k = {ranks[0]} for the verdict on subspaces" in words
    assert "None" not in words + words_of(outputs("ragged")[0])


@pytest.mark.slow
def test_published_figures_stand_beside_the_papers_model_but_not_its_twin(
    outputs, tmp_path_factory
):
    con = analysed("regular", tmp_path_factory)
    query = """SELECT disparity FROM procrustes_summary
               WHERE model = 'trained' AND layer = 2 AND format = 'digit'"""
    words = words_of(outputs("regular")[0])
    assert f"Procrustes disparity {con.sql(query).fetchall()[0][0]:.4f} 0.0089" in words
    assert sources(con) == {"trained": "openai-community/gpt2"}


@pytest.mark.slow
@pytest.mark.parametrize("source", HU_2026)
def test_every_published_figure_has_our_counterpart(source, tmp_path_factory):
    original, con = analysed("regular", tmp_path_factory), duckdb.connect()
    for table in ("summaries", "axes", "overlap", "effects", "stimuli"):
        con.register(table, original.table(table).pl())
    compared = of_geometry(con, read_models(original)[0], source)
    ours = {name: value for name, value, _ in compared.rows}
    assert list(ours) == list(HU_2026[source])
    assert {measure for measure, value in ours.items() if value == "–"} <= {"Primality angle"}
    if "Mean overlap, non-corpus tasks" in ours:
        rows = (
            con.table("overlap")
            .pl()
            .filter(pl.col("task") != pl.col("other"), model="trained", layer=2, format="digit")
        )
        assert (
            ours["Mean overlap, non-corpus tasks"]
            == f"{rows['overlap'].mean():.3f} (k = {rows['k'][0]})"
        )


def test_measured_values_are_rounded_for_the_page_but_numbers_are_not():
    rows = pl.DataFrame(
        {"number": [1234567.125] * 4, "value": [1 / 3, -1.23456789e-60, 1234567.0, None]}
    )
    assert columns(rows) == {
        "number": [1234567.125] * 4,
        "value": [0.333333, -1.23457e-60, 1234567.0, None],
    }


@pytest.mark.slow
def test_pdf_and_png_come_on_request(tmp_path, tmp_path_factory):
    analyze(
        warehouse=stored("one_vector", tmp_path_factory),
        output=tmp_path,
        image_formats=["pdf", "png"],
    )
    assert (tmp_path / "figures/m/verdicts-digit.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "figures/m/verdicts-digit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_two_runs_write_the_same_bytes(outputs, tmp_path, tmp_path_factory):
    analyze(warehouse=stored("regular", tmp_path_factory), output=tmp_path)
    first, second = outputs_of(outputs("regular")[0]), outputs_of(tmp_path)
    assert [name for name in first | second if first.get(name) != second.get(name)] == []


def test_an_unknown_image_format_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="'gif' is not an image format"):
        analyze(warehouse=tmp_path, image_formats=["gif"])
    assert list(tmp_path.iterdir()) == []
