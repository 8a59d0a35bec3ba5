import numpy as np
import pytest

from benchmarks.contestants.usual import measure_one
from olconv_helpers.data import read_patches
from olconv_helpers.errors import OlconvError
from olconv_helpers.features import object_features, segment_nuclei


def test_features_are_scikit_images(nuclei):
    random = np.random.default_rng(0)
    patches = read_patches(nuclei.samples.head(60))
    masks = segment_nuclei(patches)
    patches[:20], masks[:20] = (
        random.integers(0, 256, (20, 27, 27, 3)),
        random.random((20, 27, 27)) < 0.6,
    )
    expected = [measure_one(*pair) for pair in zip(patches, masks, strict=True)]
    np.testing.assert_allclose(object_features(patches, masks), expected, atol=1e-7)


def test_a_two_pixel_nucleus_by_hand():
    patch = np.array([[[[16] * 3, [32] * 3, [255] * 3]]], np.uint8)  # levels 2 and 4
    features = object_features(patch, [[[True, True, False]]]).iloc[0]
    assert features.tolist() == pytest.approx([16, 4, 1 / 5, -1, 0.5**0.5, 2, 2, 0, 1])


def test_empty_and_one_pixel_masks_have_defined_values():
    masks = np.zeros((2, 5, 5), bool)
    masks[1, 2, 2] = True
    features = object_features(np.full((2, 5, 5, 3), 80, np.uint8), masks).to_numpy()
    assert features.tolist() == [[0, 0, 0, 1, 0, 0, 0, 0, 0], [80, 0, 0, 1, 0, 1, 0, 0, 0]]


def test_masks_of_another_shape_are_refused():
    with pytest.raises(OlconvError, match="Masks must have shape"):
        object_features(np.zeros((2, 5, 5, 3), np.uint8), np.ones((2, 4, 5)))
