"""``olconv run``: the experiments, then the chapters, then the book."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from olconv_helpers.errors import unknown
from olconv_helpers.study import book
from olconv_helpers.study.experiments import Experiment, experiments
from olconv_helpers.study.study import Study


def select(planned: list[Experiment], only: Sequence[str]) -> list[Experiment]:
    """Keep the experiments whose method matches one of the names or patterns in `only`."""
    methods = dict.fromkeys(experiment.method for experiment in planned)
    for pattern in only:
        if not any(fnmatchcase(method, pattern) for method in methods):
            raise unknown("method", pattern, methods)
    return [e for e in planned if any(fnmatchcase(e.method, pattern) for pattern in only or "*")]


def run(study: Study, part: str | None = None, only: Sequence[str] = ()) -> Path:
    """Run a study, or one `part` of it, and return the book's front page.

    The other part's chapters keep the outputs that they ship with. With `only`, no book is built
    and the folder of results is returned.
    """
    chosen = select(experiments(study.profile, part), only)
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
