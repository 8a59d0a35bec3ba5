"""The enteric glia sets of Felipe et al.: arthritis, diabetes and cancer. A group is a rat."""

import numpy as np
import pandas as pd

from olconv_helpers.data.dataset import Dataset
from olconv_helpers.data.downloads import verified_files

CLASSES = ("control", "sick")
DISEASES = {"egc-aia": "arthritis", "egc-tw": "cancer", "egc-d": "diabetes"}

# The authors' files, and the descriptor that each holds under the name our methods ask for.
TW_HISTOGRAMS = {
    "lbp_2_8": "lbp-red",
    "rlbp_2_8": "rlbp-red",
    "lpq_7": "lpq7-red",
    "lpq_13": "lpq13-red",
}


def load_fields(name: str) -> Dataset:
    """Load the images of ``egc-aia`` or ``egc-d`` from the data folder."""
    files = verified_files(name)
    animals = [file.parent.name for file in files]
    samples = pd.DataFrame(
        {
            "sample": [f"{file.parent.name}/{file.stem}" for file in files],
            "image": [str(file) for file in files],
            "group": animals,
            "label": ["control" if animal.startswith("C_") else "sick" for animal in animals],
        }
    )
    title = f"EGC-Z {DISEASES[name]} (Felipe et al. 2021; CC BY-NC-SA 4.0)"
    return Dataset(name, samples, CLASSES, title=title)


def load_cancer() -> Dataset:
    """Load ``egc-tw``. It has no images: each histogram column stands in for a descriptor."""
    histograms = {}
    for file in verified_files("egc-tw"):
        cells = np.char.strip(np.loadtxt(file, str, delimiter=","))
        histograms[TW_HISTOGRAMS[file.stem]] = {
            row[-1].removesuffix("_EGC.png"): row[:-1].astype(float)
            for row in cells
            if row[-1].endswith("_EGC.png")
        }
    samples = pd.DataFrame(histograms).sort_index().rename_axis("sample").reset_index()
    samples["group"] = [field.split("_")[0] for field in samples["sample"]]
    samples["label"] = ["control" if rat.endswith("C") else "sick" for rat in samples["group"]]
    title = "ENS cancer, its authors' histograms (Felipe et al. 2022; CC BY-NC-SA 4.0)"
    return Dataset("egc-tw", samples, CLASSES, title=title)
