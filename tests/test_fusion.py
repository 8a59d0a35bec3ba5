import numpy as np
import pandas as pd
import pytest

from olconv_helpers.errors import OlconvError
from olconv_helpers.evaluation import scores
from olconv_helpers.models.fusion import all_fusions, fuse


def votes(*shares):
    row = {"sample": "s", "group": "g", "fold": 0, "label": "a"}
    return [pd.DataFrame([row | {"p_a": share, "p_b": 1 - share}]) for share in shares]


@pytest.mark.parametrize(
    ("rule", "share"), [("sum", 0.6), ("product", 0.32 / 0.44), ("max", 0.8 / 1.4)]
)
def test_rules_by_hand(rule, share):
    assert fuse(votes(0.8, 0.4), rule)[["p_a", "p_b"]].iloc[0].tolist() == pytest.approx(
        [share, 1 - share]
    )


def test_opposite_zeros_cancel_in_the_product():
    assert fuse(votes(0.0, 1.0, 0.7), "product")["p_a"].item() == pytest.approx(0.7)


def test_rows_are_matched_by_sample(random_table):
    first, second = random_table(0), random_table(1)
    np.testing.assert_allclose(
        fuse([first, second[::-1]])["p_b"], (first["p_b"] + second["p_b"]) / 2, rtol=1e-6
    )


def test_six_classifiers_give_57_subsets_under_three_rules(random_table):
    tables = {name: random_table(seed) for seed, name in enumerate("uvwxyz")}
    fusions = all_fusions(tables)
    assert (len(fusions), fusions["members"].nunique()) == (171, 57)
    for members, rule, f1 in fusions.sample(10, random_state=0).itertuples(index=False):
        assert f1 == pytest.approx(scores(fuse([tables[name] for name in members], rule))["f1"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[1:], "different samples.*'s0'"),
        (lambda table: table.assign(fold=1), "different folds"),
        (lambda table: table.assign(label="a"), "classes or labels"),
        (lambda table: table.drop(columns="p_c"), "classes or labels"),
    ],
)
def test_tables_that_do_not_match_are_refused(random_table, spoil, message):
    with pytest.raises(OlconvError, match=message):
        fuse([random_table(0), spoil(random_table(1))])
