"""Every command and public function, on a small input and on ten times a usual one."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from benchmarks.contestants.calls import points, tissue
from benchmarks.processes import OLCONV, Timing, time_command, time_contestant, written
from olconv_helpers.data import generate_fields
from olconv_helpers.parallel import thread_count

PIXELS, NUCLEI = (250_000, 14_000_000), (1_000, 220_000)
FUNCTIONS = {
    "pixels": ("read_image", "lbp_histogram", "rlbp_histogram", "lpq_histogram"),
    "nuclei": (
        "read_patches",
        "segment_nuclei",
        "object_features",
        "scores",
        "intervals",
        "paired_difference",
    ),
}
# Each command, and the input whose size it grows with.
COMMANDS = {
    "--help": None,
    "list": None,
    "inspect points.csv": "nuclei",
    "inspect fields.csv": "fields",
    "predict tissue.tif --out found.geojson --outlines --features": "pixels",
    "predict glass.tif --out none.csv": "pixels",
    "predict tissue.tif --points points.csv --out classes.parquet": "nuclei",
    "evaluate shipped nuclei.csv": "nuclei",
    "train fields.csv --out fields.olconv": "fields",
}
SIZES = {"pixels": PIXELS, "nuclei": NUCLEI, "fields": (36, 1_200)}


def cell(timing: Timing) -> str:
    """Write a time and a peak of memory."""
    return f"{written(timing.seconds)}, {timing.gigabytes:.1f} GB"


def _write_inputs(folder: Path, pixels: int, nuclei: int, fields: int) -> None:
    tifffile.imwrite(folder / "tissue.tif", image := tissue(pixels))
    tifffile.imwrite(folder / "glass.tif", np.full_like(image, [61_000, 60_800, 61_200]))
    points(nuclei, pixels**0.5).to_csv(folder / "points.csv", index=False)
    (folder / "nuclei.csv").write_text("image,annotations,group\ntissue.tif,points.csv,a\n")
    made = generate_fields(folder / "fields", animals=12, fields=fields // 12, shape=(97, 131))
    made.samples[["image", "label", "group"]].to_csv(folder / "fields.csv", index=False)


def _commands(large: bool) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        _write_inputs(Path(folder), **{unit: sizes[large] for unit, sizes in SIZES.items()})
        for command, unit in COMMANDS.items():
            skipped = large and unit is None
            yield "–" if skipped else cell(time_command([*OLCONV, *command.split()], cwd=folder))


def _functions(large: bool) -> Iterator[str]:
    for unit, names in FUNCTIONS.items():
        for name in names:
            inputs = {"name": name, "size": SIZES[unit][large]}
            yield cell(time_contestant("contestants.calls.call", inputs, thread_count()))


def measure() -> list[dict[str, Any]]:
    """Time each in a process of its own."""
    units = {f"`olconv {command}`": unit for command, unit in COMMANDS.items()}
    units |= {f"`{name}`": unit for unit, names in FUNCTIONS.items() for name in names}
    small, large = ([*_commands(large), *_functions(large)] for large in (False, True))
    return [
        {"Call": call, "Grows with": unit or "–", "Small": first, "Large": second}
        for (call, unit), first, second in zip(units.items(), small, large, strict=True)
    ]
