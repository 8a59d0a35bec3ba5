"""Timing a command, or a contestant, in a process of its own.

A contestant is a function of named arrays that prepares what it needs and returns the work to
time. This file runs in the peers' environment too, so it needs NumPy alone.
"""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).parents[1]
OLCONV = (sys.executable, "-c", "from olconv_helpers.cli import main; main()")
PATIENCE = 2.0  # seconds: quicker work is repeated for this long, and its median counts
# A child inherits its parent's peak of memory, so a small process stands between them.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

Work = Callable[[], Any]


class Timing(NamedTuple):
    """Wall time, peak memory, and what a contestant's work returned."""

    seconds: float
    gigabytes: float
    answer: Any = None


def time_command(command: Sequence[object], **options: Any) -> Timing:
    """Run a command to its end; `options` are those of ``subprocess.run``."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    seconds, peak = map(float, done.stdout.split())
    return Timing(seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


def time_contestant(
    name: str, inputs: Mapping[str, Any], threads: int, python: object = sys.executable, **env: str
) -> Timing:
    """Time ``module.function`` of this folder on `inputs`, with more environment variables."""
    limits = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
    variables = os.environ | dict.fromkeys(limits, str(threads)) | env
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "in.npz"), **inputs)
        command = [python, "-m", "benchmarks.processes", name, folder]
        whole = time_command(command, cwd=ROOT, env=variables)
        with np.load(Path(folder, "out.npz")) as out:
            return Timing(float(out["seconds"]), whole.gigabytes, out["answer"])


def written(seconds: float) -> str:
    """Write a time to three figures."""
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _compete(name: str, folder: str) -> None:
    module, function = name.rsplit(".", 1)
    with np.load(Path(folder, "in.npz")) as stored:
        inputs = {key: value if value.ndim else value.item() for key, value in stored.items()}
    work = getattr(importlib.import_module(f"benchmarks.{module}"), function)(**inputs)
    times: list[float] = []
    # The first call also loads compiled code, so it counts only where one call takes very long.
    while sum(times[1:]) < PATIENCE and sum(times[:1]) < 10 * PATIENCE:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    np.savez(Path(folder, "out.npz"), seconds=np.median(times[1:] or times), answer=answer)


if __name__ == "__main__":
    _compete(*sys.argv[1:])
