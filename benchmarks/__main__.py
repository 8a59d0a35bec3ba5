"""``python -m benchmarks [PART]...``, in a checkout and on an idle machine."""

import argparse
import importlib
import os

from benchmarks.processes import ROOT

PARTS = ("peers", "slides", "interfaces", "chapters")


def main() -> None:
    """Measure each part, print its table, and write it into the book."""
    from olconv_helpers.study.provenance import environment

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")
    os.environ["OLCONV_DEVICE"] = "cpu"
    for part in parts:
        rows = importlib.import_module(f"benchmarks.{part}").measure()
        cells = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
        setting = environment()
        footer = (
            "Measured on {processor} with {threads} cores and PyTorch {torch}; networks default "
            "to {network_precision} there."
        ).format(**setting["hardware"], **setting["libraries"])
        text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in cells) + f"\n{footer}\n"
        (ROOT / "book" / "tables" / f"{part}.md").write_text(text, "utf-8")
        print(text)


main()
