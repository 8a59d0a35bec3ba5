"""Scores of a predictions table, with intervals from a bootstrap over groups.

Samples of one image or animal are alike, so whole groups are resampled. A draw is a weight for
each group, and every score is computed for all draws at once from sums over the groups.
"""

import numba
import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from olconv_helpers.errors import OlconvError
from olconv_helpers.evaluation.inner_splits import group_strata
from olconv_helpers.evaluation.predictions import aligned, classes_of, label_codes, probabilities

DRAWS = 2000
SMALLEST_PROBABILITY = float(np.finfo(np.float32).eps)  # keeps the cross-entropy finite


def scores(table: pd.DataFrame) -> pd.Series:
    """Score a predictions table, pooled over its folds.

    Returns
    -------
    Series
        ``precision``, ``recall`` and ``f1``, weighted by class size; ``f1_macro``; ``auc``, the
        mean of the one-vs-rest areas; ``auc_micro``; ``cross_entropy`` in nats; and
        ``precision:<class>``, ``recall:<class>``, ``f1:<class>`` and ``auc:<class>``.
    """
    return _weighted_scores(table, np.zeros(len(table), int), np.ones((1, 1))).iloc[0].rename(None)


def intervals(table: pd.DataFrame, *, draws: int = DRAWS, seed: int = 0) -> pd.DataFrame:
    """Return each of :func:`scores` as ``estimate``, ``low`` and ``high``, a 95% interval.

    Groups of one class, such as animals, are resampled within their class.
    """
    return summarise(_weighted_scores(table, *bootstrap_weights(table, draws, seed)))


def paired_difference(
    table: pd.DataFrame, baseline: pd.DataFrame, *, draws: int = DRAWS, seed: int = 0
) -> pd.DataFrame:
    """Return :func:`intervals` for `table` minus `baseline`, drawing the same groups for both."""
    table, baseline = aligned([table, baseline])
    drawn = bootstrap_weights(table, draws, seed)
    return summarise(_weighted_scores(table, *drawn) - _weighted_scores(baseline, *drawn))


def roc_curves(table: pd.DataFrame) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the false and true positive rates of each class against the rest."""
    truth, probability = label_codes(table), probabilities(table)
    return {
        name: roc_curve(truth == code, probability[:, code])[:2]
        for code, name in enumerate(classes_of(table))
        if (truth == code).any()
    }


def confusion(table: pd.DataFrame) -> pd.DataFrame:
    """Count the samples of each true class (rows) by predicted class (columns)."""
    classes = classes_of(table)
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (label_codes(table), probabilities(table).argmax(axis=1)), 1)
    return pd.DataFrame(counts, pd.Index(classes, name="true"), pd.Index(classes, name="predicted"))


def bootstrap_weights(table: pd.DataFrame, draws: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's group, and ``(groups, 1 + draws)`` counts that start with all ones."""
    member, strata = group_strata(table["label"].to_numpy(), table["group"].to_numpy())
    if len(strata) <= len(np.unique(strata)):
        raise OlconvError("An interval needs several groups to resample: use `scores`.")
    random = np.random.default_rng(seed)
    weights = np.ones((len(strata), 1 + draws))
    for stratum in np.unique(strata):
        size = np.count_nonzero(strata == stratum)
        weights[strata == stratum, 1:] = random.multinomial(size, [1 / size] * size, draws).T
    return member, weights


def summarise(values: pd.DataFrame) -> pd.DataFrame:
    """Turn a row of scores, and a row for each draw, into ``estimate``, ``low`` and ``high``."""
    low, high = values.iloc[1:].quantile([0.025, 0.975]).to_numpy()
    return pd.DataFrame({"estimate": values.iloc[0], "low": low, "high": high})


def _weighted_scores(table: pd.DataFrame, member: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    classes, truth, probability = classes_of(table), label_codes(table), probabilities(table)
    if not len(table) or not np.isfinite(probability).all():
        raise OlconvError("The predictions table needs rows, with every probability filled in.")
    count, groups = len(classes), len(weights)
    cells = np.zeros((groups, count, count))
    np.add.at(cells, (member, truth, probability.argmax(axis=1)), 1)
    cells = np.tensordot(weights, cells, (0, 0))
    hits, actual, called = cells.diagonal(0, 1, 2), cells.sum(axis=2), cells.sum(axis=1)
    total = actual.sum(axis=1)
    positive = truth[:, None] == np.arange(count)
    surprise = -np.log(probability[positive].clip(SMALLEST_PROBABILITY))
    areas = [_auc(probability[:, k], positive[:, k], member, weights) for k in range(count)]
    # A class that a draw neither holds nor predicts has no score, and the averages leave it out.
    with np.errstate(invalid="ignore"):
        by_class = {
            "precision": hits / called.clip(1),
            "recall": hits / actual,
            "f1": 2 * hits / (actual + called),
            "auc": np.column_stack(areas),
        }
    overall = {
        name: np.nansum(by_class[name] * actual, axis=1) / total
        for name in ("precision", "recall", "f1")
    }
    overall["f1_macro"] = pd.DataFrame(by_class["f1"]).mean(axis=1)
    overall["auc"] = pd.DataFrame(by_class["auc"]).mean(axis=1)
    overall["auc_micro"] = _auc(
        probability.ravel(), positive.ravel(), member.repeat(count), weights
    )
    overall["cross_entropy"] = np.bincount(member, surprise, groups) @ weights / total
    for name, values in by_class.items():
        overall |= {f"{name}:{label}": values[:, k] for k, label in enumerate(classes)}
    return pd.DataFrame(overall)


def _auc(
    score: np.ndarray, positive: np.ndarray, member: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    order = np.lexsort((positive, score))
    return _sorted_auc(score[order], positive[order], member[order], weights)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _sorted_auc(
    score: np.ndarray, positive: np.ndarray, member: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Sweep up the scores, negatives first among ties, counting the pairs in the right order."""
    draws = weights.shape[1]
    negatives, below = np.zeros(draws), np.zeros(draws)
    positives, pairs = np.zeros(draws), np.zeros(draws)
    for row in range(len(score)):
        weight = weights[member[row]]
        if row and score[row] != score[row - 1]:
            for draw in range(draws):
                below[draw] = negatives[draw]
        if positive[row]:
            for draw in range(draws):
                positives[draw] += weight[draw]
                pairs[draw] += weight[draw] * (below[draw] + negatives[draw]) / 2
        else:
            for draw in range(draws):
                negatives[draw] += weight[draw]
    return pairs / (positives * negatives)
