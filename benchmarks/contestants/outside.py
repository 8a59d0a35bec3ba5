"""Nyxus and TIAToolbox, which run in an environment of their own."""

import os

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.processes import Work

NYXUS_FEATURES = [
    "MODE",
    "GLCM_CONTRAST_AVE",
    "GLCM_IDM_AVE",
    "GLCM_CORRELATION_AVE",
    "GLCM_ENERGY_AVE",
    "AREA_PIXELS_COUNT",
    "MAJOR_AXIS_LENGTH",
    "MINOR_AXIS_LENGTH",
    "ECCENTRICITY",
]


def nyxus(patches: np.ndarray, masks: np.ndarray) -> Work:
    """Measure one tall grey image of all the patches; making that is not timed."""
    from nyxus import Nyxus

    grey = ((patches.astype(int) @ [299, 587, 114] + 500) // 1000).astype(np.uint32)
    labels = masks * np.arange(1, len(masks) + 1, dtype=np.uint32)[:, None, None]
    threads = int(os.environ["OMP_NUM_THREADS"])
    peer = Nyxus(NYXUS_FEATURES, coarse_gray_depth=32, n_feature_calc_threads=threads)
    images = [stack.reshape(-1, stack.shape[2]) for stack in (grey, labels)]
    return lambda: peer.featurize(*images).sort_values("ROI_label")[NYXUS_FEATURES]


def _detect(model: object, image: np.ndarray, side: int, stride: int, batch: int) -> Work:
    """Run a network over the patches of its own configuration; joining them is not timed."""
    import torch

    def work() -> int:
        windows = sliding_window_view(model.preproc(image), (side, side, 3))[::stride, ::stride]
        patches = torch.tensor(windows.reshape(-1, side, side, 3), dtype=torch.float32)
        return sum(len(model.infer_batch(model, b, device="cpu")) for b in patches.split(batch))

    return work


def sccnn(image: np.ndarray) -> Work:
    from tiatoolbox.models.architecture.sccnn import SCCNN

    return _detect(SCCNN(), image, 31, 8, 64)


def mapde(image: np.ndarray) -> Work:
    from tiatoolbox.models.architecture.mapde import MapDe

    return _detect(MapDe(), image, 252, 150, 1)
