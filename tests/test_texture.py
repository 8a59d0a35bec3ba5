import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.feature import local_binary_pattern
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from olconv_helpers.errors import OlconvError
from olconv_helpers.features import LBP, LPQ, RLBP, lbp_histogram, lpq_histogram, rlbp_histogram
from olconv_helpers.features.augmentation import OPERATIONS, augment
from olconv_helpers.features.lbp import lbp_codes
from olconv_helpers.features.lpq import lpq_codes, lpq_filters, whitening
from olconv_helpers.features.views import view


@st.composite
def images(draw):
    """Small images; those of two or three levels are full of ties, as the real fields are."""
    shape = draw(st.integers(13, 20)), draw(st.integers(13, 20))
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    return random.integers(0, draw(st.sampled_from([2, 3, 256])), shape, np.uint8)


def slow_lbp(image):
    """Each pixel's bits as text, bit 0 first, by bilinear sampling in 28-digit arithmetic."""
    root = Decimal(2).sqrt()
    circle = [
        (0, 2),
        (-root, root),
        (-2, 0),
        (-root, -root),
        (0, -2),
        (root, -root),
        (2, 0),
        (root, root),
    ]

    def sample(y, x):
        corners = [(int(y) + down, int(x) + right) for down in (0, 1) for right in (0, 1)]
        weights = {(r, c): (1 - abs(y - r)) * (1 - abs(x - c)) for r, c in corners}
        return sum(weight * int(image[at]) for at, weight in weights.items() if weight)

    return [
        "".join(str(int(sample(y + dy, x + dx) - int(image[y, x]) > -1e-20)) for dy, dx in circle)
        for y in range(2, image.shape[0] - 2)
        for x in range(2, image.shape[1] - 2)
    ]


def is_uniform(bits):
    return sum(bits[n] != bits[n - 1] for n in range(8)) <= 2


def slow_histogram(votes):
    bins = [bits for bits in (f"{code:08b}"[::-1] for code in range(256)) if is_uniform(bits)]
    counts = np.bincount([bins.index(v) if v in bins else 58 for v in votes], minlength=59)
    return counts / counts.sum()


def robust_votes(bits):
    if is_uniform(bits):
        return [bits]
    middles = [match.start() for match in re.finditer("(?=010|101)", bits[-1] + bits + bits[0])]
    mended = [bits[:n] + "10"[int(bits[n])] + bits[n + 1 :] for n in middles]
    return list(filter(is_uniform, mended)) or [bits]


@given(images())
def test_lbp_and_rlbp_equal_the_slow_versions_ties_included(image):
    patterns = slow_lbp(image)
    assert lbp_codes(image).ravel().tolist() == [int(bits[::-1], 2) for bits in patterns]
    assert np.array_equal(lbp_histogram(image), slow_histogram(patterns))
    votes = [vote for bits in patterns for vote in robust_votes(bits)]
    assert np.array_equal(rlbp_histogram(image), slow_histogram(votes))


def test_lbp_is_scikit_images_away_from_ties():
    image = np.random.default_rng(0).permutation(256).reshape(16, 16).astype(np.uint8)
    assert np.array_equal(lbp_codes(image), local_binary_pattern(image, 8, 2)[2:-2, 2:-2])


def slow_lpq(image, window):
    """Each pixel's code from the Fourier transform of its own window."""
    codes = np.zeros(np.subtract(image.shape, window - 1), int)
    rotation = whitening(window)
    for y, x in np.ndindex(codes.shape):
        spectrum = np.fft.fft2(np.fft.ifftshift(image[y : y + window, x : x + window]))
        parts = spectrum[[0, 1, 1, -1], [1, 0, 1, 1]].view(float)
        codes[y, x] = (rotation @ parts > 1e-10 * window**2 * image.max()) @ 2 ** np.arange(8)
    return codes


@pytest.mark.parametrize("window", [3, 5, 7, 9, 11, 13])
@given(image=images())
def test_lpq_equals_the_slow_version(image, window):
    codes = slow_lpq(image, window)
    assert np.array_equal(lpq_codes(image, window), codes)
    shares = np.bincount(codes.ravel(), minlength=256) / codes.size
    assert np.array_equal(lpq_histogram(image, window), shares)


@pytest.mark.parametrize("window", [3, 13])
def test_whitening_decorrelates_the_responses_of_the_assumed_image(window):
    points = np.argwhere(np.ones((window, window)))
    pixels = 0.9 ** np.linalg.norm(points[:, None] - points, axis=2)
    filters = whitening(window) @ lpq_filters(window).reshape(8, -1)
    covariance = filters @ pixels @ filters.T
    np.testing.assert_allclose(
        covariance, np.diag(covariance.diagonal()), atol=1e-4 * covariance.max()
    )
    assert np.array_equal(whitening(window).max(axis=1), np.abs(whitening(window)).max(axis=1))


def test_a_flat_region_far_below_a_busy_one_has_code_zero():
    image = np.full((3000, 30), 255, np.uint8)
    image[:2900] = np.random.default_rng(0).integers(0, 256, (2900, 30))
    assert not lpq_codes(image, 13)[2900:].any()


@pytest.mark.parametrize("describe", [lbp_histogram, rlbp_histogram, lpq_histogram])
@given(image=images())
def test_rgb_16_bit_and_float_copies_give_the_same_histogram(describe, image):
    copies = np.dstack([image, image // 2, 0 * image]), image.astype(np.uint16) * 257, image / 4
    for copy in (*copies, np.asfortranarray(image)):
        assert np.array_equal(describe(copy), describe(image))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lbp_histogram(np.zeros((4, 50))), "50×4 image is smaller than .* 5×5"),
        (lambda: lpq_histogram(np.zeros((12, 12)), 13), "smaller than .* 13×13"),
        (lambda: lpq_histogram(np.zeros((20, 20)), 4), "odd"),
        (lambda: lpq_histogram(np.full((20, 20), np.nan)), "NaN"),
        (lambda: lbp_histogram(np.zeros((2, 20, 20))), "height, width"),
    ],
)
def test_bad_images_are_refused(call, message):
    with pytest.raises(OlconvError, match=message):
        call()


@pytest.mark.parametrize(
    ("transformer", "describe"),
    [(LBP(), lbp_histogram), (RLBP(), rlbp_histogram), (LPQ(5), lambda i: lpq_histogram(i, 5))],
)
def test_descriptors_work_in_a_pipeline_on_images_of_several_sizes(transformer, describe):
    stack = [np.random.default_rng(n).integers(0, 256, (n, 30), np.uint8) for n in (20, 25)]
    rows = make_pipeline(transformer, Normalizer("l1")).fit(stack).transform(stack)
    np.testing.assert_allclose(rows, [describe(image) for image in stack])


def test_colour_views_by_hand():
    pixels = np.array([[[200, 10, 0], [0, 0, 0], [3, 9, 5]]], np.uint8)
    assert view(pixels, "red").tolist() == [[200, 0, 9]]
    assert view(pixels, "gray").tolist() == [[66, 0, 7]]
    assert view(pixels, "hsv")[0, 1] == 76  # black maps to pure red


@pytest.mark.parametrize(
    ("name", "smooth"), [("sobel", [1, 2, 1]), ("scharr", [3, 10, 3]), ("laplacian", None)]
)
def test_edge_views_add_scipys_response(name, smooth):
    red = np.random.default_rng(0).integers(0, 60, (20, 20))
    if smooth:
        kernel = np.outer(smooth, [-1, 0, 1])
        responses = [ndimage.correlate(red, k, mode="mirror") for k in (kernel, kernel.T)]
    else:
        responses = [ndimage.laplace(red, mode="mirror")]
    expected = (red + np.rint(np.abs(responses).clip(0, 255).mean(axis=0))).clip(0, 255)
    assert np.array_equal(view(np.dstack([red, 0 * red, 0 * red]).astype(np.uint8), name), expected)


def test_augmentation_keeps_the_original_and_every_operation_changes_it():
    image = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    copies = augment(image, 8, np.random.default_rng(1))
    assert np.array_equal(copies[0], image)
    assert np.array_equal(copies, augment(image, 8, np.random.default_rng(1)))
    assert len(np.unique(copies, axis=0)) == 9
    for operation in OPERATIONS.values():
        altered = operation(image.astype(np.float32), np.random.default_rng(0))
        assert np.abs(altered - image).mean() > 0.5
