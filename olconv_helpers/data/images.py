"""Reading and writing image files."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from olconv_helpers.errors import OlconvError
from olconv_helpers.files import replacing


def read_image(path: str | Path) -> np.ndarray:
    """Return an 8-bit image file as ``(height, width, 3)`` RGB, with its pixels as stored."""
    try:
        with Image.open(path) as image:
            # Pillow would clip deeper pixels to 255 without a word.
            if image.mode.startswith(("I", "F")):
                raise OlconvError(f"{path} has more than 8 bits a pixel: save it as 8-bit.")
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise OlconvError(f"Cannot read the image {path} ({error}): replace the file.") from error


def apply_to_file(function: Callable[[np.ndarray], np.ndarray], path: str) -> np.ndarray:
    """Apply `function` to a file's RGB pixels. An error names the file."""
    image = read_image(path)
    try:
        return function(image)
    except OlconvError as error:
        raise OlconvError(f"{path}: {error}") from None


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Write `pixels` losslessly, all or nothing."""
    with replacing(path) as scratch:
        Image.fromarray(pixels).save(scratch, format="PNG", compress_level=1)
