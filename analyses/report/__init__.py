"""What `analyze` leaves for people to look at: the saved figures and the report."""

from .outputs import IMAGE_FORMATS, write_outputs

__all__ = ["IMAGE_FORMATS", "write_outputs"]
