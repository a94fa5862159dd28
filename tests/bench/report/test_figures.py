"""What the figures of accuracy show, read from their panels."""

import pytest

from bench.judging.results import Options, Results
from bench.judging.summary import summarise
from bench.judging.verdict import Verdict
from bench.report.figures import accuracy, verdict
from tests.bench.report.made_up import MadeUp


@pytest.fixture
def summary_of(out, monkeypatch):
    for module in (accuracy, verdict):
        monkeypatch.setattr(module, "finish", lambda figure, heading, caption: (figure, caption))

    def made(**changes):
        stored = MadeUp(out, ("hard", "dev", "sym"), train_label_counts=[600, 300], **changes)
        stored.add_all({"bert": [60, 62, 67], "poe": [10, 12, 11], "dfl": [58, 66, 70]})
        results = Results(stored.store, stored.protocol)
        monkeypatch.setattr(results, "collapses", lambda method: {1: ("R", 0.94)} if method == "dfl" else {})
        return summarise(results, Options())

    return made


def test_differences_mark_a_collapsed_row_and_show_the_moved_threshold(summary_of):
    figure, caption = accuracy.differences(summary := summary_of(in_distribution="dev"))
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["poe", "dfl¶"]
    (dotted,) = (line for line in figure.axes[0].lines if line.get_linestyle() == ":")
    assert dotted.get_xdata()[0] == 100 * summary.result("prior-shift", "hard").difference.mean
    assert "¶ marks a collapsed run" in caption
    assert len(caption.split()) <= 60


def test_the_trade_off_is_against_the_in_distribution_set_wherever_it_stands(summary_of):
    figure, caption = verdict.trade_off(Verdict(summary_of(in_distribution="dev")))
    assert ([panel.get_title() for panel in figure.axes], figure.get_supxlabel()) == (["sym"], "Accuracy on dev (%)")
    assert len(caption.split()) <= 60


def test_a_task_with_no_in_distribution_set_has_no_trade_off(summary_of):
    assert verdict.trade_off(Verdict(summary_of(in_distribution=None))) is None
