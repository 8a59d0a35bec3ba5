"""QuPath's GeoJSON, from version 0.2 on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape

from olconv_helpers.data.annotations.marks import Annotations, Hints, annotations, check_count
from olconv_helpers.errors import OlconvError

MAX_DEPTH = 100
LARGEST_NUCLEUS_MICRONS = 40
LARGEST_NUCLEUS_PIXELS = 120  # where the pixel size is unknown
_AREAS = ("Polygon", "MultiPolygon")
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except OlconvError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        ShapelyError,
    ) as error:
        cause = f"{type(error).__name__}: {error}"[:200]
        raise OlconvError(
            f"It is not GeoJSON as QuPath writes it ({cause}): export it again."
        ) from None


def _features(text: str) -> list[dict[str, Any]]:
    steps = np.frombuffer(text.encode().translate(_STEPS, _NOT_BRACKETS), np.int8)
    if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH:
        raise OlconvError(f"Its JSON is nested over {MAX_DEPTH} deep: export it again.")
    content = json.loads(text)
    features = content if isinstance(content, list) else content.get("features", [content])
    check_count(len(features))
    return [{"geometry": f} if "coordinates" in f else f for f in features]


def _is_detection(feature: dict[str, Any]) -> bool:
    stated = feature.get("properties") or {}
    kind = stated.get("objectType") or stated.get("object_type") or feature.get("id")
    return str(kind).lower() in ("detection", "cell", "pathdetectionobject", "pathcellobject")


def _label(feature: dict[str, Any]) -> str:
    stated = (feature.get("properties") or {}).get("classification")
    if isinstance(stated, dict):
        stated = stated["name"] if "name" in stated else ": ".join(stated.get("names", ()))
    return "" if stated is None else str(stated)


@_parsing()
def read_geojson(text: str, hints: Hints) -> Annotations:
    """Read points, and the centres of cells. Regions are counted and set aside."""
    features = _features(text)
    detected = [_is_detection(feature) for feature in features]
    by_size = not any(detected)
    limit = LARGEST_NUCLEUS_MICRONS / hints.mpp if hints.mpp else LARGEST_NUCLEUS_PIXELS
    points, labels, regions, drawn = [], [], 0, 0
    for feature, detection in zip(features, detected, strict=True):
        geometry = feature.get("nucleusGeometry") or feature["geometry"]
        kind = geometry and geometry["type"]
        found: list[Any] = []
        if kind in ("Point", "MultiPoint"):
            found = [geometry["coordinates"]] if kind == "Point" else geometry["coordinates"]
        elif kind in _AREAS and (detection or by_size) and not (area := shape(geometry)).is_empty:
            left, top, right, bottom = area.bounds
            if detection or max(right - left, bottom - top) <= limit:
                found, drawn = list(area.centroid.coords), drawn + (not detection)
        regions += not found
        points += [(float(point[0]), float(point[1])) for point in found]
        labels += [_label(feature)] * len(found)
    notes = [f"{regions} regions were set aside."] if regions else []
    if drawn:
        notes.append(
            f"It has no detections, so {drawn} outlines of at most {limit:.0f} pixels across "
            "were taken as nuclei."
        )
    return annotations("QuPath GeoJSON", points, labels, notes)


@_parsing()
def read_areas(text: str) -> shapely.Geometry:
    """Join all the drawn areas that are not detections."""
    geometries = [f["geometry"] for f in _features(text) if not _is_detection(f)]
    areas = [shapely.make_valid(shape(g)) for g in geometries if g and g["type"] in _AREAS]
    if (joined := shapely.union_all(areas)).is_empty:
        raise OlconvError("It holds no drawn area: export a polygon or rectangle annotation.")
    return joined
