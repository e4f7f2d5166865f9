from tests.support import few_figures  # noqa: F401
