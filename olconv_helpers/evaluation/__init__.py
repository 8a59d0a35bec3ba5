"""Protocols, the predictions table, metrics and statistics."""

from olconv_helpers.evaluation.evaluate import evaluate
from olconv_helpers.evaluation.metrics import intervals, paired_difference, scores

__all__ = ["evaluate", "intervals", "paired_difference", "scores"]
