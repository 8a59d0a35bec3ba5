"""What every reader of annotations returns, and what it may be told."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from olconv_helpers.data.text_tables import one_spelling
from olconv_helpers.errors import OlconvError

MAX_POINTS = 5_000_000


@dataclass(frozen=True)
class Hints:
    """The pixel size in microns, the order of a table's columns, and the image's file name."""

    mpp: float | None = None
    columns: Sequence[str] | None = None
    image: str | None = None


@dataclass(frozen=True, eq=False)
class Annotations:
    """The points of one file.

    Attributes
    ----------
    format : str
        What kind of file it was.
    points : DataFrame
        ``x, y, label`` in the file's order, in pixels from 0. The label is ``""`` where a point
        has no class.
    notes : list of str
        What was assumed or set aside.
    """

    format: str
    points: pd.DataFrame = field(repr=False)
    notes: list[str]

    @property
    def labelled(self) -> pd.DataFrame:
        """The points that have a class."""
        return self.points[self.points["label"] != ""].reset_index(drop=True)


def check_count(count: int) -> None:
    """Refuse more points than one file may hold."""
    if count > MAX_POINTS:
        raise OlconvError(f"It has over {MAX_POINTS:,} points: split it, or mark fewer.")


def annotations(
    kind: str, points: ArrayLike, labels: Sequence[str], notes: Sequence[str] = ()
) -> Annotations:
    """Check ``(n, 2)`` points, and join them to their labels."""
    check_count(len(labels))
    x, y = np.asarray(points, float).reshape(len(labels), 2).T
    if bad := np.sum(~np.isfinite(x + y)):
        raise OlconvError(f"{bad} points have no finite coordinates: remove them.")
    table = pd.DataFrame({"x": x, "y": y, "label": pd.Series(one_spelling(labels), dtype=str)})
    return Annotations(kind, table, list(notes))
