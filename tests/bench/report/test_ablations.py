from dataclasses import replace

import pytest

from bench.judging.ablations import ablations
from bench.judging.results import Options, Results
from bench.judging.summary import summarise
from bench.report import figures as drawn
from bench.report.figures import ablation
from tests.bench.report.made_up import MadeUp


def summary_of(out, rows):
    """The later a row, the fewer its errors."""
    stored = MadeUp(out, ("dev",)).add_all({"bert": [60, 62, 67]})
    for number, (name, settings) in enumerate(rows.items()):
        record = stored.add(name, [50 - 10 * number + seed for seed in (-2, 0, 2)])
        changes = {one.partition("=")[0]: one for one in name.partition("[")[2][:-1].split(",") if one}
        stored.store.save_record(stored.protocol, replace(record, settings=settings, changes=changes))
    return summarise(Results(stored.store, stored.protocol), Options())


def found(out, rows):
    return {
        one.setting: (one.values, {name: sorted(curve) for name, curve in one.curves.items()})
        for one in ablations(summary_of(out, rows).entries)
    }


K = {"mine[k=10]": {"k": 10}, "mine[k=0.5]": {"k": 0.5}, "mine": {"k": 2.0}}


def test_the_row_at_the_default_value_is_a_point_and_numbers_are_ordered_by_size(out):
    assert found(out, K) == {"k": (["0.5", "2", "10"], {"mine": ["0.5", "10", "2"]})}


def test_a_grid_gives_a_figure_for_each_setting_with_a_curve_for_each_value_of_the_other(out):
    rows = {"m": (1, False), "m[k=2]": (2, False), "m[on=true]": (1, True), "m[k=2,on=true]": (2, True)}
    assert found(out, {name: {"k": k, "on": on} for name, (k, on) in rows.items()}) == {
        "k": (["1", "2"], {"m": ["1", "2"], "m[on=true]": ["1", "2"]}),
        "on": (["false", "true"], {"m": ["false", "true"], "m[k=2]": ["false", "true"]}),
    }


def test_rows_that_differ_in_their_bias_model_or_in_two_settings_make_no_curve(out):
    rows = {"poe": {"alpha": 1}, "poe[bias=words]": {"alpha": 1, "bias": "words"}}
    assert found(out, rows | {"poe[bias=weak,alpha=2]": {"alpha": 2, "bias": "weak"}}) == {}


def test_the_curve_shows_each_mean_with_its_interval_and_the_baseline(out, monkeypatch):
    summary = summary_of(out, K)
    monkeypatch.setattr(ablation, "finish", lambda figure, *texts: figure)
    (panel,) = ablation.ablation(summary, next(ablations(summary.entries))).axes
    bars, curve, baseline = (line.get_ydata() for line in panel.lines)
    assert [*curve] == pytest.approx([80, 85, 75])
    assert [*baseline] == pytest.approx([68.5, 68.5])
    assert [*bars[:2]] == pytest.approx(
        [68.5 + 100 * end for end in summary.result("mine[k=0.5]", "dev").difference.interval]
    )


def test_a_collapsed_point_is_marked(out, monkeypatch):
    summary = summary_of(out, K)
    summary.result("mine", "dev").collapsed_runs = 1
    monkeypatch.setattr(ablation, "finish", lambda figure, heading, caption: (figure.axes[0].texts, caption))
    (mark,), caption = ablation.ablation(summary, next(ablations(summary.entries)))
    assert (mark.get_text(), mark.xy, "¶ marks" in caption) == ("¶", pytest.approx((1, 85)), True)


@pytest.mark.usefixtures("figures")
def test_the_report_writes_the_curve_and_later_removes_it_but_no_file_of_the_users(out, report, monkeypatch):
    summary_of(out, K)
    folder = report("--metric", "macro_f1") / "figures"
    page = (folder.parent / "report.html").read_text()
    assert ("mine against k" in page, "Macro-F1 (%)" in page, "Macro-F1 minus" in page) == (True, True, True)
    assert (folder / "ablation-mine-k.pdf").read_bytes().startswith(b"%PDF")
    (folder / "ablation-mine-k-final.pdf").write_bytes((folder / "ablation-mine-k.pdf").read_bytes())
    monkeypatch.setattr(drawn, "draw", lambda summary: {})
    report()
    assert [path.name for path in folder.glob("*.pdf")] == ["ablation-mine-k-final.pdf"]
