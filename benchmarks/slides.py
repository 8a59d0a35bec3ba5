"""Time ``olconv predict`` on generated slides: ``python benchmarks/predict_slide.py``.

Two slides of one gigapixel are written, one with ten times the other's tissue. The table is
printed and written to ``book/tables/predict_slide.md``.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

from olconv_helpers.data.generated_tiles import generate_tile
from olconv_helpers.study.provenance import environment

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


def time_prediction(slide: Path, out: Path) -> tuple[float, float]:
    """Return the command's seconds, start-up included, and its peak gigabytes."""
    script = "from olconv_helpers.cli import main; main()"
    command = [sys.executable, "-c", script, "predict", str(slide), "--out", str(out)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit("The prediction failed.")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main() -> None:
    """Time both slides, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mpp", type=float, default=0.25, help="the slides' pixel size")
    mpp, os.environ["OLCONV_DEVICE"] = parser.parse_args().mpp, "cpu"
    lines = [
        "| Tissue | Megapixels of tissue | Nuclei | Seconds | Peak GB |",
        "|--:|--:|--:|--:|--:|",
    ]
    for share in (0.05, 0.5):
        with tempfile.TemporaryDirectory() as folder:
            slide, out = Path(folder, "slide.tif"), Path(folder, "cells.parquet")
            write_slide(slide, share, mpp)
            seconds, peak = time_prediction(slide, out)
            found = len(pd.read_parquet(out, columns=["x"]))
        pixels = share * np.prod(SHAPE) / 1e6
        lines.append(f"| {share:.0%} | {pixels:.0f} | {found:,} | {seconds:.0f} | {peak:.2f} |")
    footer = (
        "Slides of {mpp} µm a pixel, on {processor} with {threads} threads, in {network_precision}."
    )
    lines += ["", footer.format(mpp=mpp, **environment()["hardware"])]
    table = Path(__file__).parents[1] / "book" / "tables" / "predict_slide.md"
    table.write_text("\n".join(lines) + "\n", "utf-8")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
