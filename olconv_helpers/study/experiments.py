"""Which methods run on which dataset, under which protocols. Names only, no estimators."""

from functools import cache
from typing import NamedTuple

from olconv_helpers.errors import unknown
from olconv_helpers.study.papers import paper_table

STUDIES = {"nuclei": ("crchisto",), "glia": ("egc-aia", "egc-tw", "egc-d")}

NUCLEI_METHODS = ("object-mlp", "cnn3l", "cnn3l-stagewise", "cnn3l-end-to-end")
DEEP_ONLY = "cnn3l-deep-only"
TRANSFER_NETWORKS = ("vgg16", "inception_v3", "inception_resnet_v2")
SELECTED_FEATURES = (256, 512, 1024, 2048, 4096)
EDGE_FILTERS = ("laplacian", "scharr", "sobel")
BRIGHTNESS = "brightness-red-svm"
FUSION = "late-fusion"
SHUFFLED = "-shuffled"
PRESELECTED = "-preselected"  # a deliberate leak, so it never runs under `grouped`

# The cancer set exists only as these histograms, so its fusion is a substitute for the paper's.
CANCER_SVMS = ("lbp-red-svm", "rlbp-red-svm", "lpq7-red-svm", "lpq13-red-svm")


class Experiment(NamedTuple):
    """One stored result."""

    dataset: str
    protocol: str
    method: str

    def __str__(self) -> str:
        return "/".join(self)


def stored_name(experiment: Experiment, profile: str) -> str:
    """Return a result's place in a store. One from generated images never bears a real name."""
    if profile == "demo":
        study = "nuclei" if experiment.dataset == "crchisto" else "glia"
        return str(experiment._replace(dataset=f"generated-{study}"))
    return str(experiment)


def protocols(dataset: str, method: str = "") -> tuple[str, ...]:
    """Return the protocols that a dataset, or one of its methods, is studied under."""
    if method.endswith(PRESELECTED):
        return ("published",)
    return ("published", "grouped", *(["blocked"] if dataset == "crchisto" else []))


def best_texture(dataset: str) -> str:
    """Return the descriptor and view that the paper found best for a disease (Table 8)."""
    return paper_table(8, dataset).index[0].rpartition("-")[0]


def control_method(dataset: str) -> str:
    """Return the name of a disease's result with diagnoses shuffled among the animals."""
    return f"{best_texture(dataset)}-svm{SHUFFLED}"


def fusion_members(dataset: str) -> list[str]:
    """Return the classifiers that are fused, in the order of the paper's Table 11."""
    if dataset == "egc-tw":
        return [*CANCER_SVMS, "lpq13-red-rf"]
    return list(paper_table(11, dataset).index)


def descriptor_contests(dataset: str) -> list[list[str]]:
    """Return LBP, RLBP and the paper's best LPQ on each view: what Table 13 ranks."""
    views = ["red"] if dataset == "egc-tw" else ["red", "gray", "hsv", *EDGE_FILTERS]
    descriptors = ("lbp", "rlbp", best_texture(dataset).partition("-")[0])
    return [[f"{descriptor}-{view}-svm" for descriptor in descriptors] for view in views]


def transfer_contests() -> list[list[str]]:
    """Return the three frozen networks at each number of features: what Table 15 ranks."""
    return [[f"{network}-{n}-svm" for network in TRANSFER_NETWORKS] for n in SELECTED_FEATURES]


def texture_methods(dataset: str) -> list[str]:
    """Return the methods of Tables 2 to 8 and 13 that the published data allows."""
    if dataset == "egc-tw":
        return sorted({*CANCER_SVMS, *paper_table(8, dataset).index})
    printed = {name for table in range(2, 9) for name in paper_table(table, dataset).index}
    return sorted(printed.union(*descriptor_contests(dataset)))


def deep_methods(dataset: str) -> list[str]:
    """Return the methods of Tables 9 and 10 that the published data allows."""
    if dataset == "egc-tw":
        return []
    transfer = sorted(name for contest in transfer_contests() for name in contest)
    return [*transfer, *paper_table(9, dataset).index]


@cache
def method_names(dataset: str) -> tuple[str, ...]:
    """Return every method registered for a dataset, each after those that it is built from."""
    if dataset == "crchisto":
        return (*NUCLEI_METHODS, DEEP_ONLY)
    texture = [*texture_methods(dataset), control_method(dataset)]
    if dataset == "egc-tw":
        return (*texture, FUSION)
    leaky = [name + PRESELECTED for name in paper_table(10, dataset).index]
    return (*texture, BRIGHTNESS, *deep_methods(dataset), *leaky, FUSION)


def experiments(profile: str, study: str | None = None) -> list[Experiment]:
    """List a profile's experiments. ``demo`` has only those that the chapters walk through."""
    if study is not None and study not in STUDIES:
        raise unknown("study", study, STUDIES)
    datasets = [name for key, names in STUDIES.items() if study in (None, key) for name in names]
    methods = {dataset: method_names(dataset) for dataset in datasets}
    if profile == "demo":
        shown = (
            "lbp-red-svm",
            "lpq13-gray-svm",
            "lenet5",
            "vgg16-256-svm",
            control_method("egc-d"),
        )
        demo = {"crchisto": NUCLEI_METHODS, "egc-d": shown}
        methods = {dataset: names for dataset, names in demo.items() if dataset in datasets}
    return [
        Experiment(dataset, protocol, method)
        for dataset, names in methods.items()
        for method in names
        for protocol in protocols(dataset, method)
    ]
