"""The stages of `analyze`, each a set of steps whose results are cached."""
