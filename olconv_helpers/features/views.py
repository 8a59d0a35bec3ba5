"""The single-channel views of a field that the descriptors read (Felipe et al., section 2.1)."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import ArrayLike

from olconv_helpers.errors import OlconvError, unknown

View = Callable[[np.ndarray], np.ndarray]


def largest_channel(image: np.ndarray) -> np.ndarray:
    """Return each pixel's largest channel, which in these fields is nearly always red."""
    return np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])


def luma(image: np.ndarray) -> np.ndarray:
    """Return OpenCV's grey, which keeps 30% of a red signal's levels."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def pseudo_colour(image: np.ndarray) -> np.ndarray:
    """Return the grey image in OpenCV's HSV colour map, as RGB."""
    return cv2.cvtColor(cv2.applyColorMap(luma(image), cv2.COLORMAP_HSV), cv2.COLOR_BGR2RGB)


def _laplacian(plane: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.Laplacian(plane, cv2.CV_16S))


def _gradient(operator: Callable[..., np.ndarray]) -> View:
    def edges(plane: np.ndarray) -> np.ndarray:
        x, y = (cv2.convertScaleAbs(operator(plane, cv2.CV_16S, *d)) for d in ((1, 0), (0, 1)))
        return cv2.addWeighted(x, 0.5, y, 0.5, 0)

    return edges


def _enhanced(edges: View) -> View:
    def enhance(image: np.ndarray) -> np.ndarray:
        plane = largest_channel(image)
        return cv2.add(plane, edges(plane))

    return enhance


VIEWS: dict[str, View] = {
    "red": largest_channel,
    "gray": luma,
    "hsv": lambda image: luma(pseudo_colour(image)),
    "laplacian": _enhanced(_laplacian),
    "scharr": _enhanced(_gradient(cv2.Scharr)),
    "sobel": _enhanced(_gradient(cv2.Sobel)),
}


def view(image: np.ndarray, name: str) -> np.ndarray:
    """Turn ``(height, width, 3)`` uint8 RGB into one uint8 channel.

    ``red`` is the paper's "original". ``laplacian``, ``scharr`` and ``sobel`` add the absolute
    edge response to it, saturating at 255.
    """
    if name not in VIEWS:
        raise unknown("view", name, VIEWS)
    return VIEWS[name](image)


def as_plane(image: ArrayLike, window: int) -> np.ndarray:
    """Return a grey or RGB image as one contiguous uint8 or float64 channel that fits `window`."""
    plane = np.asarray(image)
    if plane.ndim == 3 and plane.shape[2] in (3, 4):
        plane = largest_channel(plane)
    if plane.ndim != 2:
        raise OlconvError(f"An image must be (height, width) or RGB, not of shape {plane.shape}.")
    if min(plane.shape) < window:
        raise OlconvError(
            f"The {plane.shape[1]}×{plane.shape[0]} image is smaller than the descriptor's "
            f"{window}×{window} window: use a larger image."
        )
    if plane.dtype == np.uint8:
        return np.ascontiguousarray(plane)
    if not np.isfinite(plane).all():
        raise OlconvError("The image holds NaN or infinite values: replace them.")
    return np.ascontiguousarray(plane, float)
