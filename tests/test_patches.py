import numpy as np
import pytest
from imblearn.over_sampling import ADASYN

from olconv_helpers.data import read_patches
from olconv_helpers.data.balancing import oversample
from olconv_helpers.data.patches import cut_patches
from olconv_helpers.errors import OlconvError

IMAGE = np.arange(20).reshape(4, 5)


def test_x_is_the_column_and_the_border_is_mirrored():
    inner, corner = cut_patches(IMAGE, np.array([[3.4, 0.6], [-0.8, 0]]), 3).tolist()
    assert inner == [[2, 3, 4], [7, 8, 9], [12, 13, 14]]
    assert corner == [[0, 0, 1], [0, 0, 1], [5, 5, 6]]


@pytest.mark.parametrize("x", [900, -5, np.nan])
def test_points_outside_are_refused_with_file_and_count(nuclei, x):
    with pytest.raises(OlconvError, match=r"2 of 2 points lie outside the 144×144 .*tile0"):
        read_patches(nuclei.samples.head(2).assign(x=x))


def test_patches_keep_the_order_of_the_rows(nuclei):
    shuffled = nuclei.samples.sample(frac=1, random_state=0)
    assert np.array_equal(read_patches(shuffled), read_patches(nuclei.samples)[shuffled.index])


def test_synthetic_patches_are_imbalanced_learns(nuclei):
    samples = nuclei.samples.query("label in ['inflammatory', 'miscellaneous']")
    pixels = read_patches(samples).reshape(len(samples), -1).astype(float)
    expected, labels = ADASYN(random_state=7).fit_resample(pixels, samples["label"].to_numpy(str))
    balanced = oversample(samples, seed=7)
    assert len(balanced) > len(samples)
    assert balanced["label"].tolist() == labels.tolist()
    assert np.abs(read_patches(balanced).reshape(expected.shape) - expected).max() <= 0.501


def test_a_synthetic_row_takes_the_group_of_its_nearer_parent(nuclei):
    balanced = oversample(nuclei.samples)
    made = balanced[balanced["synthetic"]]
    parents = made.merge(nuclei.samples, on=["image", "x", "y", "group", "label"])
    assert len(parents) == len(made) > 0
    assert made["mix"].between(0, 0.5).all()
    assert balanced["sample"].is_unique


def test_large_and_tiny_classes_are_left_alone(nuclei):
    sizes = {"inflammatory": 40, "epithelial": 33, "miscellaneous": 3}
    by_class = nuclei.samples.groupby("label")
    samples = nuclei.samples[by_class.cumcount() < nuclei.samples["label"].map(sizes)]
    assert oversample(samples)["label"].value_counts().to_dict() == sizes
