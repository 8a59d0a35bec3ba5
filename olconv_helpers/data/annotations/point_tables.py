"""Tables of points: CSV, TSV, QuPath's points and QuPath's measurements."""

import math
import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

import numpy as np

from olconv_helpers.data.annotations.marks import Annotations, Hints, annotations, check_count
from olconv_helpers.data.text_tables import Row, as_number, find_row, folded, rows_of
from olconv_helpers.errors import OlconvError, listed

LABEL_HEADINGS = ("classification", "class", "label", "type", "name")  # the first that is used
_AXIS = re.compile(
    r"(?:(?:centroid|cent(?:er|re)|pos(?:ition)?)[ _.]?)?([xy])(?:[ _.](?:centroid|coord\w*))?"
    r"[ _.]?[(\[]?(px|pixels?|μm|um|microns?)?[)\]]?"
)
_UNCLASSED = {"unclassified", "pathdetectionobject", "pathcellobject", "pathannotationobject"}


def _axes(headings: list[str]) -> tuple[int, int, bool] | None:
    """Return the columns of x and y, and whether they are in microns. Pixels are preferred."""
    found: dict[tuple[str, bool], list[int]] = {}
    for number, heading in enumerate(headings):
        if match := _AXIS.fullmatch(folded(heading).lstrip("# ")):
            found.setdefault((match[1], (match[2] or "p")[0] != "p"), []).append(number)
    for microns in (False, True):
        if (x := found.get(("x", microns))) and (y := found.get(("y", microns))):
            if len(x + y) > 2:
                twins = ", ".join(headings[number] for number in x + y)
                raise OlconvError(f"Several columns could be the coordinates ({twins}): keep two.")
            return x[0], y[0], microns
    return None


def read_point_table(text: str, hints: Hints) -> Annotations:
    """Read a table whose header, or else `hints.columns`, says where x, y and the label are."""
    check_count(text.count("\n") - 100)
    if not text.strip():
        return annotations("point table", [], [])
    notes: list[str] = []
    if header := find_row(text, lambda cells: _axes(cells) is not None):
        separator, (line, headings) = header
        rows = [row for row in rows_of(text, separator) if row[0] > line and row[1] != headings]
    else:
        headings, rows = _without_header(text, hints.columns, notes)
    return _read_rows(headings, rows, hints, notes)


def _without_header(
    text: str, columns: Sequence[str] | None, notes: list[str]
) -> tuple[list[str], list[Row]]:
    headings = list(columns or ("x", "y", "label"))
    if (axes := _axes(headings)) is None:
        raise OlconvError(f"The columns '{','.join(headings)}' must name both x and y.")

    def holds_a_point(cells: list[str]) -> bool:
        return all(n < len(cells) and math.isfinite(as_number(cells[n])) for n in axes[:2])

    advice = "add a header with x and y, or name the columns, such as y,x,label"
    if (first := find_row(text, holds_a_point)) is None:
        raise OlconvError(f"No table of points was found in it: {advice}.")
    separator, (start, cells) = first
    rows = list(rows_of(text, separator))
    above = [row for row in rows if row[0] < start and len(row[1]) >= len(cells)]
    if above and (not columns or any(math.isfinite(as_number(c)) for c in above[-1][1][:2])):
        raise OlconvError(f"Line {above[-1][0]} is neither a point nor a known header: {advice}.")
    if not columns:
        if len(cells) > len(headings):
            raise OlconvError(f"It has {len(cells)} columns and no header: {advice}.")
        notes.append("It has no header, so the columns were taken as x, y, label.")
    return headings, [row for row in rows if row[0] >= start]


def _read_rows(headings: list[str], rows: list[Row], hints: Hints, notes: list[str]) -> Annotations:
    names = [folded(heading) for heading in headings]
    axes = _axes(headings)
    assert axes is not None

    def column(number: int) -> list[str]:
        return [cells[number] if number < len(cells) else "" for _, cells in rows]

    if "image" in names:
        wanted = _rows_of_image(column(names.index("image")), hints.image, notes)
        rows = [row for row, keep in zip(rows, wanted, strict=True) if keep]
    if "object type" in names:
        kinds = column(names.index("object type"))
        cells = [folded(kind) not in ("annotation", "tma core", "tile") for kind in kinds]
        if not all(cells):
            notes.append(f"{cells.count(False)} regions were set aside.")
        rows = [row for row, keep in zip(rows, cells, strict=True) if keep]
    if long := [line for line, cells in rows if len(cells) > len(headings)]:
        raise OlconvError(
            f"{_lines(long)} more cells than the {len(headings)} columns: "
            "put quotes around cells that hold the separator."
        )
    if runaway := [line for line, cells in rows if any("\n" in cell for cell in cells[-1:])]:
        raise OlconvError(f"{_lines(runaway)} a cell that runs over its line: close its quotes.")
    points = _coordinates([line for line, _ in rows], column(axes[0]), column(axes[1]))
    if axes[2]:
        if hints.mpp is None:
            raise OlconvError(
                f"Its {len(rows):,} points are in microns, and the pixel size is unknown: "
                "give it with --mpp."
            )
        points /= hints.mpp
        notes.append(f"Microns were turned into pixels at {hints.mpp:g} µm a pixel.")
    used = [name for name in LABEL_HEADINGS if name in names and any(column(names.index(name)))]
    labels = column(names.index(used[0])) if used else [""] * len(rows)
    if used and names.count(used[0]) > 1:
        raise OlconvError(f"It has two columns named '{used[0]}': keep one.")
    if len(used) > 1:
        notes.append(f"The labels are from the column '{used[0]}', not '{used[1]}'.")
    measured = "centroid" in names[axes[0]]
    if measured:
        labels = ["" if label.casefold() in _UNCLASSED else label for label in labels]
    return annotations("QuPath measurements" if measured else "point table", points, labels, notes)


def _lines(lines: list[int]) -> str:
    return f"Line {lines[0]} has" if len(lines) == 1 else f"Lines {listed(lines)} have"


def _coordinates(lines: list[int], *axes: list[str]) -> np.ndarray:
    points = np.array([[as_number(cell) for cell in axis] for axis in axes]).T
    if len(bad := np.flatnonzero(~np.isfinite(points).all(axis=1))):
        raise OlconvError(
            f"{_lines([lines[n] for n in bad])} no number for x or y, such as "
            f"'{axes[0][bad[0]]}', '{axes[1][bad[0]]}': write plain numbers."
        )
    # 1,234 is a decimal only in a file that has no decimal points and other decimal commas.
    for mark, other in (",.", ".,"):
        marked = [cell for axis in axes for cell in axis if mark in cell]
        grouped = [cell for cell in marked if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)]
        mixed = grouped and any(other in cell for axis in axes for cell in axis)
        if mixed or (grouped and len(grouped) == len(marked) and _whole_elsewhere(axes, marked)):
            raise OlconvError(
                f"'{grouped[0]}' could be a decimal or a number of thousands: "
                "save the coordinates without a thousands separator."
            )
    return points


def _whole_elsewhere(axes: Sequence[list[str]], marked: list[str]) -> bool:
    """Say whether the other cells are whole numbers under 1,000, and too many to be chance."""
    others = [cell for axis in axes for cell in axis if cell.isdigit()]
    return all(len(cell) < 4 for cell in others) and len(others) >= len(marked) / 10


def _rows_of_image(cells: list[str], image: str | None, notes: list[str]) -> list[bool]:
    images = sorted(set(cells))
    if len(images) < 2:
        return [True] * len(cells)
    if image is None:
        notes.append(f"It covers {len(images)} images ({listed(images)}); all were read.")
        return [True] * len(cells)
    file = PureWindowsPath(folded(image))
    # QuPath adds the series to a file's name: "slide.vsi - 20x_01".
    own = [
        name
        for name in images
        if (short := PureWindowsPath(folded(name)).name) in (file.name, file.stem)
        or short.startswith(f"{file.name} - ")
    ]
    if len(own) != 1:
        raise OlconvError(
            f"It covers {len(images)} images ({listed(images)}), of which {len(own)} are named "
            f"{image}: export one file an image."
        )
    return [cell == own[0] for cell in cells]
