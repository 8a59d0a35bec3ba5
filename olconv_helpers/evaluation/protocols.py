"""Who trains and who is scored: ``published``, ``grouped`` and ``blocked``.

Two more lie between the first two, for nuclei. ``retrained`` oversamples everything and then
refits the whole method in each of two folds. ``by-nucleus`` trains on a random half of the real
nuclei and scores the other half.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from olconv_helpers.data.dataset import Dataset
from olconv_helpers.errors import OlconvError, unknown
from olconv_helpers.evaluation.inner_splits import (
    Fold,
    group_strata,
    holding_out,
    inner_folds,
    validation_split,
)

# How each protocol is named wherever a reader sees it.
PROTOCOLS = {
    "published": "published (leaky)",
    "retrained": "retrained (leaky)",
    "by-nucleus": "by nucleus (leaky)",
    "grouped": "grouped",
    "blocked": "blocked",
}

MOST_SINGLE_FOLDS = 30
TEST_SHARE = 0.15  # OLConvNet splits its nuclei 70/15/15
VALIDATION_SHARE = 0.15 / 0.85  # of what is left


@dataclass(frozen=True)
class Split:
    """A protocol applied to a dataset.

    Attributes
    ----------
    samples : DataFrame
        The dataset's samples, and any synthetic ones that the protocol adds.
    folds : list of (train, test)
        Row numbers in `samples`.
    keeps_groups : bool
        If false, methods are told that each sample is a group of its own, so that their inner
        splits ignore images and animals just as the outer one does.
    backbone_rows : ndarray or None
        Rows that train a staged method's backbone once, for all the folds.
    centres : mapping
        The dataset's, where images stay on one side.
    """

    samples: pd.DataFrame
    folds: list[Fold]
    keeps_groups: bool = True
    backbone_rows: np.ndarray | None = None
    centres: Mapping[str, np.ndarray] = field(default_factory=dict)

    def inputs(self, rows: np.ndarray) -> pd.DataFrame:
        """Return what a method may see of these rows: never their labels."""
        table = self.samples.iloc[rows].reset_index(drop=True)
        if not self.keeps_groups:
            table["group"] = table["sample"]
        return table.drop(columns=["sample", "label", "seen_in_training"], errors="ignore")

    def labels(self, rows: np.ndarray) -> np.ndarray:
        """Return the true classes of these rows."""
        return np.asarray(self.samples["label"].iloc[rows].tolist())


def make_split(
    dataset: Dataset,
    protocol: str,
    *,
    seed: int = 0,
    staged: bool = False,
    folds: int | None = None,
) -> Split:
    """Split `dataset`. `staged` says that the method trains a backbone and then a head.

    Where the dataset fixes none, ``grouped`` has `folds` folds: by default five, or one for each
    animal if there are at most 30.
    """
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    samples = dataset.samples.reset_index(drop=True)
    if protocol == "published" and not dataset.has_nuclei:
        return Split(samples, inner_folds(*_ungrouped(samples), 10, seed), keeps_groups=False)
    if protocol in ("retrained", "by-nucleus") and not dataset.has_nuclei:
        raise OlconvError(f"'{protocol}' splits nuclei, and {dataset.name} has fields.")
    if protocol == "by-nucleus":
        return Split(samples, inner_folds(*_ungrouped(samples), 2, seed)[:1], keeps_groups=False)
    if protocol in ("published", "retrained"):
        return _oversampled_nuclei(samples, seed, staged, retrained=protocol == "retrained")
    if protocol in dataset.folds:
        fold = samples["group"].map(dataset.folds[protocol])
        if fold.isna().any():
            group = samples["group"][fold.isna()].iloc[0]
            raise OlconvError(f"The {protocol} folds of {dataset.name} lack '{group}': add it.")
        fixed = [holding_out(fold == number) for number in np.unique(fold)]
        return Split(samples, fixed, centres=dataset.centres)
    if protocol == "blocked":
        raise OlconvError(f"{dataset.name} defines no blocks of groups: use 'grouped'.")
    labels, groups = samples["label"].to_numpy(), samples["group"].to_numpy()
    member, strata = group_strata(labels, groups)
    if len(strata) < 2:
        raise OlconvError(
            "There is 1 group, so none can be held out: add groups, or train with --folds 0."
        )
    if folds is None and not dataset.has_nuclei and len(strata) <= MOST_SINGLE_FOLDS:
        return Split(samples, [holding_out(member == number) for number in range(len(strata))])
    # An image of nuclei may happen to hold one class, which is no reason to stratify by it.
    kinds = np.zeros(len(labels)) if dataset.has_nuclei else labels
    return Split(samples, inner_folds(kinds, groups, folds or 5, seed), centres=dataset.centres)


def _ungrouped(samples: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return samples["label"].to_numpy(), np.arange(len(samples))


def _oversampled_nuclei(samples: pd.DataFrame, seed: int, staged: bool, retrained: bool) -> Split:
    """ADASYN on everything, then 70/15/15 by nucleus (section 4.1).

    A staged method keeps the backbone of that split and has its head cross-validated in two
    folds over all samples (section 3.5), most of which the backbone has seen.
    """
    from olconv_helpers.data.balancing import oversample  # imbalanced-learn is slow to import

    samples = oversample(samples, seed)
    folds = inner_folds(*_ungrouped(samples), 2, seed)
    if retrained:
        return Split(samples, folds, keeps_groups=False)
    train, test = validation_split(*_ungrouped(samples), TEST_SHARE, seed)
    if not staged:
        return Split(samples, [(train, test)], keeps_groups=False)
    samples["seen_in_training"] = samples.index.isin(train)
    return Split(samples, folds, keeps_groups=False, backbone_rows=train)
