"""Limits far above real use, checked before anything of that size is allocated."""

MAX_STIMULI = 1_000_000
MAX_CHOICES = 10_000
MAX_CHOICE_TEMPLATES = 100
MAX_ANSWERS = 10_000_000  # prompts times choices
MAX_TABLE_BYTES = 200_000_000
MAX_TABLE_CELLS = 50_000_000
MAX_COMPRESSION = 100  # of a .zip, .xlsx or .npz; zeros reach 1,000
MAX_DOCUMENT_LENGTH = 100_000_000  # characters in one line of a corpus
MAX_NUMBERS_ANALYSED = 2_000
MAX_FRAMES_PER_NUMBER = 10_000
MAX_SENTENCE_LENGTH = 100_000  # characters
MAX_MAGNITUDE = 10**15  # a DOUBLE holds every integer below it exactly
MAX_CHARACTERS = 200_000_000  # of all the sentences that templates give
MAX_STUDY_BYTES = 10_000_000
MAX_NESTING = 50  # of a study file's tables and lists, and of `extends`
MAX_DIGITS = 1_000  # of a number within a calculation
MAX_VARIABLES = 20
MAX_WORD_LENGTH = 200  # characters of a choice or a spelling
MAX_TEMPLATE_PARTS = 10_000
MAX_VARIED_TEMPLATES = 900  # their items keep to the 15 digits of a spreadsheet
# The work of templates; see stimuli/caps.py.
MAX_STEPS = 200_000  # in one run
MAX_MEAN_STEPS = 1_000
MAX_STEPS_IN_ALL = 200_000_000
