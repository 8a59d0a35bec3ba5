"""Readers of annotation files. Each gives the same table: ``x, y, label``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from olconv_helpers.data.annotations.marks import Annotations, Hints
from olconv_helpers.data.text_tables import read_text
from olconv_helpers.errors import naming

__all__ = ["Annotations", "read_annotations", "read_region"]


def read_annotations(
    path: str | Path,
    *,
    mpp: float | None = None,
    columns: Sequence[str] | None = None,
    image: str | None = None,
) -> Annotations:
    """Read a point table, QuPath's GeoJSON or tables, Cell Counter's XML, or a ``.mat`` file.

    Parameters
    ----------
    mpp
        Microns a pixel, for a file whose coordinates are in microns.
    columns
        The order of the columns in a table without a header, such as ``["y", "x", "label"]``.
    image
        The image's file name, for a table that covers several.
    """
    path, hints = Path(path), Hints(mpp, columns, image)
    suffix = path.suffix.lower()
    # Each reader is imported when it is needed, since their libraries are slow to load.
    with naming(path):
        if suffix == ".mat":
            from olconv_helpers.data.annotations.matlab import read_matlab

            return read_matlab(path)
        text = read_text(path)
        if suffix in (".json", ".geojson"):
            from olconv_helpers.data.annotations.geojson import read_geojson

            return read_geojson(text, hints)
        if suffix == ".xml":
            from olconv_helpers.data.annotations.cell_counter import read_cell_counter

            return read_cell_counter(text, hints)
        from olconv_helpers.data.annotations.point_tables import read_point_table

        return read_point_table(text, hints)


def read_region(path: str | Path) -> Any:
    """Return the drawn areas of a GeoJSON file as one Shapely geometry."""
    from olconv_helpers.data.annotations.geojson import read_areas

    with naming(path):
        return read_areas(read_text(path))
