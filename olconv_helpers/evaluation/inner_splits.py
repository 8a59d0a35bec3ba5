"""Splits inside a training fold. They never cut through a group.

Where every group has one class, as animals do, they keep each class on both sides.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from olconv_helpers.errors import OlconvError

Fold = tuple[np.ndarray, np.ndarray]  # row numbers to train on, row numbers held out


def group_strata(labels: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's group number, and each group's class if all groups have only one.

    Otherwise all the groups fall in one stratum, named ``""``.
    """
    member, names = pd.factorize(groups, sort=True)
    labels = np.asarray(labels, str)
    strata = np.empty(len(names), labels.dtype)
    strata[member] = labels
    return member, strata if (strata[member] == labels).all() else np.full(len(names), "")


def _fewest(strata: np.ndarray) -> int:
    names, counts = np.unique(strata, return_counts=True)
    if counts.min() < 2:
        which = f" of class '{name}'" if (name := names[counts.argmin()]) else ""
        raise OlconvError(
            f"The training side has 1 group{which}, and an inner split needs 2: add groups."
        )
    return counts.min()


def inner_folds(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> list[Fold]:
    """Split rows into `count` folds, or as many as the scarcest class has groups."""
    member, strata = group_strata(labels, groups)
    splitter = StratifiedKFold(min(count, _fewest(strata)), shuffle=True, random_state=seed)
    return [holding_out(np.isin(member, held)) for _, held in splitter.split(strata, strata)]


def validation_split(labels: np.ndarray, groups: np.ndarray, share: float, seed: int) -> Fold:
    """Hold out about `share` of the groups, and at least one of each stratum."""
    member, strata = group_strata(labels, groups)
    _fewest(strata)
    random = np.random.default_rng(seed)
    held: list[int] = []
    for stratum in np.unique(strata):
        members = random.permutation(np.flatnonzero(strata == stratum))
        held.extend(members[: max(1, round(share * len(members)))])
    return holding_out(np.isin(member, held))


def holding_out(held: np.ndarray) -> Fold:
    """Return the fold that holds out the rows of a boolean mask."""
    return np.flatnonzero(~held), np.flatnonzero(held)
