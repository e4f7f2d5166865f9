"""For the Makefile: print the default warehouse of a STUDY and a STIMULI file, either may be ''."""

import sys
from pathlib import Path

from ..messages import InputError
from ..store.layout import default_folder
from ..study.study import with_options

if __name__ == "__main__":
    study, stimuli = sys.argv[1] or "default", [Path(sys.argv[2])] if sys.argv[2] else None
    try:
        print(default_folder(with_options(study, models=None, stimuli=stimuli, layers=None).name))
    except InputError:  # the command that this is for says what is wrong
        print(default_folder(Path(sys.argv[2] or study).stem))
