"""Print the benchmarks' results as a Markdown table. Run nothing else meanwhile."""

import io
import sys
from contextlib import redirect_stderr

import transformers

from . import analysis, commands, edits, extraction, large_model, rerun, scaling, tracing

BENCHMARKS = {
    "tools": extraction.against_other_tools,
    "limit": extraction.against_the_limit,
    "edits": edits.against_nnsight_and_the_limit,
    "trace": tracing.against_nnsight_and_the_limit,
    "commands": commands.default_study,
    "rerun": rerun.changed_template,
    "stimuli": scaling.more_stimuli,
    "fifth": analysis.fifth_model,
    "numbers": analysis.more_numbers,
    "width": analysis.wider_layer,
    "only": analysis.one_table,
    "svcca": analysis.wide_svcca,
    "models": analysis.more_checkpoints,
    "large": large_model.seven_billion,
}
_LONG = ("stimuli", "models", "large")  # and `large` needs 16 GB of disk
USUAL = [name for name in BENCHMARKS if name not in _LONG]

if __name__ == "__main__":
    names = list(BENCHMARKS) if sys.argv[1:] == ["all"] else sys.argv[1:] or USUAL
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"No benchmark {', '.join(unknown)}. Choose from: all, {', '.join(BENCHMARKS)}.")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print("| Work | Against | Measured | Target | Met |\n|---|---|---|---|---|", flush=True)
    with redirect_stderr(io.StringIO()):  # numgeom's notices would fall between the rows
        for *cells, met in (result for name in names for result in BENCHMARKS[name]()):
            print(f"| {' | '.join(cells)} | {'yes' if met else 'NO'} |", flush=True)
