"""The public functions, each on an input of a given size."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from benchmarks.processes import Work
from olconv_helpers import data, evaluation, features
from olconv_helpers.data.generated_tiles import generate_tile
from olconv_helpers.evaluation.predictions import predictions_table

_FOLDER = tempfile.TemporaryDirectory()


def tissue(pixels: int) -> np.ndarray:
    """Return a 16-bit H&E-like image with odd sides."""
    side = int(pixels**0.5) | 1
    tile = generate_tile(99, 384)[0].astype(np.uint16) * 257
    return np.pad(tile, [(0, side), (0, side), (0, 0)], "symmetric")[: side - 2, : side + 2]


def _file(pixels: int) -> str:
    tifffile.imwrite(path := Path(_FOLDER.name, "tissue.tif"), tissue(pixels))
    return str(path)


def points(count: int, side: float) -> pd.DataFrame:
    """Return labelled points scattered over a square."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(0, side - 4, (count, 2)).round(1), columns=["x", "y"])
    return table.assign(label=random.choice(["epithelial", "fibroblast"], count))


def _predictions(count: int, seed: int) -> pd.DataFrame:
    rows = np.arange(count)
    samples = pd.DataFrame({"sample": rows, "group": rows // 201, "label": rows % 4}).astype(str)
    shares = np.random.default_rng(seed).dirichlet(np.ones(4), count)
    return predictions_table(samples, 0, tuple("0123"), shares)


def call(name: str, size: int) -> Work:
    """Prepare one call; `size` counts pixels, or else nuclei."""
    if name.endswith("histogram"):
        return partial(getattr(features, name), tissue(size))
    if name == "read_image":
        path = _file(size)
        return lambda: data.read_image(path).shape
    if hasattr(evaluation, name):
        tables = [_predictions(size, seed) for seed in range(1 + (name == "paired_difference"))]
        return partial(getattr(evaluation, name), *tables)
    samples = points(size, 2000).assign(image=_file(2000**2))
    if name == "read_patches":
        return lambda: len(data.read_patches(samples))
    patches = data.read_patches(samples)
    masks = [features.segment_nuclei(patches)] * (name == "object_features")
    return lambda: len(getattr(features, name)(patches, *masks))
