"""Answers as a psychologist measures them: by condition, and the effects in comparisons."""
