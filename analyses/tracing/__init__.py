"""Swapped sites, circuits and the lens: their tables, figures and words."""
