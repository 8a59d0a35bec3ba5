"""The code behind the olconv book.

Every experiment takes one path::

    dataset -> protocol (folds) -> method (fit, predict) -> predictions table -> scores, figures

Coordinates are ``x, y`` in full-resolution pixels, counted from 0.
"""
