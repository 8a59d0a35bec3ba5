"""The rank statistics of Felipe et al. (section 5), and the permutation p-value."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from olconv_helpers.errors import OlconvError


class Wilcoxon(NamedTuple):
    """The pairs that differ, the rank sum against the hypothesis, and its p-value."""

    n: int
    w: float
    p: float


def wilcoxon(higher: ArrayLike, lower: ArrayLike) -> Wilcoxon:
    """Test whether `higher` exceeds `lower`, pair by pair, as the paper's Tables 16 to 18 do.

    One-sided, by the normal approximation without continuity correction. Equal pairs are
    dropped. What the paper heads "z-score" is ``w``.
    """
    first, second = np.asarray(higher, float), np.asarray(lower, float)
    if first.shape != second.shape or not np.isfinite(first - second).all():
        raise OlconvError("The Wilcoxon test needs complete pairs: give two equally long lists.")
    # Rounded, so that equal differences tie whatever their last bits.
    differences = (second - first).round(12)
    if not differences.any():
        return Wilcoxon(0, 0.0, 1.0)
    test = stats.wilcoxon(differences, alternative="less", correction=False, method="asymptotic")
    return Wilcoxon(int(np.count_nonzero(differences)), float(test.statistic), float(test.pvalue))


def average_ranks(results: pd.DataFrame) -> pd.Series:
    """Return Friedman's average rank of each column over the rows; the highest score ranks 1."""
    if results.isna().any(axis=None):
        raise OlconvError("Ranks need a score in every cell: drop the incomplete rows.")
    return results.rank(axis=1, ascending=False).mean()


def permutation_p(observed: float, shuffled: ArrayLike) -> float:
    """Return the share of labellings, the true one included, that score `observed` or more."""
    others = np.asarray(shuffled)
    return (1 + int(np.count_nonzero(others >= observed - 1e-12))) / (1 + len(others))
