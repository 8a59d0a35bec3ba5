import numpy as np
import pandas as pd
import pytest

from olconv_helpers.evaluation.statistics import average_ranks, permutation_p, wilcoxon


def pairs_with(n, w):
    """Return n differences whose negative ranks add up to w."""
    differences = np.arange(n, 0, -1.0)
    for index, rank in enumerate(differences):
        if rank <= w:
            differences[index], w = -rank, w - rank
    return differences, np.zeros(n)


@pytest.mark.parametrize(
    ("n", "w", "printed", "last_digit"),
    [
        (10, 19, 0.1931, 1e-4),
        (10, 0, 0.0025, 1e-4),
        (10, 1, 0.0035, 1e-4),
        (5, 0, 0.0216, 1e-4),
        (75, 143, 6.5e-12, 1e-13),
        (75, 210, 7.0e-11, 1e-12),
        (75, 820, 7.0e-4, 1e-5),
    ],
)
def test_wilcoxon_gives_the_papers_p_values(n, w, printed, last_digit):
    test = wilcoxon(*pairs_with(n, w))
    assert (test.n, test.w) == (n, w)
    assert test.p == pytest.approx(printed, abs=last_digit / 2)


def test_wilcoxon_is_one_sided_and_drops_equal_pairs():
    assert wilcoxon([0, 0, 0, 0, 0, 9], [1, 2, 3, 4, 5, 9]) == pytest.approx(
        (5, 15, 1 - 0.0216), abs=1e-4
    )
    assert wilcoxon([1, 2], [1, 2]) == (0, 0, 1)


def test_average_ranks_share_ties():
    results = pd.DataFrame({"a": [0.9, 0.5], "b": [0.8, 0.5], "c": [0.7, 0.6]})
    assert average_ranks(results).to_dict() == {"a": 1.75, "b": 2.25, "c": 2.0}


def test_the_permutation_p_value_counts_the_true_labelling_and_ties():
    assert permutation_p(0.9, [0.1] * 199) == 0.005
    assert permutation_p(0.5, [0.4, 0.5, 0.6]) == 0.75
