import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from olconv_helpers.errors import OlconvError
from olconv_helpers.evaluation import intervals, paired_difference, scores
from olconv_helpers.evaluation.metrics import bootstrap_weights, confusion, roc_curves
from olconv_helpers.evaluation.predictions import by_group


def by_scikit_learn(table):
    probability = table.filter(like="p_").to_numpy()
    truth = table["label"].map("abc".index).to_numpy()
    predicted, one_hot = probability.argmax(axis=1), np.eye(3)[truth]
    weighted = metrics.precision_recall_fscore_support(truth, predicted, average="weighted")
    by_class = metrics.precision_recall_fscore_support(truth, predicted)[:3]
    by_class += (metrics.roc_auc_score(one_hot, probability, average=None),)
    return [
        *weighted[:3],
        metrics.f1_score(truth, predicted, average="macro"),
        metrics.roc_auc_score(one_hot, probability, average="macro"),
        metrics.roc_auc_score(one_hot, probability, average="micro"),
        metrics.log_loss(truth, probability),
        *np.concatenate(by_class),
    ]


@given(st.integers(0, 10**6))
def test_scores_are_scikit_learns(random_table, seed):
    table = random_table(seed).sample(90, random_state=seed)
    np.testing.assert_allclose(scores(table), by_scikit_learn(table), rtol=1e-5)


def test_intervals_equal_a_loop_over_resampled_groups(random_table):
    first, second = random_table(0), random_table(1)
    member, weights = bootstrap_weights(first, 30, seed=5)
    assert (weights.sum(axis=0) == 8).all()
    rows = [np.repeat(first.index, draw[member].astype(int)) for draw in weights.T[1:]]
    a, b = (np.array([by_scikit_learn(t.loc[r]) for r in rows]) for t in (first, second))
    for found, draws in (
        (intervals(first, draws=30, seed=5), a),
        (paired_difference(first, second[::-1], draws=30, seed=5), a - b),
    ):
        np.testing.assert_allclose(
            found[["low", "high"]].T, np.percentile(draws, [2.5, 97.5], axis=0), atol=1e-5
        )


def test_animals_are_resampled_within_their_diagnosis(random_table):
    table = random_table(0, classes=("a", "b"))
    table["group"] += table["label"]
    member, weights = bootstrap_weights(table, 50, seed=0)
    assert (weights[np.unique(member[table["label"] == "a"])].sum(axis=0) == 8).all()
    verdicts = by_group(table).set_index("sample")
    assert verdicts.loc["g0a", "p_a"] == pytest.approx(table.query("group == 'g0a'")["p_a"].mean())


def test_an_absent_class_is_left_out_of_the_averages(random_table):
    table = random_table(0, classes=("a", "b"))
    padded = scores(table.assign(p_c=0.0))
    assert np.isnan(padded["auc:c"])
    names = ["f1", "f1_macro", "auc"]
    assert padded[names].tolist() == pytest.approx(scores(table)[names].tolist())


def test_curves_and_confusion_agree_with_the_scores(random_table):
    table = random_table(0)
    assert metrics.auc(*roc_curves(table)["b"]) == pytest.approx(scores(table)["auc:b"])
    assert confusion(table).loc["b", "b"] / 40 == scores(table)["recall:b"]


def test_tables_that_cannot_be_scored_are_refused(random_table):
    table = random_table(0)
    with pytest.raises(OlconvError, match="several groups"):
        intervals(table.assign(group="one"))
    with pytest.raises(OlconvError, match="every probability"):
        scores(table.assign(p_a=np.nan))
    with pytest.raises(OlconvError, match="p_z"):
        scores(table.assign(label="z"))
    with pytest.raises(OlconvError, match="different samples"):
        paired_difference(table, table[1:])
