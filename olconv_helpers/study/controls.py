"""Controls that show what a score can owe to something other than the disease."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import euclidean_distances

from olconv_helpers.data.dataset import Dataset
from olconv_helpers.errors import OlconvError
from olconv_helpers.evaluation.evaluate import evaluate
from olconv_helpers.evaluation.inner_splits import group_strata
from olconv_helpers.evaluation.protocols import make_split
from olconv_helpers.models.classical import FieldClassifier, best_by_chi2, svm_scaler
from olconv_helpers.models.field_features import FieldFeatures
from olconv_helpers.models.svm import held_out_decisions, rbf, two_classes
from olconv_helpers.parallel import thread_map


@dataclass(frozen=True)
class ShuffledDiagnoses:
    """Refit an SVM with the diagnoses dealt out at random among the animals.

    All of an animal's fields keep one label. C and γ are fixed at the middle of libsvm's grid:
    values tuned on the true diagnoses would favour those over the shuffles.
    """

    features: FieldFeatures
    shuffles: int = 199
    log2_c: int = 5
    log2_gamma: int = -7

    def run(self, dataset: Dataset, protocol: str, seed: int = 0) -> pd.DataFrame:
        """Return ``shuffle`` and its weighted ``f1``. Shuffle 0 has the true diagnoses."""
        split = make_split(dataset, protocol, seed=seed)
        member, diagnoses = group_strata(split.samples["label"], split.samples["group"])
        if "" in diagnoses:
            raise OlconvError("Shuffling needs groups of one class each, such as animals.")
        true_signs, random = two_classes(diagnoses)[1], np.random.default_rng(seed)
        dealt = [true_signs, *(random.permutation(true_signs) for _ in range(self.shuffles))]
        signs = np.array(dealt)[:, member]
        features, cost = self.features(split.samples), np.array([2.0**self.log2_c])
        predicted = np.empty_like(signs)

        def refit(fold: tuple[np.ndarray, np.ndarray]) -> None:
            train, test = fold
            scaled = svm_scaler().fit(features[train]).transform(features)
            kernel = rbf(euclidean_distances(scaled, squared=True), 2.0**self.log2_gamma)
            for number, labels in enumerate(signs):
                decisions = held_out_decisions(kernel, labels, [fold], cost)[0, test]
                predicted[number, test] = np.where(decisions > 0, 1, -1)

        thread_map(refit, split.folds)
        f1 = [f1_score(*pair, average="weighted") for pair in zip(signs, predicted, strict=True)]
        return pd.DataFrame({"shuffle": range(len(signs)), "f1": f1})


@dataclass(frozen=True)
class Preselected:
    """A method whose χ² selection sees every field and label before the split. It leaks.

    The paper does not say on which fields it selected its transfer features.
    """

    method: FieldClassifier

    def run(self, dataset: Dataset, protocol: str, seed: int = 0) -> pd.DataFrame:
        """Return the predictions table."""
        describe, count = self.method.features, self.method.select
        if protocol != "published" or not count:
            raise OlconvError("Preselection is for a transfer method under 'published' only.")
        labels = dataset.samples["label"].to_numpy(str)
        columns = best_by_chi2(describe(dataset.samples), labels, count)
        leaky = clone(self.method).set_params(
            features=lambda X: describe(X)[:, columns], select=None
        )
        return evaluate(leaky, dataset, protocol, seed=seed)
