import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from olconv_helpers.features import LBP
from olconv_helpers.models.field_features import Texture
from olconv_helpers.study.controls import ShuffledDiagnoses


def test_each_score_is_a_clean_refit_by_scikit_learn(fields):
    table = ShuffledDiagnoses(Texture(LBP()), shuffles=4).run(fields, "grouped", seed=3)
    samples, random = fields.samples, np.random.default_rng(3)
    diagnoses = samples.groupby("group")["label"].first()
    model = make_pipeline(MinMaxScaler((-1, 1)), SVC(C=32, gamma=2**-7, class_weight="balanced"))
    for shuffle, f1 in table.itertuples(index=False):
        dealt = random.permutation(diagnoses.to_numpy()) if shuffle else diagnoses
        labels = samples["group"].map(dict(zip(diagnoses.index, dealt, strict=True)))
        predicted = cross_val_predict(
            model, Texture(LBP())(samples), labels, groups=samples["group"], cv=LeaveOneGroupOut()
        )
        assert f1 == pytest.approx(f1_score(labels, predicted, average="weighted"))


def test_knowing_only_the_animal_is_perfect_by_image_and_useless_by_animal(fields):
    def identity(samples):
        return np.eye(6)[samples["group"].factorize()[0]]

    control = ShuffledDiagnoses(identity, shuffles=9)
    assert (control.run(fields, "published")["f1"] == 1).all()
    assert (control.run(fields, "grouped")["f1"] <= 0.5).all()
