"""Clocks, yardsticks and the shape of a result."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from numgeom.pipeline.models.kernels import use_fast_kernels

NUMGEOM = str(Path(sys.executable).with_name("numgeom"))

# Runs the command line, then prints its peak resident size. Unlike getrusage, VmHWM starts
# afresh at exec, and so is not that of the benchmark which started the process.
_MEASURED = """
import re, sys, psutil
from numgeom.pipeline.cli import main
try:
    main(sys.argv[1:])
finally:
    pids = [p.pid for p in [psutil.Process(), *psutil.Process().children(recursive=True)]]
    status = "".join(open(f"/proc/{pid}/status").read() for pid in pids)
    print(sum(map(int, re.findall(r"VmHWM:\\s+(\\d+)", status))) * 1024)
"""


class Result(NamedTuple):
    work: str
    against: str
    measured: str
    target: str
    met: bool


def ratio(
    work: str, against: str, ours: float, base: float, most: float, unit: str = "s"
) -> Result:
    measured = f"{ours / base:.2f} ({ours:.3g} {unit} against {base:.3g} {unit})"
    return Result(work, against, measured, f"at most {most:g}", ours <= most * base)


def speed_up(work: str, against: str, ours: float, theirs: float, least: float) -> Result:
    measured = f"{theirs / ours:.1f}× ({ours:.3g} s against {theirs:.3g} s)"
    return Result(work, against, measured, f"{least:g}×", theirs / ours >= least)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return statistics.median(timings)


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return done.stdout


def time_and_memory(*arguments: str | Path) -> tuple[float, int]:
    """Wall seconds of a numgeom command, and the peak bytes of it and its workers (Linux only)."""
    start = time.perf_counter()
    printed = run(sys.executable, "-c", _MEASURED, *arguments)
    return time.perf_counter() - start, int(printed.split()[-1])


def product_rates(width: int, mlp_width: int) -> list[tuple[float, float]]:
    """FLOP/s of some float32 products of a model's MLP shape, with 2,048 rows.

    Each pair is `torch.mm` and the kernel that extraction chooses, which can be the faster.
    """
    rows, layer = torch.randn(2048, width), torch.nn.Linear(width, mlp_width, bias=False)
    use_fast_kernels(layer.requires_grad_(False), rows.device, rows.dtype)
    result = layer(rows)  # reused, so that allocating it is not counted against the limit
    products = (partial(torch.mm, rows, layer.weight.T, out=result), partial(layer, rows))
    flops = 2 * 2048 * width * mlp_width
    count = max(5, min(25, int(1e12 / flops)))
    return [(flops / seconds(products[0]), flops / seconds(products[1])) for _ in range(count)]


def against_rates(
    work: str, flops: float, took: float, rates: list[tuple[float, float]], target: float
) -> Result:
    plain, chosen = (statistics.median(column) for column in zip(*rates, strict=True))
    measured = (
        f"{flops / plain / took:.0%} of `torch.mm`'s {plain / 1e9:.0f} GFLOP/s, "
        f"{flops / chosen / took:.0%} of the chosen kernel's {chosen / 1e9:.0f} ({took:.1f} s)"
    )
    met = flops / plain / took >= target
    return Result(work, "the matrix-product rate", measured, f"{target:.0%} of `torch.mm`", met)


def against_kernel(
    work: str, flops: float, took: float, rates: list[tuple[float, float]], least: float
) -> Result:
    rate = statistics.median(chosen for _, chosen in rates)
    share = flops / took / rate
    measured = f"{share:.0%} of the chosen kernel's {rate / 1e9:.0f} GFLOP/s"
    return Result(work, "the matrix-product rate", measured, f"{least:.0%}", share >= least)
