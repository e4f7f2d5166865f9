"""The claims that rest on writing a state which a code predicts for an unseen number."""

from ...claims.claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED
from ..claim import ROUGH, CausalClaim

LINE_CARRIES_IT = CausalClaim(
    name="line_carries_it",
    statement="An even or a log number line carries the number",
    heading="On an|even or|log line",
    edit="as_linear",
    sentences={
        SUPPORTED: "One number line ({code}) carries it at {}.",
        NOT_SUPPORTED: "An even or a log number line carries less than half of it at {}; a line "
        "with other spacing might.",
        UNDETERMINED: "The data cannot tell whether an even or a log line carries it at {}.",
        (UNDETERMINED, ROUGH.code): "One number line ({code}) moves the answer roughly as the "
        "number does at {}, but these answers cannot tell a line from a table.",
    },
    place=4,
    version=2,
)
GENERALISES = CausalClaim(
    name="generalises",
    statement="A code holds for held-out numbers",
    heading="Holds for|held-out|numbers",
    edit="as_neighbours",
    sentences={
        SUPPORTED: "A code ({code}) holds for held-out numbers at {}.",
        NOT_SUPPORTED: "For held-out numbers, no code that could be tried ({codes_tried}) does "
        "half as well as their centroids at {}; another code might.",
        UNDETERMINED: "The data cannot tell whether a code holds for held-out numbers at {}.",
        (UNDETERMINED, ROUGH.code): "A code ({code}) gives held-out numbers roughly the right "
        "answer at {}, but these answers cannot tell a code from a look-up table.",
    },
    place=5,
    version=2,
)
