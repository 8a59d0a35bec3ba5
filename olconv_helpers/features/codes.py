"""Histograms of the 8-bit codes that texture descriptors give each pixel."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def count_codes(codes: np.ndarray) -> np.ndarray:
    """Count each of the 256 values in a contiguous uint8 array."""
    flat = codes.ravel()
    # Dark fields repeat one code for long runs; separate tallies do not wait on each other.
    tallies = np.zeros((8, 256), np.int64)
    blocks = len(flat) // 8
    for block in range(blocks):
        for lane in range(8):
            tallies[lane, flat[8 * block + lane]] += 1
    for lane in range(len(flat) % 8):
        tallies[lane, flat[8 * blocks + lane]] += 1
    return tallies.sum(axis=0)
