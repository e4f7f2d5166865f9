"""The columns of the metric tables. Their names are a promise to users.

Names follow one pattern: `X_low` and `X_high` bound the 95% interval of X over sentence frames,
`null_X` is what X comes to without the structure, `p` is a permutation p-value from `draws`
draws, and `q` is its Benjamini-Hochberg adjustment within the table, model and layer.
A value that is undefined is NULL, and `note` says why.
"""

import polars as pl

Columns = dict[str, pl.DataType]


def _text(*names: str) -> Columns:
    return dict.fromkeys(names, pl.String())


def _real(*names: str) -> Columns:
    return dict.fromkeys(names, pl.Float64())


def _count(*names: str) -> Columns:
    return dict.fromkeys(names, pl.Int32())


def _with_interval(name: str) -> Columns:
    return _real(name, f"{name}_low", f"{name}_high")


def _effect(name: str) -> Columns:
    return (
        _with_interval(f"{name}_r")
        | _real(f"{name}_slope", f"{name}_intercept")  # of the line through the correlated points
        | _real(f"{name}_pearson_p")  # the paper's p-value, which takes points to be independent
        | _real(f"null_{name}_r", f"{name}_p", f"{name}_q")
    )


_LAYER = _text("model") | _count("layer")
_FORMAT = _LAYER | _text("format")
_TASK = _FORMAT | _text("task")
_PAIR = _TASK | _text("other")
_NUMBERS = _count("n_numbers")  # distinct numbers behind the row
_TEST = _real("p", "q") | _count("draws")

# Table -> (the columns that name a row, its values).
_TABLES: dict[str, tuple[Columns, Columns]] = {
    # Every task, corpus and property ones too.
    "effects": (
        _TASK,
        _NUMBERS
        | _effect("distance")  # mean cosine at each distance, on the distance
        | _effect("size")  # mean min-max scaled cosine at each smaller number, on that number
        | _effect("ratio")  # each pair's cosine, on the natural log of larger / smaller
        | _real("ratio_exp_r2", "ratio_exp_a", "ratio_exp_b", "ratio_exp_c")  # a*exp(-b*ratio)+c
        | _count("draws"),
    ),
    # Every two distinct tasks, in both orders.
    "procrustes": (_PAIR, _NUMBERS | _with_interval("disparity") | _real("null_disparity") | _TEST),
    "procrustes_summary": (
        _FORMAT,
        _count("n_pairs")  # unordered pairs of magnitude tasks
        | _with_interval("disparity")
        | _real("null_disparity")
        | _count("draws"),
    ),
    "dimensionality": (
        _TASK,
        _count("n_sentences", "k95", "k95_standardized") | _real("participation_ratio"),
    ),
    # Non-corpus tasks, with the diagonal. `null_overlap` is chance, k / width.
    "overlap": (_PAIR, _count("k") | _with_interval("overlap") | _real("null_overlap")),
    # Distinct non-corpus tasks, in both orders. `n_sentences` counts the rows that pair.
    "svcca": (
        _PAIR,
        _count("k", "n_sentences") | _with_interval("svcca") | _real("null_svcca") | _TEST,
    ),
    "axes": (
        _LAYER | _text("task"),
        _text("label", "other_label")  # the category axis is label's mean minus other_label's
        | _with_interval("angle")
        | _real("null_angle"),  # the angle that random number codes give
    ),
    "sparseness": (
        _FORMAT | _real("number"),
        _count("n_sentences")
        | _real("sparseness", "sparseness_sd", "sparseness_rectified", "sparseness_rectified_sd"),
    ),
    # Every task. The test is of `beta_size`, two-sided.
    "compression": (
        _TASK,
        _NUMBERS
        | _real("beta_distance")
        | _with_interval("beta_size")
        | _real("null_beta_size")
        | _TEST
        | _real("exponent", "exponent_r2"),  # of the best Box-Cox line: 0 is log, 1 is linear
    ),
    # Magnitude tasks. The five shares add up to 1; `interaction` is number x task.
    "variance": (
        _FORMAT,
        _count("n_tasks")
        | _NUMBERS
        | _real("number_share", "task_share", "frame_share", "interaction_share", "residual_share")
        | _real("interaction_f"),
    ),
    # Non-corpus tasks. The diagonal is the ceiling of `map_r2` and of `heldout_overlap`.
    "transfer": (
        _PAIR,
        _NUMBERS
        | _with_interval("map_r2")
        | _real("shift_r2")
        | _count("k")  # the components of `heldout_overlap`
        | _with_interval("heldout_overlap"),
    ),
    # Trained in (format, task), scored in (other_format, other): all non-corpus pairs within a
    # format, and each task with itself across formats. `target` is log_magnitude or parity.
    "probes": (
        _PAIR | _text("other_format", "target"),
        _NUMBERS | _real("r2", "null_r2", "accuracy") | _TEST,  # accuracy is for parity only
    ),
    # Every task. `predictor` is distance, log_distance, parity, edit_distance or a study's own.
    "rdm_fits": (
        _TASK | _text("predictor"),
        _count("n_pairs")
        | _real("rho", "null_rho")  # Spearman's; the test is two-sided
        | _TEST
        | _real("unique_r2"),  # the R² that is lost when this predictor leaves the joint fit
    ),
    # Every task, in both orders: two formats of one layer, or one format of two models.
    "alignment": (
        _TASK | _text("other_model") | _count("other_layer") | _text("other_format"),
        _NUMBERS
        | _real("rsa", "null_rsa", "rsa_p", "rsa_q")
        | _real("cka", "null_cka", "cka_p", "cka_q")
        | _real("disparity", "null_disparity", "disparity_p", "disparity_q")
        | _count("draws"),
    ),
    # Only tasks with 30 or more consecutive integers. `share` is of the detrended variance.
    "periodicity": (_TASK | _real("period"), _NUMBERS | _real("share", "null_share") | _TEST),
    "claims": (
        _FORMAT | _text("claim"),  # a key of CLAIMS
        _real("statistic")  # the paper's
        | _with_interval("control")
        | _real("null_control", "ceiling")  # a claim has one or the other
        | _TEST
        | _with_interval("effect_size")
        | _real("threshold")  # the least effect size that counts
        | _text("verdict"),  # supported, not supported or undetermined
    ),
}

SCHEMAS: dict[str, pl.Schema] = {
    name: pl.Schema(keys | values | _text("note")) for name, (keys, values) in _TABLES.items()
}
KEYS: dict[str, list[str]] = {name: list(keys) for name, (keys, _) in _TABLES.items()}
