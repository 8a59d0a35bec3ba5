"""From a method, a dataset and a protocol to a predictions table."""

import inspect
import time
import warnings
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.base import clone

from olconv_helpers.data.dataset import Dataset
from olconv_helpers.errors import OlconvError
from olconv_helpers.evaluation.predictions import predictions_table
from olconv_helpers.evaluation.protocols import Split, make_split


class Method(Protocol):
    """scikit-learn's classifier interface, with a table of samples as ``X``.

    A staged method also has ``fit_backbone(X, y)`` and ``fit_head(X, y)``, the halves of `fit`.
    """

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Any: ...

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray: ...


@dataclass(frozen=True)
class FittedFold:
    """One fold's model, its predictions for the held-out rows, and the time both took."""

    number: int
    model: Any
    table: pd.DataFrame
    seconds: float


def evaluate(
    method: Method,
    dataset: Dataset,
    protocol: str = "grouped",
    *,
    seed: int = 0,
    folds: int | None = None,
) -> pd.DataFrame:
    """Train a copy of `method` in each fold and return the held-out predictions.

    Parameters
    ----------
    method
        Has ``fit(X, y)`` and ``predict_proba(X)``. ``X`` is a table with the columns ``image``,
        ``group`` and, for nuclei, ``x`` and ``y``. The probability columns follow ``classes_``,
        or the sorted training labels if there is none.
    dataset
        The labelled samples.
    protocol
        ``"grouped"`` keeps each image or animal on one side, and ``"blocked"`` whole runs of
        images. ``"published"`` is the paper's protocol, which leaks.
    seed
        For the protocol's random choices.
    folds
        Under ``"grouped"``, where the dataset fixes none: by default five, or one for each animal.
    """
    split = split_for(method, dataset, protocol, seed, folds)
    return pd.concat(
        [fold.table for fold in fit_folds(method, split, dataset.classes)], ignore_index=True
    )


def split_for(
    method: Method, dataset: Dataset, protocol: str, seed: int, folds: int | None = None
) -> Split:
    """Return the split that `protocol` gives this kind of method."""
    return make_split(
        dataset, protocol, seed=seed, staged=hasattr(method, "fit_backbone"), folds=folds
    )


def fit_folds(
    method: Method, split: Split, classes: tuple[str, ...], skip: Container[int] = ()
) -> Iterator[FittedFold]:
    """Fit and score the folds one at a time, except those numbered in `skip`."""
    for number, (train, _) in enumerate(split.folds):
        if number not in skip:
            _check_classes(split.labels(train), classes, number)
    model: Any = None
    for number, (train, test) in enumerate(split.folds):
        if number in skip:
            continue
        start = time.perf_counter()
        X, y = split.inputs(train), split.labels(train)
        if split.backbone_rows is None:
            model = clone(method, safe=False)
            fit(model, X, y, split.centres)
        else:
            if model is None:
                model = clone(method, safe=False)
                rows = split.backbone_rows
                model.fit_backbone(split.inputs(rows), split.labels(rows))
            model.fit_head(X, y)
        probability = np.zeros((len(test), len(classes)))
        columns = [classes.index(name) for name in getattr(model, "classes_", np.unique(y))]
        predicted = np.asarray(model.predict_proba(split.inputs(test)))
        if predicted.shape != (len(test), len(columns)) or not np.isfinite(predicted).all():
            raise OlconvError(
                f"{type(model).__name__}.predict_proba must give {len(test)}×{len(columns)} "
                f"finite probabilities in fold {number}: check the method and its learning rate."
            )
        probability[:, columns] = predicted
        table = predictions_table(split.samples.iloc[test], number, classes, probability)
        yield FittedFold(number, model, table, time.perf_counter() - start)


def needs_centres(method: Method) -> bool:
    """Say whether a method also learns to find nuclei."""
    return "centres" in inspect.signature(method.fit).parameters


def fit(method: Method, X: pd.DataFrame, y: np.ndarray, centres: Mapping[str, np.ndarray]) -> None:
    """Fit a method, giving one that finds nuclei the `centres` of its training images only."""
    extras = {}
    if needs_centres(method) and "image" in X:
        extras["centres"] = {name: centres[name] for name in X["image"].unique() if name in centres}
    method.fit(X, y, **extras)


def _check_classes(labels: np.ndarray, classes: tuple[str, ...], fold: int) -> None:
    present = np.unique(labels).tolist()
    if len(present) < 2:
        raise OlconvError(
            f"Fold {fold} would train on one class only, {present}: "
            "each class needs at least two groups."
        )
    for name in classes:
        if name not in present:
            message = f"Fold {fold} trains on 0 samples of '{name}' and gives it probability 0."
            warnings.warn(message, stacklevel=2)
