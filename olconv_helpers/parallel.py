"""Threads for work that releases the GIL: Numba kernels, decoding, checksums."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import joblib
import numpy as np

Item = TypeVar("Item")
Output = TypeVar("Output")

CHUNK = 256  # patches a task: its intermediate arrays stay in a core's own cache


def thread_count() -> int:
    """Return ``OMP_NUM_THREADS`` if set, as PyTorch does, and otherwise the usable cores."""
    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or joblib.cpu_count())


@contextmanager
def thread_limit(count: int) -> Iterator[None]:
    """Limit the threads of the processes that are started in the block."""
    before = os.environ.get("OMP_NUM_THREADS")
    os.environ["OMP_NUM_THREADS"] = str(count)
    try:
        yield
    finally:
        del os.environ["OMP_NUM_THREADS"]
        os.environ.update({} if before is None else {"OMP_NUM_THREADS": before})


def thread_map(function: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """Apply `function` to each item on all cores, keeping the order."""
    tasks = deque(items)
    if len(tasks) < 2 or thread_count() == 1:
        return [function(tasks.popleft()) for _ in range(len(tasks))]
    with ThreadPoolExecutor(thread_count()) as pool:
        # Each item is let go of when it is done, with whatever it has decoded.
        return list(pool.map(function, (tasks.popleft() for _ in range(len(tasks)))))


def map_chunks(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """Apply a row-wise `function` to matching slices of `arrays` and join its results."""

    def apply(start: int) -> np.ndarray:
        return function(*(array[start : start + CHUNK] for array in arrays))

    return np.concatenate(thread_map(apply, range(0, max(len(arrays[0]), 1), CHUNK)))
