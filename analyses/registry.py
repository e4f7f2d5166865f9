"""Every figure: its name, its words, where its rows come from and how they are drawn."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from .charts import dots as controls
from .charts import effects, heat_maps, layers, maps
from .charts.parts import Panels
from .charts.profiles import profiles_rows
from .charts.subject import Subject
from .inference.outline import Outline
from .metrics.axes_plane import axes_rows
from .metrics.density import density_rows
from .metrics.effect_points import effects_rows
from .metrics.task_map import tsne_rows
from .projections import controls as control_rows
from .projections.task_pairs import subspaces_rows, transfer_pairs_rows


@dataclass(frozen=True)
class Figure:
    name: str
    section: str  # of the report
    title: str
    reading: str  # two sentences on how to read it
    rows: Callable[[Subject], pl.DataFrame]
    draw: Callable[[Outline], Panels]
    needs: str = ""  # why it is not drawn where it has no rows at all
    by: tuple[str, ...] = ("layer", "format")  # what picks one drawing, besides the model
    measure: str = "value"  # the column that is NULL throughout where nothing can be drawn
    key: str = ""  # explains marks that have no legend, in a chart that stands on its own
    number: int | None = None  # in the paper
    one_layer: bool = False  # costly, so the report has it at the paper layer only


_TWO_TASKS = "It needs two or more tasks that are not corpus tasks."

_FIGURES = [
    Figure(
        "tsne",
        "paper",
        "Map of tasks and formats",
        "Each mark is one number's centroid in one task and format, placed by t-SNE so that "
        "similar vectors lie close. Look at what forms the clusters, colour or number, but read "
        "nothing into their sizes or the gaps between them.",
        tsne_rows,
        maps.tsne,
        by=("layer",),
        measure="x",
        number=1,
        one_layer=True,
    ),
    Figure(
        "effects",
        "paper",
        "Distance, size and ratio effects",
        "A number line like people's makes similarity fall with distance and with ratio, and rise "
        "with size. An evenly spaced line gives a size effect too, so judge compression by its "
        "control further down.",
        effects_rows,
        effects.effects,
        needs="It needs a magnitude task with two or more numbers.",
        measure="y",
        number=2,
    ),
    Figure(
        "axes",
        "paper",
        "Category axes against magnitude",
        "The horizontal axis is the direction in which numbers grow, and the dashed line the one "
        "that separates the two labels; at 90° they are unrelated, though random codes come near "
        "that too. Marks are centroids, dots are sentences, and an ellipse holds 95% of a Gaussian "
        "fitted to a label's sentences.",
        axes_rows,
        maps.axes,
        by=("layer",),
        measure="x",
        number=3,
        one_layer=True,
    ),
    Figure(
        "subspaces",
        "paper",
        "Subspace overlap and SVCCA",
        "Overlap is the share of the column task's variance that lies in the row task's leading "
        "components, and SVCCA is how well the two correlate after the best linear maps. Wording "
        "alone lowers overlap and unrelated codes reach a high SVCCA, so compare the held-out "
        "versions further down.",
        subspaces_rows,
        heat_maps.subspaces,
        needs=_TWO_TASKS,
        number=4,
    ),
    Figure(
        "density",
        "paper",
        "Where each number lies",
        "An outline holds 80% of the estimated density of one number's sentences in one format, "
        "leaving out pseudo sentences, on the first two principal components. The lines join the "
        "centroids of single tasks in numerical order.",
        density_rows,
        maps.density,
        by=("layer",),
        measure="x",
        number=5,
        one_layer=True,
    ),
    Figure(
        "profiles",
        "layers",
        "Measures across layers",
        "Each panel follows one measure through the model, averaged over tasks or pairs of tasks, "
        "with a band at the chosen layer. The null shows what chance gives, a random twin what "
        "needs no training, and pseudo sentences what needs no task.",
        profiles_rows,
        layers.profiles,
        needs="No measure is defined for this design.",
        by=("format",),
    ),
    Figure(
        "verdicts",
        "layers",
        "Verdicts across layers",
        "Each cell is the verdict on one claim at one layer. What already holds at layer 0 needs "
        "no context, and what holds in a random twin needs no training.",
        control_rows.verdicts_rows,
        layers.verdicts,
        needs="No claim was judged.",
        by=("format",),
        measure="verdict",
    ),
    Figure(
        "claims",
        "controls",
        "Effect size of each claim",
        "The circle is a claim's effect size and the line its 95% interval over sentence frames. "
        "The claim is supported when that interval lies right of the threshold and any "
        "permutation test rejects, and not supported when it lies left of it.",
        control_rows.claims_rows,
        controls.claims,
        needs="No claim was judged.",
    ),
    Figure(
        "compression",
        "controls",
        "Compression of the number line",
        "Similarity is regressed on distance and size together, so a positive weight of size means "
        "that larger numbers are more alike at the same distance. The exponent is that of the "
        "best-fitting line: below 1 it is compressed, above 1 it expands.",
        control_rows.compression_rows,
        controls.compression,
        needs="No task has enough numbers.",
    ),
    Figure(
        "variance",
        "controls",
        "Sources of variance",
        "Each bar splits the variance of the magnitude tasks' vectors by its source. F sets "
        "number × task against the residual, and is near 1 when all tasks use one number code.",
        control_rows.variance_rows,
        controls.variance,
        needs="It needs a magnitude task.",
    ),
    Figure(
        "transfer",
        "controls",
        "Transfer between tasks",
        "Each mark is how well the other magnitude tasks predict the row's task on held-out data, "
        "and the bar how well that task predicts itself. One shared code gives high overlap and a "
        "high shift R², while a code that each task rotates keeps only the map's R².",
        control_rows.transfer_rows,
        controls.held_out,
        needs=_TWO_TASKS,
    ),
    Figure(
        "transfer_pairs",
        "controls",
        "Transfer for each pair of tasks",
        "These are the held-out counterparts of Figure 4, with the wording of each sentence frame "
        "removed. Read a cell against the diagonal of its column, which shows what noise allows.",
        transfer_pairs_rows,
        heat_maps.transfer_pairs,
        needs=_TWO_TASKS,
    ),
    Figure(
        "probes",
        "controls",
        "Read-outs on held-out numbers",
        "A linear read-out is trained in the row's task and scored on numbers that it never saw, "
        "there, in the other magnitude tasks or in other formats. An R² of 1 is perfect, and one "
        "of 0 or less is no better than guessing the mean.",
        control_rows.probes_rows,
        controls.held_out,
        needs="It needs a task that is not a corpus task.",
    ),
    Figure(
        "rdm_fits",
        "controls",
        "What predicts the distances",
        "ρ is the rank correlation of the distances between centroids with one predictor. Unique "
        "R² is what a joint fit loses without that predictor, so it is small for predictors that "
        "resemble each other.",
        control_rows.rdm_fits_rows,
        controls.rdm_fits,
        needs="No task has enough numbers.",
    ),
    Figure(
        "alignment",
        "controls",
        "Alignment with other formats and models",
        "Each mark is the mean over magnitude tasks of how well the numbers' arrangement matches "
        "that in another format, or in another model at the same relative depth. High RSA and CKA "
        "and low disparity mean a match, as far as they differ from the null.",
        control_rows.alignment_rows,
        controls.alignment,
        needs="It needs a magnitude task, and a second format or model.",
    ),
    Figure(
        "periodicity",
        "controls",
        "Periods along the number line",
        "Each line is a task's spectrum along the numbers once the smooth trend is removed, and "
        "the dotted one is that of shuffled numbers. Dots mark q ≤ 0.05; a code for the last digit "
        "gives peaks at 10, 5, 3.3, 2.5 and 2.",
        control_rows.periodicity_rows,
        controls.periodicity,
        needs="It needs a task with 30 or more consecutive integers.",
        key="Dots mark q ≤ 0.05. The dotted line is the spectrum of shuffled numbers.",
    ),
]
FIGURES = {figure.name: figure for figure in _FIGURES}
