"""``olconv predict`` on two generated gigapixel slides, one with ten times the other's tissue."""

import tempfile
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

from benchmarks.processes import OLCONV, time_command, written
from olconv_helpers.data.generated_tiles import generate_tile

MPP = 0.25
TILE = 512
SHAPE = (25_600, 40_960)  # 1.05 gigapixels


def write_slide(path: Path, share: float, mpp: float) -> None:
    """Write a tiled TIFF, without smaller levels, whose top `share` is tissue."""
    tissue = [Image.fromarray(generate_tile(seed, round(TILE * mpp / 0.5))[0]) for seed in range(8)]
    tiles = [np.asarray(tile.resize((TILE, TILE))) for tile in tissue]
    glass = np.random.default_rng(0).normal(240, 1.5, (TILE, TILE, 3)).astype(np.uint8)
    *stained, blank = (bytes(imagecodecs.jpeg8_encode(tile, 85)) for tile in (*tiles, glass))
    rows, columns = (side // TILE for side in SHAPE)
    data = (
        stained[(3 * row + column) % 8] if row < share * rows else blank
        for row in range(rows)
        for column in range(columns)
    )
    tifffile.imwrite(
        path,
        data,
        shape=(*SHAPE, 3),
        dtype=np.uint8,
        tile=(TILE, TILE),
        compression="jpeg",
        resolution=(1e4 / mpp, 1e4 / mpp),
        resolutionunit="centimeter",
    )


def measure() -> list[dict[str, Any]]:
    """Time the whole command on each slide."""
    rows = []
    for share in (0.05, 0.5):
        with tempfile.TemporaryDirectory() as folder:
            slide, out = Path(folder, "slide.tif"), Path(folder, "cells.parquet")
            write_slide(slide, share, MPP)
            timing = time_command([*OLCONV, "predict", slide, "--out", out])
            found = len(pd.read_parquet(out, columns=["x"]))
        rows.append(
            {
                "Tissue": f"{share:.0%}",
                "Megapixels of tissue": round(share * np.prod(SHAPE) / 1e6),
                "Nuclei": f"{found:,}",
                "Time": written(timing.seconds),
                "Peak GB": f"{timing.gigabytes:.2f}",
            }
        )
    return rows
