"""The claims that rest on swapping a part of the number's state for another number's."""

from ...claims.claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED
from ..claim import CausalClaim

STOPPED = "stopped"  # not supported, though it was in an earlier layer

NUMBER_IS_READ = CausalClaim(
    name="number_is_read",
    statement="The model still reads the number",
    heading="Reads|the|number",
    edit="whole",
    sentences={
        SUPPORTED: "It reads the number at {}.",
        NOT_SUPPORTED: "Replacing the number at {} moves the answer less than halfway.",
        STOPPED: "It has largely stopped reading the number at {}.",
        UNDETERMINED: "Whether it reads the number at {} is undecided.",
    },
    place=1,
    version=0,
)
SUBSPACE_CARRIES_IT = CausalClaim(
    name="subspace_carries_it",
    statement="A small subspace carries it",
    heading="In a|small|subspace",
    edit="own",
    sentences={},
    place=2,
    version=0,
)
TASKS_SHARE_IT = CausalClaim(
    name="tasks_share_it",
    statement="Other tasks share that subspace",
    heading="Tasks|share|it",
    edit="task",
    sentences={
        SUPPORTED: "Other tasks share its subspace at {}.",
        NOT_SUPPORTED: "Other tasks' subspaces do less than half as well as its own at {}.",
        UNDETERMINED: "Whether other tasks share its subspace at {} is undecided.",
    },
    place=3,
    version=0,
)
LINE_CARRIES_IT = CausalClaim(
    name="line_carries_it",
    statement="One number line carries it",
    heading="On one|number|line",
    edit="magnitude",
    sentences={
        SUPPORTED: "One number line carries it at {}.",
        NOT_SUPPORTED: "One number line carries less than half of it at {}.",
        UNDETERMINED: "Whether one number line carries it at {} is undecided.",
    },
    place=4,
    version=0,
)
GENERALISES = CausalClaim(
    name="generalises",
    statement="The subspace holds for unseen numbers",
    heading="Holds for|unseen|numbers",
    edit="heldout",
    needs="two frames and four numbers",
    least_numbers=4,
    sentences={
        SUPPORTED: "The subspace holds for unseen numbers at {}.",
        NOT_SUPPORTED: "The subspace does less than half as well for unseen numbers at {}, "
        "so it may only tell the numbers apart.",
        UNDETERMINED: "Whether the subspace holds for unseen numbers at {} is undecided.",
    },
    place=5,
    version=0,
)
