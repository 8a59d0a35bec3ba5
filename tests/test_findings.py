import pytest
from PIL import Image

from olconv_helpers.study import findings
from olconv_helpers.study.record import Record
from olconv_helpers.study.report import NOT_RUN, Estimate, Report
from olconv_helpers.study.run import select
from olconv_helpers.study.study import Study


@pytest.mark.parametrize(
    ("paper", "published", "held_out", "gain", "verdict"),
    [
        (0.90, 0.89, (0.88, 0.85, 0.91), False, "holds"),
        (0.90, 0.89, (0.70, 0.65, 0.75), False, "reproduced; lower held out"),
        (0.90, 0.89, (0.80, 0.65, 0.95), False, "reproduced; inconclusive held out"),
        (0.90, 0.60, (0.50, 0.45, 0.55), False, "inconclusive"),
        (0.08, 0.07, (0.05, 0.01, 0.09), True, "holds"),
        (0.08, 0.07, (0.01, -0.01, 0.03), True, "reproduced; inconclusive held out"),
        (0.08, -0.07, (-0.05, -0.09, -0.01), True, "inconclusive"),
    ],
)
def test_verdicts(paper, published, held_out, gain, verdict):
    assert findings.verdict(paper, published, Estimate(*held_out), gain) == verdict


def test_the_readmes_figure_is_that_of_the_record():
    with Image.open(findings.FIGURE) as figure:
        assert figure.text["Description"] == findings.figure_numbers(Report(Record(), draws=10))


def test_what_is_not_recorded_is_shown_as_such_and_trained_only_on_request(tmp_path, monkeypatch):
    real = Record().store.has
    monkeypatch.setattr(
        "olconv_helpers.study.store.Store.has",
        lambda _, name, has=real: name != "crchisto/grouped/cnn3l" and has(name),
    )
    table = findings.claims_table(Report(Record(), draws=10), findings.nuclei_claims())
    assert table.loc["CNN3L's F1"].tolist() == ["0.8040", NOT_RUN, NOT_RUN, "inconclusive"]
    gap = ("crchisto", "grouped", "cnn3l")
    assert gap not in select(Study("laptop", tmp_path), None, ())
    assert gap in select(Study("laptop", tmp_path), None, ["cnn3l"])
    assert gap in select(Study("laptop", tmp_path, record=True), None, ())
    assert gap in select(Study("paper", tmp_path), None, ())
