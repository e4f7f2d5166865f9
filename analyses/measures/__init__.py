"""Measures of number geometry, as plain functions on arrays.

A function with a permutation test takes `draws` and `rng`, and returns the tested value as a
`Statistic`. Malformed or degenerate input raises ValueError.
"""

from .activity import sparseness
from .axes import category_axes
from .contest import codes
from .effects import distance_effect, ratio_curve, ratio_effect, size_effect
from .factors import variable_effects
from .heldout import heldout_overlap, transfer
from .line_shape import compression, line_exponent
from .pairs import cosine_similarities
from .periods import periodicity
from .permutation import Statistic
from .predictors import rdm_fits
from .probes import probe
from .remainders import residues
from .scaling import number_line
from .shapes import linear_cka, procrustes, rsa
from .subspaces import dimensionality, subspace_overlap, svcca
from .variance import variance_shares

__all__ = [
    "Statistic",
    "category_axes",
    "codes",
    "compression",
    "cosine_similarities",
    "dimensionality",
    "distance_effect",
    "heldout_overlap",
    "line_exponent",
    "linear_cka",
    "number_line",
    "periodicity",
    "probe",
    "procrustes",
    "ratio_curve",
    "ratio_effect",
    "rdm_fits",
    "residues",
    "rsa",
    "size_effect",
    "sparseness",
    "subspace_overlap",
    "svcca",
    "transfer",
    "variable_effects",
    "variance_shares",
]
