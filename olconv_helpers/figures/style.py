"""The book's one look: its style file, and lettered panels."""

from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from olconv_helpers.colours import BLUE, GREEN, VERMILION

WIDTH = 8.0  # inches: the book's text column

# Colour and marker of the paper's numbers and of ours under each protocol.
SOURCES = {
    "paper": ("black", "x"),
    "published": (VERMILION, "s"),
    "grouped": (BLUE, "o"),
    "blocked": (GREEN, "^"),
}


def use_style() -> None:
    """Apply the style file to all later figures."""
    plt.style.use(Path(__file__).with_name("olconv.mplstyle"))


def panel(height: float = 3.0, width: float = WIDTH) -> Axes:
    """Start a figure of one panel; sizes are in inches."""
    return plt.subplots(figsize=(width, height))[1]


def panels(
    titles: Sequence[str], height: float = 3.0, rows: int = 1, share: bool = False
) -> list[Axes]:
    """Start a figure with one lettered panel for each title. `share` gives them one y axis."""
    columns = -(-len(titles) // rows)
    _, grid = plt.subplots(rows, columns, figsize=(WIDTH, height), squeeze=False, sharey=share)
    for ax, letter, title in zip(grid.flat, ascii_lowercase, titles, strict=False):
        ax.set_title(f"({letter}) {title}")
    for ax in grid.flat[len(titles) :]:
        ax.remove()
    return list(grid.flat[: len(titles)])
