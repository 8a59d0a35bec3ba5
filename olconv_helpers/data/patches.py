"""Square patches around nucleus centres (OLConvNet, section 4.1)."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from olconv_helpers.data.images import apply_to_file
from olconv_helpers.errors import OlconvError
from olconv_helpers.parallel import thread_map

PATCH_SIZE = 27


def cut_patches(image: np.ndarray, points: np.ndarray, size: int = PATCH_SIZE) -> np.ndarray:
    """Cut ``(n, size, size, ...)`` patches around ``(n, 2)`` points, mirrored at the border."""
    extent = np.array(image.shape[1::-1])
    # Annotation tools put a centre on the image's edge as much as a pixel outside it.
    outside = ~((points >= -1) & (points <= extent)).all(axis=1)
    if outside.any():
        raise OlconvError(
            f"{outside.sum()} points lie outside the {extent[0]}×{extent[1]} image: "
            "give x, y in pixels, in that order."
        )
    x, y = np.clip(np.floor(points + 0.5).astype(int), 0, extent - 1).T
    margins = [(size // 2, size // 2)] * 2 + [(0, 0)] * (image.ndim - 2)
    padded = np.pad(image, margins, mode="symmetric")
    windows = sliding_window_view(padded, (size, size, *image.shape[2:]))
    return windows[y, x].reshape(len(points), size, size, *image.shape[2:])


def read_patches(samples: pd.DataFrame, size: int = PATCH_SIZE) -> np.ndarray:
    """Return the ``(n, size, size, 3)`` uint8 patch of each row of a table of nuclei.

    A synthetic row (see :func:`~olconv_helpers.data.balancing.oversample`) is the blend of its
    two parents.
    """
    patches = _read(samples, "", size)
    if "mix" in samples:
        blended = samples["mix"].notna().to_numpy()
        share = samples["mix"].to_numpy(np.float32)[blended, None, None, None]
        partners = _read(samples[blended], "mix_", size)
        patches[blended] = np.rint((1 - share) * patches[blended] + share * partners)
    return patches


def _read(samples: pd.DataFrame, prefix: str, size: int) -> np.ndarray:
    patches = np.zeros((len(samples), size, size, 3), np.uint8)
    points = samples[[f"{prefix}x", f"{prefix}y"]].to_numpy(float)
    rows_of = samples.groupby(f"{prefix}image", dropna=False).indices

    def fill(path: str) -> None:
        rows = rows_of[path]
        patches[rows] = apply_to_file(lambda image: cut_patches(image, points[rows], size), path)

    thread_map(fill, rows_of)
    return patches
