"""Figures of several models: those of the whole study, and each figure for a list of models."""
