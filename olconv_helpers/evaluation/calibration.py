"""Whether a model is right as often as it is sure."""

import numpy as np
import pandas as pd

from olconv_helpers.evaluation.predictions import label_codes, probabilities

BINS = 15


def reliability(table: pd.DataFrame, bins: int = BINS) -> pd.DataFrame:
    """Bin predictions by their top probability: ``confidence``, ``accuracy`` and ``count``."""
    probability = probabilities(table)
    top, right = probability.max(axis=1), probability.argmax(axis=1) == label_codes(table)
    binned = pd.DataFrame({"confidence": top, "accuracy": right}).groupby(np.ceil(top * bins))
    return binned.mean().assign(count=binned.size()).reset_index(drop=True)


def calibration_error(table: pd.DataFrame) -> float:
    """Return the mean gap between confidence and accuracy, over 15 bins of equal width."""
    bins = reliability(table)
    return float(np.average((bins["confidence"] - bins["accuracy"]).abs(), weights=bins["count"]))
