"""For the Makefile: print the default warehouse of STUDY, STIMULI and QUESTIONS; any may be ''."""

import sys
from pathlib import Path

from ..messages import InputError
from ..store.layout import default_folder
from ..study.study import with_options

if __name__ == "__main__":
    source = sys.argv[1] or "default"
    stimuli, questions = ([Path(file)] if file else [] for file in sys.argv[2:])
    try:
        study = with_options(source, models=None, stimuli=stimuli, layers=None, questions=questions)
        print(default_folder(study.name))
    except InputError:  # the command that this is for says what is wrong
        print(default_folder([*stimuli, *questions, Path(source)][0].stem))
