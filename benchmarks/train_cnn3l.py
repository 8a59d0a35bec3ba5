"""Time CNN3L's training beside plain eager PyTorch: ``python benchmarks/train_cnn3l.py``.

Each contestant runs in its own process on the CPU, with the same patches, batches, optimiser and
threads. The table is printed and written to ``book/tables/train_cnn3l.md``.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

from olconv_helpers.data import generate_nuclei, read_patches
from olconv_helpers.models.olconvnet import PIXEL_SPREAD, cnn3l
from olconv_helpers.models.training import Examples, Schedule, seeded, train
from olconv_helpers.study.provenance import environment

EPOCHS = 4  # the first warms up, and the median of the others counts
CONTESTANTS = {
    "eager float32 PyTorch, DataLoader": ("eager", {}),
    "olconv, float32": ("olconv", {"OLCONV_FLOAT32": "1"}),
    "olconv, default precision": ("olconv", {}),
}


def eager(patches: np.ndarray, labels: np.ndarray, batch_size: int) -> tuple[list[float], float]:
    """Train as a PyTorch tutorial would; return each epoch's seconds and the final accuracy."""
    layers = []
    for before, after, size in ((3, 100, 5), (100, 50, 3), (50, 100, 3)):
        layers += [nn.Conv2d(before, after, size, padding=1), nn.ReLU(), nn.MaxPool2d(2, stride=1)]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(48_400, 4))
    images = torch.tensor((patches - patches.mean(axis=0)) / PIXEL_SPREAD, dtype=torch.float32)
    images, truth = images.permute(0, 3, 1, 2).contiguous(), torch.tensor(labels)
    data = torch.utils.data.TensorDataset(images, truth)
    loader = torch.utils.data.DataLoader(data, batch_size, shuffle=True, drop_last=True)
    optimizer = torch.optim.AdamW(network.parameters())
    rate = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, EPOCHS * len(loader))
    seconds = []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for batch, targets in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(batch), targets).backward()
            optimizer.step()
            rate.step()
        with torch.no_grad():
            accuracy = (network(images[:128]).argmax(dim=1) == truth[:128]).float().mean()
        seconds.append(time.perf_counter() - start)
    return seconds, accuracy.item()


def olconv(patches: np.ndarray, labels: np.ndarray, batch_size: int) -> tuple[list[float], float]:
    """Train by the project's loop."""
    curve = train(
        cnn3l(patches.mean(axis=0), 4),
        Examples([patches], labels),
        Examples([patches[:128]], labels[:128]),
        Schedule("adamw", 1e-3, EPOCHS, batch_size),
    )
    return curve["seconds"], curve["validation_accuracy"][-1]


def compete(name: str, batch_size: int) -> dict[str, float]:
    """Run one contestant in this process."""
    with tempfile.TemporaryDirectory() as folder:
        samples = generate_nuclei(Path(folder), tiles=52).samples.sample(4096, random_state=0)
        patches, labels = read_patches(samples), samples["label"].factorize()[0]
    with seeded(0):
        seconds, accuracy = {"eager": eager, "olconv": olconv}[name](patches, labels, batch_size)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "speed": len(patches) / statistics.median(seconds[1:]),
        "accuracy": accuracy,
        "gigabytes": peak / (1e9 if sys.platform == "darwin" else 1e6),
    }


def main() -> None:
    """Run every contestant at both batch sizes, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contestant", nargs=2, help=argparse.SUPPRESS)
    if contestant := parser.parse_args().contestant:
        print(json.dumps(compete(contestant[0], int(contestant[1]))))
        return
    os.environ["OLCONV_DEVICE"] = "cpu"
    lines = [
        "| Batch | Code | Patches a second | Speed-up | Training accuracy | Peak GB |",
        "|--:|---|--:|--:|--:|--:|",
    ]
    for batch_size in (64, 128):
        runs = {}
        for title, (name, variables) in CONTESTANTS.items():
            command = [sys.executable, __file__, "--contestant", name, str(batch_size)]
            runs[title] = json.loads(subprocess.check_output(command, env=os.environ | variables))
        peer = next(iter(runs.values()))
        for title, run in runs.items():
            if abs(run["accuracy"] - peer["accuracy"]) > 0.1:
                sys.exit(f"{title} and the peer did not learn alike: {runs}")
            lines.append(
                f"| {batch_size} | {title} | {run['speed']:,.0f} | "
                f"{run['speed'] / peer['speed']:.1f}× | {run['accuracy']:.2f} | "
                f"{run['gigabytes']:.1f} |"
            )
    setting = environment()
    footer = (
        "Measured on {processor} with {threads} threads and PyTorch {torch}; "
        "the default precision there is {network_precision}."
    )
    lines += ["", footer.format(**setting["hardware"], **setting["libraries"])]
    table = Path(__file__).parents[1] / "book" / "tables" / "train_cnn3l.md"
    table.write_text("\n".join(lines) + "\n", "utf-8")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
