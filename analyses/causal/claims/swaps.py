"""The claims that rest on swapping a part of the number's state for another number's."""

from ...claims.claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED
from ..claim import DAMAGE, FEW_PAIRS, OF_THE_TOKEN, CausalClaim

NUMBER_IS_READ = CausalClaim(
    name="number_is_read",
    statement="The answer follows the number's own token",
    heading="Its token|drives the|answer",
    edit="whole",
    sentences={
        SUPPORTED: "The answer follows the number's own token at {}.",
        NOT_SUPPORTED: "Replacing the number at {} moves the answer less than halfway.",
        UNDETERMINED: "The data cannot tell whether the answer follows that token at {}.",
        (UNDETERMINED, DAMAGE.code): "Replacing the number at {} moves the answer, but that "
        "may be damage: a wrong number does much of it too.",
        (UNDETERMINED, FEW_PAIRS.code): "Replacing the number at {} moves the answer far on "
        "average, but most answers do not flip to the other number's.",
    },
    place=1,
    version=3,
)
SUBSPACE_CARRIES_IT = CausalClaim(
    name="subspace_carries_it",
    statement="The question's subspace carries the number",
    heading="In its|own|subspace",
    edit="own",
    sentences={},
    place=2,
    version=2,
)
TASKS_SHARE_IT = CausalClaim(
    name="tasks_share_it",
    statement="Tasks share more than the token's code",
    heading="Tasks beat|nonsense|text",
    edit="task",
    beats="context_free",
    sentences={
        SUPPORTED: "Other tasks share its subspace at {}, beyond the token's own code.",
        NOT_SUPPORTED: "Other tasks' subspaces do less than half as well as its own at {}.",
        (NOT_SUPPORTED, OF_THE_TOKEN.code): "At {}, the token has the code even in nonsense text: "
        "its subspace there works about as well as the tasks', or better.",
        UNDETERMINED: "The data cannot tell whether other tasks share its subspace at {}.",
        (UNDETERMINED, OF_THE_TOKEN.code): "At {}, the token may have the code even in nonsense "
        "text: other tasks do not clearly work better than as much nonsense text would.",
    },
    place=3,
    version=3,
)
