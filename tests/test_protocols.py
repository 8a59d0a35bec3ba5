import dataclasses

import numpy as np
import pytest

from olconv_helpers.data import generate_fields
from olconv_helpers.errors import OlconvError
from olconv_helpers.evaluation import evaluate
from olconv_helpers.evaluation.inner_splits import inner_folds, validation_split
from olconv_helpers.evaluation.protocols import make_split


class Prior:
    """The least that `evaluate` needs: not even a scikit-learn estimator."""

    def fit(self, X, y):
        assert not {"label", "sample"} & set(X)
        self.shares = np.unique(y, return_counts=True)[1] / len(y)

    def predict_proba(self, X):
        return np.tile(self.shares, (len(X), 1))


def with_samples(dataset, samples):
    return dataclasses.replace(dataset, samples=samples)


def test_grouped_protocols_score_each_real_sample_once_and_never_split_a_group(nuclei, fields):
    unfolded = dataclasses.replace(nuclei, folds={})
    cases = (
        (nuclei, "grouped", 2),
        (nuclei, "blocked", 2),
        (unfolded, "grouped", 5),
        (fields, "grouped", 6),
    )
    for dataset, protocol, count in cases:
        split = make_split(dataset, protocol)
        assert len(split.folds) == count
        assert sorted(np.concatenate([test for _, test in split.folds])) == list(
            dataset.samples.index
        )
        for train, test in split.folds:
            assert not set(split.inputs(train)["group"]) & set(split.inputs(test)["group"])


def test_published_nuclei_are_oversampled_and_then_split_by_nucleus(nuclei):
    split = make_split(nuclei, "published")
    ((train, test),) = split.folds
    held = split.samples.iloc[test]
    shares = held["label"].value_counts() / split.samples["label"].value_counts()
    np.testing.assert_allclose(shares, 0.15, atol=0.005)
    assert held["synthetic"].any()
    assert split.inputs(train)["group"].is_unique


def test_a_staged_method_keeps_one_backbone_and_is_scored_on_everything(nuclei):
    calls = []

    class Staged(Prior):
        def fit_backbone(self, X, y):
            calls.append(len(X))

        fit_head = Prior.fit

    table, plain = (evaluate(method, nuclei, "published") for method in (Staged(), Prior()))
    assert calls == [table["seen_in_training"].sum()]
    assert set(table[~table["seen_in_training"]]["sample"]) == set(plain["sample"])
    assert set(table["fold"]) == {0, 1}
    assert set(table["group"]) == set(nuclei.samples["group"])


def test_published_fields_are_ten_stratified_folds_that_split_animals(tmp_path):
    fields = generate_fields(tmp_path, animals=4, fields=5, shape=(16, 16))
    table = evaluate(Prior(), fields, "published")
    assert table.groupby(["fold", "label"]).size().tolist() == [1] * 20
    assert (table.groupby("group")["fold"].nunique() == 5).all()


def test_evaluate_returns_the_predictions_table(fields):
    table = evaluate(Prior(), fields)
    assert list(table) == ["sample", "group", "fold", "label", "p_control", "p_sick"]
    assert table.query("label == 'sick'")["p_sick"].tolist() == pytest.approx([0.4] * 12)


def test_columns_do_not_shift_when_a_class_is_absent_from_training(nuclei):
    samples = nuclei.samples.query("label != 'fibroblast' or group == 'tile0'")
    with pytest.warns(UserWarning, match="Fold 0 trains on 0 samples of 'fibroblast'"):
        table = evaluate(Prior(), with_samples(nuclei, samples))
    first = table[table["fold"] == 0].iloc[0]
    assert first["p_fibroblast"] == 0 < first["p_miscellaneous"] < first["p_inflammatory"]


def test_impossible_splits_are_refused(fields):
    one_sick_rat = fields.samples.query("label == 'control' or group == 'S_00'")
    with pytest.raises(OlconvError, match=r"Fold 3 would train on one class only, \['control'\]"):
        evaluate(Prior(), with_samples(fields, one_sick_rat))
    with pytest.raises(OlconvError, match="is 1 group"):
        evaluate(Prior(), with_samples(fields, fields.samples.assign(group="rat")))
    with pytest.raises(OlconvError, match="no blocks"):
        evaluate(Prior(), fields, "blocked")
    with pytest.raises(OlconvError, match="did you mean 'grouped'"):
        evaluate(Prior(), fields, "groupd")


def test_inner_splits_keep_animals_whole_and_both_classes_on_both_sides(fields):
    labels, groups = (fields.samples[column].to_numpy() for column in ("label", "group"))
    folds = inner_folds(labels, groups, 5, seed=0)
    assert len(folds) == 3
    for train, held in [*folds, validation_split(labels, groups, 0.1, seed=0)]:
        assert not set(groups[train]) & set(groups[held])
        assert set(labels[train]) == set(labels[held]) == {"control", "sick"}
    with pytest.raises(OlconvError, match="1 group of class 'sick'"):
        inner_folds(labels[:12], groups[:12], 5, seed=0)


def test_the_steps_between_published_and_grouped(nuclei):
    retrained, halves = (make_split(nuclei, p, staged=True) for p in ("retrained", "by-nucleus"))
    assert retrained.backbone_rows is None
    assert retrained.samples.loc[retrained.folds[0][1], "synthetic"].any()
    assert sum(len(test) for _, test in retrained.folds) == len(retrained.samples)
    ((train, test),) = halves.folds
    assert "synthetic" not in halves.samples
    assert abs(len(train) - len(test)) <= 1
    assert not set(train) & set(test)
