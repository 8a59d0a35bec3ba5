"""Networks, the training loop, classical classifiers and fusion."""
