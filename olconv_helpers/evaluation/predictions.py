"""The predictions table, in which every method ends.

One row for each scored sample: ``sample, group, fold, label, p_<class>...`` and, where they
apply, ``synthetic`` and ``seen_in_training``.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from olconv_helpers.errors import OlconvError

FLAGS = ("synthetic", "seen_in_training")


def predictions_table(
    samples: pd.DataFrame, fold: int, classes: Sequence[str], probability: np.ndarray
) -> pd.DataFrame:
    """Join ``(n, classes)`` probabilities to the samples that they are for."""
    table = samples[["sample", "group"]].assign(fold=fold, label=samples["label"])
    table[[f"p_{name}" for name in classes]] = probability.astype(np.float32)
    flags = {flag: samples[flag] for flag in FLAGS if flag in samples}
    return table.assign(**flags).reset_index(drop=True)


def classes_of(table: pd.DataFrame) -> list[str]:
    """Return the classes in the order of the probability columns."""
    return [column.removeprefix("p_") for column in table if column.startswith("p_")]


def probabilities(table: pd.DataFrame) -> np.ndarray:
    """Return the ``(n, classes)`` probabilities."""
    return table[[f"p_{name}" for name in classes_of(table)]].to_numpy(float)


def label_codes(table: pd.DataFrame) -> np.ndarray:
    """Return each row's true class as a column number of :func:`probabilities`."""
    codes = pd.Index(classes_of(table)).get_indexer(table["label"].astype(str))
    if (codes < 0).any():
        stray = table["label"][codes < 0].iloc[0]
        raise OlconvError(f"The predictions table has the label '{stray}': add 'p_{stray}'.")
    return codes


def aligned(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Put tables of the same samples in the first one's order; refuse any others."""
    first = tables[0].reset_index(drop=True)
    ordered = [first]
    for number, table in enumerate(tables[1:], start=2):
        odd = sorted(set(first["sample"]) ^ set(table["sample"]))
        if odd or len(table) != len(first):
            example = f"{len(odd)} are in only one, such as '{odd[0]}'" if odd else "some repeat"
            raise OlconvError(
                f"Tables 1 and {number} hold different samples ({example}): "
                "use results of one dataset and protocol."
            )
        table = table.set_index("sample").loc[first["sample"]].reset_index()
        if classes_of(table) != classes_of(first) or (table["label"] != first["label"]).any():
            raise OlconvError(
                f"Tables 1 and {number} disagree on the classes or labels: "
                "use results of one dataset."
            )
        ordered.append(table)
    return ordered


def by_group(table: pd.DataFrame) -> pd.DataFrame:
    """Average each animal's fields into one verdict, as a predictions table of animals."""
    if (table.groupby("group")["label"].nunique() > 1).any():
        raise OlconvError("A verdict for each group needs groups of one class, such as animals.")
    means = {f"p_{name}": "mean" for name in classes_of(table)}
    verdicts = table.groupby("group", as_index=False).agg(
        {"fold": "first", "label": "first", **means}
    )
    verdicts.insert(0, "sample", verdicts["group"])
    return verdicts
