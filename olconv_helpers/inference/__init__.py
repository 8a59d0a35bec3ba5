"""Saved models, and predictions on images and slides."""

from olconv_helpers.inference.export import predict_to_file
from olconv_helpers.inference.inspection import inspect_file
from olconv_helpers.inference.prediction import predict
from olconv_helpers.inference.saved import Model, load_model

__all__ = ["Model", "inspect_file", "load_model", "predict", "predict_to_file"]
