"""``olconv run`` from an empty folder, on generated data and on the papers', chapter by chapter."""

import tempfile
from pathlib import Path
from typing import Any

import nbformat

from benchmarks.interfaces import cell
from benchmarks.processes import OLCONV, time_command


def measure() -> list[dict[str, Any]]:
    """Build both books, and read each chapter's time from papermill's notes."""
    rows: dict[str, dict[str, str]] = {}
    for profile in ("demo", "laptop"):
        with tempfile.TemporaryDirectory() as out:
            whole = time_command([*OLCONV, "run", "--profile", profile, "--out", out])
            rows.setdefault("the whole command", {})[f"`{profile}`"] = cell(whole)
            for path in sorted(Path(out).glob("_book/notebooks/*.ipynb")):
                notes = nbformat.read(path, 4).metadata.get("papermill")
                text = f"{notes['duration']:.0f} s" if notes else "–"
                rows.setdefault(f"`{path.stem}`", {})[f"`{profile}`"] = text
    return [{"Chapter": name, **times} for name, times in rows.items()]
