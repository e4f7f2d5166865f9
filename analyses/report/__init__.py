"""What `analyze` leaves for people to look at: the saved figures and the report."""

from .outputs import write_outputs

__all__ = ["write_outputs"]
