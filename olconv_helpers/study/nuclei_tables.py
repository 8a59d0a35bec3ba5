"""The tables of the nuclei chapters that are more than rows of scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from olconv_helpers.data.patches import PATCH_SIZE
from olconv_helpers.evaluation.metrics import intervals
from olconv_helpers.study.experiments import NUCLEI_METHODS, protocols
from olconv_helpers.study.papers import paper_table, paper_value
from olconv_helpers.study.report import PAPER, Estimate, Report, as_table, heading, printed


def balance_table(report: Report) -> pd.DataFrame:
    """Count each class before and after ADASYN on the whole set (section 4.1)."""
    scored = report.predictions("crchisto", "published", "cnn3l-stagewise")  # it scores every row
    paper = paper_table("section 4.1", "crchisto").astype(int)
    return pd.DataFrame(
        {
            ("real", PAPER): paper["real"],
            ("real", "ours"): scored[~scored["synthetic"]]["label"].value_counts(),
            ("after ADASYN", PAPER): paper["balanced"],
            ("after ADASYN", "ours"): scored["label"].value_counts(),
        }
    ).rename_axis(None)


def neighbour_shares(samples: pd.DataFrame) -> pd.Series:
    """Return the shares of nuclei whose patch ``overlaps`` another, and with the ``same_class``
    as their nearest neighbour."""
    overlaps = same_class = 0
    for _, nuclei in samples.groupby("image"):
        if len(nuclei) > 1:
            points, labels = nuclei[["x", "y"]].to_numpy(), nuclei["label"].to_numpy()
            tree = KDTree(points)
            overlaps += np.sum(tree.query(points, [2], p=np.inf)[0] < PATCH_SIZE)
            same_class += np.sum(labels[tree.query(points, [2])[1][:, 0]] == labels)
    return pd.Series({"overlaps": overlaps, "same_class": same_class}) / len(samples)


def headline_table(report: Report) -> pd.DataFrame:
    """Give each nuclei method's F1."""
    return as_table(
        {m: report.row("crchisto", m, "f1", paper_value("crchisto", m)) for m in NUCLEI_METHODS}
    )


def _by_exposure(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    seen, real = table["seen_in_training"], ~table["synthetic"]
    return {
        "all samples": table,
        "seen by the backbone": table[seen],
        "not seen": table[~seen],
        "not seen, and real": table[~seen & real],
    }


def _f1_rows(parts: Mapping[str, pd.DataFrame], draws: int) -> pd.DataFrame:
    rows = {}
    for name, part in parts.items():
        scored = intervals(part, draws=draws)
        rows[name] = {
            "samples": len(part),
            "F1": str(Estimate(*scored.loc["f1"])),
            "macro F1": str(Estimate(*scored.loc["f1_macro"])),
        }
    return as_table(rows)


def seen_table(report: Report, method: str) -> pd.DataFrame:
    """Split a stagewise method's ``published`` score by what its backbone had seen."""
    return _f1_rows(_by_exposure(report.predictions("crchisto", "published", method)), report.draws)


def walk_down(report: Report, backbone: str) -> pd.DataFrame:
    """Go from a backbone's stagewise score under ``published`` down to its score alone."""
    fused, deep, alone = (
        report.predictions("crchisto", "published", backbone + mode)
        for mode in ("-stagewise", "-deep-only", "")
    )
    parts = _by_exposure(fused)
    steps = {
        "1. stagewise, all samples": fused,
        "2. as 1, without object features": deep,
        "3. as 1, unseen by the backbone": parts["not seen"],
        "4. the backbone alone, on those": alone,
        "5. as 3, real nuclei only": parts["not seen, and real"],
    }
    table = _f1_rows(steps, report.draws)
    paper = [f"{backbone}-stagewise", "", "", backbone, ""]
    table.insert(0, f"{PAPER} F1", [printed(paper_value("crchisto", name)) for name in paper])
    return table


def added_by_objects(report: Report, backbone: str) -> pd.DataFrame:
    """Give the paired difference that the nine object features make to stagewise training."""
    methods = f"{backbone}-stagewise", f"{backbone}-deep-only"
    row = {
        heading(p): str(report.difference("crchisto", p, *methods)) for p in protocols("crchisto")
    }
    return as_table({backbone: row})


def cost_table(report: Report, method: str) -> pd.DataFrame:
    """Give a network's size and its training time for one fold (Table 4)."""
    paper = paper_table(4, "crchisto").loc[method]
    rows = {PAPER: (paper["parameters"], "", paper["seconds"])}
    for protocol in protocols("crchisto"):
        epochs = report.curves("crchisto", protocol, method)[0]["seconds"]
        parameters = report.results.result("crchisto", protocol, method).card["parameters"]
        rows[heading(protocol)] = (parameters, str(len(epochs)), sum(epochs))
    return as_table(
        {
            name: {"parameters": f"{size:,.0f}", "epochs": epochs, "seconds": f"{seconds:,.0f}"}
            for name, (size, epochs, seconds) in rows.items()
        }
    )


def quoted_table() -> pd.DataFrame:
    """Give the earlier methods that the paper quotes in Table 3."""
    numbers = paper_table(3, "crchisto")
    quoted = numbers[numbers["precision"].isna()][["f1", "auc"]]
    return quoted.set_axis(["F1, quoted", "AUC, quoted"], axis=1)
