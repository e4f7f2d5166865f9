from ..store.edit_versions import OWN, TASK, awaited, read_inputs

__all__ = ["OWN", "TASK", "awaited", "read_inputs"]
