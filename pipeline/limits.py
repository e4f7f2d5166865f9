"""Limits far above real use, checked before anything of that size is allocated."""

MAX_STIMULI = 1_000_000
MAX_CHOICES = 10_000
MAX_ANSWERS = 10_000_000  # prompts times choices
MAX_TABLE_BYTES = 200_000_000
MAX_NUMBERS_ANALYSED = 2_000
MAX_FRAMES_PER_NUMBER = 10_000
MAX_SENTENCE_LENGTH = 100_000  # characters
MAX_MAGNITUDE = 10**15  # a DOUBLE holds every integer below it exactly
