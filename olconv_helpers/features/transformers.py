"""The descriptors as scikit-learn transformers on plain arrays. They learn nothing."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from olconv_helpers.features.lbp import lbp_histogram, rlbp_histogram
from olconv_helpers.features.lpq import lpq_histogram
from olconv_helpers.features.objects import object_features
from olconv_helpers.features.segmentation import segment_nuclei
from olconv_helpers.features.views import as_plane
from olconv_helpers.parallel import thread_map


class _Stateless(TransformerMixin, BaseEstimator):
    def fit(self, X: object, y: object = None) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class ObjectFeatures(_Stateless):
    """Segment ``(n, height, width, 3)`` patches and return their ``(n, 9)`` object features."""

    def transform(self, X: np.ndarray) -> np.ndarray:
        return object_features(X, segment_nuclei(X)).to_numpy()


class Descriptor(_Stateless):
    """Gives one row of numbers for each image of a sequence; the images may differ in size.

    A subclass defines :meth:`describe`, and raises `revision` whenever its numbers change.
    """

    revision = 1

    @property
    def name(self) -> str:
        """The first part of the name of a method that uses this descriptor."""
        return type(self).__name__.lower()

    def describe(self, image: np.ndarray) -> np.ndarray:
        """Return the numbers for one image."""
        raise NotImplementedError

    def transform(self, X: Iterable[np.ndarray]) -> np.ndarray:
        return np.array(thread_map(self.describe, X))


class LBP(Descriptor):
    """The 59 bins of :func:`lbp_histogram`."""

    def describe(self, image: np.ndarray) -> np.ndarray:
        return lbp_histogram(image)


class RLBP(Descriptor):
    """The 59 bins of :func:`rlbp_histogram`."""

    def describe(self, image: np.ndarray) -> np.ndarray:
        return rlbp_histogram(image)


class LPQ(Descriptor):
    """The 256 bins of :func:`lpq_histogram`."""

    def __init__(self, window: int = 7) -> None:
        self.window = window

    @property
    def name(self) -> str:
        return f"lpq{self.window}"

    def describe(self, image: np.ndarray) -> np.ndarray:
        return lpq_histogram(image, self.window)


class Brightness(Descriptor):
    """Nine percentiles of the pixel values: a baseline that is blind to texture and shape."""

    def describe(self, image: np.ndarray) -> np.ndarray:
        return np.percentile(as_plane(image, 1), [1, 5, 10, 25, 50, 75, 90, 95, 99])


# One that is listed here can be run by name, and saved in a model.
DESCRIPTORS: dict[str, Descriptor] = {
    descriptor.name: descriptor
    for descriptor in (LBP(), RLBP(), Brightness(), *(LPQ(window) for window in range(3, 14, 2)))
}
