"""The control tables, each beside layer 0, the random twins and the pseudo sentences."""

import polars as pl

from ..charts.subject import NULL_SERIES, PSEUDO_SERIES, THIS_LAYER, Subject
from ..claims.paper import CLAIMS
from ..inference.outline import PSEUDO, place_in

CEILING, THRESHOLD = "within the task", "threshold"

_KEYS = ["shown_at", "model", "layer", "format", "series"]
_OWN = pl.col("series") == THIS_LAYER
_SAME_TASK = pl.col("task") == pl.col("other")


def compression_rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("compression").sort(subject.outline.place(), maintain_order=True)
    return _stack(
        _dots(rows, "Weight of distance", "beta_distance"),
        _dots(rows, "Weight of size (0 is linear)", "beta_size", q="q"),
        _dots(rows, "Exponent (0 is log, 1 is linear)", "exponent"),
    )


def variance_rows(subject: Subject) -> pl.DataFrame:
    sources = {"number": "number", "interaction": "number × task", "task": "task"}
    sources |= {"frame": "sentence frame", "residual": "residual"}
    rows = subject.beside("variance").sort(~_OWN, maintain_order=True)
    note = pl.when(_OWN).then("note")
    return pl.concat(
        rows.select(
            *_KEYS,
            source=pl.lit(name),
            value=f"{column}_share",
            interaction_f="interaction_f",
            note=note,
        )
        for column, name in sources.items()
    )


def transfer_rows(subject: Subject) -> pl.DataFrame:
    # A row of the chart is the task that is predicted, since that one sets the ceiling.
    rows = subject.beside("transfer").rename({"task": "other", "other": "task"})
    rows = rows.sort(subject.outline.place(), maintain_order=True)
    between = rows.filter(~_SAME_TASK, pl.col("other").is_in(subject.outline.magnitude_tasks))
    within = rows.filter(_SAME_TASK & _OWN).with_columns(series=pl.lit(CEILING))
    both = pl.concat([between, within])
    return _stack(
        _dots(both, "Held-out overlap", "heldout_overlap"),
        _dots(both, "R² with a linear map", "map_r2"),
        _dots(between, "R² with a shift alone", "shift_r2"),
    )


def probes_rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("probes").sort(subject.outline.place(), maintain_order=True)
    same_format = pl.col("format") == pl.col("other_format")
    scopes = {
        "same task": _SAME_TASK & same_format,
        "other tasks": ~_SAME_TASK & pl.col("other").is_in(subject.outline.magnitude_tasks),
        "other formats": ~same_format,
    }
    targets = {"log_magnitude": "Log magnitude", "parity": "Parity"}
    return _stack(
        *(
            _dots(rows.filter(scope, target=target), f"{title} R², {name}", "r2", q="q")
            for target, title in targets.items()
            for name, scope in scopes.items()
        )
    )


def rdm_fits_rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("rdm_fits").sort(subject.outline.place(), maintain_order=True)
    first = ["distance", "log_distance", "parity", "edit_distance"]
    panels = []
    for predictor in dict.fromkeys([*first, *rows["predictor"].unique().sort()]):
        fits = rows.filter(predictor=predictor)
        panels.append(_dots(fits, f"{predictor}: ρ", "rho", q="q"))
        panels.append(_dots(fits, f"{predictor}: unique R²", "unique_r2"))
    return _stack(*panels)


def alignment_rows(subject: Subject) -> pl.DataFrame:
    across_formats = pl.col("other_model") == pl.col("model")
    rows = subject.beside("alignment").filter(
        across_formats | (pl.col("other_model") != subject.model.name)
    )
    partner = (
        pl.when(across_formats).then("format " + pl.col("other_format")).otherwise("other_model")
    )
    rows = rows.with_columns(partner=partner).sort(~across_formats, "partner", maintain_order=True)
    pseudo = rows.filter(_OWN, task=PSEUDO).with_columns(series=pl.lit(PSEUDO_SERIES))
    rows = pl.concat([rows.filter(pl.col("task").is_in(subject.outline.magnitude_tasks)), pseudo])
    titles = {"rsa": "RSA", "cka": "Linear CKA", "disparity": "Procrustes disparity"}
    return _stack(
        *(_dots(rows, title, name, "partner", f"{name}_q") for name, title in titles.items())
    )


def periodicity_rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("periodicity").sort(~_OWN, subject.outline.place(), maintain_order=True)
    note = pl.when(_OWN).then("note")
    return rows.select(*_KEYS, "task", "period", value="share", null="null_share", q="q", note=note)


def claims_rows(subject: Subject) -> pl.DataFrame:
    rows = _with_statements(subject.beside("claims"))
    effects = _dots(rows, "Effect size", "effect_size", "claim", "q")
    verdicts = rows.select(*_KEYS, "claim", "verdict")
    thresholds = _dots(
        rows.filter(_OWN).with_columns(series=pl.lit(THRESHOLD)),
        "Effect size",
        "threshold",
        "claim",
    )
    effects = effects.join(verdicts, on=[*_KEYS, "claim"], how="left", maintain_order="left")
    return _stack(effects, thresholds)


def verdicts_rows(subject: Subject) -> pl.DataFrame:
    rows = _with_statements(subject.with_relatives("claims"))
    rows = rows.sort(pl.col("model") != subject.model.name, "model", maintain_order=True)
    values = [
        "claim",
        "verdict",
        "effect_size",
        "effect_size_low",
        "effect_size_high",
        "threshold",
        "q",
    ]
    return rows.select(
        "model", "layer", "format", *values, remark="note", note=pl.lit(None, pl.String)
    )


def _with_statements(claims: pl.DataFrame) -> pl.DataFrame:
    statements = {key: claim.statement for key, claim in CLAIMS.items()}
    ordered = claims.sort(place_in(list(CLAIMS), "claim"), maintain_order=True)
    return ordered.with_columns(pl.col("claim").replace(statements))


def _dots(
    rows: pl.DataFrame, measure: str, column: str, by: str = "task", q: str | None = None
) -> pl.DataFrame:
    """One panel: the mean of `column` for each series and `by`, and the model's null beside it.

    An interval and a q-value belong to one row, so a mean of several has neither.
    """

    def if_single(name: str | None) -> pl.Expr:
        if name is None or name not in rows.columns:
            return pl.lit(None, pl.Float64)
        return pl.when(pl.len() == 1).then(pl.col(name).first())

    def means(of: pl.DataFrame, values: str, **more: pl.Expr) -> pl.DataFrame:
        return of.group_by(*_KEYS, by, maintain_order=True).agg(
            measure=pl.lit(measure),
            value=pl.col(values).mean(),
            averaged=pl.col(values).count(),
            **more,
        )

    note = pl.col("note").filter(_OWN).drop_nulls().first()
    undefined = pl.format(
        "no value for “{}” ({})", pl.lit(measure), note.str.replace_all("; ", ", ")
    )
    why = pl.when(pl.col(column).count() == 0).then(undefined).otherwise(note)
    dots = means(
        rows,
        column,
        low=if_single(f"{column}_low"),
        high=if_single(f"{column}_high"),
        q=if_single(q),
        note=why,
    )
    if f"null_{column}" not in rows.columns:
        return dots
    nulls = means(rows.filter(_OWN).with_columns(series=pl.lit(NULL_SERIES)), f"null_{column}")
    return pl.concat([dots, nulls.drop_nulls("value")], how="diagonal")


def _stack(*panels: pl.DataFrame) -> pl.DataFrame:
    """The panels' rows, without the reference marks of a panel that has nothing else."""
    reference = pl.col("series").is_in([NULL_SERIES, CEILING, THRESHOLD])
    in_use = (
        (~reference & pl.col("value").is_not_null()).any().over("shown_at", "format", "measure")
    )
    rows = pl.concat(panels, how="diagonal").filter(in_use | ~reference)
    return rows.select(pl.exclude("note"), "note")
