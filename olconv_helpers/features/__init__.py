"""Hand-made features: of single nuclei, and of the texture of whole fields."""

from olconv_helpers.features.lbp import lbp_histogram, rlbp_histogram
from olconv_helpers.features.lpq import lpq_histogram
from olconv_helpers.features.objects import OBJECT_FEATURES, object_features
from olconv_helpers.features.segmentation import segment_nuclei
from olconv_helpers.features.transformers import LBP, LPQ, RLBP, ObjectFeatures

__all__ = [
    "LBP",
    "LPQ",
    "OBJECT_FEATURES",
    "RLBP",
    "ObjectFeatures",
    "lbp_histogram",
    "lpq_histogram",
    "object_features",
    "rlbp_histogram",
    "segment_nuclei",
]
