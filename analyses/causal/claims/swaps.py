"""The claims that rest on swapping a part of the number's state for another number's."""

from ...claims.claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED
from ..claim import DAMAGE, FEW_PAIRS, OF_THE_TOKEN, CausalClaim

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
        (UNDETERMINED, DAMAGE.code): "Replacing the number at {} moves the answer, but that "
        "may be damage: a wrong number does much of it too.",
        (UNDETERMINED, FEW_PAIRS.code): "Replacing the number at {} moves the answer far on "
        "average, but most answers do not go over to the other number's.",
    },
    place=1,
    version=3,
)
SUBSPACE_CARRIES_IT = CausalClaim(
    name="subspace_carries_it",
    statement="The numbers' leading directions carry it",
    heading="In the|leading|directions",
    edit="own",
    sentences={},
    place=2,
    version=2,
)
TASKS_SHARE_IT = CausalClaim(
    name="tasks_share_it",
    statement="Tasks share more than the token's code",
    heading="Shared|beyond|the token",
    edit="task",
    beats="context_free",
    sentences={
        SUPPORTED: "Other tasks share its subspace at {}, beyond the token's own code.",
        NOT_SUPPORTED: "Other tasks' subspaces do less than half as well as its own at {}.",
        (NOT_SUPPORTED, OF_THE_TOKEN.code): "The code belongs to the token at {}: frames that ask "
        "nothing serve about as well as other tasks, or better.",
        UNDETERMINED: "Whether other tasks share its subspace at {} is undecided.",
        (UNDETERMINED, OF_THE_TOKEN.code): "The code may belong to the token at {}: other tasks do "
        "not clearly serve better than as many frames that ask nothing would.",
    },
    place=3,
    version=3,
)
