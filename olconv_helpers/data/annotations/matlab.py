"""The MATLAB files of CRCHistoPhenotypes, CoNSeP and Lizard."""

import math
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat

from olconv_helpers.data.annotations.marks import Annotations, annotations, check_count
from olconv_helpers.errors import OlconvError

# The keys of centres and of classes. Rows pair up by position, so gaps in the ids do no harm.
LAYOUTS = {
    "CRCHistoPhenotypes": ("detection",),
    "CoNSeP": ("inst_centroid", "inst_type"),
    "Lizard": ("centroid", "class"),
}
_SUFFIX_LABELS = {"detection": "", "others": "miscellaneous"}


def read_matlab(path: Path) -> Annotations:
    """Read centres and classes. CRCHistoPhenotypes has the class at the end of the file's name."""
    try:
        shapes = {name: shape for name, shape, _ in whosmat(path)}
        kind = next((kind for kind, keys in LAYOUTS.items() if set(keys) <= set(shapes)), None)
        if kind is None:
            known = "; ".join(" and ".join(keys) for keys in LAYOUTS.values())
            raise OlconvError(f"It holds {', '.join(shapes)}, and needs one of: {known}.")
        check_count(max(math.prod(shapes[key]) for key in LAYOUTS[kind]) // 2)
        stored = loadmat(path, variable_names=LAYOUTS[kind])
        # Some files hold uint8, where subtracting first would wrap around.
        points, *classes = (stored[key].astype(float) for key in LAYOUTS[kind])
    except OlconvError:
        raise
    except Exception as error:  # SciPy's reader has no one class for a damaged file
        raise OlconvError(f"It cannot be read ({error}): save it with MATLAB's -v7.") from None
    points = points if points.size else points.reshape(0, 2)
    if points.shape[1:] != (2,) or any(column.size != len(points) for column in classes):
        raise OlconvError(f"Its centres have shape {points.shape}: they need N×2, and N classes.")
    if classes:
        return annotations(f"{kind} .mat", points, [f"{n:g}" for n in np.ravel(classes)])
    suffix = path.stem.rpartition("_")[2]
    return annotations(
        f"{kind} .mat", points - 1, [_SUFFIX_LABELS.get(suffix, suffix)] * len(points)
    )
