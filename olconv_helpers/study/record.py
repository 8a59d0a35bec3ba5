"""The recorded real-data results, and the book's sources, which ship with the package."""

from pathlib import Path
from typing import Protocol

from olconv_helpers.errors import OlconvError
from olconv_helpers.study.experiments import Experiment
from olconv_helpers.study.store import Result, Store

_PACKAGE = Path(__file__).parents[1]
INSTALLED = (_PACKAGE / "bundled").is_dir()
PROJECT = _PACKAGE / "bundled" if INSTALLED else _PACKAGE.parent


class Results(Protocol):
    """What tables and figures read from: a :class:`Record` or a running study."""

    profile: str

    def result(self, dataset: str, protocol: str, method: str) -> Result: ...


class Record:
    """Reads ``results/<profile>/``. It needs no data and never trains."""

    def __init__(self, profile: str = "laptop") -> None:
        self.profile = profile
        self.store = Store(PROJECT / "results" / profile)
        self._read: dict[Experiment, Result] = {}

    def result(self, dataset: str, protocol: str, method: str) -> Result:
        """Return a recorded result."""
        experiment = Experiment(dataset, protocol, method)
        if experiment not in self._read:
            if (result := self.store.read(str(experiment))) is None:
                raise OlconvError(f"{experiment} is not recorded: `olconv list` shows what is.")
            self._read[experiment] = result
        return self._read[experiment]
