"""How much memory this process may use: a container or a SLURM job gets less than is free."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available_memory() -> float:
    free = 0.9 * psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min([free, *(0.9 * limit for limit in (*_group_limits(), *_job_limits()))])


def _group_limits() -> Iterator[float]:
    """Those of its own control group, and of each one above it, in versions 2 and 1."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.is_file() else []
    groups = {
        controller: PurePosixPath(path.lstrip("/"))
        for _, controllers, path in (line.split(":", 2) for line in lines)
        for controller in controllers.split(",")
    }
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        own = groups.get(controller, PurePosixPath())
        for group in (own, *own.parents):
            file = _GROUPS / controller / group / name
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdigit():
                yield float(text)


def _job_limits() -> Iterator[float]:
    cpus = _count("SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE", "SLURM_CPUS_PER_TASK")
    gpus = _count("SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_NODE", "SLURM_GPUS")
    for unit, count in (("NODE", 1), ("CPU", cpus), ("GPU", gpus)):
        size = re.fullmatch(r"([0-9]+)([KMGT]?)B?", os.environ.get(f"SLURM_MEM_PER_{unit}", ""))
        if size and int(size[1]):  # 0 asks for all of the node's
            yield count * int(size[1]) * 1024.0 ** (1 + "KMGT".index(size[2] or "M"))


def _count(*variables: str) -> int:
    """From the first that is set, as `4`, `4(x2)` or `a100:4`."""
    found = (re.match(r"(?:[^:,]+:)?([0-9]+)", os.environ.get(name, "")) for name in variables)
    return next((int(count[1]) for count in found if count), 1) or 1
