"""What a planted cue costs the baseline and what each method recovers: two sentences, a table and a CSV."""

from collections.abc import Iterator, Sequence

from bench.judging.recovery import MISLEADING_SETS, AtStrength, Recovery, by_strength, is_beyond_doubt
from bench.judging.stats import Difference
from bench.judging.summary import RowSummary, Summary
from bench.names import BASELINE, CLEAN
from bench.report import captions, csv_files
from bench.report.section import Section
from bench.report.table import Cell, Table, TableRow
from bench.report.tables import cell_marks, method_row, percent
from tasks.planted import ALIGNED, NEUTRAL, REVERSED

_CSV_COLUMNS = ["method", "strength", "test_set", "n_seeds", "lost", "recovered", "ci_low", "ci_high"]
_MOST_NAMED, _ENOUGH_SEEDS = 3, 5
_MINUS = "\N{MINUS SIGN}"


def recovery_section(summary: Summary) -> Section | None:
    if not (strengths := by_strength(summary.stored)):
        return None
    csv = csv_files.render(_CSV_COLUMNS, _csv_rows(strengths))
    own = [at for at in strengths if at.strength == summary.stored.protocol.planted["strength"]]
    finding = " ".join(sentence for at in own for sentence in (_fall(at), _recovered(at)) if sentence)
    return Section("Planted shortcut", [_table(strengths)], csv, ["recovery"], finding, leads=True)


def _fall(at: AtStrength) -> str:
    def score(method: str, test_set: str) -> str:
        result = at.summary.result(method, test_set)
        return percent(result and result.mean)

    return (
        f"The cue agrees with the label in {100 * at.strength:g}% of the training rows. "
        f"{at.summary.stored.title(BASELINE)} then scores {score(BASELINE, ALIGNED)} where the cue is aligned, "
        f"{score(BASELINE, NEUTRAL)} where it is neutral and {score(BASELINE, REVERSED)} where it is reversed. "
        f"Trained with no cue, it scores {score(CLEAN, REVERSED)} on reversed."
    )


def _recovered(at: AtStrength) -> str:
    if not is_beyond_doubt(lost := at.lost[REVERSED]):
        return "No loss is beyond doubt on reversed, so there is no share to recover: add seeds, or raise --plant."
    methods = [row for row in at.rows if not row.is_reference and (row.name, REVERSED) in at.recovered]
    ranked = [row for row in methods if not (row.results[REVERSED].has_seen or row.has_collapsed)]
    shares = [(row, at.recovered[row.name, REVERSED]) for row in ranked]
    if not (named := sorted(shares, key=lambda pair: -pair[1].share)[:_MOST_NAMED]):
        return ""
    parts = [f"{row.method.title} recovers {_whole(one.share)}% {_interval(one)}".strip() for row, one in named]
    sentence = f"Of the {percent(lost.mean)} points lost there, {', '.join(parts)}"
    if len(shares) > len(named):
        sentence += f" (the largest of {len(shares)} shares)"
    if any(one.interval for _, one in named):
        return f"{sentence}. Brackets hold 95% intervals."
    return f"{sentence}. This is not tested: add seeds for intervals."


def _table(strengths: Sequence[AtStrength]) -> Table:
    stored = strengths[-1].summary.stored
    places = {
        f"{name} at {at.strength:g}" if len(strengths) > 1 else name: (at, name)
        for name in MISLEADING_SETS
        for at in strengths
    }
    methods = {row.name: row for at in reversed(strengths) for row in at.rows}
    rows = [
        method_row(row, {group: _cells(row, *place) for group, place in places.items()})
        for row in sorted(methods.values(), key=lambda row: not row.is_reference)
    ]
    if len(strengths) > 1:  # each strength has seeds of its own, which the CSV gives
        rows = [TableRow(row.name, row.title, row.cells, kind=row.kind) for row in rows]
    lost = {group: _lost_cells(*place) for group, place in places.items()}
    rows.append(TableRow("points lost", "Points lost", lost, kind="footer"))

    baseline = stored.title(BASELINE)
    shares = " or ".join(f"{100 * at.strength:g}%" for at in strengths)
    caption, rest = captions.fitted(
        [
            "Share of the lost accuracy that each method recovers, in percent: "
            f"(method {_MINUS} {baseline}) / ({stored.title(CLEAN)} {_MINUS} {baseline}).",
            f"0 is {baseline} trained with the cue, and 100 is {baseline} trained without it.",
            f"The cue agrees with the label in {shares} of the training rows.",
        ]
    )
    notes = [
        *rest,
        "A method that answers against the cue can pass 100 on reversed. It loses by that on neutral, so read both.",
        "Intervals count the noise of seeds and of test rows, and are not corrected for the number of methods.",
    ]
    if not all(is_beyond_doubt(lost) for at in strengths for lost in at.lost.values()):
        notes.append(
            "Where the interval of the points lost reaches 0, nothing is shown to be lost, and no share is given."
        )
    if any(one.interval and one.seeds < _ENOUGH_SEEDS for at in strengths for one in at.recovered.values()):
        notes.append(f"With fewer than {_ENOUGH_SEEDS} seeds, an interval is somewhat too narrow.")
    if any(not one.interval for at in strengths for one in at.recovered.values()):
        notes.append(
            "A share has no interval if it comes from one seed, or if the method has seen the test rows. "
            "With one seed, the interval of the points lost counts the test rows alone."
        )
    notes += dict.fromkeys(note for at in strengths for note in captions.mark_notes(at.summary))
    return Table("Lost accuracy recovered", list(places), ["Share", "95% interval"], rows, caption, tuple(notes))


def _cells(row: RowSummary, at: AtStrength, test_set: str) -> list[Cell]:
    result = at.summary.result(row.name, test_set)
    if not (result and (one := at.recovered.get((row.name, test_set)))):
        return [Cell(), Cell()]
    return [Cell(_whole(one.share), marks=cell_marks(row, result)), Cell(_interval(one))]


def _lost_cells(at: AtStrength, test_set: str) -> list[Cell]:
    lost = at.lost[test_set]
    return [Cell(f"{100 * lost.mean:z.1f}"), Cell(_interval(lost, digits=1))]


def _interval(of: Recovery | Difference, digits: int = 0) -> str:
    ends = ", ".join(f"{100 * end:z.{digits}f}" for end in of.interval or ())
    return ends and f"[{ends}]".replace("-", _MINUS)


def _whole(share: float) -> str:
    return f"{100 * share:z.0f}"


def _csv_rows(strengths: Sequence[AtStrength]) -> Iterator[list[object]]:
    for at in strengths:
        for row in at.rows:
            for name, lost in at.lost.items():
                one = at.recovered.get((row.name, name))
                figures = [lost.mean, *([one.share, *(one.interval or ())] if one else [])]
                shown = [f"{100 * figure:z.4f}" for figure in figures] + [""] * (4 - len(figures))
                yield [csv_files.as_text(row.name), at.strength, name, one.seeds if one else "", *shown]
