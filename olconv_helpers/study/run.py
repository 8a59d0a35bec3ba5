"""``olconv run``: the experiments, then the chapters, then the book."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from olconv_helpers.errors import OlconvError, unknown
from olconv_helpers.study import book
from olconv_helpers.study.experiments import Experiment, experiments, protocols
from olconv_helpers.study.study import Study


def select(study: Study, part: str | None, only: Sequence[str]) -> list[Experiment]:
    """Return the study's experiments whose method matches one of the names or patterns in `only`.

    A name that the book does not list runs on every set of images for which it can be built.
    """
    planned = experiments(study.profile, part)
    methods = dict.fromkeys(experiment.method for experiment in planned)
    datasets = dict.fromkeys(e.dataset for e in planned if e.dataset != "egc-tw")
    for name in dict.fromkeys(only):
        if not any(fnmatchcase(method, name) for method in methods):
            suited = [dataset for dataset in datasets if _builds(study, dataset, name)]
            if not suited:
                raise unknown("method", name, methods)
            planned += [Experiment(d, p, name) for d in suited for p in protocols(d)]
    return [e for e in planned if any(fnmatchcase(e.method, pattern) for pattern in only or "*")]


def _builds(study: Study, dataset: str, name: str) -> bool:
    try:
        study.method(dataset, name)
    except OlconvError:
        return False
    return True


def run(study: Study, part: str | None = None, only: Sequence[str] = ()) -> Path:
    """Run a study, or one `part` of it, and return the book's front page.

    The other part's chapters keep the outputs that they ship with. With `only`, no book is built
    and the folder of results is returned.
    """
    chosen = select(study, part, only)
    for experiment in chosen:
        study.dataset(experiment.dataset)  # any bad file stops the run before it trains
    for experiment in chosen:
        study.result(*experiment)
    if only:
        return study.out / "results"
    sources = study.out / "_book"
    parameters = {"profile": study.profile, "out": str(study.out), **study.parameters}
    for notebook in book.copy_sources(sources):
        if part is None or book.chapter_study(notebook) in (None, part):
            book.execute(notebook, parameters)
    return book.build(sources)
