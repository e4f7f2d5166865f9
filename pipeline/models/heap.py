"""When the memory that a model frees goes back to the system."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """For the rest of the process, keep up to 256 MB of freed memory for the next tensors.

    glibc would hand each block's activations back to the system, and getting them again, page by
    page, takes an eighth of a pass.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def return_freed_memory() -> None:
    """glibc keeps a freed model's pages if anything in use lies above them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
